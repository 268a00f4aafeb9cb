//! The daemon's side of the outbox. It never waits for the broker.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::outbox::{Kind, Outbox};
use super::{discovery, topic};
use crate::event::Record;
use crate::shard::Shard;

#[derive(Default)]
pub(super) struct Desk {
    pub outbox: Outbox,
    /// Those watched here.
    pub cameras: HashSet<String>,
    pub is_connected: bool,
    /// Deliver what is pending, and go offline.
    pub is_closing: bool,
}

#[derive(Clone)]
pub struct Publisher {
    pub(super) node: String,
    shard: Option<Shard>,
    pub(super) desk: Arc<Mutex<Desk>>,
    /// Each send wakes the courier.
    pub(super) wake: watch::Sender<()>,
}

impl Publisher {
    pub fn new(node: &str, shard: Option<Shard>) -> Self {
        Self { node: node.into(), shard, desk: Arc::default(), wake: watch::Sender::new(()) }
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut Desk) -> T) -> T {
        let outcome = change(&mut self.desk.lock());
        self.wake.send_replace(());
        outcome
    }

    pub(super) fn status_topic(&self) -> String {
        topic(&self.node, &format!("status{}", self.shard_suffix('/')))
    }

    pub(super) fn shard_suffix(&self, separator: char) -> String {
        self.shard.map(|shard| format!("{separator}{}", shard.index)).unwrap_or_default()
    }

    /// Whether a camera of this name is, or would be, watched here and by no other shard.
    pub fn answers_for(&self, camera: &str) -> bool {
        self.shard.is_none_or(|shard| shard.owns(camera))
    }

    fn retained_topic(&self, kind: Kind, camera: &str) -> String {
        match kind {
            Kind::State => topic(&self.node, &format!("{camera}/state")),
            Kind::Snapshot => topic(&self.node, &format!("{camera}/snapshot")),
            Kind::Discovery => discovery::topic(&self.node, camera),
        }
    }

    fn retain(&self, kind: Kind, camera: &str, payload: Vec<u8>) {
        self.change(|desk| {
            if desk.cameras.contains(camera) {
                desk.outbox.retain(kind, self.retained_topic(kind, camera), payload);
            }
        });
    }

    pub fn event(&self, record: Record) {
        self.change(|desk| desk.outbox.push(record));
    }

    pub fn restore(&self, records: Vec<Record>) {
        self.change(|desk| desk.outbox.restore(records));
    }

    pub fn state(&self, camera: &str, json: String) {
        self.retain(Kind::State, camera, json.into());
    }

    pub fn snapshot(&self, camera: &str, jpeg: Vec<u8>) {
        self.retain(Kind::Snapshot, camera, jpeg);
    }

    pub fn add_camera(&self, camera: &str, is_discoverable: bool) {
        self.desk.lock().cameras.insert(camera.into());
        if is_discoverable {
            self.retain(
                Kind::Discovery,
                camera,
                discovery::describe(&self.node, camera, &self.status_topic()),
            );
        } else {
            self.change(|desk| desk.outbox.withdraw(&self.retained_topic(Kind::Discovery, camera)));
        }
    }

    /// Removes what the broker retains of a camera.
    pub fn remove_camera(&self, camera: &str) {
        self.change(|desk| {
            desk.cameras.remove(camera);
            for kind in [Kind::State, Kind::Discovery, Kind::Snapshot] {
                desk.outbox.retain(kind, self.retained_topic(kind, camera), Vec::new());
            }
        });
    }

    /// The ids of the events that have left the outbox since the last call.
    pub fn settled(&self) -> Vec<String> {
        std::mem::take(&mut self.desk.lock().outbox.settled)
    }

    /// For each camera with events waiting, whether the broker has failed to take one.
    pub fn backlog(&self) -> BTreeMap<String, bool> {
        self.desk.lock().outbox.backlog()
    }

    pub fn waiting(&self) -> Vec<Record> {
        self.desk.lock().outbox.events().cloned().collect()
    }

    pub fn waiting_count(&self) -> usize {
        self.desk.lock().outbox.events().len()
    }

    pub fn is_connected(&self) -> bool {
        self.desk.lock().is_connected
    }
}
