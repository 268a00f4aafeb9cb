//! When a fault is raised, and when it is restored. A camera is healthy only while fresh, usable
//! frames are being analysed.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::observation::Observation;
use super::tamper::{Symptom, TamperCheck};
use crate::analysis::picture_quality::PictureQuality;
use crate::domain::decision::Decision;
use crate::domain::fault::Fault;

/// Long enough to rebuild a stalled connection and get a keyframe without raising a fault.
const NO_VIDEO_AFTER: Duration = Duration::from_secs(18);
/// A camera counts as overloaded until this long after its last late frame.
const OVERLOAD_MEMORY: Duration = Duration::from_secs(8);
/// A fault that is raised again this soon after being restored has relapsed.
const RELAPSE_WITHIN: Duration = Duration::from_secs(300);
/// After more relapses in a row than this, a fault is flapping.
const MAX_RELAPSES: u32 = 1;
/// A flapping fault is restored only once its cause has been gone for this long.
const FLAPPING_RESTORE_DELAY: Duration = Duration::from_secs(60);
/// A picture that has been bad for this long is a fault, even if the cause keeps changing.
const BAD_PICTURE_LIMIT: Duration = Duration::from_secs(45);

/// For how long a fault's cause must be present before the fault is raised, and for how long it
/// must be gone before the fault is restored.
fn delays(fault: Fault) -> [Duration; 2] {
    let seconds = match fault {
        Fault::Overloaded => [12, 20],
        // A lorry may stand in the way, or the lights may go out before the infrared comes on.
        _ if Fault::OF_PICTURE.contains(&fault) => [29, 6],
        _ => [0, 0],
    };
    seconds.map(Duration::from_secs)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct FaultStatus {
    raised: bool,
    /// Since when the symptoms have contradicted `raised`.
    changing_since: Option<Duration>,
    restored_at: Option<Duration>,
    relapses: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct FaultMonitor {
    statuses: BTreeMap<Fault, FaultStatus>,
    pub tamper: TamperCheck,
    pub last_video_at: Duration,
    last_late_at: Option<Duration>,
    has_had_video: bool,
    pub file_has_ended: bool,
}

impl FaultMonitor {
    pub fn raised(&self) -> impl Iterator<Item = Fault> {
        self.statuses.iter().filter(|(_, status)| status.raised).map(|(fault, _)| *fault)
    }

    fn is_raised(&self, fault: Fault) -> bool {
        self.statuses.get(&fault).is_some_and(|status| status.raised)
    }

    pub fn has_lost_video(&self) -> bool {
        self.is_raised(Fault::NoVideo) || self.is_raised(Fault::Unauthorized)
    }

    pub fn has_running_timers(&self) -> bool {
        self.statuses.values().any(|status| status.changing_since.is_some())
    }

    pub fn observe(
        &mut self,
        at: Duration,
        observation: &Observation,
        ignored: &[Fault],
    ) -> Vec<Decision> {
        let mut decisions = Vec::new();
        match *observation {
            Observation::Frame(_) | Observation::DozingKeyframe(_) => {
                self.has_had_video = true;
                self.last_video_at = self.last_video_at.max(at);
                decisions.extend(self.update(at, Fault::NoVideo, Some(false)));
                decisions.extend(self.update(at, Fault::Unauthorized, Some(false)));
            }
            Observation::PictureQuality(ref quality) => {
                decisions = self.check_picture(at, quality, ignored);
            }
            Observation::Condition(fault, is_present) => {
                decisions.extend(self.update(at, fault, Some(is_present)));
            }
            Observation::Late => self.last_late_at = Some(at),
            Observation::Tick if !self.file_has_ended => decisions = self.check_timeouts(at),
            Observation::Reset => self.tamper.forget_reference(),
            Observation::NewSource => {
                self.tamper = TamperCheck::default();
                (self.last_video_at, self.file_has_ended) = (at, false);
            }
            Observation::Ended => {
                self.file_has_ended = true;
                let was_empty = (!self.has_had_video).then_some(true);
                decisions.extend(self.update(at, Fault::NoVideo, was_empty));
            }
            _ => {}
        }
        decisions
    }

    /// A bad picture is reported as one fault, by its worst cause.
    fn check_picture(
        &mut self,
        at: Duration,
        quality: &PictureQuality,
        ignored: &[Fault],
    ) -> Vec<Decision> {
        let symptoms = self.tamper.check(at, quality, ignored);
        let (worst, mut decisions) = (self.tamper.worst, Vec::new());
        for (fault, symptom) in symptoms {
            let is_only_fault = self.raised_picture_faults().eq([fault]);
            // While another cause is the worst, this fault is not raised. Nor is it restored before
            // that other fault has been raised, or the picture would seem to be good in between.
            let is_overruled = worst.is_some_and(|worst| worst != fault)
                && (is_only_fault || symptom != Some(false))
                && !ignored.contains(&fault);
            decisions.extend(self.update(at, fault, symptom.filter(|_| !is_overruled)));
        }
        if let Some(worst) = worst
            && self.tamper.bad_for >= BAD_PICTURE_LIMIT
            && self.raised_picture_faults().next().is_none()
        {
            decisions.push(self.toggle(at, worst));
        }
        decisions
    }

    fn raised_picture_faults(&self) -> impl Iterator<Item = Fault> {
        self.raised().filter(|fault| Fault::OF_PICTURE.contains(fault))
    }

    fn check_timeouts(&mut self, at: Duration) -> Vec<Decision> {
        let is_late = self.last_late_at.is_some_and(|then| at < then + OVERLOAD_MEMORY);
        let detector_is_down = self.is_raised(Fault::Detector);
        let mut decisions =
            Vec::from_iter(self.update(at, Fault::Overloaded, Some(is_late && !detector_is_down)));
        // A frame that waits for a worker or for the detector has arrived, so the video is not lost.
        if is_late || detector_is_down {
            self.last_video_at = self.last_video_at.max(self.last_late_at.unwrap_or_default());
        }
        if at >= self.last_video_at + NO_VIDEO_AFTER && !self.is_raised(Fault::Unauthorized) {
            decisions.extend(self.update(at, Fault::NoVideo, Some(true)));
        }
        decisions
    }

    /// Raises or restores `fault` once its symptom has called for that for long enough.
    fn update(&mut self, at: Duration, fault: Fault, symptom: Symptom) -> Option<Decision> {
        let status = self.statuses.entry(fault).or_default();
        if symptom != Some(!status.raised) {
            status.changing_since = None;
            return None;
        }
        let mut delay = delays(fault)[usize::from(status.raised)];
        if status.raised && status.relapses > MAX_RELAPSES {
            delay = delay.max(FLAPPING_RESTORE_DELAY);
        }
        // A repeated keyframe shows that the picture has been frozen since the keyframe before it.
        let is_freezing = fault == Fault::Frozen && !status.raised;
        let since = if is_freezing { self.tamper.previous_keyframe_at } else { at };
        (at >= *status.changing_since.get_or_insert(since) + delay).then(|| self.toggle(at, fault))
    }

    fn toggle(&mut self, at: Duration, fault: Fault) -> Decision {
        let status = self.statuses.entry(fault).or_default();
        (status.raised, status.changing_since) = (!status.raised, None);
        if status.raised {
            let is_relapse = status.restored_at.is_some_and(|then| at < then + RELAPSE_WITHIN);
            status.relapses = if is_relapse { status.relapses + 1 } else { 0 };
            Decision::Fault(fault)
        } else {
            status.restored_at = Some(at);
            Decision::Restored(fault)
        }
    }
}
