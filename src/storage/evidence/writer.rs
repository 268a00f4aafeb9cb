//! Draws snapshots and writes evidence files, on threads of their own.

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use uuid::Uuid;

use super::clip::ClipRecording;
use super::folder::{Folder, Part};
use super::snapshot::Snapshot;
use crate::config;

/// The length of each thread's queue. The queues are bounded because each job holds a decoded frame
/// or seconds of video.
const QUEUE_LENGTH: usize = 128;
const PRUNE_EVERY: Duration = Duration::from_secs(3600);
/// A failed write counts as a `storage` fault for this long, unless a later write succeeds.
const FAULT_DURATION: Duration = Duration::from_secs(60);

enum Job {
    Pictures(Uuid, [(Part, Vec<u8>); 2]),
    Clip(ClipRecording),
    Prune,
}

struct Shared {
    limits: config::Evidence,
    failed_at: Option<Instant>,
}

/// One thread draws snapshots and another writes files, so a slow disk delays no picture.
#[derive(Clone)]
pub struct EvidenceWriter {
    snapshots: SyncSender<Snapshot>,
    jobs: SyncSender<Job>,
    shared: Arc<Mutex<Shared>>,
}

/// Queues a job, or drops it if the queue is full, so that a slow disk never blocks a camera.
fn enqueue<T>(queue: &SyncSender<T>, job: T) {
    if queue.try_send(job).is_err() {
        tracing::warn!("evidence can't be stored as fast as it comes; some is left out");
    }
}

impl EvidenceWriter {
    /// `publish` gets a camera's id and its snapshot. The threads end once every clone of the writer
    /// has been dropped and all that is queued has been done.
    pub fn start(
        folder: Folder,
        limits: config::Evidence,
        publish: impl Fn(&str, &[u8]) + Send + 'static,
    ) -> std::io::Result<(Self, Vec<std::thread::JoinHandle<()>>)> {
        let shared = Arc::new(Mutex::new(Shared { limits, failed_at: None }));
        let (snapshots, to_draw) = mpsc::sync_channel::<Snapshot>(QUEUE_LENGTH);
        let (jobs, to_store) = mpsc::sync_channel(QUEUE_LENGTH);
        let (drawn, state) = (jobs.clone(), shared.clone());
        let draw = move || {
            for snapshot in to_draw {
                match snapshot.draw() {
                    Ok([clean, marked]) => {
                        publish(&snapshot.camera, &marked);
                        let parts = [(Part::Snapshot, marked), (Part::Clean, clean)];
                        snapshot
                            .keep_as
                            .into_iter()
                            .for_each(|id| enqueue(&drawn, Job::Pictures(id, parts.clone())));
                    }
                    Err(error) => {
                        tracing::warn!("camera {}: no snapshot: {error}", snapshot.camera)
                    }
                }
            }
        };
        let store = move || {
            let next = || match to_store.recv_timeout(PRUNE_EVERY) {
                Err(mpsc::RecvTimeoutError::Timeout) => Some(Job::Prune),
                job => job.ok(),
            };
            std::iter::from_fn(next).for_each(|job| store(&folder, job, &state));
        };
        let spawn = || std::thread::Builder::new().name("evidence".into());
        let threads = vec![spawn().spawn(draw)?, spawn().spawn(store)?];
        enqueue(&jobs, Job::Prune);
        Ok((Self { snapshots, jobs, shared }, threads))
    }

    pub fn set_limits(&self, limits: config::Evidence) {
        self.shared.lock().limits = limits;
        enqueue(&self.jobs, Job::Prune);
    }

    pub(super) fn snapshot(&self, snapshot: Snapshot) {
        enqueue(&self.snapshots, snapshot);
    }

    pub(super) fn clip(&self, recording: ClipRecording) {
        enqueue(&self.jobs, Job::Clip(recording));
    }

    pub fn is_at_fault(&self) -> bool {
        self.shared.lock().failed_at.is_some_and(|then| then.elapsed() < FAULT_DURATION)
    }
}

fn store(folder: &Folder, job: Job, shared: &Mutex<Shared>) {
    let limits = shared.lock().limits;
    let outcome = match job {
        Job::Pictures(incident, parts) if limits.max_bytes > 0 => {
            parts.iter().try_for_each(|(part, jpeg)| folder.write(incident, *part, jpeg))
        }
        Job::Clip(recording) if limits.max_bytes > 0 => recording.write(folder),
        _ => return folder.prune(limits),
    };
    if let Err(error) = &outcome {
        tracing::error!("cannot store evidence: {error:#}");
    }
    shared.lock().failed_at = outcome.err().map(|_| Instant::now());
    folder.prune(limits);
}
