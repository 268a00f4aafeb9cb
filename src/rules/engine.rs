//! Applies the rules to one camera's observations.

use std::cmp::Reverse;
use std::time::Duration;

use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::clear_view::ClearViews;
use super::faults::FaultMonitor;
use super::incident::ClassState;
use super::observation::Observation;
use super::persistence::Track;
use super::policy::Policy;
use super::recognition::Recognition;
use super::verdict::Assessment;
use super::waking::{WakeState, Waking};
use super::zones_and_masks::Zone;
use crate::domain::decision::{AlarmState, Decision};
use crate::domain::detection::{Candidate, Class, Detection, PerClass};

/// The most time that one frame can stand for. What happened in a longer gap is unknown.
const LONGEST_STEP: Duration = Duration::from_secs(1);
/// The verifier scores at most this many boxes in one frame. Others wait for a later frame.
const MAX_QUESTIONS: usize = 2;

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
    /// The latest frame was a single keyframe of a dozing camera.
    latest_was_keyframe: bool,
    has_verifier: bool,
    /// The latest frame's candidates. They are not stored, because no later frame depends on them.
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
            Observation::VerifierWorks(works) => self.has_verifier = works,
            Observation::Verified(ref answers) => incidents = self.verified(policy, at, answers),
            Observation::ChangesInAlarm(ref changes) => self.note_changes(changes),
            Observation::PictureQuality(ref quality) => {
                let has_candidate =
                    self.assessments().any(|assessment| assessment.verdict.counts());
                self.faults.tamper.may_show_fire =
                    has_candidate || self.waking.state != WakeState::Dozing;
                Class::ALL.into_iter().for_each(|class| self.classes[class].check_views(quality));
            }
            Observation::NewSource => {
                Class::ALL.into_iter().for_each(|class| self.classes[class].forget_views());
            }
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
        (self.last_frame_at, self.latest_was_keyframe) = (Some(at.max(last)), false);
        let step = at.saturating_sub(last).min(LONGEST_STEP);
        if !candidates.iter().any(|candidate| candidate.picture_is_still) {
            self.faults.tamper.restart_frozen_check();
        }
        let visibility = self.faults.tamper.visibility();
        for class in Class::ALL {
            self.assess(policy, class, candidates);
            self.classes[class].track(policy, step, &self.assessments[class], visibility);
        }
        self.decide(policy, at)
    }

    /// Opens, escalates and clears incidents by the tracks, and sets whether the camera stays awake.
    fn decide(&mut self, policy: &Policy, at: Duration) -> Vec<Decision> {
        let (tamper, has_verifier, mut decisions) =
            (&self.faults.tamper, self.has_verifier, Vec::new());
        for class in Class::ALL {
            let state = &mut self.classes[class];
            decisions.extend(state.decide(policy, at < self.snoozed_until, has_verifier));
            state.keep_clear_views(|| {
                ClearViews::new(tamper.earliest_view(), tamper.latest.as_ref())
            });
        }
        let is_building = self.tracks().any(|track| track.is_building(policy, has_verifier));
        let is_burning = self.tracks().any(|t| t.in_alarm || t.is_proven(policy, has_verifier));
        self.waking.frame(at, is_building, is_burning);
        decisions
    }

    /// The boxes in the latest frame that the verifier should score. Those that have lasted longest
    /// come first, so that passing traffic can't take every turn from a faint fire.
    pub fn questions(&self, policy: &Policy) -> Vec<Detection> {
        let mut questions = if !self.has_verifier {
            Vec::new()
        } else if self.latest_was_keyframe {
            self.waking.questions()
        } else {
            let at = self.last_frame_at.unwrap_or_default();
            let mut due =
                Vec::from_iter(self.tracks().filter(|track| track.needs_verifier(policy, at)));
            due.sort_by_key(|track| Reverse(track.age));
            due.iter().map(|track| track.latest.candidate.detection).collect()
        };
        questions.truncate(MAX_QUESTIONS);
        questions
    }

    fn verified(
        &mut self,
        policy: &Policy,
        at: Duration,
        answers: &[(Detection, f32)],
    ) -> Vec<Decision> {
        if self.latest_was_keyframe {
            self.waking.verified(at, answers);
            self.stay_awake_for_alarms();
            return Vec::new();
        }
        for &(detection, score) in answers {
            let tracks = self.classes[detection.class].tracker.tracks.iter_mut();
            for track in tracks.filter(|track| track.latest.candidate.detection == detection) {
                track.recognition =
                    Some(Recognition::updated(track.recognition.as_ref(), at, detection, score));
            }
        }
        self.decide(policy, at)
    }

    /// The places whose calm decides when their alarm clears.
    pub fn places_in_alarm(&self) -> Vec<Detection> {
        self.tracks().filter(|track| track.in_alarm).map(Track::place).collect()
    }

    fn note_changes(&mut self, changes: &[(Detection, Option<f32>)]) {
        for &(place, change) in changes {
            let tracks = self.classes[place.class].tracker.tracks.iter_mut();
            tracks
                .filter(|track| track.rect == place.rect)
                .for_each(|track| track.note_change(change));
        }
    }

    fn keyframe(&mut self, policy: &Policy, at: Duration, candidates: &[Candidate]) {
        for class in Class::ALL {
            self.assess(policy, class, candidates);
            // A track left over from the last wake would be credited with the gap at the next one.
            self.classes[class].tracker.tracks.retain(|track| track.in_alarm);
        }
        self.latest_was_keyframe = true;
        self.waking.keyframe(policy, at, self.assessments.iter().flatten(), self.has_verifier);
        self.stay_awake_for_alarms();
    }

    fn stay_awake_for_alarms(&mut self) {
        if self.tracks().next().is_some() {
            self.waking.state = WakeState::Burning;
        }
    }

    fn assess(&mut self, policy: &Policy, class: Class, candidates: &[Candidate]) {
        let state = &mut self.classes[class];
        let in_alarm = state.tracker.is_in_alarm();
        state.active_zones.follow_schedules(&policy.zones, self.local_time, in_alarm);
        let own = candidates.iter().filter(|candidate| candidate.detection.class == class);
        self.assessments[class] = own
            .map(|candidate| {
                Assessment::new(*candidate, policy, &state.active_zones, self.has_verifier)
            })
            .collect();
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

    /// Whether slow analysis could delay an alarm. A track's first frame is enough for that: under
    /// overload, a camera that had to wait its turn for the second would lose a whole round.
    pub fn may_soon_alarm(&self, policy: &Policy) -> bool {
        let is_new =
            |track: &Track| track.in_latest_frame && !track.in_alarm && !track.is_rejected(policy);
        self.waking.state.is_urgent()
            || (self.waking.state == WakeState::Dozing && self.tracks().any(is_new))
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
