//! Writes an MP4 file, from pictures or from a camera's own packets.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use gst::prelude::*;
use gst::{ClockTime, ElementFactory, MessageType, MessageView};
use image::RgbImage;
use tempfile::TempPath;

use super::decimator::SAMPLE_INTERVAL;
use super::packet::Packet;
use crate::domain::geometry::Rect;
use crate::domain::picture::Picture;
use crate::domain::scale::Scaler;

/// Pictures are scaled to this many pixels on their long side before they are encoded.
const LONG_SIDE: u32 = 1280;
/// Adding a frame waits while more than this is queued for the encoder.
const QUEUE_BYTES: u64 = 32 << 20;
const FINISH_WAIT: ClockTime = ClockTime::from_seconds(60);

pub struct Mp4 {
    path: PathBuf,
    /// The temporary file that is being written. `finish` renames it to `path`, so that a file at
    /// `path` is always complete.
    partial: Option<TempPath>,
    pipeline: gst::Pipeline,
    source: gst_app::AppSrc,
    muxer: gst::Element,
    scaler: Scaler,
    /// The size of the first picture. Later pictures are scaled to it, as an MP4 can't change size.
    size: Option<[u32; 2]>,
}

fn parser(packet: &Packet) -> Option<&'static str> {
    match packet.format() {
        "video/x-h264" => Some("h264parse"),
        "video/x-h265" => Some("h265parse"),
        _ => None,
    }
}

impl Mp4 {
    /// `encoder` describes the elements before the muxer, in `gst-launch` syntax. Never pass a
    /// user's text as `encoder`.
    pub fn create(path: &Path, encoder: &str) -> anyhow::Result<Self> {
        let partial = crate::config::files::partial_for(path)
            .map_err(|error| anyhow!("cannot write {}: {}", path.display(), error.kind()))?
            .into_temp_path();
        let location = partial.to_str().context("a video's name must be UTF-8")?;
        let source = gst_app::AppSrc::builder().format(gst::Format::Time).build();
        let encoder = gst::parse::bin_from_description(encoder, true)
            .context("encoding needs gstreamer1.0-plugins-ugly; install it")?;
        let muxer = ElementFactory::make("mp4mux").build()?;
        let sink = ElementFactory::make("filesink").property("location", location).build()?;
        let pipeline = gst::Pipeline::new();
        let elements = [source.upcast_ref(), encoder.upcast_ref(), &muxer, &sink];
        pipeline.add_many(elements)?;
        gst::Element::link_many(elements)?;
        let (path, partial, scaler) = (path.into(), Some(partial), Scaler::default());
        let mp4 = Self { path, partial, pipeline, source, muxer, scaler, size: None };
        mp4.pipeline.set_state(gst::State::Playing)?;
        Ok(mp4)
    }

    /// An H.264 file to be filled by [`Self::add_picture`]. `comment` is stored in the file's
    /// metadata, unless it is empty.
    pub fn of_pictures(path: &Path, comment: &str) -> anyhow::Result<Self> {
        let encoder =
            "videoconvert ! video/x-raw,format=I420 ! x264enc speed-preset=veryfast key-int-max=10";
        let mp4 = Self::create(path, encoder)?;
        if let Some(tags) =
            mp4.muxer.dynamic_cast_ref::<gst::TagSetter>().filter(|_| !comment.is_empty())
        {
            tags.add_tag::<gst::tags::Comment>(&comment, gst::TagMergeMode::Replace);
        }
        Ok(mp4)
    }

    /// Whether the packet's stream can be written without re-encoding. The codec must be H.264 or
    /// H.265, which browsers play, and the picture must be upright, because the muxer stores no
    /// rotation.
    pub fn can_copy(packet: &Packet) -> bool {
        parser(packet).is_some() && packet.is_upright()
    }

