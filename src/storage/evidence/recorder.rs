//! Gathers the evidence for one camera's incidents: a snapshot, a clip and a trace for each.

use std::time::Duration;

use uuid::Uuid;

use super::clip::ClipRecording;
use super::snapshot::Snapshot;
use super::trace::Trace;
use super::writer::EvidenceWriter;
use crate::domain::decision::{Decision, IncidentReport, Stage};
use crate::domain::detection::{Class, Detection, PerClass};
use crate::domain::event::Event;
use crate::rules::RuleEngine;
use crate::storage::journal::Write;
use crate::video::{Frame, SharedBuffer};

const SAVE_TRACES_EVERY: Duration = Duration::from_secs(5);
/// Resets in quick succession each start a clip, and must not pile up video in memory.
const MAX_CLIPS: usize = 4;
/// A drill shows a frame only if it is younger than this, so that a dead camera does not look alive.
const MAX_DRILL_FRAME_AGE: Duration = Duration::from_secs(10);

pub struct EvidenceRecorder {
    writer: EvidenceWriter,
    buffer: SharedBuffer,
    latest_frame: Option<Frame>,
    /// Each class's trace, with the id of its incident once there is one.
    traces: PerClass<(Trace, Option<Uuid>)>,
    traces_saved_at: Duration,
    /// Clips that wait for the video after their alarm.
    clips: Vec<ClipRecording>,
    journal_writes: Vec<Write>,
}

impl EvidenceRecorder {
    pub fn new(writer: EvidenceWriter) -> Self {
        Self {
            writer,
            buffer: SharedBuffer::default(),
            latest_frame: None,
            traces: PerClass::default(),
            traces_saved_at: Duration::ZERO,
            clips: Vec::new(),
            journal_writes: Vec::new(),
        }
    }

    /// Cuts clips from this buffer from now on. Call [`Self::flush`] first.
    pub fn use_buffer(&mut self, buffer: SharedBuffer) {
        self.buffer = buffer;
    }

    /// The frame that was analysed last.
    pub fn latest_frame(&self) -> Option<&Frame> {
        self.latest_frame.as_ref()
    }

    pub fn set_latest_frame(&mut self, frame: Frame) {
        self.latest_frame = Some(frame);
    }

    /// Adds the most confident box of each class in the frame that `rules` judged last.
    pub fn extend_traces(&mut self, at: Duration, rules: &RuleEngine) {
        for class in Class::ALL {
            let best = (rules.assessments().map(|assessment| assessment.candidate.detection))
                .filter(|detection| detection.class == class)
                .max_by(|a, b| a.confidence.total_cmp(&b.confidence));
            self.traces[class].0.add(at, best);
        }
    }

    /// Starts or ends the evidence that an event calls for.
    pub fn record(&mut self, now: Duration, event: &Event, rules: &RuleEngine) {
        let Decision::Incident(stage, report) = &event.decision else { return };
        let class = report.detection.class;
        match stage {
            Stage::Alarm if event.is_drill() => self.record_drill(now, event, rules),
            _ if event.is_drill() => {}
            Stage::Cleared => {
                self.save_traces();
                self.traces[class] = Default::default();
            }
            Stage::Alarm | Stage::Escalated => {
                let new_incident = event.incident().filter(|_| *stage == Stage::Alarm);
                if let Some(incident) = new_incident {
                    self.begin_incident(incident, report);
                }
                let boxes = (rules
                    .tracks()
                    .filter(|track| track.in_alarm && track.in_latest_frame))
                .map(|track| Detection { rect: track.rect, ..track.latest.candidate.detection });
                let title = class.name().to_uppercase();
                self.snapshot(&event.camera, &title, boxes.collect(), new_incident);
            }
        }
    }

    fn record_drill(&self, now: Duration, event: &Event, rules: &RuleEngine) {
        let is_live = self.latest_frame().is_some_and(|frame| now < frame.at + MAX_DRILL_FRAME_AGE);
        // A drill takes no snapshot during a real alarm, whose snapshot it would replace on the
        // broker.
        let state = rules.alarm_state();
        if is_live && !state.fire && !state.smoke {
            self.snapshot(&event.camera, "DRILL", Vec::new(), event.incident());
        }
    }

    fn begin_incident(&mut self, incident: Uuid, report: &IncidentReport) {
        let Some(alarm_at) = self.latest_frame().map(|frame| frame.at) else { return };
        let (trace, id) = &mut self.traces[report.detection.class];
        trace.begin(alarm_at, report.duration);
        *id = Some(incident);
        self.save_traces();
        if self.clips.len() == MAX_CLIPS {
            self.writer.clip(self.clips.remove(0));
        }
        let clip = ClipRecording::start(incident, &self.buffer.lock(), alarm_at, report.duration);
        self.clips.push(clip);
    }

    fn snapshot(&self, camera: &str, title: &str, boxes: Vec<Detection>, keep_as: Option<Uuid>) {
        let Some(frame) = self.latest_frame.clone() else { return };
        let heading =
            format!("{title}  {camera}  {}", jiff::ZonedDateTime::now().strftime("%F %T"));
        self.writer.snapshot(Snapshot { camera: camera.into(), frame, heading, boxes, keep_as });
    }

    /// Stores each clip that is complete at `now`, and the traces if they are due.
    pub fn tick(&mut self, now: Duration) {
        self.store_complete_clips(now);
        if now >= self.traces_saved_at + SAVE_TRACES_EVERY {
            self.traces_saved_at = now;
            self.save_traces();
        }
    }

    /// Stores all clips and traces, complete or not, because the video is about to stop.
    pub fn flush(&mut self) {
        self.store_complete_clips(Duration::MAX);
        self.save_traces();
    }

    fn store_complete_clips(&mut self, now: Duration) {
        let is_complete = |clip: &mut ClipRecording| clip.extend(&self.buffer.lock(), now);
        self.clips.extract_if(.., is_complete).for_each(|clip| self.writer.clip(clip));
    }

    fn save_traces(&mut self) {
        self.journal_writes.extend(self.traces.iter().filter_map(|(trace, incident)| {
            Some(Write::Trace { incident: incident.as_ref()?.to_string(), rows: trace.rows()? })
        }));
    }

    /// The traces to save. They must reach the journal after the events of their incidents.
    pub fn take_journal_writes(&mut self) -> Vec<Write> {
        std::mem::take(&mut self.journal_writes)
    }
}
