//! Plays recordings through the camera loop as fast as possible, by the video's own clock.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use anyhow::anyhow;
use image::metadata::Orientation;
use jiff::Timestamp;
use jiff::civil::DateTime;
use parking_lot::Mutex;

use super::camera::Camera;
use super::camera_loop;
use super::camera_state::CameraState;
use super::error::Error;
use super::host::{Analysed, Awaited, Host};
use super::sampling::DOZING_INTERVAL;
use super::workers::{TestedModel, WorkerPool};
use crate::analysis::sampling_mode::SamplingMode;
use crate::config::{self, Config, Input, Provider};
use crate::domain::event::Event;
use crate::domain::fault::Fault;
use crate::rules::{Observation, Policy};
use crate::video::{self, Frame, Recording, SAMPLE_INTERVAL, Source};

/// Each worker holds a session and a video's buffers, so more than this costs much memory.
const MAX_FILES_AT_ONCE: usize = 8;
/// While a frame waits, it is checked this often that some worker still has a detector.
const WORKER_CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// How a recording is played.
#[derive(Clone, Default)]
pub struct Playback {
    pub policy: Policy,
    pub rotate: Option<Orientation>,
    /// The local time at the recording's start, for zones' schedules.
    pub start: Option<DateTime>,
    /// A shorter recording is repeated until it lasts this long.
    pub min_length: Duration,
    /// Decode keyframes on a second thread, which helps when only one recording plays.
    pub decode_ahead: bool,
}

/// One analysed frame of a recording.
pub struct PlayedFrame<'a> {
    pub frame: &'a Frame,
    /// When a daemon would have judged the frame, in the recording's time.
    pub judged_at: Duration,
    pub events: Vec<Event>,
    pub camera: &'a Camera,
    /// The length of the whole recording, once it is known.
    pub recording_length: Option<Duration>,
}

/// How much of a recording was played, and how much of that with the camera awake.
#[derive(Clone, Copy, Debug)]
pub struct Played {
    pub length: Duration,
    pub awake: Duration,
    /// The part of `length` before the recording was repeated.
    pub first_pass: Duration,
}

/// The workers on which recordings are played.
pub struct Player {
    node: String,
    provider: Provider,
    workers: WorkerPool,
}

impl Player {
    /// A player for one recording at a time, whose detector uses `threads`.
    pub fn for_one_file(config: &Config, threads: usize) -> anyhow::Result<Self> {
        Self::start(config, TestedModel::best(config, threads)?, 1)
    }

    /// A player for [`Self::for_each`], with a worker for each core that `files` can keep busy.
    pub fn for_many_files(config: &Config, files: usize) -> anyhow::Result<Self> {
        Self::start(config, TestedModel::best(config, 1)?, files.min(MAX_FILES_AT_ONCE))
    }

    fn start(config: &Config, model: TestedModel, files: usize) -> anyhow::Result<Self> {
        video::init()?;
        let (node, provider) = (config.node.clone(), model.provider());
        Ok(Self { node, provider, workers: WorkerPool::start(model, files)? })
    }

    /// The provider that the workers started on.
    pub fn provider(&self) -> Provider {
        self.provider
    }

