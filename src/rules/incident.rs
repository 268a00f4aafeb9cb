//! One fire is one incident: `alarm`, perhaps `escalated`, then `cleared`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::clear_view::ClearViews;
use super::persistence::{Track, Tracker, TrackingFrame, View, Visibility};
use super::policy::Policy;
use super::verdict::Assessment;
use super::zones_and_masks::ActiveZones;
use crate::analysis::picture_quality::PictureQuality;
use crate::domain::decision::{Decision, IncidentReport, Severity, Stage};

/// A fire is in a new place if it is further than this from every track that is in alarm, as a
/// share of the picture's width or height.
const NEW_PLACE_DISTANCE: f32 = 0.1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Incident {
    latest: IncidentReport,
    /// When the first evidence appeared, in analysed video.
    onset: Duration,
    /// Only a reset ends the incident.
    latched: bool,
    /// The incident has been snoozed, so it alarms anew if it still burns when the snooze ends.
    snoozed: bool,
}

/// All that the rules know about one class on one camera. At most one incident is open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ClassState {
    pub tracker: Tracker,
    pub active_zones: ActiveZones,
    incident: Option<Incident>,
    /// How the scene looked when its places went into alarm. Empty while none is in alarm.
    clear_views: ClearViews,
    /// The length of all analysed video. Tracks and incidents are timed by this clock, so that a
    /// gap in the video counts toward neither an alarm, nor its severity, nor clearing it.
    analysed: Duration,
}

impl ClassState {
    pub fn has_incident(&self) -> bool {
        self.incident.is_some()
    }

    /// The `cleared` that the open incident would end with.
    pub fn clearing(&self) -> Option<Decision> {
        Some(Decision::Incident(Stage::Cleared, self.incident.as_ref()?.latest.clone()))
    }

    /// Updates the tracks with a frame that stands for `step` of video.
    pub fn track(
        &mut self,
        policy: &Policy,
        step: Duration,
        assessments: &[Assessment],
        visibility: Visibility,
    ) {
        self.analysed += step;
        let can_check_view = !self.clear_views.is_empty();
        let frame =
            TrackingFrame { at: self.analysed, step, assessments, visibility, can_check_view };
        self.tracker.advance(policy, &frame);
    }

    /// Keeps the pictures by which the places in alarm will be judged to be in view, or drops them.
    pub fn keep_clear_views(&mut self, views: impl FnOnce() -> ClearViews) {
        if !self.tracker.is_in_alarm() {
            self.clear_views = ClearViews::default();
        } else if self.clear_views.is_empty() {
            self.clear_views = views();
        }
    }

    /// A new source shows another scene, which will never look like the old one.
    pub fn forget_views(&mut self) {
        self.clear_views = ClearViews::default();
    }

    pub fn check_views(&mut self, quality: &PictureQuality) {
        let is_undetected = |track: &&mut Track| track.in_alarm && !track.in_latest_frame;
        for track in self.tracker.tracks.iter_mut().filter(is_undetected) {
            let is_clear =
                self.clear_views.is_empty() || self.clear_views.show(track.rect, quality);
            track.view = if is_clear { View::Clear } else { View::Hidden };
        }
    }

    /// Opens, escalates or clears the incident, as the tracks call for. During a snooze an incident
    /// can only clear.
    pub fn decide(
        &mut self,
        policy: &Policy,
        is_snoozed: bool,
        has_verifier: bool,
    ) -> Vec<Decision> {
        let is_out = !self.tracker.is_in_alarm();
        let mut decisions = Vec::from_iter(self.clear_if(|incident| is_out && !incident.latched));
        if is_snoozed {
            self.note_snooze();
            return decisions;
        }
        let still_burns =
            self.tracker.tracks.iter().any(|track| track.is_confirmed(policy, has_verifier));
        decisions.extend(self.clear_if(|incident| incident.snoozed && still_burns));
        // Largest first, so that the alarm shows the main fire.
        self.tracker.tracks.sort_by(|a, b| b.rect.area().total_cmp(&a.rect.area()));
        for index in 0..self.tracker.tracks.len() {
            if self.tracker.tracks[index].is_confirmed(policy, has_verifier) {
                decisions.extend(self.add_to_incident(policy, index, has_verifier));
            }
        }
        decisions
    }

    pub fn note_snooze(&mut self) {
        if let Some(incident) = &mut self.incident {
            incident.snoozed = true;
        }
    }

    /// Latches the open incident if the rules at any of its places ask for that.
    pub fn apply_latch(&mut self, policy: &Policy) {
        if let Some(incident) = &mut self.incident {
            let mut in_alarm = self.tracker.tracks.iter().filter(|track| track.in_alarm);
            incident.latched |= in_alarm.any(|track| track.latest.is_latched(policy));
        }
    }

    /// Ends the incident. A fire that still burns starts from no evidence, and alarms again.
    pub fn reset(&mut self) -> Option<Decision> {
        self.tracker.tracks.retain(|track| !track.in_alarm);
        self.clear_if(|_| true)
    }

    fn clear_if(&mut self, condition: impl FnOnce(&mut Incident) -> bool) -> Option<Decision> {
        let incident = self.incident.take_if(condition)?;
        Some(Decision::Incident(Stage::Cleared, incident.latest))
    }

    /// Updates the incident with the confirmed track at `index`, or opens one for that track.
    fn add_to_incident(
        &mut self,
        policy: &Policy,
        index: usize,
        has_verifier: bool,
    ) -> Option<Decision> {
        let track = &self.tracker.tracks[index];
        let surroundings = track.rect.grown(NEW_PLACE_DISTANCE);
        let mut in_alarm = self.tracker.tracks.iter().filter(|other| other.in_alarm);
        let is_new_place = in_alarm.all(|other| surroundings.shared_area(other.rect) == 0.0);

        let (open, rules) = (self.incident.as_ref(), track.latest.rules(policy));
        let detection = track.latest.candidate.detection;
        let onset = open.map_or(track.onset, |incident| incident.onset);
        let duration = self.analysed.saturating_sub(onset);
        let area = track.rect.area().min(detection.rect.area());
        let before = open.map(|incident| incident.latest.severity);
        let severity = rules.severity(area, duration).max(before.unwrap_or(Severity::Low));
        let report = IncidentReport {
            detection: track.place(),
            severity,
            duration,
            zone: track.latest.zone.clone(),
            verifier_score: track
                .recognition
                .as_ref()
                .filter(|_| has_verifier)
                .map(|known| known.score),
        };
        let latched = rules.latch || open.is_some_and(|incident| incident.latched);

        self.tracker.tracks[index].in_alarm = true;
        self.incident = Some(Incident { latest: report.clone(), onset, latched, snoozed: false });
        match before {
            None => Some(Decision::Incident(Stage::Alarm, report)),
            Some(before) if is_new_place || severity > before => {
                Some(Decision::Incident(Stage::Escalated, report))
            }
            Some(_) => None,
        }
    }
}