    /// Writes `packets` to an MP4 file without decoding them. The first must be a keyframe.
    pub fn copy(path: &Path, packets: &[Packet]) -> anyhow::Result<()> {
        let first = packets.first().context("there is no video to write")?;
        let mp4 = Self::create(path, parser(first).context("it is neither H.264 nor H.265")?)?;
        Packet::retimed(packets).try_for_each(|sample| mp4.push(&sample))?;
        mp4.finish()
    }

    /// Scales `picture`, lets `draw` draw on the result, and adds that as the frame at time `at`.
    pub fn add_picture(
        &mut self,
        at: Duration,
        picture: &Picture,
        draw: impl FnOnce(&mut RgbImage),
    ) -> anyhow::Result<()> {
        // With sides that are multiples of 4, RGB rows need no padding and x264 accepts the size.
        let fitted = || picture.fitted(LONG_SIDE).map(|side| side.max(16).next_multiple_of(4));
        let size = *self.size.get_or_insert_with(fitted);
        let mut image = self.scaler.upright_rgb(picture, Rect::WHOLE, size)?.clone();
        draw(&mut image);
        self.add_image(at, SAMPLE_INTERVAL, image)
    }

    /// Adds `image` at its own size, as a frame that is shown from `at` for `length`.
    pub fn add_image(
        &mut self,
        at: Duration,
        length: Duration,
        image: RgbImage,
    ) -> anyhow::Result<()> {
        let [width, height] = *self.size.insert(image.dimensions().into());
        let info = gst_video::VideoInfo::builder(gst_video::VideoFormat::Rgb, width, height);
        let caps =
            info.fps(gst::Fraction::new(1000, length.as_millis() as i32)).build()?.to_caps()?;
        let mut buffer = gst::Buffer::from_mut_slice(image.into_raw());
        buffer.make_mut().set_pts(ClockTime::try_from(at)?);
        buffer.make_mut().set_duration(ClockTime::try_from(length)?);
        self.push(&gst::Sample::builder().buffer(&buffer).caps(&caps).build())
    }

    fn push(&self, sample: &gst::Sample) -> anyhow::Result<()> {
        // The queue is polled, because appsrc's blocking mode would wait for ever if the encoder
        // failed.
        while self.source.current_level_bytes() > QUEUE_BYTES {
            self.wait_for_end(ClockTime::from_mseconds(10))?;
        }
        self.source.push_sample(sample)?;
        Ok(())
    }

    /// Completes the file, syncs it to disk and gives it its name. If no frame was added, no file
    /// is written.
    pub fn finish(mut self) -> anyhow::Result<()> {
        if self.source.caps().is_none() {
            return Ok(());
        }
        self.source.end_of_stream()?;
        if !self.wait_for_end(FINISH_WAIT)? {
            bail!(self.failure("it takes too long"));
        }
        self.pipeline.set_state(gst::State::Null)?;
        self.partial
            .iter()
            .try_for_each(|partial| File::open(partial)?.sync_all())
            .map_err(|error| self.failure(error))?;
        let renamed = self.partial.take().map_or(Ok(()), |partial| partial.persist(&self.path));
        renamed.map_err(|error| self.failure(error))
    }

    /// Returns whether all frames were written within `longest_wait`, or the error that stopped the
    /// writing.
    fn wait_for_end(&self, longest_wait: ClockTime) -> anyhow::Result<bool> {
        let bus = self.pipeline.bus().context("the pipeline has no bus")?;
        let message = bus.timed_pop_filtered(longest_wait, &[MessageType::Eos, MessageType::Error]);
        if let Some(MessageView::Error(error)) = message.as_ref().map(|message| message.view()) {
            self.pipeline.set_state(gst::State::Null)?;
            bail!(self.failure(error.error()));
        }
        Ok(message.is_some())
    }

    fn failure(&self, cause: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("cannot write {}: {cause}", self.path.display())
    }
}

impl Drop for Mp4 {
    fn drop(&mut self) {
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}
