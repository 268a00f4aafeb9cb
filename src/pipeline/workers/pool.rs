//! The pool: it starts and retires workers, gives them jobs, and reports on their health.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::detector_factory::{DetectorFactory, TestedModel, Upgrade};
use super::models::Models;
use super::queue::{JobQueue, Priority};
use super::worker::{Job, Worker, WorkerStatus};
use crate::config::Provider;
use crate::inference;
use crate::pipeline::error::Error;

/// How often a provider that has failed is tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(300);

/// A camera holds one of these while it is awake and may be about to alarm.
pub struct AwakeToken {
    _counted: Arc<()>,
}

#[derive(Default)]
struct Threads {
    /// A retired worker stays here until its thread has ended, so that a reload can't hide one that
    /// is hung.
    workers: Vec<(Arc<WorkerStatus>, JoinHandle<()>)>,
    /// The thread that runs [`change_providers`] for the present workers.
    provider_changer: Option<JoinHandle<()>>,
    wants_verifier: bool,
}

pub struct WorkerPool {
    queue: Arc<JobQueue<Job>>,
    threads: Mutex<Threads>,
    awake_cameras: Arc<()>,
    fatal_error: Arc<Mutex<Option<inference::Error>>>,
}

impl WorkerPool {
    /// Starts as many workers as `cameras` can keep busy, and no more than there are cores.
    pub fn start(model: TestedModel, cameras: usize) -> io::Result<Self> {
        let pool = Self {
            queue: Arc::new(JobQueue::new()),
            threads: Mutex::default(),
            awake_cameras: Arc::default(),
            fatal_error: Arc::default(),
        };
        pool.replace_workers(model, cameras)?;
        Ok(pool)
    }

    /// Starts workers with a new model, and retires the old ones. Waiting jobs keep their places.
    pub fn replace_workers(&self, model: TestedModel, cameras: usize) -> io::Result<()> {
        let (factory, has_failed) = (Arc::new(model.factory), model.verifier.has_failed());
        let (wants_verifier, mut models) =
            (factory.wants_verifier(), Some((model.detector, model.verifier)));
        let size = inference::session_count(factory.provider, cameras);
        let statuses = Vec::from_iter((0..size).map(|_| Arc::<WorkerStatus>::default()));
        *statuses[0].provider.lock() = Some(factory.provider);
        statuses[0].verifier_has_failed.store(has_failed, Ordering::Relaxed);
        // All but the first worker open their own models, so that many cores don't slow the start.
        let spawn = |status: &Arc<WorkerStatus>| {
            let (queue, models) = (self.queue.clone(), models.take());
            let worker = Worker { queue, factory: factory.clone(), status: status.clone() };
            let thread = thread::Builder::new().name("worker".into()).spawn(|| worker.run(models));
            Ok((status.clone(), thread?))
        };
        let started =
            statuses.iter().map(spawn).collect::<io::Result<Vec<_>>>().and_then(|workers| {
                let (statuses, fatal_error) = (statuses.clone(), self.fatal_error.clone());
                let change = move || change_providers(&factory, &statuses, &fatal_error);
                Ok((workers, thread::Builder::new().spawn(change)?))
            });
        let (workers, provider_changer) =
            started.inspect_err(|_| statuses.iter().for_each(|status| status.retire()))?;
        let mut threads = self.threads.lock();
        self.retire(&mut threads);
        threads.workers.extend(workers);
        (threads.provider_changer, threads.wants_verifier) =
            (Some(provider_changer), wants_verifier);
        Ok(())
    }

    fn retire(&self, threads: &mut Threads) {
        threads.workers.retain(|(_, thread)| !thread.is_finished());
        for (status, thread) in &threads.workers {
            status.retire();
            thread.thread().unpark();
        }
        self.queue.wake_all();
        threads.provider_changer.take().inspect(|thread| thread.thread().unpark());
    }

    /// Retires all workers, and returns their threads, which end after the job in hand.
    pub fn stop(&self) -> Vec<JoinHandle<()>> {
        let mut threads = self.threads.lock();
        self.retire(&mut threads);
        threads.workers.drain(..).map(|(_, thread)| thread).collect()
    }

