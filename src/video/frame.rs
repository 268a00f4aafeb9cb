//! A decoded frame. Its pixels stay in the decoder's buffer, and are not copied or converted until
//! they are read.

use std::time::Duration;

use gst::glib::{BoolError, bool_error};
use gst_video::prelude::*;
use gst_video::{VideoColorMatrix, VideoColorRange, VideoFormat, VideoFrameRef, VideoInfo};
use image::metadata::Orientation;
use yuv::{YuvRange, YuvStandardMatrix};

use super::error::Error;
use crate::domain::picture::{Colour, Picture, Plane};

/// The pixel formats that the scaler can read. A frame in any other is first converted to I420.
const READ_DIRECTLY: [VideoFormat; 4] =
    [VideoFormat::I420, VideoFormat::Y42b, VideoFormat::Y444, VideoFormat::Nv12];

#[derive(Clone)]
pub struct Frame {
    /// When the frame is shown, on the same clock as the times of packets.
    pub at: Duration,
    pub is_keyframe: bool,
    /// Whether the frame's stream has only keyframes, as MJPEG does.
    pub is_intra_only: bool,
    pub(super) sample: gst::Sample,
    pub(super) orientation: Orientation,
}

impl Frame {
    /// Calls `read` with the frame's pixels.
    pub fn with_picture<T>(&self, read: impl FnOnce(&Picture) -> T) -> Result<T, Error> {
        self.map(read).map_err(|error| Error::Frame(error.to_string()))
    }

    fn map<T>(&self, read: impl FnOnce(&Picture) -> T) -> Result<T, BoolError> {
        // Size and strides can change from one frame to the next.
        let parts = self.sample.caps().zip(self.sample.buffer());
        let (caps, buffer) = parts.ok_or_else(|| bool_error!("it is empty"))?;
        let info = VideoInfo::from_caps(caps)?;
        let converted;
        let mut frame = VideoFrameRef::from_buffer_ref_readable(buffer, &info)?;
        if !READ_DIRECTLY.contains(&info.format()) {
            converted = to_i420(&frame)?;
            frame = VideoFrameRef::from_buffer_ref_readable(&converted.0, &converted.1)?;
        }
        let plane = |index: u32| {
            Ok::<_, BoolError>(Plane {
                bytes: frame.comp_data(index)?,
                width: frame.comp_width(index),
                height: frame.comp_height(index),
                stride: frame.comp_stride(index).unsigned_abs(),
                step: frame.comp_pstride(index).unsigned_abs(),
            })
        };
        let colorimetry = frame.info().colorimetry();
        let colour = Colour::Yuv {
            range: match colorimetry.range() {
                VideoColorRange::Range0_255 => YuvRange::Full,
                _ => YuvRange::Limited,
            },
            matrix: match colorimetry.matrix() {
                VideoColorMatrix::Bt709 => YuvStandardMatrix::Bt709,
                VideoColorMatrix::Bt2020 => YuvStandardMatrix::Bt2020,
                _ => YuvStandardMatrix::Bt601,
            },
        };
        let pixel_aspect = f64::from(info.par().numer().max(1)) / f64::from(info.par().denom());
        Ok(read(&Picture {
            planes: [plane(0)?, plane(1)?, plane(2)?],
            colour,
            pixel_aspect,
            orientation: self.orientation,
        }))
    }
}

fn to_i420(frame: &VideoFrameRef<&gst::BufferRef>) -> Result<(gst::Buffer, VideoInfo), BoolError> {
    let info = VideoInfo::builder(VideoFormat::I420, frame.width(), frame.height())
        .fps(frame.info().fps())
        .interlace_mode(frame.info().interlace_mode())
        .build()?;
    let mut buffer = gst::Buffer::with_size(info.size())?;
    let mut options = gst_video::VideoConverterConfig::new();
    options.set_dither_method(gst_video::VideoDitherMethod::None);
    gst_video::VideoConverter::new(frame.info(), &info, Some(options))?
        .frame_ref(frame, &mut VideoFrameRef::from_buffer_ref_writable(buffer.make_mut(), &info)?);
    Ok((buffer, info))
}

/// Reads GStreamer's `image-orientation` tag.
pub(super) fn orientation(tag: &str) -> Option<Orientation> {
    const IN_EXIF_ORDER: [&str; 8] = [
        "rotate-0",
        "flip-rotate-0",
        "rotate-180",
        "flip-rotate-180",
        "flip-rotate-270",
        "rotate-90",
        "flip-rotate-90",
        "rotate-270",
    ];
    Orientation::from_exif(IN_EXIF_ORDER.iter().position(|name| *name == tag)? as u8 + 1)
}
