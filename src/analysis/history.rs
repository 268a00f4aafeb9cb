//! The last few seconds of a camera's analysed frames, in grey, for measuring how much a detection
//! changes over time.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::Duration;

use image::{GrayImage, RgbImage};

use super::change::Patch;
use super::sampling_mode::SamplingMode;
use crate::domain::detection::{Class, Detection};
use crate::domain::geometry::Rect;

/// Frames closer together than this replace one another, which bounds the memory at any rate.
const MIN_SPACING: Duration = Duration::from_millis(150);
/// Old frames are dropped only down to this many. A dozing camera has a frame every few seconds,
/// and needs several in order to catch a flashing light in the same state twice.
const MIN_FRAMES: usize = 5;
/// A pixel that differs by no more than this many grey levels between two frames has not changed.
const NOISE_LEVELS: u8 = 6;
/// A picture still counts as still if one pixel in this many changes, which allows for the digits
/// of a clock in the picture.
const PIXELS_PER_CLOCK_PIXEL: usize = 500;

/// How old the frames are that a detection is compared with. The shortest age gives flame, or
/// smoke, which is slower, time to change shape. The range is long enough to hold a whole cycle of
/// a beacon or a flashing sign.
fn comparison_ages(class: Class) -> RangeInclusive<Duration> {
    match class {
        Class::Fire => Duration::from_millis(750)..=Duration::from_millis(2050),
        Class::Smoke => Duration::from_millis(1950)..=Duration::from_millis(4050),
    }
}

/// Frames with their times, oldest first. The last is the present frame.
#[derive(Default)]
pub struct History(VecDeque<(Duration, GrayImage)>);

impl History {
    /// Adds the frame at time `at`. Frames from `at` or later are dropped first: a camera that
    /// wakes goes back in time, and analyses that stretch of video again.
    pub fn push(&mut self, at: Duration, image: &RgbImage) {
        let frames = &mut self.0;
        frames.retain(|(then, old)| *then < at && old.dimensions() == image.dimensions());
        if let Some(count) = frames.len().checked_sub(2)
            && frames[count + 1].0 < frames[count].0 + MIN_SPACING
        {
            frames.pop_back();
        }
        // One frame older than the longest comparison age is kept, so that there is something to
        // compare with at a low frame rate or after a gap in the video.
        while frames.len() >= MIN_FRAMES && frames[1].0 + *comparison_ages(Class::Smoke).end() < at
        {
            frames.pop_front();
        }
        let grey =
            |[r, g, b]: &[u8; 3]| ((u16::from(*r) + 2 * u16::from(*g) + u16::from(*b)) / 4) as u8;
        let values = image.as_chunks().0.iter().map(grey).collect();
        frames.extend(GrayImage::from_raw(image.width(), image.height(), values).map(|g| (at, g)));
    }

    pub fn present(&self) -> Option<&GrayImage> {
        self.0.back().map(|(_, image)| image)
    }

    /// Whether nothing but noise and a clock has changed since the frame before. This is also true
    /// of an empty room; the check for the `frozen` fault is in `frozen_check.rs`.
    pub fn is_still(&self) -> bool {
        let mut latest = self.0.iter().rev().map(|(_, image)| image.as_raw());
        latest.next().zip(latest.next()).is_some_and(|(now, before)| {
            let moved = now.iter().zip(before).filter(|(a, b)| a.abs_diff(**b) > NOISE_LEVELS);
            moved.count() <= now.len() / PIXELS_PER_CLOCK_PIXEL
        })
    }

    /// How much the content of the detection's box differs from the most similar earlier frame, as
    /// a share of its contrast. Taking the most similar frame gives a flashing light, which repeats
    /// itself, a change near zero. None until there is a frame old enough.
    pub fn change(&self, detection: &Detection, mode: SamplingMode) -> Option<f32> {
        let ((now, present), ages) = (self.0.back()?, comparison_ages(detection.class));
        let patch = Patch::new(present, detection.rect);
        let old_enough = self.0.iter().rev().filter(|(then, _)| *then + *ages.start() <= *now);
        let recent = old_enough.enumerate().take_while(|(n, (then, _))| {
            *n == 0 || mode == SamplingMode::Keyframes || *then + *ages.end() >= *now
        });
        recent.map(|(_, (_, earlier))| patch.change_from(earlier)).reduce(f32::min)
    }

    /// How much the content of `rect` differs from the frame before, as a share of its contrast.
    pub fn change_since_last_frame(&self, rect: Rect) -> Option<f32> {
        let mut latest = self.0.iter().rev().map(|(_, image)| image);
        Some(Patch::new(latest.next()?, rect).change_from(latest.next()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::testing::rect;

    /// Stripes whose direction depends on `phase`.
    fn pattern(phase: u32) -> RgbImage {
        let (across, down) = (phase as f32 * 0.7).sin_cos();
        let wave = |x, y| 128.0 + 100.0 * (0.5 * (x as f32 * across + y as f32 * down)).sin();
        RgbImage::from_fn(64, 64, |x, y| [wave(x, y) as u8; 3].into())
    }

    fn changes(rate: u32, phase: impl Fn(u32) -> u32) -> (Vec<Option<f32>>, usize) {
        let detection =
            Detection { class: Class::Fire, confidence: 1.0, rect: rect(0.2, 0.2, 0.8, 0.8) };
        let mut history = History::default();
        let changes = (0..6 * rate).map(|n| {
            history.push(Duration::from_secs(n.into()) / rate, &pattern(phase(n)));
            history.change(&detection, SamplingMode::Awake)
        });
        (changes.collect(), history.0.len())
    }

    #[test]
    fn what_repeats_itself_is_no_change() {
        let (sign, _) = changes(5, |frame| frame % 7);
        assert_eq!(sign[3], None);
        assert!(sign[4].unwrap() > 0.3);
        assert!(sign[7..].iter().all(|change| change.unwrap() < 0.01), "{sign:?}");
    }

    #[test]
    fn a_picture_is_still_while_it_repeats() {
        let mut history = History::default();
        let still = [0, 1, 1, 2].map(|phase| {
            history.push(Duration::from_secs(history.0.len() as u64), &pattern(phase));
            history.is_still()
        });
        assert_eq!(still, [false, false, true, false]);
    }

    #[test]
    fn any_frame_rate_measures_change_in_bounded_memory() {
        for rate in [1, 2, 25] {
            let (changes, kept) = changes(rate, |frame| u32::from(frame == 6 * rate - 1));
            assert!(changes.last().unwrap().unwrap() > 0.3 && kept <= 30, "{rate}: {kept}");
        }
    }
}
