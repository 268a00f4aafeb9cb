//! A video that shows what the rules made of each analysed frame.

mod draw;
mod video;

use std::path::Path;
use std::time::Duration;

use self::video::Video;
use crate::detect::Scaler;
use crate::geometry::Rect;
use crate::picture::Picture;
use crate::rules::Judge;

const LONG_SIDE: f64 = 1280.0;

pub struct Annotator {
    video: Video,
    scaler: Scaler,
    /// That of the first frame, as an MP4 can't change size.
    size: Option<[u32; 2]>,
}

impl Annotator {
    pub fn new(path: &Path) -> anyhow::Result<Self> {
        Ok(Self { video: Video::create(path)?, scaler: Scaler::default(), size: None })
    }

    /// Call it once `judge` has observed this picture.
    pub fn add(&mut self, at: Duration, picture: &Picture, judge: &Judge) -> anyhow::Result<()> {
        let size = *self.size.get_or_insert_with(|| {
            let [width, height] = picture.upright_size();
            // Rows of RGB then need no padding, and the encoder takes the size.
            [width, height].map(|side| {
                ((side * LONG_SIDE / width.max(height)) as u32).max(16).next_multiple_of(4)
            })
        });
        let mut image = self.scaler.upright_rgb(picture, Rect::WHOLE, size)?.clone();
        draw::state(&mut image, at, judge);
        self.video.push(at, image)
    }

    pub fn finish(self) -> anyhow::Result<()> {
        if self.size.is_some() { self.video.finish() } else { Ok(()) }
    }
}
