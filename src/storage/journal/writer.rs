//! Writes the journal on a thread of its own, so that a disk that fails or hangs never holds up an
//! alarm for long.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::watch;
use tokio::time::timeout;

use super::entries::{Stored, Write};
use super::error::Error;
use super::store::{self, Store};

/// An event whose commit takes longer than this is sent without waiting for it.
const COMMIT_WAIT: Duration = Duration::from_secs(1);
/// If opening the file takes longer than this, the daemon starts without the earlier run's state.
const OPEN_WAIT: Duration = Duration::from_secs(5);
/// A disk that takes longer than this over one commit is at fault.
const HUNG_AFTER: Duration = Duration::from_secs(20);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);
/// An idle journal is written this often, so that a bad disk shows before an alarm needs it.
const PROBE_INTERVAL: Duration = Duration::from_secs(60);
const MAX_UNSAVED: usize = 50_000;

#[derive(Default)]
struct State {
    unsaved: VecDeque<Write>,
    /// The number of the latest call to [`Journal::write`].
    requested: u64,
    busy_since: Option<Instant>,
    is_failing: bool,
    is_closed: bool,
    /// When a damaged file was last replaced by a new one.
    set_aside_at: Option<Instant>,
    /// What was in the file when it was last opened, until the daemon takes it.
    found: Option<Stored>,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    /// The number of the latest call to [`Journal::write`] whose commit has been tried.
    tried: watch::Sender<u64>,
}

pub struct Journal(Arc<Shared>);

impl Journal {
    /// Also returns what an earlier run has left, unless that can't be read now.
    pub async fn open(folder: &Path) -> std::io::Result<(Self, Option<Stored>)> {
        let state = Mutex::new(State { requested: 1, ..State::default() });
        let shared =
            Arc::new(Shared { state, changed: Condvar::new(), tried: watch::Sender::new(0) });
        let writer = Writer { folder: folder.into(), shared: shared.clone(), store: None };
        std::thread::Builder::new().name("journal".into()).spawn(|| writer.run())?;
        let _ = timeout(OPEN_WAIT, shared.tried.subscribe().wait_for(|tried| *tried > 0)).await;
        let found = shared.state.lock().found.take();
        Ok((Self(shared), found))
    }

    /// Queues `writes` for one transaction. What can't be saved now is saved once the disk is back.
    pub fn write(&self, writes: Vec<Write>) {
        if writes.is_empty() {
            return;
        }
        let mut state = self.0.state.lock();
        // States are saved often, and must not crowd out events while the disk is failing.
        state.unsaved.retain(|earlier| !writes.iter().any(|write| write.replaces(earlier)));
        state.unsaved.extend(writes);
        let excess = state.unsaved.len().saturating_sub(MAX_UNSAVED);
        state.unsaved.drain(..excess);
        state.requested += 1;
        self.0.changed.notify_one();
    }

    /// Waits until all that has been queued is on the disk, or for [`COMMIT_WAIT`] at most. Returns
    /// at once if the disk is known to be failing or slow.
    pub async fn committed(&self) {
        let (requested, is_worth_waiting) = {
            let state = self.0.state.lock();
            let is_slow = state.busy_since.is_some_and(|since| since.elapsed() > COMMIT_WAIT);
            (state.requested, !state.is_failing && !is_slow)
        };
        if is_worth_waiting {
            let mut tried = self.0.tried.subscribe();
            let _ = timeout(COMMIT_WAIT, tried.wait_for(|tried| *tried >= requested)).await;
        }
    }

    pub fn is_at_fault(&self) -> bool {
        let state = self.0.state.lock();
        state.is_failing
            || state.busy_since.is_some_and(|since| since.elapsed() > HUNG_AFTER)
            || state.set_aside_at.is_some_and(|then| then.elapsed() < 2 * RETRY_INTERVAL)
    }

    /// Returns what the file holds, once after each time that it has been opened again after a
    /// failure. The file may be a new one, so the caller must write again all that it holds.
    pub fn reopened(&self) -> Option<Stored> {
        let mut state = self.0.state.lock();
        let is_working = !state.is_failing;
        state.found.take_if(|_| is_working)
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.0.state.lock().is_closed = true;
        self.0.changed.notify_one();
    }
}

struct Writer {
    folder: PathBuf,
    shared: Arc<Shared>,
    store: Option<Store>,
}

impl Writer {
    fn run(mut self) {
        let mut logged = None;
        while !self.shared.state.lock().is_closed {
            let (mut writes, requested) = {
                let mut state = self.shared.state.lock();
                state.busy_since = Some(Instant::now());
                (std::mem::take(&mut state.unsaved), state.requested)
            };
            let mut outcome = self.commit(&writes);
            if outcome.as_ref().is_err_and(Error::is_damage) {
                outcome = self.replace_damaged_file(&mut writes);
            }
            let problem = outcome.err().map(|error| error.to_string());
            let mut state = self.shared.state.lock();
            if let Some(problem) = &problem {
                if logged.as_ref() != Some(problem) {
                    let file = self.folder.join(store::FILE);
                    tracing::error!(
                        "cannot write {}: {problem}. Alarms still go out",
                        file.display()
                    );
                }
                self.store = None;
                writes.append(&mut state.unsaved);
                state.unsaved = writes;
            }
            (state.busy_since, state.is_failing, logged) = (None, problem.is_some(), problem);
            self.shared.tried.send_replace(requested);
            let longest = if state.is_failing { RETRY_INTERVAL } else { PROBE_INTERVAL };
            let must_wait =
                |s: &mut State| !s.is_closed && (s.is_failing || s.requested == requested);
            self.shared.changed.wait_while_for(&mut state, must_wait, longest);
        }
    }

    /// Commits `writes`, and first opens the file if it is not open.
    fn commit(&mut self, writes: &VecDeque<Write>) -> Result<(), Error> {
        if let Some(store) = &mut self.store {
            return store.commit(writes.iter());
        }
        let store = self.store.insert(Store::open(&self.folder)?);
        let prepared = match store.prepare() {
            Err(error) if error.is_damage() || matches!(error, Error::Newer) => return Err(error),
            prepared => prepared,
        };
        // The earlier run's camera states are read before this run's replace them, and the outboxes
        // after this run's deliveries. A disk that takes no writes may still give both.
        let cameras = store.read()?.cameras;
        let committed = prepared.and_then(|()| store.commit(writes.iter()));
        self.shared.state.lock().found = Some(Stored { cameras, ..store.read()? });
        committed
    }

    /// Sets the file aside, and starts a new one with whatever could still be read.
    fn replace_damaged_file(&mut self, writes: &mut VecDeque<Write>) -> Result<(), Error> {
        let rescued = self.store.take().and_then(|store| store.read().ok()).unwrap_or_default();
        let kept = store::set_aside(&self.folder)?;
        tracing::error!(
            "the journal is damaged; it is kept as {}, and a new one begun",
            kept.display()
        );
        self.shared.state.lock().set_aside_at = Some(Instant::now());
        let events = rescued.outboxes.into_iter().flat_map(|(output, records)| {
            records
                .into_iter()
                .map(move |record| Write::Event { record, outputs: vec![output.clone()] })
        });
        *writes = events.chain(writes.drain(..)).collect();
        let committed = self.commit(writes);
        self.shared.state.lock().found.get_or_insert_default().cameras = rescued.cameras;
        committed
    }
}
