//! The close look finds flames that are too small for the detector in the whole picture. It runs
//! the detector on a window at the camera's own resolution, aimed where flame colours flicker.

use std::time::Duration;

use super::error::Error;
use super::sampling::Sample;
use crate::analysis::flicker::FlickerMap;
use crate::analysis::history::History;
use crate::analysis::sampling_mode::SamplingMode;
use crate::domain::detection::{Candidate, Class, Detection, Origin};
use crate::domain::geometry::Rect;
use crate::domain::picture::Picture;
use crate::inference::{self, Detector};
use crate::rules::Policy;

/// The window is a square whose side is this share of the picture's long side.
const WINDOW_SHARE: f64 = 1.0 / 8.0;
/// The side, in pixels, to which the window is scaled for the detector.
const INPUT_SIDE: u32 = 256;
/// A window is enlarged by this factor at most. Beyond it, tail lights blur into flame-like blobs.
const MAX_ENLARGEMENT: f64 = 2.0;
/// A window is followed once it holds a flame with this share of the confidence that would count.
const FOLLOW_CONFIDENCE_SHARE: f32 = 0.7;
/// A window is dropped when no flame in it has changed by `MIN_CHANGE` for this long.
const DROP_AFTER: Duration = Duration::from_millis(1500);
const MIN_CHANGE: f32 = 0.05;
/// A flame that has changed for this long may be in alarm, so its window is kept if the video freezes.
const MAY_BE_IN_ALARM: Duration = Duration::from_secs(2);
/// Only one window is followed. For this long, a flame elsewhere takes its place only if it is more
/// confident by `TAKE_OVER_MARGIN`. After that, any flame does.
const PROTECTED_FOR: Duration = Duration::from_secs(8);
const TAKE_OVER_MARGIN: f32 = 0.15;
/// A flame that is this confident in the whole picture needs no close look.
const PLAIN_CONFIDENCE: f32 = 0.4;
/// A box with a side longer than this share of the window is part of something large, which the
/// whole picture shows.
const MAX_BOX_SIDE: f32 = 0.6;

/// The shortest time between tries of a new place, which bounds the cost on a busy road.
fn try_interval(mode: SamplingMode, has_new_heat: bool) -> Duration {
    Duration::from_millis(match mode {
        SamplingMode::Awake => 550,
        SamplingMode::RareKeyframes => 1700,
        SamplingMode::Keyframes if has_new_heat => 3500,
        SamplingMode::Keyframes => 7500,
    })
}

/// A window that has held a flame, and is searched in every frame.
struct FollowedWindow {
    window: Rect,
    history: History,
    since: Duration,
    /// When a flame in the window last changed, and how confident that flame was.
    last_change_at: Duration,
    confidence: f32,
}

/// One frame, and the means to search windows of it.
struct Search<'a> {
    detector: &'a mut Detector,
    flicker: &'a mut FlickerMap,
    picture: &'a Picture<'a>,
    policy: &'a Policy,
    at: Duration,
    mode: SamplingMode,
    picture_is_still: bool,
}

impl Search<'_> {
    /// The small flames in `window`, most confident first, in shares of the window.
    fn flames_in(&mut self, window: Rect) -> Result<Vec<Detection>, inference::Error> {
        let counts_from = self.policy.lowest(Class::Fire, |rules| rules.close_confidence());
        let min_confidence = FOLLOW_CONFIDENCE_SHARE * counts_from;
        let mut found =
            self.detector.detect_in(self.picture, window, INPUT_SIDE, min_confidence)?;
        found.retain(|Detection { class, rect, .. }| {
            *class == Class::Fire && rect.size().iter().all(|side| *side <= MAX_BOX_SIDE)
        });
        Ok(found)
    }
}

#[derive(Default)]
pub(super) struct CloseLook {
    followed: Option<FollowedWindow>,
    last_try_at: Option<Duration>,
}

impl CloseLook {
    pub fn is_following(&self) -> bool {
        self.followed.is_some()
    }

    /// Keeps the close look away from flames that the whole picture already shows plainly.
    pub fn skip_plain_flames(flicker: &mut FlickerMap, detections: &[Detection]) {
        let is_plain = |d: &&Detection| d.class == Class::Fire && d.confidence >= PLAIN_CONFIDENCE;
        for flame in detections.iter().filter(is_plain) {
            flicker.mark_searched(flame.rect.grown(0.03));
        }
    }

    pub fn has_work(&self, flicker: &FlickerMap, sample: &Sample) -> bool {
        self.is_following() || (self.is_try_due(flicker, sample) && flicker.next_point().is_some())
    }

