//! One worker thread. It runs jobs with its own models, tests them at intervals, and replaces
//! them when they fail. A worker never waits for a camera's task or for the disk.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::detector_factory::DetectorFactory;
use super::models::{Models, RestartingVerifier};
use super::queue::JobQueue;
use crate::config::Provider;
use crate::inference::Detector;

const SELF_TEST_INTERVAL: Duration = Duration::from_secs(60);
/// The interval between self-tests while the detector fails on frames.
const SELF_TEST_INTERVAL_AFTER_ERROR: Duration = Duration::from_secs(1);
/// A worker with no detector tries this often to open one.
const REOPEN_INTERVAL: Duration = Duration::from_secs(5);
/// An idle worker checks this often whether a self-test is due or a better detector is ready.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// No decoder or model takes this long over one frame, so a worker that does is hung.
const HUNG_AFTER: Duration = Duration::from_secs(20);

/// A job returns whether the detector failed in it.
pub(super) type Job = Box<dyn FnOnce(Models) -> bool + Send>;

/// What a worker shares with its pool.
#[derive(Default)]
pub(super) struct WorkerStatus {
    /// The provider of the worker's detector. None while it has no detector.
    pub provider: Mutex<Option<Provider>>,
    /// The provider that the worker should be on, but which has failed.
    pub failed_provider: Mutex<Option<Provider>>,
    /// A better detector, which the worker changes to before its next job.
    pub replacement: Mutex<Option<Detector>>,
    /// The config asks for a verifier, and the worker has none that works.
    pub verifier_has_failed: AtomicBool,
    is_retired: AtomicBool,
    busy_since: Mutex<Option<Instant>>,
}

impl WorkerStatus {
    pub fn is_hung(&self) -> bool {
        self.busy_since.lock().is_some_and(|since| since.elapsed() > HUNG_AFTER)
    }

    /// Asks the worker to end after its present job.
    pub fn retire(&self) {
        self.is_retired.store(true, Ordering::Relaxed);
    }

    pub fn is_retired(&self) -> bool {
        self.is_retired.load(Ordering::Relaxed)
    }

    /// Runs library code that may never return, so that [`Self::is_hung`] can tell.
    fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        *self.busy_since.lock() = Some(Instant::now());
        let outcome = work();
        *self.busy_since.lock() = None;
        outcome
    }
}

pub(super) struct Worker {
    pub queue: Arc<JobQueue<Job>>,
    pub factory: Arc<DetectorFactory>,
    pub status: Arc<WorkerStatus>,
}

impl Worker {
    /// A worker that is given no models opens its own.
    pub fn run(self, models: Option<(Detector, RestartingVerifier)>) {
        let (status, (mut detector, verifier)) = (&self.status, models.unzip());
        let mut verifier =
            verifier.unwrap_or_else(|| status.timed(|| self.factory.open_verifier()));
        let (mut tested_at, mut test_interval) = (Instant::now(), SELF_TEST_INTERVAL);
        while !status.is_retired() {
            let replacement = status.replacement.lock().take();
            detector = replacement.or(detector).or_else(|| status.timed(|| self.open_detector()));
            *status.provider.lock() = detector.as_ref().map(Detector::provider);
            status.timed(|| verifier.reopen_if_due());
            status.verifier_has_failed.store(verifier.has_failed(), Ordering::Relaxed);
            let Some(working) = &mut detector else {
                std::thread::park_timeout(REOPEN_INTERVAL);
                continue;
            };
            if tested_at.elapsed() >= test_interval {
                (tested_at, test_interval) = (Instant::now(), SELF_TEST_INTERVAL);
                status.timed(|| verifier.self_test());
                if let Err(error) = status.timed(|| working.self_test()) {
                    tracing::error!("the detector on {} has failed: {error}", working.provider());
                    *status.failed_provider.lock() = Some(working.provider());
                    detector = None;
                }
            } else if let Some(job) = self.queue.take(IDLE_TIMEOUT, || status.is_retired())
                && status.timed(|| job(Models { detector: working, verifier: &mut verifier }))
            {
                test_interval = SELF_TEST_INTERVAL_AFTER_ERROR;
            }
        }
        // This worker may have been woken for a job that it has left to the others.
        self.queue.wake_all();
    }

    fn open_detector(&self) -> Option<Detector> {
        let (failed_provider, first) = (&self.status.failed_provider, self.factory.provider);
        let Some(failed) = *failed_provider.lock() else {
            let opened = self.factory.open(first).inspect_err(|error| tracing::error!("{error}"));
            *failed_provider.lock() = opened.is_err().then_some(first);
            return opened.ok();
        };
        let detector = self.factory.open_fallback(failed)?;
        tracing::warn!("the detector has started again, on {}", detector.provider());
        failed_provider.lock().take_if(|failed| *failed == detector.provider());
        Some(detector)
    }
}
