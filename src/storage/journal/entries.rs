//! What is written to the journal, and what a new run reads back.

use std::collections::HashMap;

use crate::domain::event::{self, EventRecord};

#[derive(Clone, Debug)]
pub enum Write {
    /// An event, which goes into the outbox of each of these outputs. Writing it again is harmless.
    Event {
        record: EventRecord,
        outputs: Vec<String>,
    },
    /// An event has left an output's outbox.
    Settled {
        output: String,
        event_id: String,
    },
    /// A camera's state as JSON. None forgets the camera.
    Camera {
        id: String,
        state: Option<String>,
    },
    Command {
        time: String,
        camera: String,
        origin: &'static str,
        body: String,
    },
    /// The points of an incident's plot, as JSON.
    Trace {
        incident: String,
        rows: String,
    },
    FalseAlarm {
        incident: String,
    },
}

impl Write {
    pub fn command(camera: &str, origin: &'static str, body: &impl serde::Serialize) -> Self {
        let body = serde_json::to_string(body).unwrap_or_default();
        Self::Command { time: event::now(), camera: camera.into(), origin, body }
    }

    /// Whether this write makes an earlier one needless.
    pub(super) fn replaces(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Camera { id: a, .. }, Self::Camera { id: b, .. })
            | (Self::Trace { incident: a, .. }, Self::Trace { incident: b, .. }) => a == b,
            _ => false,
        }
    }
}

/// What a run leaves to the next.
#[derive(Debug, Default)]
pub struct Stored {
    /// By the output's name, the events that it has yet to deliver, oldest first.
    pub outboxes: HashMap<String, Vec<EventRecord>>,
    /// By the camera's id, its state as JSON.
    pub cameras: HashMap<String, String>,
}
