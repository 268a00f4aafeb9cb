//! The persistence rule. A track is a place where detections of one class keep appearing. It gains
//! evidence while they do and loses evidence while they don't, and raises an alarm when it is full.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::policy::Policy;
use super::recognition::Recognition;
use super::verdict::{Assessment, Verdict};
use crate::domain::detection::Detection;
use crate::domain::geometry::Rect;

pub(super) const MAX_TRACKS: usize = 64;
/// Two boxes are the same place if they have this share of the smaller one in common.
const MIN_OVERLAP: f32 = 0.3;
/// Boxes are grown by this share of the picture before they are compared, because the box around a
/// tiny flame can jump by more than its own size.
const MATCH_MARGIN: f32 = 0.01;
/// Each second without a detection removes this many seconds of evidence, so a flame that is
/// detected half of the time still alarms.
const DECAY: f64 = 0.5;
/// A track is kept for this long after its last detection, however little evidence it has.
const GRACE: Duration = Duration::from_secs(1);
/// The time constant with which a track's box follows the detections.
const SMOOTHING_S: f32 = 0.5;
/// The time constant with which a track's anchor follows its box.
const ANCHOR_SMOOTHING_S: f32 = 2.0;
/// A track is travelling if its box overlaps its anchor by less than this. A box that only grows
/// still covers its anchor, so a spreading fire does not count as travelling.
const MIN_ANCHOR_OVERLAP: f32 = 0.6;
/// Evidence counts as full slightly below 1, because a sum of time steps has rounding errors.
const FULL: f64 = 1.0 - 1e-9;
/// A track keeps its camera awake once it has had this many seconds of evidence.
const KEEPS_AWAKE_S: f64 = 0.35;
/// The verifier first sees a track this many seconds before its evidence is full, so that its
/// second look, which an alarm needs, costs no time.
const FIRST_CHECK_LEAD_S: f64 = 1.5;
/// A place in alarm is calm while it changes by less than this share of its contrast.
const CALM: f32 = 0.1;

/// How well two boxes match, from 0 to 1. None if they are different places.
pub(super) fn same_place(a: Rect, b: Rect) -> Option<f32> {
    let (a, b) = (a.grown(MATCH_MARGIN), b.grown(MATCH_MARGIN));
    (a.overlap(b) >= MIN_OVERLAP).then(|| a.iou(b))
}

/// How far the picture can be trusted to show a fire. Time counts toward clearing an alarm only
/// while the fire would be seen if it still burnt.
#[derive(Clone, Copy)]
pub(super) enum Visibility {
    Clear,
    /// The video may be frozen, in which case a fire looks like a still object.
    MaybeFrozen,
    /// The picture is dark, covered or blurred, or the camera points elsewhere.
    Blind,
}

/// Whether the place of a track in alarm is plainly in view.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum View {
    /// The picture's quality has not been measured since the last detection.
    Unchecked,
    Clear,
    Hidden,
}

/// One frame, as the tracks of one class need to know it.
pub(super) struct TrackingFrame<'a> {
    /// The frame's time, counted in analysed video, which leaves out gaps.
    pub at: Duration,
    /// The time that the frame stands for.
    pub step: Duration,
    pub assessments: &'a [Assessment],
    pub visibility: Visibility,
    /// The incident has pictures by which to tell whether a place is in view.
    pub can_check_view: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Track {
    /// Unique among the tracks of one class on one camera.
    pub id: u64,
    /// The detections' box, smoothed so that one stray box neither moves the track nor raises the
    /// severity.
    pub rect: Rect,
    /// Where the track has been for the last few seconds.
    anchor: Rect,
    pub latest: Assessment,
    /// When the present evidence began to build, in analysed video.
    pub(super) onset: Duration,
    /// The time from the onset to the latest detection.
    #[serde(default)]
    pub(super) age: Duration,
    /// From 0 to 1. Each detection adds its time step as a share of `persist` at its own place. A
    /// single box that strays out of a zone with a long `persist` therefore adds only a little.
    pub evidence: f64,
    /// The time for which the place has been visible with no detection in it.
    quiet_for: Duration,
    pub in_latest_frame: bool,
    /// The evidence has reached [`KEEPS_AWAKE_S`] at some time.
    keeps_awake: bool,
    /// The track has persisted, and belongs to the open incident.
    pub in_alarm: bool,
    /// What the verifier has said. None until it has been asked.
    pub recognition: Option<Recognition>,
    pub(super) view: View,
    is_calm: bool,
}

