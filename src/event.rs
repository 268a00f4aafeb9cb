//! Events as subscribers receive them: the rules' decisions, with ids and a time.

use std::time::Duration;

use serde::Serialize;
use uuid::Uuid;

use crate::detection::{Detection, PerClass};
use crate::geometry::rounded;
use crate::rules::{Decision, Fault, Severity, Stage};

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

pub fn seconds(duration: Duration) -> f64 {
    (duration.as_secs_f64() * 1e3).round() / 1e3
}

/// Makes one camera's events.
pub struct Stamper {
    node: String,
    camera: String,
    incidents: PerClass<Uuid>,
}

impl Stamper {
    pub fn new(node: &str, camera: &str) -> Self {
        Self {
            node: node.into(),
            camera: camera.into(),
            incidents: PerClass::from_fn(|_| Uuid::nil()),
        }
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
                    test: false,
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
            time: format!("{:.3}", jiff::Timestamp::now()),
            detail,
        }
    }
}