    /// Runs `job` on a worker. Never finishes once the pool has been stopped.
    pub async fn run<T: Send + 'static>(
        &self,
        priority: Priority,
        job: impl FnOnce(Models) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let ((sender, receiver), span) = (oneshot::channel(), tracing::Span::current());
        let run = move |models: Models| {
            let outcome = span.in_scope(|| job(models));
            let detector_failed = matches!(outcome, Err(Error::Detector(_)));
            // The camera may have been removed meanwhile.
            let _ = sender.send(outcome);
            detector_failed
        };
        self.queue.push(priority, Box::new(run));
        match receiver.await {
            Ok(outcome) => outcome,
            Err(_) => std::future::pending().await,
        }
    }

    fn active_workers(&self) -> Vec<Arc<WorkerStatus>> {
        let threads = self.threads.lock();
        let statuses = threads.workers.iter().map(|(status, _)| status);
        statuses.filter(|status| !status.is_retired()).cloned().collect()
    }

    pub fn size(&self) -> usize {
        self.active_workers().len()
    }

    pub fn count_as_awake(&self) -> AwakeToken {
        AwakeToken { _counted: self.awake_cameras.clone() }
    }

    /// Whether there is an awake camera for every worker.
    pub fn is_crowded(&self) -> bool {
        let awake_cameras = Arc::strong_count(&self.awake_cameras) - 1;
        awake_cameras > 0 && awake_cameras >= self.size()
    }

    /// The provider in use. None if no worker has a detector.
    pub fn provider(&self) -> Option<Provider> {
        self.active_workers().iter().find_map(|status| *status.provider.lock())
    }

    /// Whether a worker, retired or not, is stuck in a library. Its camera is then not watched.
    pub fn is_hung(&self) -> bool {
        self.threads.lock().workers.iter().any(|(status, _)| status.is_hung())
    }

    /// Whether no worker is hung, off its proper provider, or without the verifier that it should have.
    pub fn is_healthy(&self) -> bool {
        let has_failed_provider =
            |status: &Arc<WorkerStatus>| status.failed_provider.lock().is_some();
        !self.is_hung()
            && !self.verifier_has_failed()
            && !self.active_workers().iter().any(has_failed_provider)
    }

    pub fn verifier_has_failed(&self) -> bool {
        self.active_workers()
            .iter()
            .any(|status| status.verifier_has_failed.load(Ordering::Relaxed))
    }

    /// Whether the verifier is turned on, and works on every worker.
    pub fn has_verifier(&self) -> bool {
        let wants_verifier = self.threads.lock().wants_verifier;
        wants_verifier && !self.verifier_has_failed()
    }

    /// The error, if the provider that the config requires could not be started.
    pub fn take_fatal_error(&self) -> Option<inference::Error> {
        self.fatal_error.lock().take()
    }
}

/// Does what can take minutes, and so must not be done by a worker: it builds TensorRT's engine, and
/// tries providers again that have failed.
fn change_providers(
    factory: &DetectorFactory,
    workers: &[Arc<WorkerStatus>],
    fatal_error: &Mutex<Option<inference::Error>>,
) {
    let change = |worker: &WorkerStatus, provider| {
        let detector = factory.open(provider)?;
        *worker.replacement.lock() = Some(detector);
        *worker.failed_provider.lock() = None;
        tracing::info!("now running on {provider}");
        Ok::<_, inference::Error>(())
    };
    if let Upgrade::ToTensorRt { is_required } = factory.upgrade {
        match workers.iter().try_for_each(|worker| change(worker, Provider::TensorRt)) {
            Ok(()) => {}
            Err(error) if is_required => *fatal_error.lock() = Some(error),
            Err(error) => tracing::info!("going on without tensorrt: {}", error.cause()),
        }
    }
    loop {
        thread::park_timeout(RETRY_INTERVAL);
        if workers.iter().any(|worker| worker.is_retired()) {
            return;
        }
        for worker in workers {
            let failed = *worker.failed_provider.lock();
            let _ = failed.map(|provider| change(worker, provider));
        }
    }
}
