//! Whether a picture is too dark, covered, frozen, blurred or moved. Each picture is compared with
//! fixed limits, and with a reference picture of what the camera usually shows.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::persistence::Visibility;
use crate::analysis::picture_quality::PictureQuality;
use crate::domain::fault::Fault;

/// A scene that stays the same for this long becomes the reference. A camera that keeps panning
/// never gets a reference, and so never has a `moved` fault.
const LEARN_AFTER: Duration = Duration::from_millis(5500);
/// Two pictures show the same scene, for learning the reference, from this likeness of their edges.
const SAME_SCENE: f32 = 0.5;
/// The reference is renewed this often, so that it follows daylight, snow and parked cars.
const RENEW_EVERY: Duration = Duration::from_secs(60);
/// The most time that one measurement can add to `bad_for`.
const LONGEST_STEP: Duration = Duration::from_millis(5500);

/// Whether a fault's cause is in the picture. None if the measurement is too close to call.
pub(super) type Symptom = Option<bool>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Reference {
    taken_at: Duration,
    pub shows_fire: bool,
    pub quality: PictureQuality,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct TamperCheck {
    reference: Option<Reference>,
    /// The picture that will become the reference if the scene stays the same.
    provisional: Option<Reference>,
    /// The rules are following a possible fire in the latest frame.
    pub may_show_fire: bool,
    /// The picture that was measured last.
    pub latest: Option<PictureQuality>,
    /// Whether the latest keyframe was a copy of the one before it.
    repeats: Symptom,
    last_keyframe_at: Duration,
    /// The time of the keyframe that the latest one was compared with.
    pub previous_keyframe_at: Duration,
    /// How many keyframes in a row have differed from the one before.
    differing_keyframes: u32,
    /// The first fault, in the order of [`Fault::OF_PICTURE`], whose cause is in the latest picture.
    pub worst: Option<Fault>,
    /// For how long pictures have been bad in one way or another, since the last clearly good one.
    pub bad_for: Duration,
    last_measured_at: Duration,
}

/// True below `bad`, false from `good` up, and None between the two.
fn below(value: f32, bad: f32, good: f32) -> Symptom {
    (value < bad || value >= good).then_some(value < bad)
}

impl TamperCheck {
    /// Accepts that the camera now points elsewhere.
    pub fn forget_reference(&mut self) {
        self.reference = None;
    }

    /// What the camera usually shows or, in its first seconds, what it showed first.
    pub fn earliest_view(&self) -> Option<&Reference> {
        self.reference.as_ref().or(self.provisional.as_ref())
    }

    /// Makes a still picture suspect of being frozen until two more keyframes have differed.
    pub fn restart_frozen_check(&mut self) {
        self.differing_keyframes = 0;
    }

    pub fn visibility(&self) -> Visibility {
        match self.worst {
            Some(fault) if fault != Fault::Frozen => Visibility::Blind,
            // Sensor noise makes the keyframes of a live camera differ, even in a still room.
            _ if self.differing_keyframes >= 2 => Visibility::Clear,
            _ => Visibility::MaybeFrozen,
        }
    }

    /// Judges one measurement. The result is in the order of [`Fault::OF_PICTURE`].
    pub fn check(
        &mut self,
        at: Duration,
        quality: &PictureQuality,
        ignored: &[Fault],
    ) -> [(Fault, Symptom); 5] {
        if let Some(repeats) = quality.repeats {
            self.repeats = Some(repeats);
            self.differing_keyframes =
                if repeats { 0 } else { self.differing_keyframes.saturating_add(1) };
            self.previous_keyframe_at = std::mem::replace(&mut self.last_keyframe_at, at);
        }
        self.latest = Some(quality.clone());
        let (usual, shows_fire) =
            (self.reference.as_ref().map(|usual| &usual.quality), self.may_show_fire);
        let min_detail = usual.map_or(0.0, |usual| 0.25 * usual.detail).max(0.15);
        let min_sharpness = usual.map_or(0.0, |usual| 0.4 * usual.sharpness).clamp(0.075, 0.11);
        // A camera's gain turns a black picture dark grey, so a blank picture may be brighter.
        let min_brightness = if quality.detail < min_detail { 40.0 } else { 20.0 };
        let likeness = usual.and_then(|usual| usual.layout.likeness(&quality.layout));

        let dark = below(quality.brightness, min_brightness, min_brightness + 6.0);
        let covered = below(quality.detail, min_detail, min_detail + 0.08);
        let blurred = below(quality.sharpness, min_sharpness, min_sharpness + 0.006);
        let moved = likeness.and_then(|likeness| below(likeness, 0.25, 0.35));
        if ![dark, covered, blurred, moved].contains(&Some(true)) {
            let picture = || Reference { taken_at: at, shows_fire, quality: quality.clone() };
            let is_due =
                self.reference.as_ref().is_some_and(|old| at >= old.taken_at + RENEW_EVERY);
            if likeness.is_none() {
                self.learn_reference(picture());
            } else if moved == Some(false) && is_due {
                self.reference = Some(picture());
            }
        }

        let symptoms = [dark, covered, self.repeats, blurred, moved];
        let symptoms = std::array::from_fn(|index| match Fault::OF_PICTURE[index] {
            fault if ignored.contains(&fault) => (fault, Some(false)),
            fault => (fault, symptoms[index]),
        });
        self.worst = symptoms.iter().find(|(_, is)| *is == Some(true)).map(|(fault, _)| *fault);
        let step = at.saturating_sub(std::mem::replace(&mut self.last_measured_at, at));
        if self.worst.is_some() {
            self.bad_for += step.min(LONGEST_STEP);
        } else if ![dark, covered, blurred].contains(&None) {
            self.bad_for = Duration::ZERO;
        }
        symptoms
    }

    fn learn_reference(&mut self, picture: Reference) {
        let same_scene = self
            .provisional
            .as_ref()
            .filter(|old| old.quality.layout.likeness(&picture.quality.layout) >= Some(SAME_SCENE));
        match same_scene {
            Some(old) if picture.taken_at < old.taken_at + LEARN_AFTER => {}
            Some(_) => self.reference = Some(picture),
            None => self.provisional = Some(picture),
        }
    }
}
