//! When a camera wakes, and when it may doze again.
//!
//! A dozing camera has one keyframe analysed about every two seconds. A suspicious candidate in a
//! keyframe is a hit on its place, and enough hits on one place wake the camera. An object that
//! holds still or moves on gets no second hit, so it costs no wake.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::persistence::{MAX_TRACKS, same_place};
use super::policy::Policy;
use super::verdict::{Assessment, Verdict};
use crate::domain::detection::Detection;

const HITS_TO_WAKE: u32 = 2;
/// A false wake is one that ends with no alarm. From its second false wake on, a place needs one
/// more hit each time, up to this many more, so that a look-alike can't keep the camera awake.
const MAX_EXTRA_HITS: u32 = 3;
/// A detection this much more confident than those that caused false wakes is treated as a new
/// object, so that a look-alike does not delay a fire that starts at the same place.
const NEW_OBJECT_MARGIN: f32 = 0.15;
/// A place keeps its hits through this many keyframes without one, as a flame can drop out.
const MAX_MISSES: u32 = 2;
/// A place is forgotten this long after its last hit.
const FORGET_AFTER: Duration = Duration::from_secs(60);
/// A camera wakes this long before an alarm could be due, to have time to decode its buffer.
const HEAD_START: Duration = Duration::from_millis(850);
/// A wake goes back through the buffered video by at most `persist` plus this.
const EXTRA_REWIND: Duration = Duration::from_millis(1200);
/// A wake lasts at least until this long after the last hit.
const MIN_WAKE: Duration = Duration::from_millis(750);

/// How much of a camera's video the rules need to have analysed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WakeState {
    /// Keyframes are enough.
    #[default]
    Dozing,
    /// There has been one confident hit. Unless a keyframe settles the matter before `wake_at`,
    /// wake then, and analyse the buffered video since `from`.
    Suspicious { from: Duration, wake_at: Duration },
    /// An alarm may be building. Analyse five frames a second, starting with those since `from`.
    Awake { from: Duration },
    /// A fire has persisted. Analyse five frames a second, to see it grow or go out.
    Burning,
}

impl WakeState {
    /// Whether an alarm may be on its way, so that slow analysis would delay it.
    pub fn is_urgent(self) -> bool {
        matches!(self, Self::Suspicious { .. } | Self::Awake { .. })
    }
}

/// A place that has had a hit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SuspectPlace {
    detection: Detection,
    hits: u32,
    /// The keyframes since the last hit.
    misses: u32,
    /// The time of the frame before the first of the hits: the earliest that a fire can have begun.
    earliest_onset: Duration,
    last_hit_at: Duration,
    false_wakes: u32,
    /// The highest confidence that has caused a false wake here.
    false_wake_confidence: f32,
}

impl SuspectPlace {
    fn new(detection: Detection) -> Self {
        Self {
            detection,
            hits: 0,
            misses: 1,
            earliest_onset: Duration::ZERO,
            last_hit_at: Duration::ZERO,
            false_wakes: 0,
            false_wake_confidence: 0.0,
        }
    }

    fn matches(&self, other: &Detection) -> bool {
        self.detection.class == other.class && same_place(self.detection.rect, other.rect).is_some()
    }

