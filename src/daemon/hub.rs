//! What the threads share, and what they tell the post-processor.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::inbox::Inbox;
use crate::config::Camera;
use crate::rules::{Observation, Pace, Policy};
use crate::source::Frame;
use crate::watch::{Reel, Watch};

const REPORT_QUEUE: usize = 256;
/// A camera that waits this long for its turn is missing keyframes.
pub(super) const LATE: Duration = Duration::from_secs(2);

/// One camera's video, on its way from its own thread to the analysts.
pub(super) struct Feed {
    /// A camera whose source changes gets a new feed, and the old one's reports go nowhere.
    pub key: u64,
    pub id: String,
    pub reel: Mutex<Reel>,
    /// Only the analyst whose turn it is locks this.
    pub watch: Mutex<Watch>,
    /// New rules, for that analyst to give the watch.
    pub new_policy: Mutex<Option<Policy>>,
    /// When its thread last showed that it is not stuck.
    pub alive_at: Mutex<Instant>,
    /// What its analysts logged last, so that a lasting error is logged once.
    pub logged: Mutex<String>,
    pub is_stopped: AtomicBool,
}

impl Feed {
    pub fn new(camera: &Camera) -> Self {
        static KEYS: AtomicU64 = AtomicU64::new(0);
        Self {
            key: KEYS.fetch_add(1, Ordering::Relaxed),
            id: camera.id.clone(),
            reel: Mutex::new(Reel::new(&camera.policy)),
            watch: Mutex::new(Watch::new(&camera.policy)),
            new_policy: Mutex::new(None),
            alive_at: Mutex::new(Instant::now()),
            logged: Mutex::default(),
            is_stopped: AtomicBool::new(false),
        }
    }
}

pub(super) struct Analysis {
    pub frame: Frame,
    /// None if the detector failed on it.
    pub observations: Option<Vec<Observation>>,
    pub took: Duration,
    pub is_awake: bool,
    pub pace: oneshot::Sender<Pace>,
}

pub(super) enum Report {
    /// Each with its feed's key.
    Analysed(u64, Analysis),
    Observed(u64, Observation),
    Fatal(anyhow::Error),
}

pub(super) struct Hub {
    /// Time zero for every observation. The wall clock can step; this can't.
    pub epoch: Instant,
    pub inbox: Inbox<Arc<Feed>>,
    reports: mpsc::Sender<Report>,
}

impl Hub {
    pub fn new() -> (Arc<Self>, mpsc::Receiver<Report>) {
        let (reports, receiver) = mpsc::channel(REPORT_QUEUE);
        (Arc::new(Self { epoch: Instant::now(), inbox: Inbox::new(), reports }), receiver)
    }

    pub fn report(&self, report: Report) {
        // It fails only once the daemon is stopping.
        let _ = self.reports.blocking_send(report);
    }
}
