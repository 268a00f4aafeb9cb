//! When a camera wakes, and when it may doze again.
//!
//! A dozing camera has one keyframe analysed about every two seconds. A suspicious candidate in a
//! keyframe is a hit on its place, and enough hits on one place wake the camera. An object that
//! holds still or moves on gets no second hit, so it costs no wake.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::persistence::{MAX_TRACKS, same_place};
use super::policy::Policy;
use super::recognition::Recognition;
use super::verdict::{Assessment, Verdict};
use crate::domain::detection::Detection;

const HITS_TO_WAKE: u32 = 2;
/// A false wake is one that ends with no alarm. From its second false wake on, a place needs one
/// more hit each time, up to this many more, so that a look-alike can't keep the camera awake.
const MAX_EXTRA_HITS: u32 = 3;
/// A detection this much more confident than those that caused false wakes is treated as a new
/// object, so that a look-alike does not delay a fire that starts at the same place.
const NEW_OBJECT_MARGIN: f32 = 0.15;
/// Two boxes of one keyframe are on the same object from this IoU.
const SAME_OBJECT_IOU: f32 = 0.1;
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
/// The shortest and the longest wait between wakes for a still place that looks like a fire.
const STILL_WAKE_INTERVALS: RangeInclusive<Duration> =
    Duration::from_secs(15)..=Duration::from_secs(120);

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
    /// The state that the latest keyframe calls for at this place.
    wants: WakeState,
    recognition: Option<Recognition>,
    /// The verifier's score that an alarm here would need.
    min_score: f32,
    /// When the place last woke the camera while holding still, and how long it must then wait.
    still_wake: Option<(Duration, Duration)>,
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
            wants: WakeState::Dozing,
            recognition: None,
            min_score: 0.0,
            still_wake: None,
        }
    }

    fn is_worth_a_wake(&self) -> bool {
        self.recognition.as_ref().is_some_and(|known| !known.is_hopeless(self.min_score))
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
    /// Sets the state from one keyframe of a dozing camera. With a verifier, a place wakes the
    /// camera only once the verifier has found it worth a wake.
    pub fn keyframe<'a>(
        &mut self,
        policy: &Policy,
        at: Duration,
        assessments: impl Iterator<Item = &'a Assessment> + Clone,
        has_verifier: bool,
    ) {
        let frame_before = self.last_frame_at.replace(at).unwrap_or(at);
        let is_suspicious = |assessment: &&Assessment| assessment.is_suspicious(policy);
        self.places.retain(|place| at < place.last_hit_at + FORGET_AFTER);
        for place in &mut self.places {
            (place.misses, place.wants) = (place.misses + 1, WakeState::Dozing);
            let mut here = assessments.clone().filter(|a| place.matches(&a.candidate.detection));
            let is_still = here.next().is_some_and(|first| first.verdict == Verdict::Still)
                && !here.any(|other| is_suspicious(&other));
            // Once the look-alike holds still, whatever changes at its place is something new.
            if is_still {
                place.false_wakes = 0;
            }
            if is_still || place.misses > MAX_MISSES + 1 {
                place.hits = 0;
            }
        }
        assessments
            .clone()
            .filter(is_suspicious)
            .for_each(|a| self.hit(policy, at, frame_before, a));
        if has_verifier {
            assessments
                .filter(|a| a.may_be_looping_fire(policy))
                .for_each(|a| self.still_hit(policy, at, a));
        }
        self.choose_state(has_verifier);
    }

    fn choose_state(&mut self, has_verifier: bool) {
        let wanted = self.places.iter().filter(|place| !has_verifier || place.is_worth_a_wake());
        self.state = wanted.fold(WakeState::Dozing, |chosen, place| match (chosen, place.wants) {
            (WakeState::Awake { from }, WakeState::Awake { from: other }) => {
                WakeState::Awake { from: from.min(other) }
            }
            (_, wanted @ WakeState::Awake { .. }) | (WakeState::Dozing, wanted) => wanted,
            (kept, _) => kept,
        });
    }

    /// The places in the latest keyframe that would wake the camera, and are due for the verifier.
    /// Those with the most hits come first.
    pub fn questions(&self) -> Vec<Detection> {
        let is_due = |place: &&SuspectPlace| {
            let is_due = |known: &Recognition| {
                known.is_due(place.last_hit_at, &place.detection, place.min_score)
            };
            place.wants != WakeState::Dozing && place.recognition.as_ref().is_none_or(is_due)
        };
        let mut due = Vec::from_iter(self.places.iter().filter(is_due));
        due.sort_by(|a, b| {
            b.hits.cmp(&a.hits).then(b.detection.confidence.total_cmp(&a.detection.confidence))
        });
        due.iter().map(|place| place.detection).collect()
    }

    pub fn verified(&mut self, at: Duration, answers: &[(Detection, f32)]) {
        for &(detection, score) in answers {
            for place in self.places.iter_mut().filter(|place| place.detection == detection) {
                place.recognition =
                    Some(Recognition::updated(place.recognition.as_ref(), at, detection, score));
            }
        }
        self.choose_state(true);
    }

    /// Counts a hit, and notes the state that its place now calls for.
    fn hit(
        &mut self,
        policy: &Policy,
        at: Duration,
        frame_before: Duration,
        assessment: &Assessment,
    ) {
        let (detection, persist) =
            (assessment.candidate.detection, assessment.rules(policy).persist);
        // A look-alike that travels is at a new place each time, so every place is asked.
        let is_familiar = self.places.iter().any(|place| place.resembles_false_wake(&detection));
        let Some(place) = self.mark_hit(policy, at, assessment) else { return };
        if place.hits == 0 {
            place.earliest_onset = frame_before;
        }
        place.hits += 1;
        let extra = if place.resembles_false_wake(&detection) { place.false_wakes - 1 } else { 0 };
        let from = place.earliest_onset.max(at.saturating_sub(persist + EXTRA_REWIND));
        if place.hits >= HITS_TO_WAKE + extra.min(MAX_EXTRA_HITS) {
            place.wants = WakeState::Awake { from };
        } else if assessment.verdict == Verdict::Counts && !is_familiar {
            let wake_at = (place.earliest_onset + persist).saturating_sub(HEAD_START);
            place.wants = WakeState::Suspicious { from, wake_at };
        }
    }

    /// A video of a fire whose loop is as long as the keyframe interval looks still in every
    /// keyframe. Such a place wakes the camera for a moment, ever more rarely, in case it is a poster.
    fn still_hit(&mut self, policy: &Policy, at: Duration, assessment: &Assessment) {
        let Some(place) = self.mark_hit(policy, at, assessment) else { return };
        let (last_wake_at, wait) = place.still_wake.unwrap_or_default();
        if at >= last_wake_at + wait {
            let wait = (2 * wait).clamp(*STILL_WAKE_INTERVALS.start(), *STILL_WAKE_INTERVALS.end());
            (place.still_wake, place.hits) = (Some((at, wait)), 1);
            place.wants = WakeState::Awake { from: at };
        }
    }

    /// Gives the candidate's place its box and time. None if the place has had a hit in this keyframe.
    fn mark_hit(
        &mut self,
        policy: &Policy,
        at: Duration,
        assessment: &Assessment,
    ) -> Option<&mut SuspectPlace> {
        let detection = assessment.candidate.detection;
        let place = self.place_of(detection).filter(|place| place.misses > 0)?;
        (place.detection, place.misses, place.last_hit_at) = (detection, 0, at);
        place.min_score = assessment.min_verifier_score(policy);
        Some(place)
    }

    /// Finds or adds the place of a detection. When the list is full, the place with the most
    /// misses makes room. None if every place has been hit in this keyframe.
    fn place_of(&mut self, detection: Detection) -> Option<&mut SuspectPlace> {
        // A small flame within a large look-alike needs a place, and a crop, of its own.
        let is_free = |place: &SuspectPlace| {
            place.misses > 0 || place.detection.rect.iou(detection.rect) >= SAME_OBJECT_IOU
        };
        if let Some(index) =
            self.places.iter().position(|place| place.matches(&detection) && is_free(place))
        {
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
