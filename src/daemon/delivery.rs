//! Commit before send: events and camera state go to the journal first, and then to the outputs.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::domain::decision::{Decision, Stage};
use crate::domain::event::{Event, PublishedState};
use crate::outputs::Output;
use crate::pipeline::Camera;
use crate::storage::journal::{Journal, Stored, Write};

/// What goes into one transaction of the journal.
#[derive(Default)]
pub(super) struct Batch {
    pub events: Vec<Event>,
    /// These follow the events into the journal.
    pub writes: Vec<Write>,
    /// The cameras whose published state has changed.
    pub published: Vec<(String, PublishedState)>,
}

impl Batch {
    pub fn save_state(&mut self, camera: &Camera) {
        let (id, state) = (camera.settings().id.clone(), camera.state().to_json());
        self.writes.push(Write::Camera { id, state: Some(state) });
    }

    pub fn publish_state(&mut self, camera: &Camera) {
        self.published.push((camera.settings().id.clone(), camera.published_state()));
    }
}

pub(super) struct Delivery {
    pub journal: Journal,
    pub outputs: Vec<Arc<dyn Output>>,
    /// The camera states of the earlier run have been read from the journal.
    has_earlier_states: AtomicBool,
}

impl Delivery {
    /// Gives each output the events that it still owes. Also returns each camera's stored state.
    pub async fn open(
        folder: &Path,
        outputs: Vec<Arc<dyn Output>>,
    ) -> std::io::Result<(Self, HashMap<String, String>)> {
        let (journal, stored) = Journal::open(folder).await?;
        let delivery = Self { journal, outputs, has_earlier_states: stored.is_some().into() };
        let states = delivery.restore_outboxes(stored.unwrap_or_default());
        if let waiting @ 1.. = delivery.waiting_count() {
            tracing::info!("{waiting} event(s) from the last run are still to be delivered");
        }
        Ok((delivery, states))
    }

    fn restore_outboxes(
        &self,
        Stored { mut outboxes, cameras }: Stored,
    ) -> HashMap<String, String> {
        for output in &self.outputs {
            output.restore(outboxes.remove(output.name()).unwrap_or_default());
        }
        cameras
    }

    /// Writes the batch, and hands its events and states to the outputs once they are on the disk.
    pub async fn commit(&self, Batch { events, writes, published }: Batch) {
        events.iter().for_each(log);
        let events = Vec::from_iter(events.iter().map(Event::record).map(|record| {
            let outputs =
                Vec::from_iter(self.outputs.iter().filter(|output| output.wants(&record)));
            (record, outputs)
        }));
        let event_writes = events.iter().map(|(record, outputs)| Write::Event {
            record: record.clone(),
            outputs: outputs.iter().map(|output| output.name().into()).collect(),
        });
        let has_command = writes.iter().any(|write| matches!(write, Write::Command { .. }));
        self.journal.write(event_writes.chain(writes).collect());
        // A snooze that has been published must outlive a crash, just as an event must.
        if has_command || !events.is_empty() || !published.is_empty() {
            self.journal.committed().await;
        }
        for (record, outputs) in events {
            outputs.iter().for_each(|output| output.send(record.clone()));
        }
        for (camera, state) in published {
            self.outputs.iter().for_each(|output| output.set_state(&camera, &state));
        }
    }

    /// Notes in the journal which events have left each outbox.
    pub fn save_deliveries(&self) {
        let settled = self.outputs.iter().flat_map(|output| {
            let ids = output.take_settled().into_iter();
            ids.map(|event_id| Write::Settled { output: output.name().into(), event_id })
        });
        self.journal.write(settled.collect());
    }

    /// Returns `Some` once the journal works again after a failure. The file may be a new one, so
    /// the outboxes are written again here, and the caller must save every camera. The map holds the
    /// earlier run's camera states, if they could not be read until now.
    pub fn recover(&self) -> Option<HashMap<String, String>> {
        let stored = self.journal.reopened()?;
        let waiting = self.outputs.iter().flat_map(|output| {
            let records = output.waiting().into_iter();
            records.map(|record| Write::Event { record, outputs: vec![output.name().into()] })
        });
        self.journal.write(waiting.collect());
        let states = self.restore_outboxes(stored);
        let had_states = self.has_earlier_states.swap(true, Ordering::Relaxed);
        Some(if had_states { HashMap::new() } else { states })
    }

    pub fn waiting_count(&self) -> usize {
        self.outputs.iter().map(|output| output.waiting_count()).sum()
    }

    /// For each camera with events in an outbox, whether a destination has refused one of them.
    pub fn backlog(&self) -> BTreeMap<String, bool> {
        let mut all = BTreeMap::new();
        for (camera, is_refused) in self.outputs.iter().flat_map(|output| output.backlog()) {
            *all.entry(camera).or_default() |= is_refused;
        }
        all
    }
}

fn log(event: &Event) {
    // The span has no parent, or the camera would be named twice within its own task.
    let _span = tracing::error_span!(parent: None, "camera", id = %event.camera).entered();
    match &event.decision {
        _ if event.is_drill() => {}
        ending @ (Decision::Incident(Stage::Cleared, _) | Decision::Restored(_)) => {
            tracing::info!("{ending}");
        }
        decision => tracing::warn!("{decision}"),
    }
}
