//! Applies the rules to one camera's observations.

use std::time::Duration;

use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::faults::FaultMonitor;
use super::incident::ClassState;
use super::observation::Observation;
use super::persistence::Track;
use super::policy::Policy;
use super::verdict::Assessment;
use super::waking::{WakeState, Waking};
use super::zones_and_masks::Zone;
use crate::domain::decision::{AlarmState, Decision};
use crate::domain::detection::{Candidate, Class, PerClass};

/// The most time that one frame can stand for. What happened in a longer gap is unknown.
const LONGEST_STEP: Duration = Duration::from_secs(1);

/// All that the rules know about one camera. The engine holds no settings: each call is given the
/// camera's [`Policy`].
///
/// The whole engine is stored in the journal, so a restart loses none of it. A change to its
/// fields, or to those of the types within it, needs a migration of the journal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RuleEngine {
    classes: PerClass<ClassState>,
    faults: FaultMonitor,
    waking: Waking,
    snoozed_until: Duration,
    local_time: Option<DateTime>,
    last_frame_at: Option<Duration>,
    /// The latest frame's candidates, kept only for display. No later decision depends on them.
    #[serde(skip)]
    assessments: PerClass<Vec<Assessment>>,
}

impl RuleEngine {
    /// `at` is on the camera's clock, which starts at zero and never steps. Frames come in order,
    /// but may be older than observations of other kinds that came before them.
    pub fn observe(
        &mut self,
        policy: &Policy,
        at: Duration,
        observation: &Observation,
    ) -> Vec<Decision> {
        let mut incidents = Vec::new();
        match *observation {
            Observation::Frame(ref candidates) => incidents = self.frame(policy, at, candidates),
            Observation::DozingKeyframe(ref candidates) => self.keyframe(policy, at, candidates),
            Observation::LocalTime(time) => self.local_time = Some(time),
            // Not `at`: frames older than `at` may still come, and must not count as snoozed.
            Observation::Snooze(Duration::ZERO) => self.snoozed_until = Duration::ZERO,
            Observation::Snooze(length) => {
                self.snoozed_until = at + length;
                Class::ALL.into_iter().for_each(|class| self.classes[class].note_snooze());
            }
            Observation::Reset => {
                incidents.extend(Class::ALL.into_iter().filter_map(|c| self.classes[c].reset()));
            }
            _ => {}
        }
        let mut decisions = self.faults.observe(at, observation, &policy.ignored_faults);
        decisions.append(&mut incidents);
        decisions
    }

    /// Applies changed settings to what is under way. Open incidents and evidence stay.
    pub fn change_policy(&mut self, before: &Policy, after: &Policy) {
        for class in Class::ALL {
            let state = &mut self.classes[class];
            state.active_zones.start_edited(&before.zones, &after.zones, self.local_time);
            state.apply_latch(after);
        }
    }

    fn frame(&mut self, policy: &Policy, at: Duration, candidates: &[Candidate]) -> Vec<Decision> {
        let last = self.last_frame_at.unwrap_or(at);
        self.last_frame_at = Some(at.max(last));
        let step = at.saturating_sub(last).min(LONGEST_STEP);
        if !candidates.iter().any(|candidate| candidate.picture_is_still) {
            self.faults.tamper.restart_frozen_check();
        }
        let visibility = self.faults.tamper.visibility();
        let mut decisions = Vec::new();
        for class in Class::ALL {
            self.assess(policy, class, candidates);
            let state = &mut self.classes[class];
            state.track(policy, step, &self.assessments[class], visibility);
            decisions.extend(state.decide(policy, at < self.snoozed_until));
        }
        let is_building = self.tracks().any(|track| track.is_building(policy));
        let is_burning = self.tracks().any(|track| track.in_alarm || track.has_persisted(policy));
        self.waking.frame(at, is_building, is_burning);
        decisions
    }

    fn keyframe(&mut self, policy: &Policy, at: Duration, candidates: &[Candidate]) {
        for class in Class::ALL {
            self.assess(policy, class, candidates);
            // A track left over from the last wake would be credited with the gap at the next one.
            self.classes[class].tracker.tracks.retain(|track| track.in_alarm);
        }
        self.waking.keyframe(policy, at, self.assessments.iter().flatten());
        if self.tracks().next().is_some() {
            self.waking.state = WakeState::Burning;
        }
    }

    fn assess(&mut self, policy: &Policy, class: Class, candidates: &[Candidate]) {
        let state = &mut self.classes[class];
        let in_alarm = state.tracker.is_in_alarm();
        state.active_zones.follow_schedules(&policy.zones, self.local_time, in_alarm);
        let own = candidates.iter().filter(|candidate| candidate.detection.class == class);
        self.assessments[class] =
            own.map(|candidate| Assessment::new(*candidate, policy, &state.active_zones)).collect();
    }

    /// The `cleared` and `restored` decisions that end all that is open, for a camera that is no
    /// longer watched.
    pub fn endings(&self) -> Vec<Decision> {
        let restored = self.faults.raised().map(Decision::Restored);
        self.classes.iter().filter_map(ClassState::clearing).chain(restored).collect()
    }

    /// Takes over the open incident of `class` from an engine of an earlier run, unless this engine
    /// has one of its own. Returns whether it did.
    pub fn adopt_incident(&mut self, earlier: &mut Self, class: Class) -> bool {
        let adopts = earlier.classes[class].has_incident() && !self.classes[class].has_incident();
        if adopts {
            self.classes[class] = std::mem::take(&mut earlier.classes[class]);
            self.waking.state = WakeState::Burning;
        }
        adopts
    }

    pub fn alarm_state(&self) -> AlarmState {
        AlarmState {
            fire: self.classes[Class::Fire].has_incident(),
            smoke: self.classes[Class::Smoke].has_incident(),
            faults: self.faults.raised().collect(),
        }
    }

    pub fn wake_state(&self) -> WakeState {
        self.waking.state
    }

    /// Whether a fire is being followed, or a fault is about to be raised or restored. At all other
    /// times, a crash costs at most the evidence of an alarm that is still building.
    pub fn has_running_timers(&self) -> bool {
        let follows_fire =
            self.waking.state == WakeState::Burning || self.tracks().any(|track| track.in_alarm);
        // Without video these timers stand still, however long the camera stays away.
        (follows_fire || self.faults.has_running_timers()) && !self.faults.has_lost_video()
    }

    /// The latest time that the engine has been given a frame for.
    pub fn latest_frame_at(&self) -> Duration {
        self.last_frame_at.unwrap_or_default().max(self.faults.last_video_at)
    }

    /// For how much longer the camera is snoozed.
    pub fn snooze_left(&self, now: Duration) -> Duration {
        self.snoozed_until.saturating_sub(now)
    }

    pub fn file_has_ended(&self) -> bool {
        self.faults.file_has_ended
    }

    /// Whether `zone` applied to both classes in the latest frame.
    pub fn applies(&self, zone: &Zone) -> bool {
        self.classes.iter().all(|state| state.active_zones.includes(zone))
    }

    /// The latest frame's candidates, with the verdict on each.
    pub fn assessments(&self) -> impl Iterator<Item = &Assessment> {
        self.assessments.iter().flatten()
    }

    pub fn tracks(&self) -> impl Iterator<Item = &Track> {
        self.classes.iter().flat_map(|state| &state.tracker.tracks)
    }
}
