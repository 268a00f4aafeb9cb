//! The check behind the `frozen` fault: whether a camera is sending the same picture again.
//! `rules/tamper.rs` turns the result into a fault.
//!
//! The size of the difference between keyframes can't tell. At a fixed bit rate, an encoder codes
//! one picture differently each time, and those keyframes differ as much as sensor noise makes live
//! ones differ. But parts of a frozen picture come out exactly as in an earlier keyframe, fine
//! detail included, which sensor noise prevents. So the check cuts each keyframe into *runs* of
//! pixels along its rows, and counts the runs that recur.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use image::GrayImage;
use ndarray::{ArrayView2, s};

use super::cells::{CELL_PIXELS, cell_means, pixels, share_true};
use super::pixel_runs::Runs;

/// A run is looked for in this many earlier keyframes, as rate control wanders among a few settings.
const KEPT_KEYFRAMES: usize = 8;
/// A third of the runs needed must recur from this many latest keyframes. A live clip that is
/// played in a loop repeats only older ones.
const LATEST_KEYFRAMES: usize = 2;
/// Not every keyframe of a frozen picture has runs that recur. One that has them stands for those
/// that follow within this time, unless the scene changes.
const REPEAT_LASTS: Duration = Duration::from_secs(9);

/// A keyframe is a copy of the one before if this share of its runs with contrast are the same.
/// Live MJPEG with the faintest noise reaches three quarters.
const COPY_SHARE: f32 = 0.88;
/// The same share for a keyframe with prediction, if nothing in the scene has changed. Live ones
/// stay under a quarter. A smooth scene, which has no fine detail, is found frozen this way.
const PARTIAL_COPY_SHARE: f32 = 0.5;
/// To save time, these two shares are measured on one run in this many.
const COPY_SAMPLE_STEP: usize = 3;
/// The share of all runs that must recur with fine detail where the picture is finely coded.
const FINE_CODING_SHARE: f32 = 0.003;
/// The same share where the picture is coarsely coded, which removes some of the sensor noise.
const COARSE_CODING_SHARE: f32 = 0.012;

/// A cell shows motion if its mean changes by more than this many grey levels.
const MOTION_LEVEL: f32 = 3.0;
/// A clock in the picture keeps running while the video is frozen. Its digits cover less than this
/// share of the cells, so that much motion is ignored.
const CLOCK_SHARE: f32 = 0.06;
/// Coding one picture twice shifts a cell's mean by less than the start of this range, plus the
/// cube of the pixels' mean difference, and never by more than the end of this range.
const CODING_SHIFT: Range<f32> = 0.8..10.0;

/// How a frame was coded, which decides how much of its sensor noise is left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coding {
    /// A keyframe of H.264 or the like. Each block is predicted from its neighbours, so a little
    /// noise anywhere changes every block after it.
    Keyframe,
    /// A frame of MJPEG or raw video. Blocks are independent, and many recur under faint noise.
    IntraOnly,
    /// Any other frame. Encoders leave the noise out of such frames in any still scene.
    BetweenKeyframes,
}

/// What one camera's earlier pictures were like.
#[derive(Default)]
pub struct FrozenCheck {
    last_keyframe: Option<GrayImage>,
    last_other_frame: Option<GrayImage>,
    /// The hash of every run of each kept keyframe, newest first.
    run_hashes: VecDeque<Vec<u32>>,
    last_repeat_at: Option<Duration>,
    /// The mean difference of a pixel between the last two keyframes.
    last_pixel_difference: f32,
}

impl FrozenCheck {
    /// Whether `image`, the frame at time `at`, repeats the pictures before it. A frame between
    /// keyframes gives `Some(false)` if it shows motion, and otherwise None.
    pub fn repeats(&mut self, at: Duration, image: &GrayImage, coding: Coding) -> Option<bool> {
        let now = pixels(image)?;
        let last = match coding {
            Coding::BetweenKeyframes => &mut self.last_other_frame,
            Coding::Keyframe | Coding::IntraOnly => &mut self.last_keyframe,
        };
        let before = last.replace(image.clone());
        let before = before.as_ref().and_then(pixels).filter(|before| before.dim() == now.dim());
        let change = before.map(|before| Change::between(now, before));
        if coding == Coding::BetweenKeyframes {
            return change?.is_motion.then(|| {
                self.last_repeat_at = None;
                false
            });
        }

        self.run_hashes.truncate(if change.is_some() { KEPT_KEYFRAMES } else { 0 });
        let runs = Runs::of(image);
        let copied_share = self.copied_share(&runs);
        let pixel_difference = change.as_ref().map_or(0.0, |change| change.pixel_difference);
        let last_difference = std::mem::replace(&mut self.last_pixel_difference, pixel_difference);
        match change.filter(|change| !change.is_motion) {
            Some(_) if copied_share >= COPY_SHARE => self.last_repeat_at = Some(at),
            Some(change) if change.may_be_coding_alone(last_difference) => {
                if coding == Coding::Keyframe
                    && (copied_share >= PARTIAL_COPY_SHARE
                        || self.detail_recurs(&runs, change.share_needed()))
                {
                    self.last_repeat_at = Some(at);
                }
            }
            _ => self.last_repeat_at = None,
        }
        self.run_hashes.push_front(runs.hashes);
        Some(self.last_repeat_at.is_some_and(|then| at.abs_diff(then) <= REPEAT_LASTS))
    }

