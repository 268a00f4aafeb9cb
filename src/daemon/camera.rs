//! One camera's thread: it plays the source into the inbox, and reconnects for ever.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;

use super::Hub;
use crate::config::{Camera, Input};
use crate::look::Lookout;
use crate::rules::{Fault, Observation};
use crate::source::{self, Frame, Poll, Retry, Source};

/// Video that lasts this long ends a spell of trouble.
const STABLE: Duration = Duration::from_secs(2);
const REMEMBERED_MESSAGES: usize = 16;

pub(super) struct Delivery {
    pub frame: Frame,
    /// Since the daemon's epoch.
    pub at: Duration,
    /// The camera's own, as it remembers the frames before.
    pub lookout: Arc<Mutex<Lookout>>,
}

pub(super) fn start(
    index: usize,
    settings: &Camera,
    hub: &Arc<Hub>,
) -> std::io::Result<JoinHandle<()>> {
    let watcher = Watcher {
        index,
        source: Source::new(settings.input.clone(), settings.rotate),
        settings: settings.clone(),
        lookout: Arc::new(Mutex::new(Lookout::new(&settings.policy))),
        hub: hub.clone(),
        retry: Retry::default(),
        logged: HashSet::new(),
        was_stable: false,
    };
    thread::Builder::new().name("camera".into()).spawn(|| watcher.run())
}

struct Watcher {
    index: usize,
    settings: Camera,
    source: Source,
    lookout: Arc<Mutex<Lookout>>,
    hub: Arc<Hub>,
    retry: Retry,
    /// This spell's messages, so that a camera that stays down or flaps says so once.
    logged: HashSet<String>,
    was_stable: bool,
}

impl Watcher {
    fn run(mut self) {
        let _span = tracing::error_span!("camera", id = %self.settings.id).entered();
        loop {
            let error = self.play().err();
            if self.hub.inbox.is_closed() {
                return;
            }
            match (&self.settings.input, error) {
                (Input::File { looped: false, .. }, error) => return self.end(error),
                (Input::File { .. }, None) => {}
                (_, error) => self.back_off(error),
            }
        }
    }

    /// One connection, or one pass through a file.
    fn play(&mut self) -> Result<(), source::Error> {
        let (mut start, mut first_at) = (None, None);
        while !self.hub.inbox.is_closed() {
            let frame = match self.source.poll()? {
                Poll::Frame(frame) => frame,
                Poll::Waiting => continue,
                Poll::End => break,
            };
            if start.is_none() {
                let decoder = self.source.decoder().unwrap_or_else(|| "no decoder".into());
                let message = format!("video from {}, through {decoder}", self.settings.input);
                if self.is_news(&message) {
                    tracing::info!("{message}");
                }
            }
            let now = self.hub.epoch.elapsed();
            let at = now.max(*start.get_or_insert(now.saturating_sub(frame.at)) + frame.at);
            self.was_stable |= at >= *first_at.get_or_insert(at) + STABLE;
            // Only a file can be ahead of the clock. It plays at its own speed.
            self.sleep_until(at);
            self.hub.inbox.put(self.index, Delivery { frame, at, lookout: self.lookout.clone() });
        }
        if let Input::File { looped: true, .. } = self.settings.input {
            // Even a file of one frame must not be replayed faster than frames are analysed.
            self.sleep_until(self.hub.epoch.elapsed() + Duration::from_millis(100));
        }
        Ok(())
    }

    fn end(&self, error: Option<source::Error>) {
        self.hub.inbox.flush(self.index);
        if let Some(error) = error {
            tracing::error!("{}: {error}", self.settings.input);
            self.report(Observation::Trouble(Fault::NoVideo));
        } else {
            tracing::info!("the file has ended");
        }
        self.report(Observation::Ended);
    }

    fn back_off(&mut self, error: Option<source::Error>) {
        if let Some(source::Error::Unauthorized) = error {
            self.hub.inbox.flush(self.index);
            self.report(Observation::Trouble(Fault::Unauthorized));
        }
        if std::mem::take(&mut self.was_stable) {
            self.retry = Retry::default();
            self.logged.clear();
        }
        let wait = self.retry.wait_after(error.as_ref());
        let cause = error.map_or_else(|| "the camera ended the stream".into(), |e| e.to_string());
        if self.is_news(&cause) {
            tracing::warn!("{}: {cause}. Trying again in {wait:?}", self.settings.input);
        }
        self.sleep_until(self.hub.epoch.elapsed() + wait);
    }

    fn is_news(&mut self, message: &str) -> bool {
        if self.logged.len() >= REMEMBERED_MESSAGES {
            self.logged.clear();
        }
        self.logged.insert(message.into())
    }

    fn report(&self, observation: Observation) {
        self.hub.report(self.index, self.hub.epoch.elapsed(), observation);
    }

    fn sleep_until(&self, at: Duration) {
        while let Some(left) = at.checked_sub(self.hub.epoch.elapsed())
            && !self.hub.inbox.is_closed()
        {
            thread::park_timeout(left);
        }
    }
}
