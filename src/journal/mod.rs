//! What outlives the process: events, open incidents and commands. A thread of its own does the
//! writing, so a disk that fails or hangs never holds up an alarm for long.

mod history;
mod store;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::watch;
use tokio::time::timeout;

pub use self::history::{History, Summary};
use self::store::{Error, Store};
pub use self::store::{Stored, Write};

/// An event goes out uncommitted after this.
const COMMIT_WAIT: Duration = Duration::from_secs(1);
const OPEN_WAIT: Duration = Duration::from_secs(5);
/// A disk that takes longer over one commit is at fault.
const HUNG: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_secs(5);
/// An idle journal is written this often, so that a bad disk shows before an alarm needs it.
const PROBE: Duration = Duration::from_secs(60);
const MAX_UNSAVED: usize = 50_000;

#[derive(Default)]
struct Desk {
    unsaved: VecDeque<Write>,
    /// Counts the calls to `write`.
    asked: u64,
    busy_since: Option<Instant>,
    is_failing: bool,
    is_closed: bool,
    set_aside_at: Option<Instant>,
    /// What was in the file when it was last opened.
    found: Option<Stored>,
}

struct Shared {
    desk: Mutex<Desk>,
    wake: Condvar,
    /// The last call to `write` that has been tried.
    tried: watch::Sender<u64>,
}

pub struct Journal(Arc<Shared>);

impl Journal {
    /// Gives what an earlier run left, unless that can't be read now.
    pub async fn open(folder: &Path) -> std::io::Result<(Self, Option<Stored>)> {
        let desk = Mutex::new(Desk { asked: 1, ..Desk::default() });
        let shared = Arc::new(Shared { desk, wake: Condvar::new(), tried: watch::Sender::new(0) });
        let clerk = Clerk { folder: folder.into(), shared: shared.clone(), store: None };
        std::thread::Builder::new().name("journal".into()).spawn(|| clerk.run())?;
        let _ = timeout(OPEN_WAIT, shared.tried.subscribe().wait_for(|tried| *tried > 0)).await;
        let found = shared.desk.lock().found.take();
        Ok((Self(shared), found))
    }

    /// Queues `writes` as one transaction. What can't be saved now is saved once the disk is back.
    pub fn write(&self, writes: impl IntoIterator<Item = Write>) {
        let mut desk = self.0.desk.lock();
        desk.unsaved.extend(writes);
        let excess = desk.unsaved.len().saturating_sub(MAX_UNSAVED);
        desk.unsaved.drain(..excess);
        desk.asked += 1;
        self.0.wake.notify_one();
    }

    /// Waits, but not for long, until all that has been queued is on the disk.
    pub async fn committed(&self) {
        let (asked, is_hopeless) = {
            let desk = self.0.desk.lock();
            let is_slow = desk.busy_since.is_some_and(|since| since.elapsed() > COMMIT_WAIT);
            (desk.asked, desk.is_failing || is_slow)
        };
        if !is_hopeless {
            let mut tried = self.0.tried.subscribe();
            let _ = timeout(COMMIT_WAIT, tried.wait_for(|tried| *tried >= asked)).await;
        }
    }

    pub fn is_at_fault(&self) -> bool {
        let desk = self.0.desk.lock();
        desk.is_failing
            || desk.busy_since.is_some_and(|since| since.elapsed() > HUNG)
            || desk.set_aside_at.is_some_and(|then| then.elapsed() < 2 * RETRY)
    }

    /// Once after each recovery: what the file held. It may be a new file, so
    /// the caller writes again all that it holds.
    pub fn reopened(&self) -> Option<Stored> {
        let mut desk = self.0.desk.lock();
        let is_ready = !desk.is_failing;
        desk.found.take_if(|_| is_ready)
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.0.desk.lock().is_closed = true;
        self.0.wake.notify_one();
    }
}

struct Clerk {
    folder: PathBuf,
    shared: Arc<Shared>,
    store: Option<Store>,
}

impl Clerk {
    fn run(mut self) {
        let mut logged = None;
        while !self.shared.desk.lock().is_closed {
            let (mut writes, asked) = {
                let mut desk = self.shared.desk.lock();
                desk.busy_since = Some(Instant::now());
                (std::mem::take(&mut desk.unsaved), desk.asked)
            };
            let mut outcome = self.commit(&writes);
            if outcome.as_ref().is_err_and(Error::is_damage) {
                outcome = self.start_afresh(&mut writes);
            }
            let problem = outcome.err().map(|error| error.to_string());
            let mut desk = self.shared.desk.lock();
            if let Some(problem) = &problem {
                if logged.as_ref() != Some(problem) {
                    let file = self.folder.join(store::FILE);
                    tracing::error!(
                        "cannot write {}: {problem}. Alarms still go out",
                        file.display()
                    );
                }
                self.store = None;
                writes.append(&mut desk.unsaved);
                desk.unsaved = writes;
            }
            (desk.busy_since, desk.is_failing, logged) = (None, problem.is_some(), problem);
            self.shared.tried.send_replace(asked);
            let longest = if desk.is_failing { RETRY } else { PROBE };
            self.shared.wake.wait_while_for(
                &mut desk,
                |d| !d.is_closed && (d.is_failing || d.asked == asked),
                longest,
            );
        }
    }

    fn commit(&mut self, writes: &VecDeque<Write>) -> Result<(), Error> {
        if let Some(store) = &mut self.store {
            return store.commit(writes.iter());
        }
        let store = self.store.insert(Store::open(&self.folder)?);
        store.prepare()?;
        // Before our own replace them. A disk that takes no writes may still tell them.
        let cameras = store.read()?.cameras;
        let committed = store.commit(writes.iter());
        self.shared.desk.lock().found = Some(Stored { cameras, ..store.read()? });
        committed
    }

    fn start_afresh(&mut self, writes: &mut VecDeque<Write>) -> Result<(), Error> {
        let rescued = self.store.take().and_then(|store| store.read().ok()).unwrap_or_default();
        let kept = store::set_aside(&self.folder)?;
        tracing::error!(
            "the journal is damaged; it is kept as {}, and a new one begun",
            kept.display()
        );
        self.shared.desk.lock().set_aside_at = Some(Instant::now());
        let events =
            rescued.waiting.into_iter().map(|record| Write::Event { record, waiting: true });
        *writes = events.chain(writes.drain(..)).collect();
        let committed = self.commit(writes);
        self.shared.desk.lock().found.get_or_insert_default().cameras = rescued.cameras;
        committed
    }
}
