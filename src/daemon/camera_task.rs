//! One camera's tokio task. It hosts the camera's loop, applies the main loop's messages while that
//! loop waits, and commits whatever follows from either.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jiff::civil::DateTime;
use tokio::sync::{mpsc, watch};

use super::camera_handle::{CameraHandle, Interruption, Message, Status};
use super::delivery::{Batch, Delivery};
use crate::analysis::sampling_mode::SamplingMode;
use crate::config::{self, DrawnZones};
use crate::console::WorkCounters;
use crate::domain::clock::Clock;
use crate::domain::command::Command;
use crate::domain::fault::Fault;
use crate::pipeline::{
    Analysed, Awaited, Camera, CameraState, Error, Host, WorkerPool, camera_loop,
};
use crate::rules::Observation;
use crate::storage::evidence::{EvidenceRecorder, EvidenceWriter};
use crate::storage::journal::Write;
use crate::video::{self, Frame, LiveVideo, Video};

/// A camera that waits this long for a worker is missing keyframes.
const LATE_WAIT: Duration = Duration::from_secs(2);
/// A camera counts as overloaded when analysis is this far behind live video. A wake goes back less.
const LATE_FRAME: Duration = Duration::from_secs(8);
/// With no alarm or fault under way, the state is saved this often, and at a stop. A crash then
/// costs only the latest reference picture, and a write for each frame would wear out flash memory.
const SAVE_IDLE_STATE_EVERY: Duration = Duration::from_secs(600);
/// While an alarm or a fault is under way, the state is saved this often.
const SAVE_ACTIVE_STATE_EVERY: Duration = Duration::from_secs(5);
const MAX_MESSAGES: usize = 64;

/// What all cameras share.
#[derive(Clone)]
pub(super) struct Services {
    pub workers: Arc<WorkerPool>,
    pub delivery: Arc<Delivery>,
    pub evidence: EvidenceWriter,
}

/// Starts the task of a camera whose state has been saved and published.
pub(super) fn spawn(camera: Camera, services: Services) -> CameraHandle {
    let (clock, settings) = (Clock::starting_at(camera.clock()), camera.settings().clone());
    let span = tracing::error_span!("camera", id = %settings.id);
    let (sender, messages) = mpsc::channel(MAX_MESSAGES);
    let (status, watched) = watch::channel(Status {
        settings,
        published: camera.published_state(),
        clock,
        latest_frame: None,
        work: WorkCounters::default(),
        receiver: None,
        file_has_ended: false,
        detector_has_failed: false,
    });
    let task = CameraTask {
        messages,
        status,
        clock,
        delivery: services.delivery,
        recorder: EvidenceRecorder::new(services.evidence),
        saved_at: clock.now(),
        has_unsaved_timers: false,
        detector_has_failed: false,
        logged: String::new(),
    };
    let run = tracing::Instrument::instrument(task.run(camera, services.workers), span);
    CameraHandle { messages: sender, status: watched, task: tokio::spawn(run) }
}

struct CameraTask {
    messages: mpsc::Receiver<Message>,
    status: watch::Sender<Status>,
    clock: Clock,
    delivery: Arc<Delivery>,
    recorder: EvidenceRecorder,
    saved_at: Duration,
    /// The rules have had running timers since the state was last saved.
    has_unsaved_timers: bool,
    /// The detector failed on the latest frame.
    detector_has_failed: bool,
    /// The latest message about decoding or analysis, so that one that repeats is logged once.
    logged: String,
}

