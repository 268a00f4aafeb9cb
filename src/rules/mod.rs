//! Decides alarms and faults from timestamped observations. No I/O, clock or threads, so the
//! daemon, `scan` and `eval` run the very same code.

mod health;
mod incident;
mod schedule;
mod settings;
#[cfg(test)]
mod tests;
mod track;
mod verdict;
mod zone;

use std::fmt;
use std::time::Duration;

use jiff::civil::DateTime;
use serde::Serialize;

pub use self::health::Fault;
use self::health::Health;
use self::incident::Incidents;
pub use self::incident::{Report, Stage};
pub use self::schedule::Hours;
pub use self::settings::{ClassRules, Rules, Sensitivity, Severity};
pub use self::track::Track;
pub use self::verdict::{Verdict, Weighed};
pub use self::zone::{Policy, Zone};
use crate::detection::{Class, PerClass, Sighting};

/// The most time that one frame can stand for. What happened in a longer gap is unknown, so it
/// counts toward neither an alarm, nor its severity, nor clearing it.
const LONGEST_STEP: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub enum Observation {
    /// One analysed frame's boxes.
    Frame(Vec<Sighting>),
    Trouble(Fault),
    /// Time passed.
    Tick,
    /// The time on the wall, for schedules.
    LocalTime(DateTime),
    /// Someone has dealt with the alarms.
    Reset,
    /// A file ended, so no more frames are owed.
    Ended,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Incident(Stage, Report),
    Fault(Fault),
    Restored(Fault),
}

impl Decision {
    /// The event's `type`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Incident(Stage::Alarm, _) => "alarm",
            Self::Incident(Stage::Escalated, _) => "escalated",
            Self::Incident(Stage::Cleared, _) => "cleared",
            Self::Fault(_) => "fault",
            Self::Restored(_) => "restored",
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Incident(Stage::Cleared, report) => write!(
                f,
                "{} cleared after {:.0} s",
                report.seen.class,
                report.duration.as_secs_f32()
            ),
            Self::Incident(_, Report { seen, severity, zone, .. }) => write!(
                f,
                "{} {}{}: severity {severity}, confidence {:.2}, {:.2}% of the picture",
                seen.class,
                self.name(),
                zone.as_ref().map(|zone| format!(" in zone {zone}")).unwrap_or_default(),
                seen.confidence,
                seen.rect.area() * 100.0
            ),
            Self::Fault(reason) | Self::Restored(reason) => write!(f, "{}: {reason}", self.name()),
        }
    }
}

/// A camera's retained state.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct State {
    pub fire: bool,
    pub smoke: bool,
    pub faults: Vec<Fault>,
}

/// All that is remembered about one camera.
pub struct Judge {
    policy: Policy,
    incidents: PerClass<Incidents>,
    health: Health,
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
        Self {
            policy: policy.clone(),
            incidents: PerClass::from_fn(|_| Incidents::default()),
            health: Health::default(),
            local_time: None,
            active: PerClass::from_fn(|_| vec![false; policy.zones.len()]),
            boxes: PerClass::from_fn(|_| Vec::new()),
            last_frame_at: None,
            watched: Duration::ZERO,
        }
    }

    /// `at` counts from when watching began.
    pub fn observe(&mut self, at: Duration, observation: &Observation) -> Vec<Decision> {
        let mut stages = Vec::new();
        match observation {
            Observation::Frame(sightings) => {
                let last = self.last_frame_at.unwrap_or(at);
                self.last_frame_at = Some(at.max(last));
                let step = at.saturating_sub(last).min(LONGEST_STEP);
                self.watched += step;
                for class in Class::ALL {
                    self.weigh(class, sightings);
                    stages.extend(self.incidents[class].advance(
                        self.watched,
                        step,
                        &self.boxes[class],
                    ));
                }
            }
            Observation::LocalTime(time) => self.local_time = Some(*time),
            Observation::Reset => {
                stages.extend(Class::ALL.into_iter().filter_map(|c| self.incidents[c].reset()))
            }
            _ => {}
        }
        let incidents = stages.into_iter().map(|(stage, report)| Decision::Incident(stage, report));
        self.health.observe(at, observation).into_iter().chain(incidents).collect()
    }

    fn weigh(&mut self, class: Class, sightings: &[Sighting]) {
        // A mask whose hours begin during a fire must not make it look as if it had gone out.
        let may_begin = !self.incidents[class].is_burning();
        for (active, zone) in self.active[class].iter_mut().zip(&self.policy.zones) {
            *active = zone.applies(self.local_time) && (*active || may_begin);
        }
        let usual = self.policy.rules[class];
        let weigh = |sighting: &Sighting| {
            let zone = self.policy.zone_of(&sighting.seen, &self.active[class]);
            let rules = zone.map_or(Some(usual), |zone| zone.rules[class]);
            Weighed {
                sighting: *sighting,
                zone: zone.map(|zone| zone.name.clone()),
                rules: rules.unwrap_or(usual),
                verdict: Verdict::of(sighting, rules.as_ref()),
            }
        };
        self.boxes[class] = sightings.iter().filter(|s| s.seen.class == class).map(weigh).collect();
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
            fire: self.incidents[Class::Fire].is_open(),
            smoke: self.incidents[Class::Smoke].is_open(),
            faults: self.health.faults().to_vec(),
        }
    }
}
