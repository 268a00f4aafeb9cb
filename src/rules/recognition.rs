//! What the verifier has said of one place, and when to ask it again. A rejection is never final,
//! because a fire can start on a look-alike.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::domain::detection::Detection;

/// Two crops must be this far apart in time to count as separate looks at a flame.
const MIN_INTERVAL: Duration = Duration::from_millis(750);
/// The wait for the next check doubles with each check, up to this.
const MAX_INTERVAL: Duration = Duration::from_secs(12);
/// A place is checked at once when its box has grown by this factor
/// in area, or its confidence by this much, beyond all that has been checked there.
const GROWTH: f32 = 2.0;
const CONFIDENCE_GAIN: f32 = 0.15;
/// The same holds when the box overlaps the one that was checked last by less than this IoU.
const MIN_IOU: f32 = 0.15;
/// Boxes are grown by this share of the picture for the IoU, as a tiny box jumps by its own size.
const MARGIN: f32 = 0.02;
const FRESH_START_FACTOR: f32 = 2.5;
/// One crop that scores under this share of the threshold is enough to let a camera doze.
const HOPELESS_SHARE: f32 = 0.55;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recognition {
    /// The mean of the first two scores. Each later score counts as much as all before it.
    pub score: f32,
    checks: u32,
    checked_at: Duration,
    checked: Detection,
    largest_area: f32,
    highest_confidence: f32,
}

impl Recognition {
    /// Adds the verifier's `score` for `detection` to what was known `before`.
    pub(super) fn updated(
        before: Option<&Self>,
        at: Duration,
        detection: Detection,
        score: f32,
    ) -> Self {
        // A score far above the earlier ones starts afresh, so that a look-alike does not delay a fire
        // at its place. The alarm then still needs a second score.
        let kept = before.filter(|old| score <= FRESH_START_FACTOR * old.score);
        Self {
            score: kept.map_or(score, |old| (old.score + score) / 2.0),
            checks: kept.map_or(1, |old| old.checks.saturating_add(1)),
            checked_at: at,
            checked: detection,
            largest_area: detection.rect.area().max(before.map_or(0.0, |old| old.largest_area)),
            highest_confidence: detection
                .confidence
                .max(before.map_or(0.0, |old| old.highest_confidence)),
        }
    }

    fn differs_from(&self, detection: &Detection) -> bool {
        detection.rect.area() > GROWTH * self.largest_area
            || detection.confidence > self.highest_confidence + CONFIDENCE_GAIN
            || detection.rect.grown(MARGIN).iou(self.checked.rect.grown(MARGIN)) < MIN_IOU
    }

    /// Whether the place, which now shows `detection`, is to be checked again. While its score is
    /// near `threshold`, it is checked as often as is useful.
    pub(super) fn is_due(&self, at: Duration, detection: &Detection, threshold: f32) -> bool {
        let doublings = if self.is_hopeless(threshold) { self.checks.min(8) } else { 0 };
        let wait = match self.differs_from(detection) {
            true => MIN_INTERVAL,
            false => (MIN_INTERVAL * (1 << doublings)).min(MAX_INTERVAL),
        };
        at >= self.checked_at + wait
    }

    /// Whether the place may alarm. One crop alone is not trusted.
    pub(super) fn is_accepted(&self, threshold: f32) -> bool {
        self.checks >= 2 && self.score >= threshold
    }

    /// Whether the place is not worth keeping a camera awake for.
    pub(super) fn is_hopeless(&self, threshold: f32) -> bool {
        self.score < HOPELESS_SHARE * threshold
    }

    /// Whether the verifier has turned the place down, for now.
    pub(super) fn is_rejected(&self, threshold: f32) -> bool {
        self.is_hopeless(threshold) || (self.checks > 3 && self.score < threshold)
    }
}