impl CameraTask {
    async fn run(mut self, mut camera: Camera, workers: Arc<WorkerPool>) -> Vec<JoinHandle<()>> {
        let mut threads: Vec<JoinHandle<()>> = Vec::new();
        let mut interruption = Interruption::NewSource;
        while interruption == Interruption::NewSource {
            let mut video = LiveVideo::start(camera.settings(), self.clock);
            self.recorder.use_buffer(video.buffer().clone());
            self.status.send_modify(|status| status.receiver = Some(video.stuck_check()));
            interruption =
                match camera_loop::run(&mut camera, &mut video, &workers, &mut self).await {
                    Ok(ending) => self.after_end_of_file(&mut camera, ending).await,
                    Err(interruption) => interruption,
                };
            self.recorder.flush();
            threads.retain(|thread| !thread.is_finished());
            threads.extend(video.stop());
        }
        if interruption == Interruption::Remove {
            let mut writes = self.recorder.take_journal_writes();
            writes.push(Write::Camera { id: camera.settings().id.clone(), state: None });
            let batch = Batch { events: camera.into_endings(), writes, ..Batch::default() };
            self.delivery.commit(batch).await;
        } else {
            self.commit(&mut camera, Save::Now, None).await;
        }
        threads
    }

    /// A file that has ended still takes commands, and new settings may give it a new source.
    async fn after_end_of_file(
        &mut self,
        camera: &mut Camera,
        ending: Result<(), video::Error>,
    ) -> Interruption {
        if let Err(error) = ending {
            tracing::error!("{}: {error}", camera.settings().input);
            camera.observe(self.clock.now(), &Observation::Condition(Fault::NoVideo, true));
        } else {
            tracing::info!("the file has ended");
        }
        camera.observe(self.clock.now(), &Observation::Ended);
        self.commit(camera, Save::Now, None).await;
        let never = std::future::pending::<std::convert::Infallible>();
        let Err(interruption) = self.wait(camera, Awaited::Video, never).await;
        interruption
    }

    async fn handle(&mut self, camera: &mut Camera, message: Message) -> Result<(), Interruption> {
        let now = self.clock.now();
        match message {
            Message::Tick(conditions) => self.tick(camera, conditions).await,
            Message::Command(Command { camera: id, action, origin }, reply) => {
                tracing::info!("{action:?} from {origin}");
                camera.obey(now, jiff::Timestamp::now(), action);
                self.commit(camera, Save::Now, Some(Write::command(&id, origin, &action))).await;
                reply.map(|reply| reply.send(true));
            }
            Message::Settings(settings) => self.change_settings(camera, settings).await?,
            Message::DrawnZones { text, state_dir } => {
                match DrawnZones::of(camera.settings(), &state_dir).apply(camera.settings(), &text)
                {
                    Ok(settings) => self.change_settings(camera, Arc::new(settings)).await?,
                    Err(error) => tracing::error!("{error}"),
                }
            }
            Message::JournalRecovered(earlier) => {
                if let Some(json) = earlier {
                    camera.merge_earlier_state(
                        CameraState::from_json(&camera.settings().id, &json),
                        jiff::Timestamp::now(),
                    );
                }
                self.commit(camera, Save::Now, None).await;
            }
            Message::End(interruption) => return Err(interruption),
        }
        Ok(())
    }

    async fn tick(&mut self, camera: &mut Camera, conditions: Vec<(Fault, bool)>) {
        let now = self.clock.now();
        for (fault, is_present) in conditions {
            let is_present = is_present || (fault == Fault::Detector && self.detector_has_failed);
            camera.observe(now, &Observation::Condition(fault, is_present));
        }
        camera.observe(now, &Observation::Tick);
        self.recorder.tick(now);
        self.has_unsaved_timers |= camera.rules().has_running_timers();
        let interval =
            if self.has_unsaved_timers { SAVE_ACTIVE_STATE_EVERY } else { SAVE_IDLE_STATE_EVERY };
        let is_due = now >= self.saved_at + interval;
        self.commit(camera, if is_due { Save::Now } else { Save::IfAnnounced }, None).await;
    }

    async fn change_settings(
        &mut self,
        camera: &mut Camera,
        settings: Arc<config::Camera>,
    ) -> Result<(), Interruption> {
        let has_new_source = camera.change_settings(self.clock.now(), settings);
        self.commit(camera, Save::Now, None).await;
        if has_new_source { Err(Interruption::NewSource) } else { Ok(()) }
    }