    /// Plays one file as a camera named after it, and calls `on_frame` after each analysed frame.
    pub fn play(
        &self,
        path: &Path,
        playback: &Playback,
        on_frame: impl FnMut(PlayedFrame) -> anyhow::Result<ControlFlow<()>>,
    ) -> anyhow::Result<Played> {
        let settings = config::Camera {
            id: path.file_stem().unwrap_or_default().to_string_lossy().into(),
            input: Input::File { path: path.into(), looped: false },
            rotate: playback.rotate,
            policy: playback.policy.clone(),
            configured_zones: playback.policy.zones.len(),
        };
        let source = Source::new(settings.input.clone(), settings.rotate);
        let decode_ahead = playback.decode_ahead.then_some(DOZING_INTERVAL);
        let mut recording = Recording::start(source, playback.min_length, decode_ahead)?;
        let mut camera =
            Camera::new(&self.node, Arc::new(settings), CameraState::default(), Timestamp::now());
        let mut host = PlaybackHost {
            workers: &self.workers,
            start: playback.start,
            recording_length: recording.length(),
            on_frame,
            has_had_frame: false,
            awake: Duration::ZERO,
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        let run = camera_loop::run(&mut camera, &mut recording, &self.workers, &mut host);
        match runtime.block_on(run) {
            Ok(ending) => ending?,
            Err(stop) => stop?,
        }
        anyhow::ensure!(host.has_had_frame, video::Error::NoPicture);
        let length = recording.reached();
        Ok(Played {
            length,
            awake: host.awake,
            first_pass: recording.first_pass().unwrap_or(length).min(length),
        })
    }

    /// Calls `play` for each item, on as many threads as there are workers. With no more recordings
    /// than workers the pool is never crowded, so results don't depend on the number of cores.
    pub fn for_each<'a, T: Sync, R: Send>(
        &self,
        items: &'a [T],
        play: impl Fn(&'a T) -> R + Sync,
    ) -> Vec<R> {
        let mut results = Vec::from_iter(items.iter().map(|_| None));
        let waiting = Mutex::new(items.iter().zip(&mut results));
        let next = || waiting.lock().next();
        thread::scope(|scope| {
            for _ in 0..self.workers.size() {
                scope
                    .spawn(|| std::iter::from_fn(next).for_each(|(item, r)| *r = Some(play(item))));
            }
        });
        results.into_iter().flatten().collect()
    }
}

impl Drop for Player {
    /// ONNX Runtime must not be in use while the process unloads it.
    fn drop(&mut self) {
        self.workers.stop().into_iter().for_each(|thread| drop(thread.join()));
    }
}

struct PlaybackHost<'a, F> {
    workers: &'a WorkerPool,
    start: Option<DateTime>,
    recording_length: Arc<OnceLock<Duration>>,
    on_frame: F,
    has_had_frame: bool,
    awake: Duration,
}

impl<F: FnMut(PlayedFrame) -> anyhow::Result<ControlFlow<()>>> Host for PlaybackHost<'_, F> {
    /// `Ok` if the caller has seen enough of the recording.
    type Stop = anyhow::Result<()>;

    async fn wait<T>(
        &mut self,
        _: &mut Camera,
        _: Awaited,
        work: impl Future<Output = T>,
    ) -> Result<T, Self::Stop> {
        let mut work = std::pin::pin!(work);
        loop {
            if let Ok(outcome) = tokio::time::timeout(WORKER_CHECK_INTERVAL, &mut work).await {
                return Ok(outcome);
            }
            if self.workers.provider().is_none() {
                return Err(Err(anyhow!("the detector failed, and no provider can take over")));
            }
        }
    }

    fn local_time(&self, frame: &Frame) -> Option<DateTime> {
        self.start.map(|start| start.saturating_add(frame.at))
    }

    async fn frame_analysed(
        &mut self,
        camera: &mut Camera,
        Analysed { frame, mode, judged_at, .. }: Analysed,
    ) -> Result<(), Self::Stop> {
        self.has_had_frame = true;
        camera.observe(
            frame.at,
            &Observation::Condition(Fault::Detector, self.workers.verifier_has_failed()),
        );
        if mode == SamplingMode::Awake {
            self.awake += SAMPLE_INTERVAL;
        }
        let (events, recording_length) =
            (camera.take_events(), self.recording_length.get().copied());
        let played = PlayedFrame { frame: &frame, judged_at, events, camera, recording_length };
        match (self.on_frame)(played).map_err(Err)? {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Ok(())),
        }
    }

    async fn failed(&mut self, _: &mut Camera, error: Error) -> Result<(), Self::Stop> {
        Err(Err(anyhow!("{error}")))
    }
}
