//! The post-processor: it gives observations and commands to the rules, and records what follows.

mod docket;
mod ledger;
mod roster;
mod witness;

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use self::docket::Docket;
pub(super) use self::ledger::Ledger;
use self::witness::Witness;
use super::camera::Receiver;
use super::hub::{Analysis, Hub, LATE};
use crate::command::{Action, Command};
use crate::config::Camera;
use crate::console::{CameraStatus, Work};
use crate::evidence::Collector;
use crate::rules::{Decision, Fault, Observation, Stage};
use crate::source::Frame;

const FRESH: Duration = Duration::from_secs(10);

struct Watched {
    settings: Camera,
    receiver: Receiver,
    docket: Docket,
    witness: Witness,
    /// The detector failed on its latest frame.
    has_failed: bool,
    work: Work,
}

pub(super) struct PostProcessor {
    node: String,
    hub: Arc<Hub>,
    pub ledger: Ledger,
    pub collector: Collector,
    cameras: Vec<Watched>,
    /// What the journal has of cameras that are yet to be taken up.
    kept: HashMap<String, String>,
    /// The threads of cameras that have been stopped.
    leaving: Vec<JoinHandle<()>>,
}

fn named<'a>(cameras: &'a mut [Watched], id: &str) -> Option<&'a mut Watched> {
    cameras.iter_mut().find(|camera| camera.settings.id == id)
}

fn fed_by(cameras: &mut [Watched], key: u64) -> Option<&mut Watched> {
    cameras.iter_mut().find(|camera| camera.receiver.feed.key == key)
}

impl Watched {
    fn observe(
        &mut self,
        at: Duration,
        observation: &Observation,
        ledger: &mut Ledger,
        collector: &Collector,
    ) {
        let decisions = self.docket.observe(at, observation, ledger);
        if matches!(observation, Observation::Frame(_)) {
            self.witness.trace(at, &self.docket);
        }
        for decision in decisions {
            self.work.alarms += u64::from(matches!(decision, Decision::Incident(Stage::Alarm, _)));
            self.witness.attend(&decision, &self.receiver.feed, &self.docket, ledger, collector);
        }
    }
}

impl PostProcessor {
    pub fn new(
        node: &str,
        hub: &Arc<Hub>,
        (ledger, kept): (Ledger, HashMap<String, String>),
        collector: Collector,
    ) -> Self {
        let (cameras, leaving) = Default::default();
        Self { node: node.into(), hub: hub.clone(), ledger, collector, cameras, kept, leaving }
    }

    pub fn observed(&mut self, key: u64, observation: &Observation) {
        if let Some(camera) = fed_by(&mut self.cameras, key) {
            camera.observe(
                self.hub.epoch.elapsed(),
                observation,
                &mut self.ledger,
                &self.collector,
            );
        }
    }

    pub fn analysed(
        &mut self,
        key: u64,
        Analysis { frame, observations, took, is_awake, pace }: Analysis,
    ) {
        let Some(camera) = fed_by(&mut self.cameras, key) else {
            return;
        };
        let at = camera.witness.latest.insert(frame).at;
        camera.has_failed = observations.is_none();
        camera.work = Work {
            frames: camera.work.frames + 1,
            busy: camera.work.busy + took,
            is_awake,
            ..camera.work
        };
        for observation in
            observations.unwrap_or_else(|| vec![Observation::Condition(Fault::Detector, true)])
        {
            camera.observe(at, &observation, &mut self.ledger, &self.collector);
        }
        let _ = pace.send(camera.docket.judge.pace());
    }