    /// Commits the camera's new events together with its state, and then shows them in its status.
    async fn commit(&mut self, camera: &mut Camera, save: Save, command: Option<Write>) {
        let mut batch = Batch { events: camera.take_events(), ..Batch::default() };
        let (now, published) = (self.clock.now(), camera.published_state());
        batch.events.iter().for_each(|event| self.recorder.record(now, event, camera.rules()));
        batch.writes.extend(command.into_iter().chain(self.recorder.take_journal_writes()));
        if published != self.status.borrow().published {
            batch.publish_state(camera);
        }
        if save == Save::Now || !batch.events.is_empty() || !batch.published.is_empty() {
            (self.saved_at, self.has_unsaved_timers) = (now, camera.rules().has_running_timers());
            batch.save_state(camera);
        }
        let alarms = batch.events.iter().filter(|e| e.decision.is_alarm() && !e.is_drill()).count();
        self.delivery.commit(batch).await;
        self.status.send_modify(|status| {
            status.settings = camera.settings().clone();
            status.published = published;
            status.file_has_ended = camera.rules().file_has_ended();
            status.detector_has_failed = self.detector_has_failed;
            status.work.alarms += alarms as u64;
        });
    }

    fn is_new_message(&mut self, message: &str) -> bool {
        let is_new = self.logged != message;
        message.clone_into(&mut self.logged);
        is_new
    }
}

/// Whether a commit saves the camera's state.
#[derive(PartialEq)]
enum Save {
    Now,
    /// Only together with an event or a change of the published state.
    IfAnnounced,
}

impl Host for CameraTask {
    type Stop = Interruption;

    async fn wait<T>(
        &mut self,
        camera: &mut Camera,
        awaited: Awaited,
        work: impl Future<Output = T>,
    ) -> Result<T, Interruption> {
        let (mut work, began) = (std::pin::pin!(work), Instant::now());
        loop {
            let woken_by = tokio::select! {
                message = self.messages.recv() => Err(message.ok_or(Interruption::Stop)?),
                outcome = &mut work => Ok(outcome),
            };
            if awaited == Awaited::Worker && began.elapsed() >= LATE_WAIT {
                camera.observe(self.clock.now(), &Observation::Late);
            }
            match woken_by {
                Ok(outcome) => return Ok(outcome),
                Err(message) => self.handle(camera, message).await?,
            }
        }
    }

    fn local_time(&self, _: &Frame) -> Option<DateTime> {
        Some(jiff::ZonedDateTime::now().datetime())
    }

    async fn frame_analysed(
        &mut self,
        camera: &mut Camera,
        Analysed { frame, mode, work_time, decoder, .. }: Analysed,
    ) -> Result<(), Interruption> {
        self.detector_has_failed = false;
        if self.is_new_message(&decoder) {
            tracing::info!("decoding with {decoder}");
        }
        if self.clock.now() > frame.at + LATE_FRAME {
            camera.observe(self.clock.now(), &Observation::Late);
        }
        if mode != SamplingMode::Keyframes {
            self.recorder.extend_traces(frame.at, camera.rules());
        }
        self.recorder.set_latest_frame(frame.clone());
        self.status.send_modify(|Status { latest_frame, work, .. }| {
            *latest_frame = Some(frame);
            work.frames += 1;
            work.busy += work_time;
            work.is_awake = mode == SamplingMode::Awake;
        });
        self.commit(camera, Save::IfAnnounced, None).await;
        Ok(())
    }

    async fn failed(&mut self, camera: &mut Camera, error: Error) -> Result<(), Interruption> {
        let now = self.clock.now();
        // The receiving thread logs a refused login, with the time of its next try.
        if let Error::Video(video::Error::Unauthorized) = error {
            camera.observe(now, &Observation::Condition(Fault::Unauthorized, true));
        } else if self.is_new_message(&error.to_string()) {
            tracing::error!("{error}");
        }
        if let Error::Detector(_) = error {
            self.detector_has_failed = true;
            camera.observe(now, &Observation::Condition(Fault::Detector, true));
            // The frame has arrived, so the lack of analysis must not count as lost video.
            camera.observe(now, &Observation::Late);
        }
        self.commit(camera, Save::IfAnnounced, None).await;
        Ok(())
    }
}