    /// Whether `other` may be the look-alike that caused this place's false wakes.
    fn resembles_false_wake(&self, other: &Detection) -> bool {
        self.false_wakes > 0
            && self.detection.class == other.class
            && other.confidence < self.false_wake_confidence + NEW_OBJECT_MARGIN
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Waking {
    pub state: WakeState,
    places: Vec<SuspectPlace>,
    last_frame_at: Option<Duration>,
}

impl Waking {
    /// Sets the state from one keyframe of a dozing camera.
    pub fn keyframe<'a>(
        &mut self,
        policy: &Policy,
        at: Duration,
        assessments: impl Iterator<Item = &'a Assessment> + Clone,
    ) {
        let frame_before = self.last_frame_at.replace(at).unwrap_or(at);
        self.places.retain(|place| at < place.last_hit_at + FORGET_AFTER);
        for place in &mut self.places {
            place.misses += 1;
            let mut here = assessments.clone().filter(|a| place.matches(&a.candidate.detection));
            let is_still = here.next().is_some_and(|first| first.verdict == Verdict::Still)
                && !here.any(|other| other.is_suspicious(policy));
            // Once the look-alike holds still, whatever changes at its place is something new.
            if is_still {
                place.false_wakes = 0;
            }
            if is_still || place.misses > MAX_MISSES + 1 {
                place.hits = 0;
            }
        }
        self.state = WakeState::Dozing;
        for assessment in assessments.filter(|a| a.is_suspicious(policy)) {
            self.state = match (self.state, self.hit(policy, at, frame_before, assessment)) {
                (WakeState::Awake { from }, WakeState::Awake { from: other }) => {
                    WakeState::Awake { from: from.min(other) }
                }
                (_, wanted @ WakeState::Awake { .. }) | (WakeState::Dozing, wanted) => wanted,
                (kept, _) => kept,
            };
        }
    }

    /// Counts a hit, and returns the state that its place now calls for.
    fn hit(
        &mut self,
        policy: &Policy,
        at: Duration,
        frame_before: Duration,
        assessment: &Assessment,
    ) -> WakeState {
        let (detection, persist) =
            (assessment.candidate.detection, assessment.rules(policy).persist);
        // A look-alike that travels is at a new place each time, so every place is asked.
        let is_familiar = self.places.iter().any(|place| place.resembles_false_wake(&detection));
        // A place gets one hit a keyframe at most.
        let Some(place) = self.place_of(detection).filter(|place| place.misses > 0) else {
            return WakeState::Dozing;
        };
        if place.hits == 0 {
            place.earliest_onset = frame_before;
        }
        (place.detection, place.misses, place.last_hit_at) = (detection, 0, at);
        place.hits += 1;
        let extra = if place.resembles_false_wake(&detection) { place.false_wakes - 1 } else { 0 };
        let from = place.earliest_onset.max(at.saturating_sub(persist + EXTRA_REWIND));
        if place.hits >= HITS_TO_WAKE + extra.min(MAX_EXTRA_HITS) {
            WakeState::Awake { from }
        } else if assessment.verdict == Verdict::Counts && !is_familiar {
            let wake_at = (place.earliest_onset + persist).saturating_sub(HEAD_START);
            WakeState::Suspicious { from, wake_at }
        } else {
            WakeState::Dozing
        }
    }

    /// Finds or adds the place of a detection. When the list is full, the place with the most
    /// misses makes room. None if every place has been hit in this keyframe.
    fn place_of(&mut self, detection: Detection) -> Option<&mut SuspectPlace> {
        if let Some(index) = self.places.iter().position(|place| place.matches(&detection)) {
            return self.places.get_mut(index);
        }
        if self.places.len() >= MAX_TRACKS {
            let missed = self.places.iter().enumerate().filter(|(_, place)| place.misses > 0);
            self.places.swap_remove(missed.max_by_key(|(_, place)| place.misses)?.0);
        }
        Some(self.places.push_mut(SuspectPlace::new(detection)))
    }

    /// Sets the state after a frame that has been given to the tracks.
    pub fn frame(&mut self, at: Duration, is_building: bool, is_burning: bool) {
        self.last_frame_at = Some(at);
        if is_burning {
            self.places.clear();
        }
        let was_woken = self.state.is_urgent();
        let is_recent = |place: &SuspectPlace| place.hits > 0 && at < place.last_hit_at + MIN_WAKE;
        self.state = if is_building || (was_woken && self.places.iter().any(is_recent)) {
            WakeState::Awake { from: at }
        } else if is_burning {
            WakeState::Burning
        } else {
            for place in self.places.iter_mut().filter(|place| was_woken && place.hits > 0) {
                (place.hits, place.last_hit_at) = (0, at);
                place.false_wakes += 1;
                place.false_wake_confidence =
                    place.false_wake_confidence.max(place.detection.confidence);
            }
            WakeState::Dozing
        };
    }
}
