//! Decides alarms and faults from timestamped observations. No I/O, clock or threads, so the
//! daemon and `scan` run the very same code.

mod health;
mod incident;
mod settings;
#[cfg(test)]
mod tests;
mod track;

use std::fmt;
use std::time::Duration;

use serde::Serialize;

pub use self::health::Fault;
use self::health::Health;
use self::incident::Incidents;
pub use self::incident::{Report, Stage};
pub use self::settings::{ClassRules, Rules, Severity};
use crate::detection::{Class, Detection, PerClass};

/// The most time that one frame can stand for. What happened in a longer gap is unknown, so it
/// counts toward neither an alarm, nor its severity, nor clearing it.
const LONGEST_STEP: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub enum Observation {
    /// One analysed frame's detections, most confident first.
    Frame(Vec<Detection>),
    Trouble(Fault),
    /// Time passed.
    Tick,
    /// A file ended, so no more frames are owed.
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq)]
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
            Self::Incident(_, Report { seen, severity, .. }) => write!(
                f,
                "{} {}: severity {severity}, confidence {:.2}, {:.2}% of the picture",
                seen.class,
                self.name(),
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
    incidents: PerClass<Incidents>,
    health: Health,
    last_frame_at: Option<Duration>,
    /// The clock that incidents run on: time, less the gaps.
    watched: Duration,
}

impl Judge {
    pub fn new(rules: &Rules) -> Self {
        Self {
            incidents: PerClass::from_fn(|class| Incidents::new(class, rules[class])),
            health: Health::default(),
            last_frame_at: None,
            watched: Duration::ZERO,
        }
    }

    /// `at` counts from when watching began.
    pub fn observe(&mut self, at: Duration, observation: &Observation) -> Vec<Decision> {
        let mut decisions = self.health.observe(at, observation);
        if let Observation::Frame(detections) = observation {
            let last = self.last_frame_at.unwrap_or(at);
            self.last_frame_at = Some(at.max(last));
            let step = at.saturating_sub(last).min(LONGEST_STEP);
            self.watched += step;
            for class in Class::ALL {
                let stages = self.incidents[class].advance(self.watched, step, detections);
                decisions
                    .extend(stages.into_iter().map(|(s, report)| Decision::Incident(s, report)));
            }
        }
        decisions
    }

    pub fn state(&self) -> State {
        State {
            fire: self.incidents[Class::Fire].is_open(),
            smoke: self.incidents[Class::Smoke].is_open(),
            faults: self.health.faults().to_vec(),
        }
    }
}