    pub fn tick(&mut self, detector_is_at_fault: bool) {
        let (now, local) = (self.hub.epoch.elapsed(), jiff::ZonedDateTime::now().datetime());
        let storage_is_at_fault = self.ledger.journal.is_at_fault() || self.collector.is_at_fault();
        let backlog = self.ledger.backlog();
        self.ledger.note_deliveries();
        let mut late = self.ledger.catch_up();
        for camera in &mut self.cameras {
            let is_late = self.hub.inbox.waited(camera.receiver.feed.key) >= LATE;
            // Events that merely wait for the broker say nothing either way.
            let delivery = backlog
                .get(&camera.settings.id)
                .map_or(Some(false), |refused| refused.then_some(true));
            let observations = [
                Some(Observation::LocalTime(local)),
                Some(Observation::Condition(
                    Fault::Detector,
                    detector_is_at_fault || camera.has_failed,
                )),
                Some(Observation::Condition(Fault::Storage, storage_is_at_fault)),
                delivery.map(|is_refused| Observation::Condition(Fault::Delivery, is_refused)),
                is_late.then_some(Observation::Late),
                Some(Observation::Tick),
            ];
            for observation in observations.iter().flatten() {
                camera.observe(now, observation, &mut self.ledger, &self.collector);
            }
            camera.witness.tick(now, &camera.receiver.feed, &mut self.ledger, &self.collector);
            if let Some(memories) = &mut late {
                if let Some(kept) = memories.remove(&camera.settings.id) {
                    camera.docket.take_up(&kept, &mut self.ledger);
                }
                camera.docket.save(&mut self.ledger);
            }
        }
        self.leaving.retain(|thread| !thread.is_finished());
    }

    /// False if there is no such camera.
    pub fn obey(&mut self, command: &Command) -> bool {
        let Some(camera) = named(&mut self.cameras, &command.camera) else {
            return false;
        };
        let now = self.hub.epoch.elapsed();
        self.ledger.command(command);
        match command.action {
            Action::Reset => {
                camera.observe(now, &Observation::Reset, &mut self.ledger, &self.collector)
            }
            Action::Snooze { seconds } => {
                camera.docket.snooze(now, Duration::from_secs_f64(seconds))
            }
            Action::Resume => camera.docket.snooze(now, Duration::ZERO),
            Action::Test => {
                let (incident, events) = camera.docket.stamper.drill();
                events.iter().for_each(|event| self.ledger.event(event));
                // A real alarm's snapshot stays on the broker, and a dead camera must not look alive.
                let is_live =
                    camera.witness.latest.as_ref().is_some_and(|frame| now < frame.at + FRESH);
                if is_live && camera.docket.judge.memory().incidents.is_empty() {
                    camera.witness.photograph(
                        &command.camera,
                        "DRILL",
                        Vec::new(),
                        Some(incident),
                        &self.collector,
                    );
                }
            }
        }
        camera.docket.save(&mut self.ledger);
        true
    }

    pub fn statuses(&self) -> Vec<CameraStatus> {
        let status = |camera: &Watched| CameraStatus {
            id: camera.settings.id.clone(),
            published: camera.docket.published(),
            picture_age_s: camera
                .witness
                .latest
                .as_ref()
                .map(|frame| self.hub.epoch.elapsed().saturating_sub(frame.at).as_secs_f64()),
            work: camera.work,
        };
        self.cameras.iter().map(status).collect()
    }

    /// A camera's settings, and the frame that was analysed last.
    pub fn camera(&mut self, id: &str) -> Option<(Camera, Option<Frame>)> {
        let camera = named(&mut self.cameras, id)?;
        Some((camera.settings.clone(), camera.witness.latest.clone()))
    }

    pub fn has_stuck_camera(&self) -> bool {
        self.cameras.iter().any(|camera| camera.receiver.is_stuck())
    }

    /// If every camera is a file that has ended, how many could not be analysed to the end.
    pub fn unplayed(&self) -> Option<usize> {
        let has_failed = |camera: &&Watched| {
            let faults = camera.docket.judge.state().faults;
            faults.contains(&Fault::NoVideo) || faults.contains(&Fault::Detector)
        };
        let all_ended =
            !self.cameras.is_empty() && self.cameras.iter().all(|camera| camera.docket.has_ended);
        all_ended.then(|| self.cameras.iter().filter(has_failed).count())
    }
}
