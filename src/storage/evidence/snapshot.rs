//! Frames as JPEG.

use image::RgbImage;
use image::codecs::jpeg::JpegEncoder;
use uuid::Uuid;

use crate::domain::detection::Detection;
use crate::domain::drawing;
use crate::domain::geometry::Rect;
use crate::domain::scale::Scaler;
use crate::video::Frame;

/// A longer side is scaled down to this.
pub(super) const SIDE: u32 = 1280;
/// And a shorter one up to this, so that the labels fit.
const SMALLEST: u32 = 480;
const QUALITY: u8 = 80;

pub struct Snapshot {
    pub camera: String,
    pub frame: Frame,
    pub heading: String,
    pub boxes: Vec<Detection>,
    /// The incident whose snapshot it is to be.
    pub keep_as: Option<Uuid>,
}

fn upright(frame: &Frame, longest: u32) -> anyhow::Result<RgbImage> {
    Ok(frame.with_picture(|picture| {
        let own = picture.upright_size().into_iter().fold(0.0, f64::max) as u32;
        let size = picture.fitted(own.max(SMALLEST).min(longest));
        Scaler::default().upright_rgb(picture, Rect::WHOLE, size).cloned()
    })??)
}

fn encode(image: &RgbImage) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, QUALITY).encode_image(image)?;
    Ok(bytes)
}

/// With a long side of at most `longest`.
pub fn jpeg(frame: &Frame, longest: u32) -> anyhow::Result<Vec<u8>> {
    encode(&upright(frame, longest)?)
}

impl Snapshot {
    /// Without its boxes, and with them.
    pub(super) fn draw(&self) -> anyhow::Result<[Vec<u8>; 2]> {
        let mut image = upright(&self.frame, SIDE)?;
        let clean = encode(&image)?;
        drawing::alarm(&mut image, &self.heading, &self.boxes);
        Ok([clean, encode(&image)?])
    }
}