    /// The share of the runs with contrast that are exactly as in the keyframe before.
    fn copied_share(&self, runs: &Runs) -> f32 {
        let Some(before) = self.run_hashes.front() else { return 0.0 };
        let sample = without_clock(runs.hashes.len()).step_by(COPY_SAMPLE_STEP);
        let with_contrast = sample.filter(|n| runs.has_contrast(*n));
        let same: Vec<_> = with_contrast.map(|n| runs.hashes[n] == before[n]).collect();
        share_true(same.into_iter())
    }

    /// Whether `share` of all runs have fine detail, and are exactly as in an earlier keyframe.
    fn detail_recurs(&self, runs: &Runs, share: f32) -> bool {
        let (mut from_any, mut from_latest) = (0.0, 0.0);
        for (n, hash) in runs.hashes.iter().enumerate() {
            if let Some(age) = self.run_hashes.iter().position(|earlier| earlier[n] == *hash)
                && runs.has_fine_detail(n)
            {
                from_any += 1.0;
                from_latest += f32::from(age < LATEST_KEYFRAMES);
            }
        }
        let needed = (share * runs.hashes.len() as f32).max(1.0);
        from_any >= needed && from_latest >= needed / 3.0
    }
}

/// The middle of `count` things in reading order. A clock is in the top or bottom fifth.
fn without_clock(count: usize) -> Range<usize> {
    count / 5..count - count / 5
}

/// How a picture differs from an earlier one. Coding errors mostly cancel in the mean of a cell,
/// while motion and changes of light do not.
struct Change {
    is_motion: bool,
    /// The largest change in the mean of a cell, away from the clock, in grey levels.
    largest_shift: f32,
    /// The mean difference of a pixel, away from the clock, in grey levels.
    pixel_difference: f32,
}

impl Change {
    fn between(now: ArrayView2<u8>, before: ArrayView2<u8>) -> Self {
        let pair = [now.view(), before.view()];
        let shifts = cell_means(pair, [CELL_PIXELS, 1], |a, b| f32::from(a) - f32::from(b)).abs();
        let differences = cell_means(pair, [CELL_PIXELS, 4], |a, b| a.abs_diff(b).into());
        let middle = s![without_clock(shifts.nrows()), ..];
        Self {
            is_motion: share_true(shifts.iter().map(|shift| *shift > MOTION_LEVEL)) >= CLOCK_SHARE,
            largest_shift: shifts.slice(middle).fold(0.0, |largest, shift| shift.max(largest)),
            pixel_difference: differences.slice(middle).mean().unwrap_or_default(),
        }
    }

    /// A keyframe that is partly a copy differs little on average, however coarsely it is coded,
    /// so `last_difference`, that of the keyframe before, counts too.
    fn may_be_coding_alone(&self, last_difference: f32) -> bool {
        let limit = CODING_SHIFT.start + self.pixel_difference.max(last_difference).powi(3);
        self.largest_shift <= limit.min(CODING_SHIFT.end)
    }