    fn is_try_due(&self, flicker: &FlickerMap, sample: &Sample) -> bool {
        let interval = try_interval(sample.mode, flicker.has_new_heat());
        self.last_try_at.is_none_or(|then| sample.frame.at >= then + interval)
    }

    /// Searches the followed window, and a new place if one is due.
    pub fn run(
        &mut self,
        detector: &mut Detector,
        flicker: &mut FlickerMap,
        sample: &Sample,
        policy: &Policy,
        picture_is_still: bool,
    ) -> Result<Vec<Candidate>, Error> {
        sample.frame.with_picture(|picture| {
            let (at, mode) = (sample.frame.at, sample.mode);
            let search =
                &mut Search { detector, flicker, picture, policy, at, mode, picture_is_still };
            let candidates = self.follow(search)?;
            let has_new_window =
                self.is_try_due(search.flicker, sample) && self.try_new_place(search)?;
            // On a dozing camera the next frame is seconds away, and needs this one to compare with.
            if has_new_window && mode != SamplingMode::Awake {
                return Ok(self.follow(search)?);
            }
            Ok(candidates)
        })?
    }

    fn follow(&mut self, search: &mut Search) -> Result<Vec<Candidate>, inference::Error> {
        let Some(followed) = &mut self.followed else { return Ok(Vec::new()) };
        let Search { at, mode, picture_is_still, .. } = *search;
        let flames = search.flames_in(followed.window)?;
        followed.history.push(at, search.detector.last_input());
        search.flicker.mark_searched(middle(followed.window));
        let mut candidates = Vec::new();
        for flame in flames.into_iter().rev() {
            let change = followed.history.change(&flame, mode);
            if change.is_none_or(|change| change >= MIN_CHANGE) {
                (followed.last_change_at, followed.confidence) = (at, flame.confidence);
            }
            candidates.extend(flame.rect.out_of(followed.window).map(|rect| Candidate {
                detection: Detection { rect, ..flame },
                change,
                origin: Origin::CloseLook,
                other_change: None,
                picture_is_still,
            }));
        }
        let may_be_frozen_fire = picture_is_still
            && !candidates.is_empty()
            && followed.last_change_at >= followed.since + MAY_BE_IN_ALARM;
        // On a dozing camera, the wait must let a flame drop out of one keyframe.
        let wait = if mode == SamplingMode::Keyframes { 2 * DROP_AFTER } else { DROP_AFTER };
        self.followed
            .take_if(|followed| !may_be_frozen_fire && at > followed.last_change_at + wait);
        Ok(candidates)
    }

    /// Searches the place that flickers most. Returns whether a new window is now followed.
    fn try_new_place(&mut self, search: &mut Search) -> Result<bool, inference::Error> {
        let Some((size, point)) = window_size(search.picture).zip(search.flicker.next_point())
        else {
            return Ok(false);
        };
        let (window, at) = (Rect::around(point, size), search.at);
        self.last_try_at = Some(at);
        search.flicker.mark_searched(middle(window));
        search.flicker.mark_searched(Rect::around(point, size.map(|side| side / 4.0)));
        let takes_over = |Detection { rect, confidence, .. }: &Detection| {
            self.followed.as_ref().is_none_or(|old| {
                let is_surer = *confidence > old.confidence + TAKE_OVER_MARGIN;
                let is_elsewhere = !middle(old.window).contains(rect.centre());
                is_elsewhere && (at >= old.since + PROTECTED_FOR || is_surer)
            })
        };
        let found = (search.flames_in(window)?.into_iter())
            .filter_map(|flame| Some(Detection { rect: flame.rect.out_of(window)?, ..flame }))
            .find(|flame| !search.policy.always_masks(flame) && takes_over(flame));
        let Some(Detection { rect, confidence, .. }) = found else { return Ok(false) };
        self.followed = Some(FollowedWindow {
            window: Rect::around(rect.centre(), size),
            history: History::default(),
            since: at,
            last_change_at: at,
            confidence,
        });
        Ok(true)
    }
}

/// The window's size in shares of the picture. None for a picture so small that the detector
/// already sees it enlarged.
fn window_size(picture: &Picture) -> Option<[f32; 2]> {
    let [width, height] = picture.upright_size();
    let side = (width.max(height) * WINDOW_SHARE).max(f64::from(INPUT_SIDE) / MAX_ENLARGEMENT);
    (2.0 * side < width.max(height))
        .then(|| [width, height].map(|all| (side / all).min(1.0) as f32))
}

/// The part of a window in which a flame is seen together with its surroundings.
fn middle(window: Rect) -> Rect {
    Rect::around(window.centre(), window.size().map(|side| 0.75 * side))
}
