//! The MQTT [`Output`]: puts events and camera state into the outbox, and never waits for the
//! broker.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::discovery;
use super::message::topic;
use super::outbox::{Kind, Outbox};
use crate::config;
use crate::config::shard::Shard;
use crate::domain::event::{EventRecord, PublishedState};
use crate::outputs::output::Output;

/// The state that the daemon and the MQTT client's task share.
#[derive(Default)]
pub(super) struct SharedState {
    pub outbox: Outbox,
    /// The ids of the cameras that this daemon analyses.
    pub cameras: HashSet<String>,
    has_broker: bool,
    /// Whether cameras are announced to Home Assistant.
    is_discoverable: bool,
    pub is_connected: bool,
    /// Set at shutdown: the client is to deliver the waiting events and then go offline.
    pub is_closing: bool,
}

#[derive(Clone)]
pub struct Publisher {
    pub(super) node: String,
    shard: Option<Shard>,
    pub(super) shared: Arc<Mutex<SharedState>>,
    /// Wakes the client's task when the shared state has changed.
    pub(super) wake: watch::Sender<()>,
}

impl Publisher {
    pub fn new(node: &str, shard: Option<Shard>) -> Self {
        Self { node: node.into(), shard, shared: Arc::default(), wake: watch::Sender::new(()) }
    }

    /// Changes the shared state, and wakes the client's task.
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut SharedState) -> T) -> T {
        let outcome = change(&mut self.shared.lock());
        self.wake.send_replace(());
        outcome
    }

    pub(super) fn status_topic(&self) -> String {
        topic(&self.node, &format!("status{}", self.shard_suffix('/')))
    }

    pub(super) fn shard_suffix(&self, separator: char) -> String {
        self.shard.map(|shard| format!("{separator}{}", shard.index)).unwrap_or_default()
    }

    /// Whether a camera with this id belongs to this daemon's shard, configured or not.
    pub(super) fn owns_camera(&self, camera: &str) -> bool {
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
        self.change(|shared| {
            if shared.cameras.contains(camera) {
                shared.outbox.retain(kind, self.retained_topic(kind, camera), payload);
            }
        });
    }

    /// Applies the `[mqtt]` table. Without one, new events are not queued, and those already in the
    /// outbox wait until a broker is configured.
    pub fn configure(&self, settings: Option<&config::Mqtt>) {
        let mut shared = self.shared.lock();
        shared.has_broker = settings.is_some();
        shared.is_discoverable = settings.is_some_and(|settings| settings.home_assistant);
    }

    pub fn is_connected(&self) -> bool {
        self.shared.lock().is_connected
    }
}

impl Output for Publisher {
    fn name(&self) -> &str {
        "mqtt"
    }

    /// The events of a camera that has moved to another shard go only into this shard's history.
    fn wants(&self, event: &EventRecord) -> bool {
        self.shared.lock().has_broker && self.owns_camera(&event.camera)
    }

    fn send(&self, event: EventRecord) {
        self.change(|shared| shared.outbox.push(event));
    }

    fn restore(&self, events: Vec<EventRecord>) {
        self.change(|shared| shared.outbox.restore(events));
    }

    fn waiting(&self) -> Vec<EventRecord> {
        self.shared.lock().outbox.events().cloned().collect()
    }

    fn waiting_count(&self) -> usize {
        self.shared.lock().outbox.events().len()
    }

    fn take_settled(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.lock().outbox.settled)
    }

    fn backlog(&self) -> BTreeMap<String, bool> {
        let mut shared = self.shared.lock();
        if shared.has_broker { shared.outbox.backlog() } else { BTreeMap::new() }
    }

    fn add_camera(&self, camera: &str) {
        let topic = self.retained_topic(Kind::Discovery, camera);
        self.change(|shared| {
            shared.cameras.insert(camera.into());
            if shared.is_discoverable {
                let description = discovery::describe(&self.node, camera, &self.status_topic());
                shared.outbox.retain(Kind::Discovery, topic, description);
            } else {
                shared.outbox.withdraw(&topic);
            }
        });
    }

    /// Deletes the camera's retained messages from the broker, unless another shard now owns the
    /// camera.
    fn remove_camera(&self, camera: &str) {
        if self.owns_camera(camera) {
            self.change(|shared| {
                shared.cameras.remove(camera);
                for kind in [Kind::State, Kind::Discovery, Kind::Snapshot] {
                    shared.outbox.retain(kind, self.retained_topic(kind, camera), Vec::new());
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
