//! Gathers the evidence for one camera's incidents.

use std::time::Duration;

use uuid::Uuid;

use super::Ledger;
use super::docket::Docket;
use crate::daemon::hub::Feed;
use crate::detection::{Class, Detection, PerClass};
use crate::evidence::{Collector, Recording, Snapshot, Trace};
use crate::journal::Write;
use crate::rules::{Decision, Stage};
use crate::source::Frame;

const SAVE_TRACE_EVERY: Duration = Duration::from_secs(5);
/// Resets in quick succession must not pile up video.
const MAX_RECORDINGS: usize = 4;

pub(super) struct Witness {
    /// The frame that was analysed last.
    pub latest: Option<Frame>,
    /// Each with its incident, once there is one.
    traces: PerClass<(Trace, Option<Uuid>)>,
    saved_at: Duration,
    recordings: Vec<Recording>,
}

impl Witness {
    pub fn new() -> Self {
        let traces = PerClass::from_fn(|_| Default::default());
        Self { latest: None, traces, saved_at: Duration::ZERO, recordings: Vec::new() }
    }

    /// Call it once the rules have judged a frame in full.
    pub fn trace(&mut self, at: Duration, docket: &Docket) {
        for class in Class::ALL {
            let boxes = docket.judge.boxes().map(|weighed| weighed.sighting.seen);
            let best = boxes
                .filter(|seen| seen.class == class)
                .max_by(|a, b| a.confidence.total_cmp(&b.confidence));
            self.traces[class].0.add(at, best);
        }
    }

    pub fn attend(
        &mut self,
        decision: &Decision,
        feed: &Feed,
        docket: &Docket,
        ledger: &mut Ledger,
        collector: &Collector,
    ) {
        let Decision::Incident(stage, report) = decision else { return };
        let class = report.seen.class;
        if *stage == Stage::Cleared {
            self.save_traces(ledger);
            self.traces[class] = Default::default();
            return;
        }
        let Some(frame) = &self.latest else { return };
        let incident = (*stage == Stage::Alarm).then_some(docket.stamper.incidents[class]);
        if let Some(incident) = incident {
            self.traces[class].0.begin(frame.at, report.duration);
            self.traces[class].1 = Some(incident);
            if self.recordings.len() == MAX_RECORDINGS {
                collector.clip(self.recordings.remove(0));
            }
            self.recordings.push(Recording::start(
                incident,
                &feed.reel.lock(),
                frame.at,
                report.duration,
            ));
            self.save_traces(ledger);
        }
        let burning = docket.judge.tracks().filter(|track| track.burning && track.seen_now);
        let boxes =
            burning.map(|track| Detection { rect: track.place, ..track.latest.sighting.seen });
        self.photograph(
            &feed.id,
            &class.name().to_uppercase(),
            boxes.collect(),
            incident,
            collector,
        );
    }

    pub fn photograph(
        &self,
        camera: &str,
        what: &str,
        boxes: Vec<Detection>,
        keep_as: Option<Uuid>,
        collector: &Collector,
    ) {
        let Some(frame) = self.latest.clone() else { return };
        let heading = format!("{what}  {camera}  {}", jiff::ZonedDateTime::now().strftime("%F %T"));
        collector.snapshot(Snapshot { camera: camera.into(), frame, heading, boxes, keep_as });
    }

    fn save_traces(&self, ledger: &mut Ledger) {
        for (trace, incident) in Class::ALL.map(|class| &self.traces[class]) {
            if let Some((incident, rows)) = incident.zip(trace.rows()) {
                ledger.write(Write::Trace { incident: incident.to_string(), rows });
            }
        }
    }

    /// With a `now` of the end of time, it stores what there is.
    pub fn tick(&mut self, now: Duration, feed: &Feed, ledger: &mut Ledger, collector: &Collector) {
        let is_whole = |recording: &mut Recording| recording.extend(&feed.reel.lock(), now);
        self.recordings.extract_if(.., is_whole).for_each(|recording| collector.clip(recording));
        if now >= self.saved_at.saturating_add(SAVE_TRACE_EVERY) {
            self.saved_at = if now == Duration::MAX { Duration::ZERO } else { now };
            self.save_traces(ledger);
        }
    }
}
