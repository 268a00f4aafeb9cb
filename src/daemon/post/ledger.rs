//! Events and state go to the journal first, and then to the broker.

use std::collections::HashMap;
use std::path::Path;

use crate::command::Command;
use crate::event::{self, Event, Record};
use crate::journal::{Journal, Write};
use crate::mqtt::Publisher;

pub(in crate::daemon) struct Ledger {
    pub journal: Journal,
    pub publisher: Publisher,
    /// Without one, events are journalled as history only.
    pub has_broker: bool,
    writes: Vec<Write>,
    events: Vec<Record>,
    states: HashMap<String, String>,
}

impl Ledger {
    /// Also gives each camera's memory from the run before.
    pub async fn open(
        folder: &Path,
        publisher: Publisher,
        has_broker: bool,
    ) -> std::io::Result<(Self, HashMap<String, String>)> {
        let (journal, stored) = Journal::open(folder).await?;
        if !stored.waiting.is_empty() {
            tracing::info!(
                "{} event(s) from the last run are still to be delivered",
                stored.waiting.len()
            );
        }
        publisher.restore(stored.waiting);
        let (writes, events, states) = Default::default();
        Ok((Self { journal, publisher, has_broker, writes, events, states }, stored.cameras))
    }

    pub fn write(&mut self, write: Write) {
        self.writes.push(write);
    }

    pub fn event(&mut self, event: &Event) {
        let record = event.record();
        self.events.extend(self.has_broker.then(|| record.clone()));
        self.write(Write::Event { record, waiting: self.has_broker });
    }

    pub fn camera(&mut self, id: &str, state: String, memory: String) {
        self.states.insert(id.into(), state);
        self.write(Write::Camera { id: id.into(), memory: Some(memory) });
    }

    pub fn command(&mut self, Command { camera, action, origin }: &Command) {
        let body = serde_json::to_string(action).unwrap_or_default();
        tracing::info!("camera {camera}: {body} from {origin}");
        self.write(Write::Command { time: event::now(), camera: camera.clone(), origin, body });
    }

    pub fn note_deliveries(&mut self) {
        self.writes.extend(self.publisher.settled().into_iter().map(Write::Settled));
    }

    /// After a failure the journal may be a new file, or hold events that we could not read.
    /// True if so, and then every camera must be written again.
    pub fn catch_up(&mut self) -> bool {
        let Some(waiting) = self.journal.reopened() else { return false };
        let held = self.publisher.waiting().into_iter();
        self.writes.extend(held.map(|record| Write::Event { record, waiting: true }));
        self.publisher.restore(waiting);
        true
    }

    pub async fn flush(&mut self) {
        if !self.writes.is_empty() {
            self.journal.write(self.writes.drain(..));
        }
        if !self.events.is_empty() {
            self.journal.committed().await;
        }
        self.events.drain(..).for_each(|record| self.publisher.event(record));
        self.states.drain().for_each(|(camera, state)| self.publisher.state(&camera, state));
    }
}
