//! Encodes frames as JPEG, and draws an alarm's boxes on its snapshot.

use image::RgbImage;
use image::codecs::jpeg::JpegEncoder;
use uuid::Uuid;

use crate::domain::detection::Detection;
use crate::domain::drawing;
use crate::domain::geometry::Rect;
use crate::domain::scale::Scaler;
use crate::video::Frame;

/// A snapshot's longest side is scaled down to at most this many pixels.
pub(super) const MAX_SIDE: u32 = 1280;
/// A small frame's longest side is scaled up to this many pixels, so that the labels fit.
const MIN_SIDE: u32 = 480;
const QUALITY: u8 = 80;

pub(super) struct Snapshot {
    pub camera: String,
    pub frame: Frame,
    pub heading: String,
    pub boxes: Vec<Detection>,
    /// The incident under which to store the snapshot. With `None`, it is only published.
    pub keep_as: Option<Uuid>,
}

fn upright(frame: &Frame, longest: u32) -> anyhow::Result<RgbImage> {
    Ok(frame.with_picture(|picture| {
        let own = picture.upright_size().into_iter().fold(0.0, f64::max) as u32;
        let size = picture.fitted(own.max(MIN_SIDE).min(longest));
        Scaler::default().upright_rgb(picture, Rect::WHOLE, size).cloned()
    })??)
}

fn encode(image: &RgbImage) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, QUALITY).encode_image(image)?;
    Ok(bytes)
}

/// Encodes a frame upright, with a longest side of at most `longest` pixels.
pub fn jpeg(frame: &Frame, longest: u32) -> anyhow::Result<Vec<u8>> {
    encode(&upright(frame, longest)?)
}

impl Snapshot {
    /// Returns two JPEG pictures: the plain frame, and the frame with the heading and boxes.
    pub(super) fn draw(&self) -> anyhow::Result<[Vec<u8>; 2]> {
        let mut image = upright(&self.frame, MAX_SIDE)?;
        let clean = encode(&image)?;
        drawing::alarm(&mut image, &self.heading, &self.boxes);
        Ok([clean, encode(&image)?])
    }
}