    /// The errors of fine coding are grain, which leaves each cell's mean within a grey level.
    /// Those of coarse coding are blocks.
    fn share_needed(&self) -> f32 {
        let is_fine = self.largest_shift < self.pixel_difference.min(1.0);
        if is_fine { FINE_CODING_SHARE } else { COARSE_CODING_SHARE }
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{DefaultHasher, Hash, Hasher};

    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::seeded;

    /// A repeatable random number below `limit`.
    fn random(seed: impl Hash, limit: u8) -> u8 {
        let mut hasher = DefaultHasher::new();
        seed.hash(&mut hasher);
        (hasher.finish() % u64::from(limit)) as u8
    }

    /// A textured wall.
    fn wall(x: u32, y: u32) -> u8 {
        100 + random((x, y), 16)
    }

    /// The wall with the grain of keyframe `n`, from sensor noise or from coding.
    fn grainy(n: u32, x: u32, y: u32) -> u8 {
        wall(x, y) + random((n, x, y), 3) - 1
    }

    /// The wall as an encoder at a fixed bit rate codes it: only the first rows are the same each time.
    fn recoded(n: u32, x: u32, y: u32) -> u8 {
        if y < 4 { wall(x, y) } else { grainy(n, x, y) }
    }

    /// The answers for ten frames, 2 s apart, whose pixels are `grey(frame, x, y)`: `F` for a repeat,
    /// `.` for none, and `?` for no answer.
    fn answers(coding: Coding, grey: impl Fn(u32, u32, u32) -> u8) -> String {
        let mut check = FrozenCheck::default();
        let answer = |n| {
            let image = GrayImage::from_fn(192, 120, |x, y| [grey(n, x, y)].into());
            let repeats = check.repeats(Duration::from_secs(2) * n, &image, coding);
            repeats.map_or('?', |repeats| if repeats { 'F' } else { '.' })
        };
        (0..10).map(answer).collect()
    }

    #[test]
    fn a_copy_repeats_under_a_running_clock_and_sensor_noise_does_not() {
        let with_clock = |n, x, y| if x < 24 && y < 16 { 25 * n as u8 } else { wall(x, y) };
        for coding in [Coding::Keyframe, Coding::IntraOnly] {
            assert_eq!(answers(coding, with_clock), ".FFFFFFFFF");
            assert_eq!(answers(coding, grainy), "..........");
        }
    }

    #[test]
    fn a_few_rows_of_recurring_detail_repeat_except_in_mjpeg() {
        assert_eq!(answers(Coding::Keyframe, recoded), ".FFFFFFFFF");
        assert_eq!(answers(Coding::IntraOnly, recoded), "..........");
    }

    #[test]
    fn a_smooth_scene_repeats_when_most_of_it_is_a_copy() {
        let smooth = |n, x: u32, y| 80 + (x / 3) as u8 + random((n, x / 8, y), 2);
        let copied_above = |row| move |n, x, y| smooth(if y < row { 0 } else { n }, x, y);
        assert_eq!(answers(Coding::Keyframe, copied_above(72)), ".FFFFFFFFF");
        assert_eq!(answers(Coding::Keyframe, copied_above(36)), "..........");
    }

    #[test]
    fn a_coarsely_coded_block_is_no_change_of_scene_when_the_rest_is_a_copy() {
        let coarse = |n: u32, x, y| match (x, y) {
            (_, 0..4) => wall(x, y),
            (0..72, 48..72) => wall(x, y) + 2 * (n % 2) as u8,
            _ => wall(x, y) + random((n / 2, x, y), 7),
        };
        assert_eq!(answers(Coding::Keyframe, coarse), "..FFFFFFFF");
    }

    #[test]
    fn captions_and_flat_areas_recur_in_a_live_picture() {
        let live = |n, x, y| match y {
            0..2 => wall(x, y),
            2..8 => 40 + 25 * random((x, y), 8),
            8..60 => 200 + (x / 8) as u8,
            _ => grainy(n, x, y),
        };
        assert_eq!(answers(Coding::Keyframe, live), "..........");
    }

    #[test]
    fn a_looped_clip_of_a_still_room_does_not_repeat() {
        assert_eq!(answers(Coding::Keyframe, |n, x, y| grainy(n % 3, x, y)), "..........");
    }

    #[test]
    fn a_repeat_lasts_a_few_keyframes_unless_something_in_the_scene_changes() {
        let thawing = |n, x, y| if n < 3 { wall(x, y) } else { grainy(n, x, y) };
        assert_eq!(answers(Coding::Keyframe, thawing), ".FFFFFF...");
        let lamp = |n: u32, x, y| 4 * u8::from(n >= 4 && x < 24 && (48..72).contains(&y));
        assert_eq!(
            answers(Coding::Keyframe, |n, x, y| thawing(n, x, y) + lamp(n, x, y)),
            ".FFF......"
        );
    }

    #[test]
    fn a_frame_between_keyframes_answers_only_when_it_shows_motion() {
        let lit = |n, x, y| wall(x, y) + 9 * u8::from(n >= 5);
        assert_eq!(answers(Coding::BetweenKeyframes, lit), "?????.????");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

        #[test]
        fn a_picture_of_a_new_size_never_repeats(sizes in prop::collection::vec([0..100u32, 0..60u32], 1..5)) {
            let (mut check, mut last_size) = (FrozenCheck::default(), None);
            for size in sizes {
                let image = GrayImage::from_fn(size[0], size[1], |x, y| [wall(x, y)].into());
                let [first, second] = [(); 2].map(|()| check.repeats(Duration::ZERO, &image, Coding::Keyframe));
                prop_assert!(first == Some(false) || last_size == Some(size));
                prop_assert_eq!(second, Some(size[0] >= 32 && size[1] > 0));
                last_size = Some(size);
            }
        }
    }
}
