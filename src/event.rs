//! Events as subscribers receive them: the rules' decisions, with ids and a time.

use std::time::Duration;

use serde::Serialize;
use uuid::Uuid;

use crate::detection::{Class, Detection, PerClass};
use crate::geometry::{Rect, rounded};
use crate::rules::{Decision, Fault, Report, Severity, Stage, State};

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub id: Uuid,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub node: String,
    pub camera: String,
    pub time: String,
    #[serde(flatten)]
    pub detail: Detail,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Detail {
    Incident {
        incident: Uuid,
        #[serde(flatten)]
        seen: Detection,
        severity: Severity,
        area_ratio: f64,
        duration_s: f64,
        zone: Option<String>,
        test: bool,
    },
    Fault {
        reason: Fault,
    },
}

/// A camera's retained state.
#[derive(Serialize)]
pub struct Published {
    #[serde(flatten)]
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snoozed_until: Option<String>,
}

/// An event as it is stored and sent.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub id: String,
    pub node: String,
    pub camera: String,
    pub kind: String,
    pub body: String,
    pub is_drill: bool,
}

impl Event {
    pub fn record(&self) -> Record {
        Record {
            id: self.id.to_string(),
            node: self.node.clone(),
            camera: self.camera.clone(),
            kind: self.kind.into(),
            body: serde_json::to_string(self).unwrap_or_default(),
            is_drill: matches!(self.detail, Detail::Incident { test: true, .. }),
        }
    }
}

pub fn seconds(duration: Duration) -> f64 {
    (duration.as_secs_f64() * 1e3).round() / 1e3
}

pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

/// Makes one camera's events.
pub struct Stamper {
    node: String,
    camera: String,
    /// The id of each class's latest.
    pub incidents: PerClass<Uuid>,
    is_drill: bool,
}

impl Stamper {
    pub fn new(node: &str, camera: &str) -> Self {
        let incidents = PerClass::from_fn(|_| Uuid::nil());
        Self { node: node.into(), camera: camera.into(), incidents, is_drill: false }
    }

    /// The `alarm` and `cleared` of an incident that never was, and its id.
    pub fn drill(&self) -> (Uuid, [Event; 2]) {
        let mut stamper = Self { is_drill: true, ..Self::new(&self.node, &self.camera) };
        let rect = Rect::around([0.5; 2], [0.1; 2]);
        let seen = Detection { class: Class::Fire, confidence: 1.0, rect };
        let report = Report { seen, severity: Severity::Low, duration: Duration::ZERO, zone: None };
        let stamp = |stage| stamper.stamp(&Decision::Incident(stage, report.clone()));
        let events = [Stage::Alarm, Stage::Cleared].map(stamp);
        (stamper.incidents[Class::Fire], events)
    }

    pub fn stamp(&mut self, decision: &Decision) -> Event {
        let detail = match decision {
            Decision::Incident(stage, report) => {
                let incident = &mut self.incidents[report.seen.class];
                if *stage == Stage::Alarm {
                    *incident = Uuid::new_v4();
                }
                Detail::Incident {
                    incident: *incident,
                    seen: report.seen,
                    severity: report.severity,
                    area_ratio: rounded(report.seen.rect.area()),
                    duration_s: seconds(report.duration),
                    zone: report.zone.as_deref().map(str::to_owned),
                    test: self.is_drill,
                }
            }
            Decision::Fault(reason) | Decision::Restored(reason) => {
                Detail::Fault { reason: *reason }
            }
        };
        Event {
            id: Uuid::new_v4(),
            kind: decision.name(),
            node: self.node.clone(),
            camera: self.camera.clone(),
            time: now(),
            detail,
        }
    }
}