impl Track {
    fn new(id: u64, at: Duration, first: &Assessment) -> Self {
        Self {
            id,
            rect: first.candidate.detection.rect,
            anchor: first.candidate.detection.rect,
            latest: first.clone(),
            onset: at,
            age: Duration::ZERO,
            evidence: 0.0,
            quiet_for: Duration::ZERO,
            in_latest_frame: true,
            keeps_awake: false,
            in_alarm: false,
            recognition: None,
            view: View::Unchecked,
            is_calm: true,
        }
    }

    /// Headlights and hi-vis vests travel across the picture. So does a fire, on a camera that pans.
    pub fn is_travelling(&self) -> bool {
        self.rect.overlap(self.anchor) < MIN_ANCHOR_OVERLAP
    }

    /// Whether the evidence is full. Evidence gathered before there was an earlier frame to compare
    /// with takes effect only once the change has been measured.
    fn has_persisted(&self, policy: &Policy) -> bool {
        let rules = self.latest.rules(policy);
        (self.evidence >= FULL || rules.persist.is_zero())
            && (self.latest.candidate.change.is_some() || rules.min_change == 0.0)
    }

    /// Whether the track has persisted, and the verifier, if there is one, has accepted it.
    pub(super) fn is_proven(&self, policy: &Policy, has_verifier: bool) -> bool {
        let is_accepted =
            |known: &Recognition| known.is_accepted(self.latest.min_verifier_score(policy));
        self.has_persisted(policy)
            && (!has_verifier || self.recognition.as_ref().is_some_and(is_accepted))
    }

    /// Whether the latest frame shows a fire here that is in alarm, or should be.
    pub(super) fn is_confirmed(&self, policy: &Policy, has_verifier: bool) -> bool {
        self.in_latest_frame && (self.in_alarm || self.is_proven(policy, has_verifier))
    }

    /// Whether the verifier has turned the track down, for now.
    pub fn is_rejected(&self, policy: &Policy) -> bool {
        let is_rejected =
            |known: &Recognition| known.is_rejected(self.latest.min_verifier_score(policy));
        !self.in_alarm && self.recognition.as_ref().is_some_and(is_rejected)
    }

    /// Whether the track is on its way to an alarm.
    pub(super) fn is_building(&self, policy: &Policy, has_verifier: bool) -> bool {
        let is_serious = self.keeps_awake || self.latest.rules(policy).persist <= GRACE;
        let is_rejected = has_verifier && self.is_rejected(policy);
        is_serious && !is_rejected && !self.in_alarm && !self.is_proven(policy, has_verifier)
    }

    /// Whether the verifier should look at the track in the latest frame, whose time is `at`. A track
    /// in alarm is never asked about, so a rejection can't clear an incident.
    pub(super) fn needs_verifier(&self, policy: &Policy, at: Duration) -> bool {
        // Evidence that comes and goes may never fill, but keeps the camera awake until it is rejected.
        let persist = self.latest.rules(policy).persist.as_secs_f64();
        let age = if self.keeps_awake { self.age.as_secs_f64() } else { 0.0 };
        let seconds_left = persist - age.max(self.evidence * persist);
        let is_due = match &self.recognition {
            None => seconds_left <= FIRST_CHECK_LEAD_S,
            Some(known) => {
                let threshold = self.latest.min_verifier_score(policy);
                (self.has_persisted(policy) || seconds_left < 0.0)
                    && !known.is_accepted(threshold)
                    && known.is_due(at, &self.latest.candidate.detection, threshold)
            }
        };
        is_due && self.in_latest_frame && !self.in_alarm
    }

    /// The track's class and latest confidence, with its smoothed box.
    pub fn place(&self) -> Detection {
        Detection { rect: self.rect, ..self.latest.candidate.detection }
    }

    pub(super) fn note_change(&mut self, change: Option<f32>) {
        self.is_calm = change.is_none_or(|change| change < CALM);
    }

    fn match_score(&self, assessment: &Assessment) -> Option<f32> {
        same_place(self.rect, assessment.candidate.detection.rect)
    }

    /// The index of the candidate that best continues this track. A confident one comes first.
    fn best_match(&self, assessments: &[&Assessment]) -> Option<usize> {
        let rank =
            |a: &Assessment| Some(self.match_score(a)? + f32::from(a.verdict == Verdict::Counts));
        let ranks = assessments.iter().enumerate().filter_map(|(index, a)| Some((index, rank(a)?)));
        ranks.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }

    fn add_evidence(&mut self, policy: &Policy, seconds: f64) {
        let persist = self.latest.rules(policy).persist.as_secs_f64().max(f64::MIN_POSITIVE);
        self.evidence = (self.evidence + seconds / persist).clamp(0.0, 1.0);
        self.keeps_awake |= self.evidence * persist >= KEEPS_AWAKE_S;
    }

    fn hit(&mut self, policy: &Policy, frame: &TrackingFrame, assessment: &Assessment) {
        if self.evidence == 0.0 && !self.in_latest_frame {
            self.onset = frame.at.saturating_sub(frame.step);
        }
        self.age = frame.at.saturating_sub(self.onset);
        let share = |time_constant: f32| 1.0 - (-frame.step.as_secs_f32() / time_constant).exp();
        self.rect = self.rect.toward(assessment.candidate.detection.rect, share(SMOOTHING_S));
        self.anchor = self.anchor.toward(self.rect, share(ANCHOR_SMOOTHING_S));
        self.latest = assessment.clone();
        let travel_weight = f64::from(assessment.rules(policy).travel_weight);
        let rate = match assessment.verdict {
            _ if !self.is_travelling() || travel_weight == 1.0 => 1.0,
            Verdict::Counts => travel_weight,
            _ => -DECAY,
        };
        self.add_evidence(policy, rate * frame.step.as_secs_f64());
        (self.quiet_for, self.view, self.in_latest_frame) = (Duration::ZERO, View::Unchecked, true);
    }

    fn miss(&mut self, policy: &Policy, frame: &TrackingFrame) {
        self.add_evidence(policy, -DECAY * frame.step.as_secs_f64());
        let is_frozen_here =
            |a: &Assessment| a.may_be_frozen_fire() && self.match_score(a).is_some();
        let may_be_hidden = match frame.visibility {
            Visibility::Clear => false,
            Visibility::MaybeFrozen => frame.assessments.iter().any(is_frozen_here),
            Visibility::Blind => true,
        };
        let may_still_burn = may_be_hidden || self.view == View::Hidden || !self.is_calm;
        if !(self.in_alarm && may_still_burn) {
            self.quiet_for += frame.step;
        }
        self.in_latest_frame = false;
    }

    fn has_expired(&self, policy: &Policy, frame: &TrackingFrame) -> bool {
        match self {
            Self { in_latest_frame: true, .. } => false,
            Self { in_alarm: true, .. } => {
                self.quiet_for >= self.latest.rules(policy).clear_after
                    && (self.view == View::Clear || !frame.can_check_view)
            }
            _ => self.quiet_for > GRACE && self.evidence <= 0.0,
        }
    }
}

/// The tracks of one class on one camera.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tracker {
    pub tracks: Vec<Track>,
    last_id: u64,
}

impl Tracker {
    pub fn is_in_alarm(&self) -> bool {
        self.tracks.iter().any(|track| track.in_alarm)
    }

    /// Gives each track its best candidate, and starts a track for each candidate that is left.
    pub fn advance(&mut self, policy: &Policy, frame: &TrackingFrame) {
        let counting = Vec::from_iter(frame.assessments.iter().filter(|a| a.verdict.counts()));
        // The strongest track chooses first. A weaker one that wants the same candidate is a
        // duplicate of it, and is dropped.
        self.tracks
            .sort_by(|a, b| b.in_alarm.cmp(&a.in_alarm).then(b.evidence.total_cmp(&a.evidence)));
        let mut claimed = vec![false; counting.len()];
        self.tracks.retain_mut(|track| {
            match track.best_match(&counting) {
                Some(index) if claimed[index] => return false,
                Some(index) => {
                    claimed[index] = true;
                    track.hit(policy, frame, counting[index]);
                }
                None => track.miss(policy, frame),
            }
            !track.has_expired(policy, frame)
        });
        let unclaimed = counting.into_iter().zip(claimed).filter(|(_, claimed)| !claimed);
        for (assessment, _) in unclaimed.take(MAX_TRACKS.saturating_sub(self.tracks.len())) {
            self.last_id += 1;
            self.tracks.push(Track::new(self.last_id, frame.at, assessment));
        }
    }
}
