//! The persistence rule: evidence, in seconds, for each place where boxes keep appearing.

use std::time::Duration;

use crate::detection::Detection;
use crate::geometry::Rect;

pub(super) const MAX_TRACKS: usize = 64;
/// The share of the smaller box that two boxes must have in common to be the same place.
const SAME_PLACE: f32 = 0.3;
/// Boxes are grown by this before they are compared, so that a tiny flame may tremble.
const TREMBLE: f32 = 0.01;
/// A second unseen takes this many seconds of evidence, so a flame seen half the time still alarms.
const DECAY: f32 = 0.5;
/// A place is kept this long after its last box, however little evidence it has.
const GRACE: Duration = Duration::from_secs(1);
/// The time constant with which a place follows its boxes.
const FOLLOW_S: f32 = 0.5;

#[derive(Clone, Debug)]
pub(super) struct Track {
    /// Smoothed, so that one wild box neither moves the place nor raises the severity.
    pub place: Rect,
    pub latest: Detection,
    /// When the present evidence began to build.
    pub onset: Duration,
    pub evidence: Duration,
    /// Watched time since the latest box.
    pub unseen_for: Duration,
    pub seen_now: bool,
    /// It has persisted, and belongs to the open incident.
    pub burning: bool,
}

impl Track {
    fn new(at: Duration, detection: Detection) -> Self {
        Self {
            place: detection.rect,
            latest: detection,
            onset: at,
            evidence: Duration::ZERO,
            unseen_for: Duration::ZERO,
            seen_now: true,
            burning: false,
        }
    }

    /// The index of the detection that best continues this track.
    fn best_match(&self, detections: &[Detection]) -> Option<usize> {
        let place = self.place.grown(TREMBLE);
        let boxes = detections.iter().map(|detection| detection.rect.grown(TREMBLE)).enumerate();
        boxes
            .filter(|(_, rect)| place.overlap(*rect) >= SAME_PLACE)
            .max_by(|(_, a), (_, b)| place.iou(*a).total_cmp(&place.iou(*b)))
            .map(|(index, _)| index)
    }

    fn hit(&mut self, at: Duration, step: Duration, detection: Detection) {
        if self.evidence.is_zero() && !self.seen_now {
            self.onset = at.saturating_sub(step);
        }
        let share = 1.0 - (-step.as_secs_f32() / FOLLOW_S).exp();
        self.place = self.place.toward(detection.rect, share);
        self.latest = detection;
        self.evidence += step;
        self.unseen_for = Duration::ZERO;
        self.seen_now = true;
    }

    fn miss(&mut self, step: Duration) {
        self.evidence = self.evidence.saturating_sub(step.mul_f32(DECAY));
        self.unseen_for += step;
        self.seen_now = false;
    }

    fn is_alive(&self, clear_after: Duration) -> bool {
        self.seen_now
            || if self.burning {
                self.unseen_for < clear_after
            } else {
                self.unseen_for <= GRACE || !self.evidence.is_zero()
            }
    }
}

/// One class's places on one camera.
#[derive(Default)]
pub(super) struct Tracks(pub Vec<Track>);

impl Tracks {
    pub fn advance(
        &mut self,
        at: Duration,
        step: Duration,
        detections: &[Detection],
        clear_after: Duration,
    ) {
        // The strongest claim comes first. A weaker track that wants the same box is the same place.
        self.0.sort_by_key(|track| std::cmp::Reverse((track.burning, track.evidence)));
        let mut claimed = vec![false; detections.len()];
        self.0.retain_mut(|track| {
            match track.best_match(detections) {
                Some(index) if claimed[index] => return false,
                Some(index) => {
                    claimed[index] = true;
                    track.hit(at, step, detections[index]);
                }
                None => track.miss(step),
            }
            track.is_alive(clear_after)
        });
        let room = MAX_TRACKS - self.0.len();
        let unclaimed = detections.iter().zip(claimed).filter(|(_, claimed)| !claimed);
        self.0.extend(unclaimed.take(room).map(|(detection, _)| Track::new(at, *detection)));
    }
}
