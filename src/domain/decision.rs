//! What the rules decide: the stages of an incident, and the start and end of a fault.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::detection::{Class, Detection};
use super::fault::Fault;

/// The events in the life of an incident: one `Alarm`, any number of `Escalated`, one `Cleared`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Alarm,
    Escalated,
    Cleared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// An incident as it was when its fire or smoke was last detected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IncidentReport {
    /// The confidence of the latest detection, with the track's box, which is smoothed over frames.
    pub detection: Detection,
    pub severity: Severity,
    /// The time from the incident's first detection to its latest.
    pub duration: Duration,
    pub zone: Option<Arc<str>>,
    /// The score with which the verifier accepted the place. None if it alarmed without the verifier.
    pub verifier_score: Option<f32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Incident(Stage, IncidentReport),
    Fault(Fault),
    Restored(Fault),
}

impl Decision {
    /// The `type` of the event that reports this decision.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Incident(Stage::Alarm, _) => "alarm",
            Self::Incident(Stage::Escalated, _) => "escalated",
            Self::Incident(Stage::Cleared, _) => "cleared",
            Self::Fault(_) => "fault",
            Self::Restored(_) => "restored",
        }
    }

    /// The class of the incident. None for a fault.
    pub fn class(&self) -> Option<Class> {
        match self {
            Self::Incident(_, report) => Some(report.detection.class),
            Self::Fault(_) | Self::Restored(_) => None,
        }
    }

    pub fn is_alarm(&self) -> bool {
        matches!(self, Self::Incident(Stage::Alarm, _))
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Incident(Stage::Cleared, IncidentReport { detection, duration, .. }) => {
                write!(f, "{} cleared after {:.0} s", detection.class, duration.as_secs_f32())
            }
            Self::Incident(_, IncidentReport { detection, severity, zone, .. }) => write!(
                f,
                "{} {}{}: severity {severity}, confidence {:.2}, {:.2}% of the picture",
                detection.class,
                self.name(),
                zone.as_ref().map(|zone| format!(" in zone {zone}")).unwrap_or_default(),
                detection.confidence,
                detection.rect.area() * 100.0
            ),
            Self::Fault(reason) | Self::Restored(reason) => write!(f, "{}: {reason}", self.name()),
        }
    }
}

/// Which incidents are open on a camera, and which faults are raised.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct AlarmState {
    pub fire: bool,
    pub smoke: bool,
    pub faults: Vec<Fault>,
}
