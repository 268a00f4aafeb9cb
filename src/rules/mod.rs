//! Decides alarms and faults from timestamped observations. No I/O, clock or threads, so the
//! daemon, `scan` and `eval` run the very same code.

mod doze;
mod health;
mod incident;
mod messages;
mod schedule;
mod settings;
mod sight;
#[cfg(test)]
mod tests;
mod track;
mod verdict;
mod zone;

use std::time::Duration;

use jiff::civil::DateTime;

use self::doze::Doze;
pub use self::doze::Pace;
pub use self::health::Fault;
use self::health::Health;
use self::incident::Incidents;
pub use self::incident::{Incident, Report, Stage};
pub use self::messages::{Decision, Memory, Observation, State};
pub use self::schedule::Hours;
pub use self::settings::{ClassRules, Rules, Sensitivity, Severity};
use self::track::Hold;
pub use self::track::Track;
pub use self::verdict::{Verdict, Weighed};
pub use self::zone::{Policy, Zone};
use crate::detection::{Class, PerClass, Sighting};

/// The most time that one frame can stand for. What happened in a longer gap is unknown, so it
/// counts toward neither an alarm, nor its severity, nor clearing it.
const LONGEST_STEP: Duration = Duration::from_secs(1);

/// All that is known about one camera.
pub struct Judge {
    policy: Policy,
    incidents: PerClass<Incidents>,
    health: Health,
    doze: Doze,
    snoozed_until: Duration,
    local_time: Option<DateTime>,
    /// For each class, which zones apply.
    active: PerClass<Vec<bool>>,
    /// The latest frame's.
    boxes: PerClass<Vec<Weighed>>,
    last_frame_at: Option<Duration>,
    /// The clock that incidents run on: time, less the gaps.
    watched: Duration,
}

impl Judge {
    pub fn new(policy: &Policy) -> Self {
        Self::resume(policy, Duration::ZERO, &Memory::default())
    }

    /// Carries on from `memory`, with watching beginning `at` this time.
    pub fn resume(policy: &Policy, at: Duration, memory: &Memory) -> Self {
        let mut judge = Self {
            policy: policy.clone(),
            incidents: PerClass::from_fn(|_| Incidents::default()),
            health: Health::new(at, &memory.faults),
            doze: Doze::default(),
            snoozed_until: Duration::ZERO,
            local_time: None,
            active: PerClass::from_fn(|_| vec![false; policy.zones.len()]),
            boxes: PerClass::from_fn(|_| Vec::new()),
            last_frame_at: None,
            watched: Duration::ZERO,
        };
        for incident in &memory.incidents {
            judge.take_up(incident);
        }
        judge
    }

    /// Opens an incident from before a restart. False if its class already has one.
    pub fn take_up(&mut self, incident: &Incident) -> bool {
        let seen = incident.latest.seen;
        if self.incidents[seen.class].open.is_some() {
            return false;
        }
        let last = self.weighed(&Sighting { seen, change: None, close: false, frozen: false });
        self.incidents[seen.class].resume(self.watched, incident, &last);
        self.doze.pace = Pace::Burning;
        true
    }

    pub fn memory(&self) -> Memory {
        let open = Class::ALL.into_iter().filter_map(|class| self.incidents[class].open.clone());
        Memory { incidents: open.collect(), faults: self.health.faults() }
    }

    /// Open incidents and evidence stay. A new mask applies at once, even to a fire.
    pub fn set_policy(&mut self, policy: &Policy) {
        let applies = |zone: &Zone| zone.applies(self.local_time);
        self.active = PerClass::from_fn(|_| policy.zones.iter().map(applies).collect());
        self.policy = policy.clone();
    }

    /// `at` is on a clock that never steps. Frames come in order, but may be behind the rest.
    pub fn observe(&mut self, at: Duration, observation: &Observation) -> Vec<Decision> {
        let mut stages = Vec::new();
        match observation {
            Observation::Frame(sightings) => stages = self.judge_frame(at, sightings),
            Observation::Glance(sightings) => self.glance(at, sightings),
            Observation::LocalTime(time) => self.local_time = Some(*time),
            // Frames from before now are still to come, and must not find themselves snoozed.
            Observation::Snooze(Duration::ZERO) => self.snoozed_until = Duration::ZERO,
            Observation::Snooze(length) => self.snoozed_until = at + *length,
            Observation::Reset => {
                stages.extend(Class::ALL.into_iter().filter_map(|c| self.incidents[c].reset()))
            }
            _ => {}
        }
        let incidents = stages.into_iter().map(|(stage, report)| Decision::Incident(stage, report));
        let faults = self.health.observe(at, observation, &self.policy.ignored_faults);
        faults.into_iter().chain(incidents).collect()
    }

