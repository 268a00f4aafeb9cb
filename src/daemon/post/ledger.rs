//! Events and state go to the journal first, and then to the broker.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use crate::command::Command;
use crate::event::{Event, Record};
use crate::journal::{Journal, Stored, Write};
use crate::mqtt::Publisher;

pub(in crate::daemon) struct Ledger {
    pub journal: Journal,
    pub publisher: Publisher,
    /// Without one, events are journalled as history only.
    pub has_broker: bool,
    /// The run before has been read.
    has_memories: bool,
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
        let (has_memories, stored) = (stored.is_some(), stored.unwrap_or_default());
        if !stored.waiting.is_empty() {
            tracing::info!(
                "{} event(s) from the last run are still to be delivered",
                stored.waiting.len()
            );
        }
        publisher.restore(stored.waiting);
        let (writes, events, states) = Default::default();
        Ok((
            Self { journal, publisher, has_broker, has_memories, writes, events, states },
            stored.cameras,
        ))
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
        tracing::info!("camera {camera}: {action:?} from {origin}");
        self.write(Write::command(camera, origin, action));
    }

    /// For each camera with events waiting, whether the broker has failed to take one.
    pub fn backlog(&self) -> BTreeMap<String, bool> {
        if self.has_broker { self.publisher.backlog() } else { BTreeMap::new() }
    }

    pub fn note_deliveries(&mut self) {
        self.writes.extend(self.publisher.settled().into_iter().map(Write::Settled));
    }

    /// After a failure the journal may be a new file, or hold what we could not read. If so, every
    /// camera must be written again, and this gives any memories that have only now been read.
    pub fn catch_up(&mut self) -> Option<HashMap<String, String>> {
        let Stored { waiting, cameras } = self.journal.reopened()?;
        let held = self.publisher.waiting().into_iter();
        self.writes.extend(held.map(|record| Write::Event { record, waiting: true }));
        self.publisher.restore(waiting);
        Some(if std::mem::replace(&mut self.has_memories, true) { HashMap::new() } else { cameras })
    }

    pub async fn flush(&mut self) {
        if !self.writes.is_empty() {
            self.journal.write(self.writes.drain(..));
        }
        // A snooze that has been published must outlive a crash too.
        if !self.events.is_empty() || !self.states.is_empty() {
            self.journal.committed().await;
        }
        self.events.drain(..).for_each(|record| self.publisher.event(record));
        self.states.drain().for_each(|(camera, state)| self.publisher.state(&camera, state));
    }
}
