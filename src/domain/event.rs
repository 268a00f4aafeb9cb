//! Events as subscribers receive them: the rules' decisions, with ids and a time.

use std::time::Duration;

use serde::Serialize;
use uuid::Uuid;

use super::decision::{AlarmState, Decision, IncidentReport, Severity, Stage};
use super::detection::{Class, Detection, RoundedDetection};
use super::fault::Fault;
use super::geometry::{Rect, rounded};

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub id: Uuid,
    #[serde(rename = "type")]
    kind: &'static str,
    node: String,
    pub camera: String,
    time: String,
    #[serde(flatten)]
    detail: Detail,
    #[serde(skip)]
    pub decision: Decision,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
enum Detail {
    Incident {
        incident: Uuid,
        #[serde(flatten)]
        detection: RoundedDetection,
        severity: Severity,
        area_ratio: f64,
        duration_s: f64,
        zone: Option<String>,
        test: bool,
        verifier_score: Option<f64>,
    },
    Fault {
        reason: Fault,
    },
}

/// The payload of a camera's `state` topic.
#[derive(Clone, Default, PartialEq, Serialize)]
pub struct PublishedState {
    #[serde(flatten)]
    pub state: AlarmState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snoozed_until: Option<String>,
}

/// An event as it is stored and sent.
#[derive(Clone, Debug, PartialEq)]
pub struct EventRecord {
    pub id: String,
    pub node: String,
    pub camera: String,
    pub kind: String,
    /// The event's JSON.
    pub body: String,
    pub is_drill: bool,
}

impl Event {
    /// An event with a new id and the present time. A fault's event leaves out `incident`.
    pub fn new(node: &str, camera: &str, decision: Decision, incident: Uuid) -> Self {
        let detail = match &decision {
            Decision::Incident(_, report) => Detail::Incident {
                incident,
                detection: report.detection.into(),
                severity: report.severity,
                area_ratio: rounded(report.detection.rect.area()),
                duration_s: seconds(report.duration),
                zone: report.zone.as_deref().map(str::to_owned),
                test: false,
                verifier_score: report.verifier_score.map(rounded),
            },
            &(Decision::Fault(reason) | Decision::Restored(reason)) => Detail::Fault { reason },
        };
        let (node, camera, kind) = (node.into(), camera.into(), decision.name());
        Self { id: Uuid::new_v4(), kind, node, camera, time: now(), detail, decision }
    }

    /// The `alarm` and `cleared` of a made-up incident, both marked as a test.
    pub fn drill(node: &str, camera: &str) -> [Self; 2] {
        let incident = Uuid::new_v4();
        let rect = Rect::around([0.5; 2], [0.1; 2]);
        let report = IncidentReport {
            detection: Detection { class: Class::Fire, confidence: 1.0, rect },
            severity: Severity::Low,
            duration: Duration::ZERO,
            zone: None,
            verifier_score: None,
        };
        [Stage::Alarm, Stage::Cleared].map(|stage| {
            let decision = Decision::Incident(stage, report.clone());
            let mut event = Self::new(node, camera, decision, incident);
            if let Detail::Incident { test, .. } = &mut event.detail {
                *test = true;
            }
            event
        })
    }

    /// The id that all events of one incident share. None for a fault.
    pub fn incident(&self) -> Option<Uuid> {
        match self.detail {
            Detail::Incident { incident, .. } => Some(incident),
            Detail::Fault { .. } => None,
        }
    }

    pub fn is_drill(&self) -> bool {
        matches!(self.detail, Detail::Incident { test: true, .. })
    }

    pub fn record(&self) -> EventRecord {
        EventRecord {
            id: self.id.to_string(),
            node: self.node.clone(),
            camera: self.camera.clone(),
            kind: self.kind.into(),
            body: serde_json::to_string(self).unwrap_or_default(),
            is_drill: self.is_drill(),
        }
    }
}

/// A duration as events give it: in seconds, to the millisecond.
pub fn seconds(duration: Duration) -> f64 {
    (duration.as_secs_f64() * 1e3).round() / 1e3
}

/// The present time as events give it: in UTC, to the millisecond.
pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