    fn judge_frame(&mut self, at: Duration, sightings: &[Sighting]) -> Vec<(Stage, Report)> {
        let last = self.last_frame_at.unwrap_or(at);
        self.last_frame_at = Some(at.max(last));
        let step = at.saturating_sub(last).min(LONGEST_STEP);
        self.watched += step;
        if !sightings.iter().any(|sighting| sighting.frozen) {
            self.health.note_movement();
        }
        let hold = match (self.health.is_blind(), self.health.is_live()) {
            (true, _) => Hold::All,
            (false, false) => Hold::Frozen,
            (false, true) => Hold::None,
        };
        let mut stages = Vec::new();
        for class in Class::ALL {
            self.weigh(class, sightings);
            let incidents = &mut self.incidents[class];
            incidents.tracks.advance(self.watched, step, &self.boxes[class], hold);
            stages.extend(incidents.review(self.watched, at < self.snoozed_until));
        }
        let is_building = self.tracks().any(Track::is_building);
        let is_burning = self.tracks().any(|track| track.burning || track.has_persisted());
        self.doze.frame(at, is_building, is_burning);
        stages
    }

    fn glance(&mut self, at: Duration, sightings: &[Sighting]) {
        for class in Class::ALL {
            self.weigh(class, sightings);
            // What little evidence is left would be paid for the whole gap at the next wake.
            self.incidents[class].tracks.0.retain(|track| track.burning);
        }
        self.doze.glance(at, Class::ALL.iter().flat_map(|class| &self.boxes[*class]));
        if self.tracks().next().is_some() {
            self.doze.pace = Pace::Burning;
        }
    }

    pub fn pace(&self) -> Pace {
        self.doze.pace
    }

    fn weigh(&mut self, class: Class, sightings: &[Sighting]) {
        // A mask whose hours begin during a fire must not make it look as if it had gone out.
        let may_begin = !self.incidents[class].is_burning();
        for (active, zone) in self.active[class].iter_mut().zip(&self.policy.zones) {
            *active = zone.applies(self.local_time) && (*active || may_begin);
        }
        let own = sightings.iter().filter(|sighting| sighting.seen.class == class);
        self.boxes[class] = own.map(|sighting| self.weighed(sighting)).collect();
    }

    fn weighed(&self, sighting: &Sighting) -> Weighed {
        let class = sighting.seen.class;
        let zone = self.policy.zone_of(&sighting.seen, &self.active[class]);
        let rules = zone.map_or(Some(self.policy.rules[class]), |zone| zone.rules[class]);
        Weighed {
            sighting: *sighting,
            zone: zone.map(|zone| zone.name.clone()),
            rules: rules.unwrap_or(self.policy.rules[class]),
            verdict: Verdict::of(sighting, rules.as_ref()),
        }
    }

    /// Each zone, and whether it applied to the latest frame.
    pub fn zones(&self) -> impl Iterator<Item = (&Zone, bool)> {
        let applied = |index: usize| Class::ALL.into_iter().all(|class| self.active[class][index]);
        self.policy.zones.iter().enumerate().map(move |(index, zone)| (zone, applied(index)))
    }

    /// The latest frame's boxes, with what was made of each.
    pub fn boxes(&self) -> impl Iterator<Item = &Weighed> {
        Class::ALL.into_iter().flat_map(|class| &self.boxes[class])
    }

    pub fn tracks(&self) -> impl Iterator<Item = &Track> {
        Class::ALL.into_iter().flat_map(|class| &self.incidents[class].tracks.0)
    }

    pub fn state(&self) -> State {
        State {
            fire: self.incidents[Class::Fire].open.is_some(),
            smoke: self.incidents[Class::Smoke].open.is_some(),
            faults: self.health.faults(),
        }
    }
}
