//! Finds flames too small for the whole frame, in a window at the camera's own resolution.

use std::time::Duration;

use image::RgbImage;

use super::Gaze;
use super::flicker::FlickerMap;
use super::history::History;
use crate::detect::{Detector, Error};
use crate::detection::{Class, Detection, Sighting};
use crate::geometry::Rect;
use crate::picture::Picture;
use crate::rules::Policy;

/// The window is a square of this share of the picture's long side.
const WINDOW_SHARE: f64 = 1.0 / 8.0;
const INPUT_SIDE: u32 = 256;
/// Enlarged any further, every tail light is a soft orange blob.
const MOST_ENLARGED: f64 = 2.0;
/// A small flame is followed from this share of the confidence at which it would count.
const PROMISING: f32 = 0.7;
/// A window is followed until it has shown nothing that changes for this long.
const PATIENCE: Duration = Duration::from_millis(1500);
const CHANGES: f32 = 0.05;
/// One that has burnt this long may be in alarm, and is kept through a frozen picture.
const MAY_BE_IN_ALARM: Duration = Duration::from_secs(2);
/// After this it gives way to any other find, and before that only to one this much surer.
const TURN: Duration = Duration::from_secs(8);
const SURER: f32 = 0.15;
/// A flame this confident in the whole frame needs no close look.
const SEEN_ANYWAY: f32 = 0.4;
/// A box larger than this share of the window is part of something that the whole frame shows.
const LARGEST: f32 = 0.6;

/// New places are tried this often at most, which bounds the cost on a busy road.
fn try_every(gaze: Gaze, has_new_heat: bool) -> Duration {
    Duration::from_millis(match gaze {
        Gaze::Awake => 550,
        Gaze::Slow => 1700,
        Gaze::Glance if has_new_heat => 3500,
        Gaze::Glance => 7500,
    })
}

/// A window that held a flame, and is looked at in every frame.
struct Followed {
    window: Rect,
    history: History,
    since: Duration,
    promising_at: Duration,
    confidence: f32,
}

pub(super) struct CloseLook {
    policy: Policy,
    min_confidence: f32,
    flicker: FlickerMap,
    followed: Option<Followed>,
    tried_at: Option<Duration>,
}

impl CloseLook {
    pub fn new(policy: &Policy) -> Self {
        Self {
            policy: policy.clone(),
            min_confidence: PROMISING
                * policy.lowest(Class::Fire, |rules| rules.close_confidence()),
            flicker: FlickerMap::default(),
            followed: None,
            tried_at: None,
        }
    }

    pub fn is_following(&self) -> bool {
        self.followed.is_some()
    }

    /// Takes in the whole frame, and what the detector found in it.
    pub fn survey(&mut self, at: Duration, whole: &RgbImage, found: &[Detection]) {
        self.flicker.update(at, whole);
        for seen in found.iter().filter(|d| d.class == Class::Fire && d.confidence >= SEEN_ANYWAY) {
            self.flicker.mark_looked_at(seen.rect.grown(0.03));
        }
    }

    pub fn look(
        &mut self,
        detector: &mut Detector,
        picture: &Picture,
        at: Duration,
        gaze: Gaze,
        frozen: bool,
    ) -> Result<Vec<Sighting>, Error> {
        let sightings = self.follow(detector, picture, at, gaze, frozen)?;
        let rest = try_every(gaze, self.flicker.has_new_heat());
        let is_due = self.tried_at.is_none_or(|then| at >= then + rest);
        // The next glance is seconds away, and will need this frame to compare with.
        if is_due && self.try_new_place(detector, picture, at)? && gaze != Gaze::Awake {
            return self.follow(detector, picture, at, gaze, frozen);
        }
        Ok(sightings)
    }

    fn follow(
        &mut self,
        detector: &mut Detector,
        picture: &Picture,
        at: Duration,
        gaze: Gaze,
        frozen: bool,
    ) -> Result<Vec<Sighting>, Error> {
        let Some(followed) = &mut self.followed else { return Ok(Vec::new()) };
        let flames = small_flames(detector, picture, followed.window, self.min_confidence)?;
        followed.history.push(at, detector.last_seen());
        self.flicker.mark_looked_at(middle(followed.window));
        let mut sightings = Vec::new();
        for seen in flames.into_iter().rev() {
            let change = followed.history.change(&seen, gaze);
            if change.is_none_or(|change| change >= CHANGES) {
                (followed.promising_at, followed.confidence) = (at, seen.confidence);
            }
            let rect = seen.rect.out_of(followed.window);
            sightings.extend(rect.map(|rect| Sighting {
                seen: Detection { rect, ..seen },
                change,
                close: true,
                frozen,
            }));
        }
        let held = frozen
            && !sightings.is_empty()
            && followed.promising_at >= followed.since + MAY_BE_IN_ALARM;
        // Long enough for a flame to drop out of one glance.
        let patience = if gaze == Gaze::Glance { 2 * PATIENCE } else { PATIENCE };
        self.followed.take_if(|followed| !held && at > followed.promising_at + patience);
        Ok(sightings)
    }

    /// Whether it found a flame to follow.
    fn try_new_place(
        &mut self,
        detector: &mut Detector,
        picture: &Picture,
        at: Duration,
    ) -> Result<bool, Error> {
        let Some((size, point)) = window_size(picture).zip(self.flicker.aim()) else {
            return Ok(false);
        };
        let window = Rect::around(point, size);
        self.tried_at = Some(at);
        self.flicker.mark_looked_at(middle(window));
        self.flicker.mark_looked_at(Rect::around(point, size.map(|side| side / 4.0)));
        let flames = small_flames(detector, picture, window, self.min_confidence)?;
        let finds = flames
            .iter()
            .filter_map(|seen| Some(Detection { rect: seen.rect.out_of(window)?, ..*seen }));
        let is_wanted = |Detection { rect, confidence, .. }: &Detection| {
            self.followed.as_ref().is_none_or(|old| {
                let is_elsewhere = !middle(old.window).contains(rect.centre());
                is_elsewhere && (at >= old.since + TURN || *confidence > old.confidence + SURER)
            })
        };
        let mut unmasked = finds.filter(|seen| !self.policy.always_masks(seen));
        let Some(Detection { rect, confidence, .. }) = unmasked.find(is_wanted) else {
            return Ok(false);
        };
        let (window, history) = (Rect::around(rect.centre(), size), History::default());
        self.followed = Some(Followed { window, history, since: at, promising_at: at, confidence });
        Ok(true)
    }
}

/// None for a picture so small that the whole frame already shows every pixel twice over.
fn window_size(picture: &Picture) -> Option<[f32; 2]> {
    let [width, height] = picture.upright_size();
    let side = (width.max(height) * WINDOW_SHARE).max(f64::from(INPUT_SIDE) / MOST_ENLARGED);
    (2.0 * side < width.max(height))
        .then(|| [width, height].map(|all| (side / all).min(1.0) as f32))
}

/// The part of a window in which a flame is seen with its surroundings.
fn middle(window: Rect) -> Rect {
    Rect::around(window.centre(), window.size().map(|side| 0.75 * side))
}

/// In shares of the window, most confident first.
fn small_flames(
    detector: &mut Detector,
    picture: &Picture,
    window: Rect,
    min_confidence: f32,
) -> Result<Vec<Detection>, Error> {
    let mut found = detector.detect_in(picture, window, INPUT_SIDE, min_confidence)?;
    found.retain(|seen| {
        seen.class == Class::Fire && seen.rect.size().iter().all(|side| *side <= LARGEST)
    });
    Ok(found)
}
