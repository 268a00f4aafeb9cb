//! What the rules are told, and what they answer.

use std::fmt;
use std::time::Duration;

use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::{Fault, Incident, Report, Stage};
use crate::detection::Sighting;
use crate::view::View;

#[derive(Clone, Debug)]
pub enum Observation {
    /// One analysed frame's boxes.
    Frame(Vec<Sighting>),
    /// The boxes in a frame of a dozing camera. They may wake it, and never alarm by themselves.
    Glance(Vec<Sighting>),
    View(View),
    /// Whether the cause of a fault is there.
    Condition(Fault, bool),
    /// The camera's frames have had to wait too long for their turn.
    Late,
    /// Time passed.
    Tick,
    /// The time on the wall, for schedules.
    LocalTime(DateTime),
    /// Someone has dealt with the alarms.
    Reset,
    /// Raise nothing for this long. Zero ends a snooze.
    Snooze(Duration),
    /// The camera's video comes from somewhere else from now on.
    NewSource,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct State {
    pub fire: bool,
    pub smoke: bool,
    pub faults: Vec<Fault>,
}

/// What outlives a restart. It is stored, so a change to it needs a migration of the journal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    pub incidents: Vec<Incident>,
    pub faults: Vec<Fault>,
}

impl Memory {
    /// What tells subscribers that all of it is over.
    pub fn endings(&self) -> Vec<Decision> {
        let cleared = |open: &Incident| Decision::Incident(Stage::Cleared, open.latest.clone());
        let restored = self.faults.iter().copied().map(Decision::Restored);
        self.incidents.iter().map(cleared).chain(restored).collect()
    }
}
