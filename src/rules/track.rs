//! The persistence rule: evidence for each place where boxes that count keep appearing.

use std::time::Duration;

use super::verdict::{Verdict, Weighed};
use crate::geometry::Rect;

pub(super) const MAX_TRACKS: usize = 64;
/// The share of the smaller box that two boxes must have in common to be the same place.
const SAME_PLACE: f32 = 0.3;
/// Boxes are grown by this before they are compared, so that a tiny flame may tremble.
const TREMBLE: f32 = 0.01;
/// A second unseen takes this many seconds of evidence, so a flame seen half the time still alarms.
const DECAY: f64 = 0.5;
/// A place is kept this long after its last box, however little evidence it has.
const GRACE: Duration = Duration::from_secs(1);
/// The time constants with which a place follows its boxes, and its home follows the place.
const FOLLOW_S: f32 = 0.5;
const SETTLE_S: f32 = 2.0;
/// A place with less than this in common with its home is travelling. Growing leaves it at 1.
const AT_HOME: f32 = 0.6;
/// Sums of steps fall short by rounding.
const FULL: f64 = 1.0 - 1e-9;
/// Less evidence than this does not keep a camera awake.
const WORTH_WATCHING_S: f64 = 0.35;

/// How well two boxes fit, if they are the same place at all.
pub(super) fn same_place(a: Rect, b: Rect) -> Option<f32> {
    let (a, b) = (a.grown(TREMBLE), b.grown(TREMBLE));
    (a.overlap(b) >= SAME_PLACE).then(|| a.iou(b))
}

/// Which alarms are kept from clearing, as the picture can't be trusted to show their fire.
#[derive(Clone, Copy)]
pub(super) enum Hold {
    All,
    /// Those that have a box on a picture that does not move.
    Frozen,
    None,
}

#[derive(Clone, Debug)]
pub struct Track {
    /// Smoothed, so that one wild box neither moves the place nor raises the severity.
    pub place: Rect,
    /// Where it has been for the last few seconds.
    home: Rect,
    pub latest: Weighed,
    /// When the present evidence began to build.
    pub(super) onset: Duration,
    /// From 0 to 1. Each box adds its time as a share of `persist` where it is, so one that strays
    /// out of a slow zone adds a little more, and does not cash in the whole wait.
    pub evidence: f64,
    /// Watched time since the latest box.
    unseen_for: Duration,
    pub seen_now: bool,
    /// It has had enough evidence to be worth watching to its end.
    has_promised: bool,
    /// It has persisted, and belongs to the open incident.
    pub burning: bool,
}

impl Track {
    pub(super) fn new(at: Duration, weighed: &Weighed) -> Self {
        Self {
            place: weighed.sighting.seen.rect,
            home: weighed.sighting.seen.rect,
            latest: weighed.clone(),
            onset: at,
            evidence: 0.0,
            unseen_for: Duration::ZERO,
            seen_now: true,
            has_promised: false,
            burning: false,
        }
    }

    /// Headlights and hi-vis vests travel. So does a fire, on a camera that pans.
    pub fn is_travelling(&self) -> bool {
        self.place.overlap(self.home) < AT_HOME
    }

    pub(super) fn has_persisted(&self) -> bool {
        (self.evidence >= FULL || self.latest.rules.persist.is_zero()) && self.latest.is_verified()
    }

    pub(super) fn is_confirmed(&self) -> bool {
        self.seen_now && (self.burning || self.has_persisted())
    }

    /// It is on its way to an alarm.
    pub(super) fn is_building(&self) -> bool {
        let is_near = self.has_promised || self.latest.rules.persist <= GRACE;
        is_near && !self.burning && !self.has_persisted()
    }

    fn fit(&self, weighed: &Weighed) -> Option<f32> {
        same_place(self.place, weighed.sighting.seen.rect)
    }

    /// The index of the box that best continues this track: a confident one, if any is here.
    fn best_match(&self, boxes: &[&Weighed]) -> Option<usize> {
        let rank = |w: &Weighed| Some(self.fit(w)? + f32::from(w.verdict == Verdict::Counts));
        let ranks = boxes.iter().enumerate().filter_map(|(index, w)| Some((index, rank(w)?)));
        ranks.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }

    fn add_evidence(&mut self, seconds: f64) {
        let persist = self.latest.rules.persist.as_secs_f64().max(f64::MIN_POSITIVE);
        self.evidence = (self.evidence + seconds / persist).clamp(0.0, 1.0);
        self.has_promised |= self.evidence * persist >= WORTH_WATCHING_S;
    }

    fn hit(&mut self, at: Duration, step: Duration, weighed: &Weighed) {
        if self.evidence == 0.0 && !self.seen_now {
            self.onset = at.saturating_sub(step);
        }
        let share = |time_constant: f32| 1.0 - (-step.as_secs_f32() / time_constant).exp();
        self.place = self.place.toward(weighed.sighting.seen.rect, share(FOLLOW_S));
        self.home = self.home.toward(self.place, share(SETTLE_S));
        self.latest = weighed.clone();
        let weight = f64::from(weighed.rules.travel_weight);
        let rate = match weighed.verdict {
            _ if !self.is_travelling() || weight == 1.0 => 1.0,
            Verdict::Counts => weight,
            _ => -DECAY,
        };
        self.add_evidence(rate * step.as_secs_f64());
        self.unseen_for = Duration::ZERO;
        self.seen_now = true;
    }

    fn miss(&mut self, step: Duration, others: &[Weighed], hold: Hold) {
        self.add_evidence(-DECAY * step.as_secs_f64());
        let held = self.burning
            && match hold {
                Hold::All => true,
                Hold::Frozen => others.iter().any(|w| w.holds_alarm() && self.fit(w).is_some()),
                Hold::None => false,
            };
        self.unseen_for += if held { Duration::ZERO } else { step };
        self.seen_now = false;
    }

    fn is_alive(&self) -> bool {
        self.seen_now
            || if self.burning {
                self.unseen_for < self.latest.rules.clear_after
            } else {
                self.unseen_for <= GRACE || self.evidence > 0.0
            }
    }
}

/// One class's places on one camera.
#[derive(Default)]
pub(super) struct Tracks(pub Vec<Track>);

impl Tracks {
    pub fn advance(&mut self, at: Duration, step: Duration, boxes: &[Weighed], hold: Hold) {
        let counting: Vec<_> = boxes.iter().filter(|weighed| weighed.verdict.counts()).collect();
        // The strongest claim comes first. A weaker track that wants the same box is the same place.
        self.0.sort_by(|a, b| b.burning.cmp(&a.burning).then(b.evidence.total_cmp(&a.evidence)));
        let mut claimed = vec![false; counting.len()];
        self.0.retain_mut(|track| {
            match track.best_match(&counting) {
                Some(index) if claimed[index] => return false,
                Some(index) => {
                    claimed[index] = true;
                    track.hit(at, step, counting[index]);
                }
                None => track.miss(step, boxes, hold),
            }
            track.is_alive()
        });
        let room = MAX_TRACKS - self.0.len();
        let unclaimed = counting.iter().zip(claimed).filter(|(_, claimed)| !claimed);
        self.0.extend(unclaimed.take(room).map(|(weighed, _)| Track::new(at, weighed)));
    }
}
