//! The daemon's side of the outbox. It never waits for the broker.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::outbox::{Kind, Outbox};
use super::{discovery, topic};
use crate::config;
use crate::config::shard::Shard;
use crate::domain::event::{EventRecord, PublishedState};
use crate::outputs::output::Output;

#[derive(Default)]
pub(super) struct Desk {
    pub outbox: Outbox,
    /// Those watched here.
    pub cameras: HashSet<String>,
    has_broker: bool,
    /// Cameras are announced to Home Assistant.
    is_discoverable: bool,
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

    /// Without `settings`, no event is wanted. Those already in the outbox wait for a broker.
    pub fn configure(&self, settings: Option<&config::Mqtt>) {
        let mut desk = self.desk.lock();
        desk.has_broker = settings.is_some();
        desk.is_discoverable = settings.is_some_and(|settings| settings.home_assistant);
    }

    pub fn is_connected(&self) -> bool {
        self.desk.lock().is_connected
    }
}

impl Output for Publisher {
    fn name(&self) -> &str {
        "mqtt"
    }

    /// The events of a camera that has moved to another shard go only into this shard's history.
    fn wants(&self, event: &EventRecord) -> bool {
        self.desk.lock().has_broker && self.answers_for(&event.camera)
    }

    fn send(&self, event: EventRecord) {
        self.change(|desk| desk.outbox.push(event));
    }

    fn restore(&self, events: Vec<EventRecord>) {
        self.change(|desk| desk.outbox.restore(events));
    }

    fn waiting(&self) -> Vec<EventRecord> {
        self.desk.lock().outbox.events().cloned().collect()
    }

    fn waiting_count(&self) -> usize {
        self.desk.lock().outbox.events().len()
    }

    fn take_settled(&self) -> Vec<String> {
        std::mem::take(&mut self.desk.lock().outbox.settled)
    }

    fn backlog(&self) -> BTreeMap<String, bool> {
        let mut desk = self.desk.lock();
        if desk.has_broker { desk.outbox.backlog() } else { BTreeMap::new() }
    }

    fn add_camera(&self, camera: &str) {
        let topic = self.retained_topic(Kind::Discovery, camera);
        self.change(|desk| {
            desk.cameras.insert(camera.into());
            if desk.is_discoverable {
                let description = discovery::describe(&self.node, camera, &self.status_topic());
                desk.outbox.retain(Kind::Discovery, topic, description);
            } else {
                desk.outbox.withdraw(&topic);
            }
        });
    }

    /// Removes what the broker retains of the camera, unless another shard now watches it.
    fn remove_camera(&self, camera: &str) {
        if self.answers_for(camera) {
            self.change(|desk| {
                desk.cameras.remove(camera);
                for kind in [Kind::State, Kind::Discovery, Kind::Snapshot] {
                    desk.outbox.retain(kind, self.retained_topic(kind, camera), Vec::new());
                }
            });
        }
    }

    fn set_state(&self, camera: &str, state: &PublishedState) {
        self.retain(Kind::State, camera, serde_json::to_vec(state).unwrap_or_default());
    }

    fn set_snapshot(&self, camera: &str, jpeg: &[u8]) {
        self.retain(Kind::Snapshot, camera, jpeg.into());
    }
}
