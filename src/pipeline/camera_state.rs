//! The lasting state of one camera: one value, which the journal stores whole and gives back whole.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::domain::decision::Decision;
use crate::domain::detection::PerClass;
use crate::domain::event::Event;
use crate::rules::RuleEngine;

const CENTURY_S: u64 = 100 * 365 * 86_400;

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
        let mut state = Self::read(json).unwrap_or_else(|error| {
            tracing::error!("camera {camera}: its stored state can't be read: {error}");
            Self::default()
        });
        // If the clock were behind the rules, no frame would count as later than the last one.
        state.clock = state.clock.max(state.rules.latest_frame_at());
        state
    }

    fn read(json: &str) -> anyhow::Result<Self> {
        let value = serde_json::from_str(json)?;
        anyhow::ensure!(!has_absurd_time(&value), "it holds a time of over a hundred years");
        Ok(serde_json::from_value(value)?)
    }

    /// For how much longer the camera is snoozed. A snooze ends by the wall clock, but a wall clock
    /// that was set back must not lengthen it.
    pub(super) fn snooze_left(&self, wall_time: Timestamp) -> Duration {
        let by_wall_clock = self.snoozed_until.map(|until| until.duration_since(wall_time));
        let left = by_wall_clock.and_then(|left| Duration::try_from(left).ok());
        left.unwrap_or_default().min(self.rules.snooze_left(self.clock))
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

/// Whether any `Duration` in `value` is so long that adding to it could overflow.
fn has_absurd_time(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_absurd_time),
        Value::Object(fields) => {
            value["secs"].as_u64() > Some(CENTURY_S) || fields.values().any(has_absurd_time)
        }
        _ => false,
    }
}
