//! The lasting state of one camera: one value, which the journal stores whole and gives back whole.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::domain::decision::Decision;
use crate::domain::detection::PerClass;
use crate::domain::event::Event;
use crate::rules::RuleEngine;

/// A change to these fields needs a migration of the journal.
#[derive(Default, Serialize, Deserialize)]
pub struct CameraState {
    /// The time of the latest observation. A camera's clock starts at zero and stands still while
    /// the daemon is down, so the rules can't tell that there was a restart.
    pub(super) clock: Duration,
    pub(super) rules: RuleEngine,
    /// The id of each class's latest incident.
    pub(super) incident_ids: PerClass<Uuid>,
    /// The end of the snooze by the wall clock, which goes on while the daemon is down.
    pub(super) snoozed_until: Option<Timestamp>,
    /// Tells whether the camera's address or rotation was changed while the daemon was down.
    pub(super) source_checksum: Option<u16>,
}

impl CameraState {
    /// Reads a stored state. A damaged one is logged, and the camera starts afresh.
    pub fn from_json(camera: &str, json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_else(|error| {
            tracing::error!("camera {camera}: its stored state can't be read: {error}");
            Self::default()
        })
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// The events that end all open incidents and faults, for a camera that is no longer watched.
    pub fn endings(&self, node: &str, camera: &str) -> Vec<Event> {
        self.rules.endings().into_iter().map(|ending| self.event(node, camera, ending)).collect()
    }

    pub(super) fn event(&self, node: &str, camera: &str, decision: Decision) -> Event {
        let incident = decision.class().map(|class| self.incident_ids[class]);
        Event::new(node, camera, decision, incident.unwrap_or_default())
    }
}
