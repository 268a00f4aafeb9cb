//! Whether one candidate is evidence of a fire.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::policy::Policy;
use super::settings::ClassRules;
use super::zones_and_masks::ActiveZones;
use crate::domain::detection::Candidate;

/// A detection with this share of `min_confidence` can wake a dozing camera.
const NEAR_MISS: f32 = 0.65;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The detection is confident, and its content changes.
    Counts,
    /// The detection is faint or comes from the close look, but its content changes a lot. It
    /// counts only while its track stays in one place.
    CountsInPlace,
    Masked,
    TooSmall,
    TooFaint,
    /// The content does not change, as with lamps, posters, sunsets and fog.
    Still,
    /// The content changes, but too little for such a faint detection.
    TooSteady,
}

impl Verdict {
    /// A candidate whose change is not known yet is given the benefit of the doubt.
    fn of(candidate: &Candidate, rules: &ClassRules) -> Self {
        let Candidate { detection, change, from_close_look, .. } = *candidate;
        let changes =
            |least| rules.min_change == 0.0 || change.is_none_or(|change| change >= least);
        let floor = if from_close_look { rules.close_confidence() } else { rules.min_confidence };
        if detection.confidence < floor {
            Self::TooFaint
        } else if detection.rect.area() < rules.min_area_ratio {
            Self::TooSmall
        } else if !changes(rules.min_change) {
            Self::Still
        } else if detection.confidence >= rules.sure_confidence && !from_close_look {
            Self::Counts
        } else if changes(rules.faint_change) {
            Self::CountsInPlace
        } else {
            Self::TooSteady
        }
    }

    pub fn counts(self) -> bool {
        matches!(self, Self::Counts | Self::CountsInPlace)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Counts => "counts",
            Self::CountsInPlace => "counts in place",
            Self::Masked => "masked",
            Self::TooSmall => "too small",
            Self::TooFaint => "too faint",
            Self::Still => "still",
            Self::TooSteady => "faint, and changes too little",
        })
    }
}

/// A candidate, with the zone that it lies in and the verdict of that zone's rules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    pub candidate: Candidate,
    pub zone: Option<Arc<str>>,
    pub verdict: Verdict,
}

impl Assessment {
    pub(super) fn new(candidate: Candidate, policy: &Policy, active: &ActiveZones) -> Self {
        let class = candidate.detection.class;
        let zone = policy.zone_of(&candidate.detection, |zone| active.includes(zone));
        let rules = zone.map_or(Some(policy.rules[class]), |zone| zone.rules[class]);
        let verdict = rules.map_or(Verdict::Masked, |rules| Verdict::of(&candidate, &rules));
        Self { candidate, zone: zone.map(|zone| zone.name.clone()), verdict }
    }

    /// The rules for the candidate's place. They are looked up at each use and never copied, so
    /// that a changed setting applies at once.
    pub(super) fn rules<'a>(&self, policy: &'a Policy) -> &'a ClassRules {
        policy.rules_in(self.zone.as_deref(), self.candidate.detection.class)
    }

    /// Whether the rules at the candidate's place latch an alarm. A zone that has just been removed,
    /// or has become a mask, latches nothing: masking the cause of a false alarm must end that alarm.
    pub(super) fn is_latched(&self, policy: &Policy) -> bool {
        let rules = policy.own_rules(self.zone.as_deref(), self.candidate.detection.class);
        rules.is_some_and(|rules| rules.latch)
    }

    /// Whether the candidate may be a fire that only looks still because the video has frozen.
    pub(super) fn may_be_frozen_fire(&self) -> bool {
        self.candidate.picture_is_still && self.verdict != Verdict::Masked
    }

    /// Whether the candidate is a reason to wake a dozing camera. A single keyframe shows little,
    /// so a detection that is slightly too faint also qualifies if it changes as a flame does.
    pub(super) fn is_suspicious(&self, policy: &Policy) -> bool {
        let Candidate { detection, change, from_close_look, .. } = self.candidate;
        let rules = self.rules(policy);
        let is_near_miss = self.verdict == Verdict::TooFaint
            && !from_close_look
            && detection.confidence >= NEAR_MISS * rules.min_confidence;
        self.verdict.counts() || (is_near_miss && change >= Some(rules.faint_change))
    }
}
