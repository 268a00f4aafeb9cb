//! The last few seconds of a view, in grey.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::Duration;

use image::{GrayImage, RgbImage};

use super::change::Patch;
use crate::domain::detection::{Class, Detection};

/// Frames closer together than this replace one another, which bounds the memory at any rate.
const SPACING: Duration = Duration::from_millis(150);
/// This many frames are kept whatever their age, which on a dozing camera spans several flashes.
const GLANCES: usize = 5;
const NOISE_LEVELS: u8 = 6;
/// The changing digits of a clock cover less than one pixel in this many.
const CLOCK_SHARE: usize = 500;

/// How often a camera's frames are analysed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SamplingMode {
    /// Five times a second.
    Awake,
    /// Dozing, where keyframes are so rare that every frame has to be decoded.
    RareKeyframes,
    /// Dozing, on keyframes alone.
    Keyframes,
}

/// How old the frames are that a box is compared with. The youngest gives a flame, or the slower
/// smoke, time to change; the span holds a whole cycle of a beacon or a flashing sign.
fn ages(class: Class) -> RangeInclusive<Duration> {
    match class {
        Class::Fire => Duration::from_millis(750)..=Duration::from_millis(2050),
        Class::Smoke => Duration::from_millis(1950)..=Duration::from_millis(4050),
    }
}

/// Oldest first. The last is the present frame.
#[derive(Default)]
pub struct History(VecDeque<(Duration, GrayImage)>);

impl History {
    /// A camera that wakes goes back in time, and what it has seen since is forgotten.
    pub fn push(&mut self, at: Duration, image: &RgbImage) {
        let frames = &mut self.0;
        frames.retain(|(then, old)| *then < at && old.dimensions() == image.dimensions());
        if let Some(count) = frames.len().checked_sub(2)
            && frames[count + 1].0 < frames[count].0 + SPACING
        {
            frames.pop_back();
        }
        // One that is too old stays, for a camera with few frames or just back from a gap.
        while frames.len() >= GLANCES && frames[1].0 + *ages(Class::Smoke).end() < at {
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

    /// The present frame repeats the one before, but for noise and a clock in the corner.
    pub fn is_frozen(&self) -> bool {
        let mut latest = self.0.iter().rev().map(|(_, image)| image.as_raw());
        latest.next().zip(latest.next()).is_some_and(|(now, before)| {
            let moved = now.iter().zip(before).filter(|(a, b)| a.abs_diff(**b) > NOISE_LEVELS);
            moved.count() <= now.len() / CLOCK_SHARE
        })
    }

    /// How far what is in the box differs from the earlier frame that is most like it. None until
    /// there is a frame old enough.
    pub fn change(&self, seen: &Detection, mode: SamplingMode) -> Option<f32> {
        let ((now, present), ages) = (self.0.back()?, ages(seen.class));
        let patch = Patch::new(present, seen.rect);
        let old_enough = self.0.iter().rev().filter(|(then, _)| *then + *ages.start() <= *now);
        let recent = old_enough.enumerate().take_while(|(n, (then, _))| {
            *n == 0 || mode == SamplingMode::Keyframes || *then + *ages.end() >= *now
        });
        recent.map(|(_, (_, earlier))| patch.change_from(earlier)).reduce(f32::min)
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
        let seen =
            Detection { class: Class::Fire, confidence: 1.0, rect: rect(0.2, 0.2, 0.8, 0.8) };
        let mut history = History::default();
        let changes = (0..6 * rate).map(|n| {
            history.push(Duration::from_secs(n.into()) / rate, &pattern(phase(n)));
            history.change(&seen, SamplingMode::Awake)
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
    fn a_picture_is_frozen_while_it_repeats() {
        let mut history = History::default();
        let frozen = [0, 1, 1, 2].map(|phase| {
            history.push(Duration::from_secs(history.0.len() as u64), &pattern(phase));
            history.is_frozen()
        });
        assert_eq!(frozen, [false, false, true, false]);
    }

    #[test]
    fn any_frame_rate_measures_change_in_bounded_memory() {
        for rate in [1, 2, 25] {
            let (changes, kept) = changes(rate, |frame| u32::from(frame == 6 * rate - 1));
            assert!(changes.last().unwrap().unwrap() > 0.3 && kept <= 30, "{rate}: {kept}");
        }
    }
}
