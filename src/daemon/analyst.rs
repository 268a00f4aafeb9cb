//! A thread that decodes and analyses whichever camera's turn it is, and proves its detector.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::crew::{Seat, Shop};
use super::hub::{Analysis, Feed, Hub, LATE, Report};
use super::inbox::{Rank, Turn};
use crate::detect::Detector;
use crate::rules::Observation;
use crate::source::Frame;
use crate::watch::{self, Watch};

const SELF_TEST_EVERY: Duration = Duration::from_secs(60);
/// After a frame has failed, the next self-test comes this soon after the last.
const SELF_TEST_REST: Duration = Duration::from_secs(1);
const REOPEN_EVERY: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(5);
/// A wake starts less far back than this.
const FAR_BEHIND: Duration = Duration::from_secs(8);

pub(super) struct Analyst {
    pub hub: Arc<Hub>,
    pub shop: Arc<Shop>,
    pub seat: Arc<Seat>,
}

impl Analyst {
    pub fn run(self, mut detector: Option<Detector>) {
        let (mut tested_at, mut has_failed) = (Instant::now(), false);
        let is_dismissed = || self.shop.is_closed.load(Ordering::Relaxed);
        while !is_dismissed() {
            if let Some(better) = self.seat.replacement.lock().take() {
                detector = Some(better);
            }
            if detector.is_none() {
                detector = self.seat.busy(|| self.shop.reopen(&self.seat));
            }
            *self.seat.provider.lock() = detector.as_ref().map(Detector::provider);
            let Some(working) = &mut detector else {
                std::thread::park_timeout(REOPEN_EVERY);
                continue;
            };
            if tested_at.elapsed() >= if has_failed { SELF_TEST_REST } else { SELF_TEST_EVERY } {
                (tested_at, has_failed) = (Instant::now(), false);
                if let Err(error) = self.seat.busy(|| working.self_test()) {
                    tracing::error!("the detector on {} has failed: {error}", working.provider());
                    *self.seat.failed_on.lock() = Some(working.provider());
                    detector = None;
                }
            } else if let Some(turn) = self.hub.inbox.take(PATIENCE, is_dismissed) {
                has_failed |= !self.serve(&turn, working);
            }
        }
        // A camera that it has put back in line is now for those who take over.
        self.hub.inbox.interrupt();
    }

    /// Analyses one frame, if the camera has one. False if the detector failed on it.
    fn serve(&self, turn: &Turn<Arc<Feed>>, detector: &mut Detector) -> bool {
        let (feed, began) = (&turn.item, Instant::now());
        let _span = tracing::error_span!("camera", id = %feed.id).entered();
        let mut watch = feed.watch.lock();
        if let Some(policy) = feed.new_policy.lock().take() {
            watch.set_policy(&policy);
        }
        let next = self.seat.busy(|| watch.next(&feed.reel, turn.roused >= self.shop.seats));
        let (has_more, mut is_sound) = (!matches!(next, Ok(None)), true);
        let mut is_late = turn.waited >= LATE;
        match next {
            Ok(Some(frame)) => {
                is_late |= self.hub.epoch.elapsed() > frame.at + FAR_BEHIND;
                is_sound = self.analyse(feed, &mut watch, frame, detector, began);
            }
            Ok(None) => {}
            Err(error) => complain(feed, &error.into()),
        }
        // A frame that the detector failed on has still arrived.
        if is_late || !is_sound {
            self.hub.report(Report::Observed(feed.key, Observation::Late));
        }
        let rank = match (watch.is_urgent(), watch.is_awake()) {
            (true, true) => Rank::Roused,
            (true, false) => Rank::Urgent,
            (false, _) => Rank::Routine,
        };
        drop(watch);
        self.hub.inbox.done(feed.key, rank, has_more);
        is_sound
    }

    fn analyse(
        &self,
        feed: &Feed,
        watch: &mut Watch,
        frame: Frame,
        detector: &mut Detector,
        began: Instant,
    ) -> bool {
        let observations = match self.seat.busy(|| watch.look(&frame, detector)) {
            Ok(observations) => Some(observations),
            Err(error) => {
                complain(feed, &error);
                if matches!(error, watch::Error::Video(_)) {
                    return true;
                }
                None
            }
        };
        let (is_sound, (pace, answer)) = (observations.is_some(), oneshot::channel());
        if let Some(decoder) = watch.decoder().filter(|name| is_sound && is_news(feed, name)) {
            tracing::info!("decoding with {decoder}");
        }
        let analysis = Analysis {
            frame,
            observations,
            took: began.elapsed(),
            is_awake: watch.is_awake(),
            pace,
        };
        self.hub.report(Report::Analysed(feed.key, analysis));
        if let Ok(pace) = answer.blocking_recv() {
            watch.set_pace(pace);
        }
        is_sound
    }
}

fn is_news(feed: &Feed, message: &str) -> bool {
    std::mem::replace(&mut *feed.logged.lock(), message.into()) != message
}

fn complain(feed: &Feed, error: &watch::Error) {
    if is_news(feed, &error.to_string()) {
        tracing::error!("{error}");
    }
}
