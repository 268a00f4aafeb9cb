//! A live camera's receiving thread, which puts packets into the buffer and reconnects for ever.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::backoff::Backoff;
use super::connection::Poll;
use super::decimator::SAMPLE_INTERVAL;
use super::error::Error;
use super::packet_buffer::SharedBuffer;
use super::signal::{Signal, Video};
use super::source::Source;
use crate::config::{self, Input};
use crate::domain::clock::Clock;

/// After a connection that gave this much video, the wait before reconnecting starts again from its
/// shortest.
const STABLE_AFTER: Duration = Duration::from_secs(2);
/// Bounds the set of messages that are remembered in order not to log them twice.
const MAX_REMEMBERED_MESSAGES: usize = 16;
/// A thread that has not returned from GStreamer for this long is stuck. No working call takes this
/// long, whatever the camera does.
const STUCK_AFTER: Duration = Duration::from_mins(2);
/// A thread that is waiting to reconnect updates `alive_at` this often, to show that it is not
/// stuck.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// What the receiving thread shares with the camera's loop.
struct Shared {
    buffer: SharedBuffer,
    changed: Notify,
    /// A signal other than `Packets`, which the camera's loop has yet to take.
    pending: Mutex<Option<Signal>>,
    /// When the thread last returned from GStreamer. None if no thread is running.
    alive_at: Mutex<Option<Instant>>,
    is_stopped: AtomicBool,
}

/// The video of a camera, or of a file that plays in real time.
pub struct LiveVideo {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

/// Tells whether a camera's thread is stuck in GStreamer.
#[derive(Clone)]
pub struct StuckCheck(Arc<Shared>);

impl StuckCheck {
    pub fn is_stuck(&self) -> bool {
        self.0.alive_at.lock().is_some_and(|then| then.elapsed() > STUCK_AFTER)
    }
}

impl LiveVideo {
    /// Starts the receiving thread. If the thread can't be started, the error is logged, and the
    /// camera later raises a `no_video` fault.
    pub fn start(settings: &config::Camera, clock: Clock) -> Self {
        let shared = Arc::new(Shared {
            buffer: SharedBuffer::default(),
            changed: Notify::new(),
            pending: Mutex::default(),
            alive_at: Mutex::default(),
            is_stopped: AtomicBool::new(false),
        });
        let receiver = Receiver {
            input: settings.input.clone(),
            source: Source::new(settings.input.clone(), settings.rotate),
            clock,
            shared: shared.clone(),
            backoff: Backoff::default(),
            logged: HashSet::new(),
        };
        let span = tracing::Span::current();
        let thread = thread::Builder::new()
            .name("camera".into())
            .spawn(move || span.in_scope(|| receiver.run()))
            .inspect_err(|error| tracing::error!("cannot start a camera's thread: {error}"));
        Self { shared, thread: thread.ok() }
    }

    pub fn stuck_check(&self) -> StuckCheck {
        StuckCheck(self.shared.clone())
    }

    /// Asks the receiving thread to end, and returns its handle for the caller to join.
    pub fn stop(self) -> Option<JoinHandle<()>> {
        self.shared.is_stopped.store(true, Ordering::Relaxed);
        self.thread.inspect(|thread| thread.thread().unpark())
    }
}

impl Video for LiveVideo {
    fn buffer(&self) -> &SharedBuffer {
        &self.shared.buffer
    }

    async fn next_signal(&mut self) -> Signal {
        self.shared.changed.notified().await;
        self.shared.pending.lock().take().unwrap_or(Signal::Packets)
    }
}

struct Receiver {
    input: Input,
    source: Source,
    clock: Clock,
    shared: Arc<Shared>,
    backoff: Backoff,
    /// The messages since the last good connection, so that a lasting problem is logged once.
    logged: HashSet<String>,
}

impl Receiver {
    fn run(mut self) {
        while self.keeps_running() {
            let (video_length, outcome) = self.receive();
            match (&self.input, outcome) {
                _ if !self.keeps_running() => {}
                (Input::File { looped: false, .. }, outcome) => {
                    self.shared.buffer.lock().finish();
                    self.signal(Signal::Ended(outcome));
                    break;
                }
                // A looped file starts again, but no faster than frames are analysed, so that a
                // file of one frame can't keep a core busy.
                (Input::File { .. }, Ok(())) => {
                    self.sleep(SAMPLE_INTERVAL.saturating_sub(video_length));
                }
                (_, outcome) => self.back_off(video_length, outcome.err()),
            }
        }
        *self.shared.alive_at.lock() = None;
    }

    /// Records that the thread is not stuck, and returns false once the thread has been asked to
    /// stop.
    fn keeps_running(&self) -> bool {
        *self.shared.alive_at.lock() = Some(Instant::now());
        !self.shared.is_stopped.load(Ordering::Relaxed)
    }

    /// Receives the packets of one connection, or of one pass through a file. Returns the length of
    /// that video, and how it ended.
    fn receive(&mut self) -> (Duration, Result<(), Error>) {
        // `first` holds the first packet's time on `self.clock`, and its time within the
        // connection. The two together move every packet's time to `self.clock`.
        let (mut first, mut length) = (None, Duration::ZERO);
        while self.keeps_running() {
            let mut packet = match self.source.poll() {
                Ok(Poll::Packet(packet)) => packet,
                Ok(Poll::Waiting) => continue,
                Ok(Poll::End) => break,
                Err(error) => return (length, Err(error)),
            };
            if first.is_none() && self.is_new_message("video") {
                tracing::info!("video from {}", self.input);
            }
            let now = self.clock.now();
            let (began, first_at) = *first.get_or_insert((now, packet.at));
            length = packet.at.saturating_sub(first_at);
            packet.at = began + length;
            // A file is slowed down to real time, so that it behaves like a camera.
            if self.input.remote().is_none() {
                self.sleep(packet.at.saturating_sub(now));
            }
            let is_wanted = self.shared.buffer.lock().push(packet);
            if is_wanted {
                self.shared.changed.notify_one();
            }
        }
        (length, Ok(()))
    }

    /// Logs why a connection ended, and waits before the next try.
    fn back_off(&mut self, video_length: Duration, error: Option<Error>) {
        if let Some(Error::Unauthorized) = error {
            self.signal(Signal::Failed(Error::Unauthorized));
        }
        if video_length >= STABLE_AFTER {
            self.backoff = Backoff::default();
            self.logged.clear();
        }
        let wait = self.backoff.wait_after(error.as_ref());
        let cause = error.map_or_else(|| "the camera ended the stream".into(), |e| e.to_string());
        if self.is_new_message(&cause) {
            tracing::warn!("{}: {cause}. Trying again in {wait:?}", self.input);
        }
        self.sleep(wait);
    }

    fn is_new_message(&mut self, message: &str) -> bool {
        if self.logged.len() >= MAX_REMEMBERED_MESSAGES {
            self.logged.clear();
        }
        self.logged.insert(message.into())
    }

    fn signal(&self, signal: Signal) {
        *self.shared.pending.lock() = Some(signal);
        self.shared.changed.notify_one();
    }

    fn sleep(&self, length: Duration) {
        let began = Instant::now();
        while let Some(left) = length.checked_sub(began.elapsed())
            && self.keeps_running()
        {
            thread::park_timeout(left.min(LONGEST_SLEEP));
        }
    }
}
