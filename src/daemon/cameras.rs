//! The set of running cameras, which follows the config.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use jiff::Timestamp;

use super::camera_handle::{CameraHandle, Interruption, Message};
use super::camera_task::{self, Services};
use super::delivery::{Batch, Delivery};
use crate::config;
use crate::console::CameraStatus;
use crate::domain::fault::Fault;
use crate::pipeline::{Camera, CameraState};
use crate::storage::journal::Write;
use crate::video::{Frame, StuckCheck};

/// Gives each camera its stored state, and publishes that state. A stored camera that is not among
/// `settings` has its incidents and faults ended, and is forgotten.
pub(super) async fn restore(
    node: &str,
    settings: Vec<config::Camera>,
    mut stored: HashMap<String, String>,
    delivery: &Delivery,
) -> Vec<Camera> {
    let (mut batch, mut cameras) = (Batch::default(), Vec::new());
    for settings in settings {
        delivery.outputs.iter().for_each(|output| output.add_camera(&settings.id));
        let state =
            stored.remove(&settings.id).map(|json| CameraState::from_json(&settings.id, &json));
        let camera = cameras.push_mut(Camera::new(
            node,
            Arc::new(settings),
            state.unwrap_or_default(),
            Timestamp::now(),
        ));
        batch.events.extend(camera.take_events());
        batch.save_state(camera);
        batch.publish_state(camera);
    }
    for (id, json) in stored {
        batch.events.extend(CameraState::from_json(&id, &json).endings(node, &id));
        delivery.outputs.iter().for_each(|output| output.remove_camera(&id));
        batch.writes.push(Write::Camera { id, state: None });
    }
    delivery.commit(batch).await;
    cameras
}

pub(super) struct Cameras {
    services: Services,
    /// Each camera's id and task, in the order of the config.
    running: Vec<(String, CameraHandle)>,
    /// The receiving threads of cameras that have been stopped.
    ending_threads: Vec<JoinHandle<()>>,
}

impl Cameras {
    pub fn start(cameras: Vec<Camera>, services: Services) -> Self {
        let mut all = Self { services, running: Vec::new(), ending_threads: Vec::new() };
        all.spawn(cameras);
        all
    }

    fn spawn(&mut self, cameras: Vec<Camera>) {
        self.running.extend(cameras.into_iter().map(|camera| {
            (camera.settings().id.clone(), camera_task::spawn(camera, self.services.clone()))
        }));
    }

    pub fn count(&self) -> usize {
        self.running.len()
    }

    fn handle(&self, id: &str) -> Option<&CameraHandle> {
        self.running.iter().find(|(own, _)| own == id).map(|(_, handle)| handle)
    }

    /// Returns the message if there is no such camera.
    pub async fn send(&self, id: &str, message: Message) -> Result<(), Message> {
        let Some(handle) = self.handle(id) else { return Err(message) };
        handle.messages.send(message).await.map_err(|error| error.0)
    }

    /// Starts, changes and removes cameras. A camera keeps its connection unless its source has
    /// changed, and keeps its incidents even then.
    pub async fn apply(&mut self, node: &str, all: Vec<config::Camera>) {
        let order: HashMap<_, _> = all.iter().map(|camera| camera.id.clone()).zip(0..).collect();
        let removed = self.running.extract_if(.., |(id, _)| !order.contains_key(id)).collect();
        let delivery = self.services.delivery.clone();
        for id in self.end(removed, || Interruption::Remove).await {
            delivery.outputs.iter().for_each(|output| output.remove_camera(&id));
        }
        let (kept, added): (Vec<_>, _) =
            all.into_iter().partition(|c| self.handle(&c.id).is_some());
        for settings in kept {
            delivery.outputs.iter().for_each(|output| output.add_camera(&settings.id));
            let _ = self.send(&settings.id.clone(), Message::Settings(Arc::new(settings))).await;
        }
        self.spawn(restore(node, added, HashMap::new(), &delivery).await);
        self.running.sort_by_key(|(id, _)| order.get(id).copied());
    }

    /// Waits until the cameras' tasks have committed their last writes. Returns their ids.
    async fn end(
        &mut self,
        cameras: Vec<(String, CameraHandle)>,
        reason: impl Fn() -> Interruption,
    ) -> Vec<String> {
        for (_, handle) in &cameras {
            let _ = handle.messages.send(Message::End(reason())).await;
        }
        self.ending_threads.retain(|thread| !thread.is_finished());
        let mut ids = Vec::new();
        for (id, handle) in cameras {
            self.ending_threads.extend(handle.task.await.unwrap_or_default());
            ids.push(id);
        }
        ids
    }

    /// Stops all cameras. Returns their receiving threads, which are about to end.
    pub async fn stop(mut self) -> Vec<JoinHandle<()>> {
        let all = std::mem::take(&mut self.running);
        self.end(all, || Interruption::Stop).await;
        self.ending_threads
    }

    /// Tells each camera that a second has passed, and how the parts that it relies on are doing.
    pub async fn tick(&self) {
        let Services { workers, delivery, evidence } = &self.services;
        let detector = (Fault::Detector, !workers.is_healthy());
        let storage = (Fault::Storage, delivery.journal.is_at_fault() || evidence.is_at_fault());
        let (backlog, mut recovered) = (delivery.backlog(), delivery.recover());
        for (id, CameraHandle { messages, .. }) in &self.running {
            // Events that are only waiting for their destination neither raise nor restore a fault.
            let is_refused = backlog.get(id).map_or(Some(false), |refused| refused.then_some(true));
            let refusal = is_refused.map(|is_refused| (Fault::Delivery, is_refused));
            // A camera whose messages have piled up loses nothing by missing a tick.
            let _ = messages
                .try_send(Message::Tick([detector, storage].into_iter().chain(refusal).collect()));
            if let Some(earlier_states) = &mut recovered {
                let _ = messages.send(Message::JournalRecovered(earlier_states.remove(id))).await;
            }
        }
    }

    pub fn statuses(&self) -> Vec<CameraStatus> {
        let describe = |(id, handle): &(String, CameraHandle)| {
            let status = handle.status.borrow();
            let age = |frame: &Frame| status.clock.now().saturating_sub(frame.at).as_secs_f64();
            CameraStatus {
                id: id.clone(),
                published: status.published.clone(),
                picture_age_s: status.latest_frame.as_ref().map(age),
                work: status.work,
            }
        };
        self.running.iter().map(describe).collect()
    }

    pub fn settings_and_frame(&self, id: &str) -> Option<(Arc<config::Camera>, Option<Frame>)> {
        let status = self.handle(id)?.status.borrow();
        Some((status.settings.clone(), status.latest_frame.clone()))
    }

    pub fn has_stuck_thread(&self) -> bool {
        let mut statuses = self.running.iter().map(|(_, handle)| handle.status.borrow());
        statuses.any(|status| status.receiver.as_ref().is_some_and(StuckCheck::is_stuck))
    }

    /// None while any camera has video to come. Once every camera is a file that has ended, the
    /// number of files that could not be analysed to the end.
    pub fn failed_files(&self) -> Option<usize> {
        let failures = self.running.iter().map(|(_, handle)| {
            let status = handle.status.borrow();
            let faults = &status.published.state.faults;
            let failed = faults.contains(&Fault::NoVideo) || status.detector_has_failed;
            status.file_has_ended.then_some(usize::from(failed))
        });
        failures.sum::<Option<usize>>().filter(|_| !self.running.is_empty())
    }
}
