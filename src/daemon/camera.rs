//! One camera's thread: it plays the source onto the reel, and reconnects for ever.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::hub::{Feed, Hub, Report};
use crate::config::{Camera, Input};
use crate::rules::{Fault, Observation};
use crate::source::{self, Poll, Retry, Source};
use crate::watch::SAMPLE_INTERVAL;

/// Video that lasts this long ends a spell of trouble.
const STABLE: Duration = Duration::from_secs(2);
const REMEMBERED_MESSAGES: usize = 16;
/// No call into GStreamer takes this long, whatever the camera does.
const STUCK: Duration = Duration::from_secs(120);
const LONGEST_NAP: Duration = Duration::from_secs(10);
const FLUSH_POLL: Duration = Duration::from_millis(20);

pub(super) struct Receiver {
    pub feed: Arc<Feed>,
    hub: Arc<Hub>,
    thread: Option<JoinHandle<()>>,
}

impl Receiver {
    pub fn new(settings: &Camera, hub: &Arc<Hub>) -> Self {
        let feed = Arc::new(Feed::new(settings));
        hub.inbox.add(feed.key, feed.clone());
        Self { feed, hub: hub.clone(), thread: None }
    }

    /// Unless it has been started before.
    pub fn start(&mut self, settings: &Camera) -> std::io::Result<()> {
        if self.thread.is_none() {
            let player = Player {
                input: settings.input.clone(),
                source: Source::new(settings.input.clone(), settings.rotate),
                feed: self.feed.clone(),
                hub: self.hub.clone(),
                retry: Retry::default(),
                logged: HashSet::new(),
            };
            self.thread =
                Some(thread::Builder::new().name("camera".into()).spawn(|| player.run())?);
        }
        Ok(())
    }

    pub fn is_stuck(&self) -> bool {
        let is_running = self.thread.as_ref().is_some_and(|thread| !thread.is_finished());
        is_running && self.feed.alive_at.lock().elapsed() > STUCK
    }

    pub fn stop(&mut self) -> Option<JoinHandle<()>> {
        self.feed.is_stopped.store(true, Ordering::Relaxed);
        self.hub.inbox.remove(self.feed.key);
        self.thread.take().inspect(|thread| thread.thread().unpark())
    }
}

struct Player {
    input: Input,
    source: Source,
    feed: Arc<Feed>,
    hub: Arc<Hub>,
    retry: Retry,
    /// This spell's messages, so that a camera that stays down or flaps says so once.
    logged: HashSet<String>,
}

impl Player {
    fn run(mut self) {
        let _span = tracing::error_span!("camera", id = %self.feed.id).entered();
        loop {
            let (lasted, error) = self.play();
            if !self.goes_on() {
                return;
            }
            match (&self.input, error) {
                (Input::File { looped: false, .. }, error) => return self.end(error),
                // Even a file of one frame must not be replayed faster than frames are analysed.
                (Input::File { .. }, None) => self.sleep(SAMPLE_INTERVAL.saturating_sub(lasted)),
                (_, error) => self.back_off(lasted, error),
            }
        }
    }

    fn goes_on(&self) -> bool {
        *self.feed.alive_at.lock() = Instant::now();
        !self.feed.is_stopped.load(Ordering::Relaxed)
    }

    /// One connection, or one pass through a file. Gives how long its video lasted.
    fn play(&mut self) -> (Duration, Option<source::Error>) {
        // The first packet's time, by our clock and by the source's.
        let (mut first, mut lasted) = (None, Duration::ZERO);
        while self.goes_on() {
            let mut packet = match self.source.poll() {
                Ok(Poll::Packet(packet)) => packet,
                Ok(Poll::Waiting) => continue,
                Ok(Poll::End) => break,
                Err(error) => return (lasted, Some(error)),
            };
            if first.is_none() && self.is_news("video") {
                tracing::info!("video from {}", self.input);
            }
            let now = self.hub.epoch.elapsed();
            let (began, stamp) = *first.get_or_insert((now, packet.at));
            lasted = packet.at.saturating_sub(stamp);
            packet.at = began + lasted;
            // A file plays at its own speed.
            if self.input.remote().is_none() {
                self.sleep(packet.at.saturating_sub(now));
            }
            let is_wanted = self.feed.reel.lock().push(packet);
            if is_wanted {
                self.hub.inbox.ring(self.feed.key);
            }
        }
        (lasted, None)
    }

    fn end(&self, error: Option<source::Error>) {
        self.feed.reel.lock().finish();
        self.hub.inbox.ring(self.feed.key);
        while self.goes_on() && !self.hub.inbox.is_idle(self.feed.key) {
            thread::park_timeout(FLUSH_POLL);
        }
        if let Some(error) = error {
            tracing::error!("{}: {error}", self.input);
            self.report(Observation::Condition(Fault::NoVideo, true));
        } else {
            tracing::info!("the file has ended");
        }
        self.report(Observation::Ended);
    }

    fn back_off(&mut self, lasted: Duration, error: Option<source::Error>) {
        if let Some(source::Error::Unauthorized) = error {
            self.report(Observation::Condition(Fault::Unauthorized, true));
        }
        if lasted >= STABLE {
            self.retry = Retry::default();
            self.logged.clear();
        }
        let wait = self.retry.wait_after(error.as_ref());
        let cause = error.map_or_else(|| "the camera ended the stream".into(), |e| e.to_string());
        if self.is_news(&cause) {
            tracing::warn!("{}: {cause}. Trying again in {wait:?}", self.input);
        }
        self.sleep(wait);
    }

    fn is_news(&mut self, message: &str) -> bool {
        if self.logged.len() >= REMEMBERED_MESSAGES {
            self.logged.clear();
        }
        self.logged.insert(message.into())
    }

    fn report(&self, observation: Observation) {
        self.hub.report(Report::Observed(self.feed.key, observation));
    }

    fn sleep(&self, length: Duration) {
        let began = Instant::now();
        while let Some(left) = length.checked_sub(began.elapsed())
            && self.goes_on()
        {
            thread::park_timeout(left.min(LONGEST_NAP));
        }
    }
}
