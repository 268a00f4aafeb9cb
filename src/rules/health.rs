//! Faults. A camera is healthy only while fresh, usable frames are being analysed.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sight::Sight;
use super::{Decision, Observation};
use crate::view::View;

/// Long enough for a stalled connection to be rebuilt, and to give a keyframe, unreported.
const NO_VIDEO_AFTER: Duration = Duration::from_secs(18);
/// A camera that has not been kept waiting for this long is keeping up.
const CAUGHT_UP: Duration = Duration::from_secs(8);
/// A fault that keeps coming back this soon is flapping, and ends only after `STEADY`.
const RELAPSE: Duration = Duration::from_secs(300);
const FREE_RELAPSES: u32 = 1;
const STEADY: Duration = Duration::from_secs(60);
/// A picture that is spoilt this long is a fault, though no one cause has lasted.
const SPOILT_SOMEHOW: Duration = Duration::from_secs(45);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    NoVideo,
    Unauthorized,
    Frozen,
    Covered,
    Blurred,
    Moved,
    TooDark,
    Overloaded,
    Detector,
    Storage,
    Delivery,
}

impl Fault {
    /// Each explains those after it: a black picture is also blank, and the same every time.
    pub const OF_PICTURE: [Self; 5] =
        [Self::TooDark, Self::Covered, Self::Frozen, Self::Blurred, Self::Moved];
    pub const OTHERS: [Self; 6] = [
        Self::NoVideo,
        Self::Unauthorized,
        Self::Overloaded,
        Self::Detector,
        Self::Storage,
        Self::Delivery,
    ];

    /// How long its cause must be there before it is raised, and gone before it is restored.
    fn delays(self) -> [Duration; 2] {
        let seconds = match self {
            Self::Overloaded => [12, 20],
            // A lorry may stand in the way, or the lights go out before the infrared comes on.
            _ if Self::OF_PICTURE.contains(&self) => [29, 6],
            _ => [0, 0],
        };
        seconds.map(Duration::from_secs)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Default)]
struct Status {
    raised: bool,
    /// Since when the signs have said otherwise.
    doubted_since: Option<Duration>,
    restored_at: Option<Duration>,
    relapses: u32,
}

#[derive(Default)]
pub(super) struct Health {
    statuses: BTreeMap<Fault, Status>,
    sight: Sight,
    last_video_at: Duration,
    last_late_at: Option<Duration>,
    has_had_video: bool,
    ended: bool,
    decisions: Vec<Decision>,
}

impl Health {
    /// `raised` are faults from before a restart, which end as any other does.
    pub fn new(began: Duration, raised: &[Fault]) -> Self {
        let status = |fault: &Fault| (*fault, Status { raised: true, ..Status::default() });
        let statuses = raised.iter().map(status).collect();
        Self { statuses, last_video_at: began, ..Self::default() }
    }

    pub fn faults(&self) -> Vec<Fault> {
        self.statuses.keys().copied().filter(|fault| self.has(*fault)).collect()
    }

    fn has(&self, fault: Fault) -> bool {
        self.statuses.get(&fault).is_some_and(|status| status.raised)
    }

    pub fn observe(
        &mut self,
        at: Duration,
        observation: &Observation,
        ignored: &[Fault],
    ) -> Vec<Decision> {
        match *observation {
            Observation::Frame(_) | Observation::Glance(_) => {
                self.has_had_video = true;
                self.last_video_at = self.last_video_at.max(at);
                self.sign(at, Fault::NoVideo, Some(false));
                self.sign(at, Fault::Unauthorized, Some(false));
            }
            Observation::View(ref view) => self.see(at, view, ignored),
            Observation::Condition(fault, present) => self.sign(at, fault, Some(present)),
            Observation::Late => self.last_late_at = Some(at),
            Observation::Tick if !self.ended => self.tick(at),
            Observation::Reset => self.sight.accept_new_view(),
            Observation::NewSource => {
                (self.sight, self.last_video_at, self.ended) = (Sight::default(), at, false);
            }
            Observation::Ended => {
                self.ended = true;
                self.sign(at, Fault::NoVideo, (!self.has_had_video).then_some(true));
            }
            _ => {}
        }
        std::mem::take(&mut self.decisions)
    }

    fn see(&mut self, at: Duration, view: &View, ignored: &[Fault]) {
        let signs = self.sight.signs(at, view, ignored);
        let worst = self.sight.worst;
        for (fault, sign) in signs {
            let is_other = |other: &Fault| *other != fault && self.has(*other);
            // One fault stands for all until another takes over, and none ends under a worse one.
            let stands_in = self.has(fault) && !Fault::OF_PICTURE.iter().any(is_other);
            let is_hidden =
                worst.is_some_and(|worst| worst != fault && (stands_in || sign != Some(false)));
            self.sign(at, fault, sign.filter(|_| !is_hidden || ignored.contains(&fault)));
        }
        if let Some(worst) = worst
            && self.sight.spoilt_for >= SPOILT_SOMEHOW
            && !Fault::OF_PICTURE.iter().any(|fault| self.has(*fault))
        {
            self.flip(at, worst);
        }
    }

    /// The picture shows nothing of a fire that may be there.
    pub fn is_blind(&self) -> bool {
        self.sight.worst.is_some_and(|fault| fault != Fault::Frozen)
    }

    /// Keyframes keep differing, so a picture that holds still is of a still scene.
    pub fn is_live(&self) -> bool {
        self.sight.fresh_keyframes >= 2
    }

    pub fn note_movement(&mut self) {
        self.sight.fresh_keyframes = 0;
    }

    fn tick(&mut self, at: Duration) {
        let is_late = self.last_late_at.is_some_and(|then| at < then + CAUGHT_UP);
        let cannot_look = self.has(Fault::Detector);
        self.sign(at, Fault::Overloaded, Some(is_late && !cannot_look));
        // Frames that wait for a turn, or for the detector, have arrived.
        if is_late || cannot_look {
            self.last_video_at = self.last_video_at.max(self.last_late_at.unwrap_or_default());
        }
        if at >= self.last_video_at + NO_VIDEO_AFTER && !self.has(Fault::Unauthorized) {
            self.sign(at, Fault::NoVideo, Some(true));
        }
    }

    /// `present` is none where the signs are unclear.
    fn sign(&mut self, at: Duration, fault: Fault, present: Option<bool>) {
        let status = self.statuses.entry(fault).or_default();
        if present != Some(!status.raised) {
            status.doubted_since = None;
            return;
        }
        let mut delay = fault.delays()[usize::from(status.raised)];
        if status.raised && status.relapses > FREE_RELAPSES {
            delay = delay.max(STEADY);
        }
        // A repeat shows that the picture has been the same since the keyframe before.
        let since =
            if fault == Fault::Frozen && !status.raised { self.sight.repeats_from } else { at };
        if at >= *status.doubted_since.get_or_insert(since) + delay {
            self.flip(at, fault);
        }
    }

    fn flip(&mut self, at: Duration, fault: Fault) {
        let status = self.statuses.entry(fault).or_default();
        (status.raised, status.doubted_since) = (!status.raised, None);
        if status.raised {
            let is_relapse = status.restored_at.is_some_and(|then| at < then + RELAPSE);
            status.relapses = if is_relapse { status.relapses + 1 } else { 0 };
            self.decisions.push(Decision::Fault(fault));
        } else {
            status.restored_at = Some(at);
            self.decisions.push(Decision::Restored(fault));
        }
    }
}
