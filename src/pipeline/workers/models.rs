//! The two models that a worker runs jobs with.

use std::time::{Duration, Instant};

use crate::config;
use crate::domain::detection::Detection;
use crate::domain::picture::Picture;
use crate::inference::{self, Detector, Verifier};

/// A verifier that is missing or has failed is tried again this often.
const REOPEN_INTERVAL: Duration = Duration::from_secs(15);

pub struct Models<'a> {
    pub detector: &'a mut Detector,
    pub verifier: &'a mut RestartingVerifier,
}

/// A verifier that is closed when it fails, and opened again later. Its failure never stops
/// detection: the rules then go on at the detector's own, stricter thresholds.
pub struct RestartingVerifier {
    settings: config::Verifier,
    threads: usize,
    verifier: Option<Verifier>,
    opened_at: Instant,
    /// The latest failure, so that one that lasts is logged once.
    logged: String,
}

impl RestartingVerifier {
    pub(super) fn open(settings: &config::Verifier, threads: usize) -> Self {
        let (settings, opened_at, logged) = (settings.clone(), Instant::now(), String::new());
        let mut restarting = Self { settings, threads, verifier: None, opened_at, logged };
        restarting.reopen();
        restarting
    }

    /// Whether the config asks for a verifier, and there is none that works.
    pub(super) fn has_failed(&self) -> bool {
        self.settings.is_enabled && self.verifier.is_none()
    }

    pub(super) fn reopen_if_due(&mut self) {
        if self.has_failed() && self.opened_at.elapsed() >= REOPEN_INTERVAL {
            self.reopen();
            if !self.has_failed() {
                tracing::info!("the verifier has started again");
                self.logged.clear();
            }
        }
    }

    fn reopen(&mut self) {
        self.opened_at = Instant::now();
        if self.settings.is_enabled {
            let opened = Verifier::open(&self.settings, self.threads);
            self.verifier = self.close_on_error(opened);
        }
    }

    pub(super) fn self_test(&mut self) {
        let outcome = self.verifier.as_mut().map_or(Ok(()), Verifier::self_test);
        self.close_on_error(outcome);
    }

    /// The probability that the box shows its class. None if the verifier does not work.
    pub fn score(&mut self, picture: &Picture, detection: &Detection) -> Option<f32> {
        let scores = self.verifier.as_mut()?.score(picture, detection.rect);
        Some(self.close_on_error(scores)?[detection.class])
    }

    fn close_on_error<T>(&mut self, outcome: Result<T, inference::Error>) -> Option<T> {
        let problem = match outcome {
            Ok(value) => return Some(value),
            Err(error) => error.to_string(),
        };
        if self.logged != problem {
            tracing::error!(
                "the verifier does not work: {problem}. Alarms go on without it, at stricter thresholds"
            );
        }
        (self.verifier, self.logged) = (None, problem);
        None
    }
}
