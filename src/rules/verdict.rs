//! Whether one candidate is evidence of a fire.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::policy::{NEAR_MISS, Policy};
use super::settings::ClassRules;
use super::zones_and_masks::ActiveZones;
use crate::domain::detection::{Candidate, Class, Detection, Origin};

/// A doubtful candidate needs a verifier score this much of the way from the usual threshold to 1.
const DOUBT_MARGIN: f32 = 0.33;
/// A flame that the detector is very sure of needs only this share of the usual verifier score. So
/// does one from the close look, which has had to pass stricter rules, and is tiny in its crop.
const TRUSTED_SHARE: f32 = 0.65;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The detection is confident, and its content changes.
    Counts,
    /// The detection is faint or comes from the close look, but its content changes a lot. It
    /// counts only while its track stays in one place.
    CountsInPlace,
    /// The detector did not propose it, or it changes only by its `other_change`. It counts while
    /// its track stays in one place, and the verifier must be surer than usual.
    Doubtful,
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
    fn of(candidate: &Candidate, rules: &ClassRules, has_verifier: bool) -> Self {
        let Candidate { detection, change, other_change, origin, .. } = *candidate;
        let changes =
            |least| rules.min_change == 0.0 || change.is_none_or(|change| change >= least);
        let is_from_detector = origin != Origin::Flicker;
        let is_confident_enough = match origin {
            Origin::Detector => detection.confidence >= rules.least_confidence(has_verifier),
            Origin::CloseLook => detection.confidence >= rules.close_confidence(),
            Origin::Flicker => has_verifier && rules.accepts_flicker(),
        };
        let is_sure = origin == Origin::Detector && detection.confidence >= rules.sure_confidence;
        if !is_confident_enough {
            Self::TooFaint
        } else if detection.rect.area() < rules.min_area_ratio {
            Self::TooSmall
        } else if changes(rules.min_change) && is_sure {
            Self::Counts
        } else if changes(rules.min_change.max(rules.faint_change)) {
            if is_from_detector { Self::CountsInPlace } else { Self::Doubtful }
        } else if has_verifier && is_from_detector && other_change >= Some(rules.faint_change) {
            Self::Doubtful
        } else if changes(rules.min_change) {
            Self::TooSteady
        } else {
            Self::Still
        }
    }

    pub fn counts(self) -> bool {
        matches!(self, Self::Counts | Self::CountsInPlace | Self::Doubtful)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Counts => "counts",
            Self::CountsInPlace => "counts in place",
            Self::Doubtful => "doubtful",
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
    pub(super) fn new(
        candidate: Candidate,
        policy: &Policy,
        active: &ActiveZones,
        has_verifier: bool,
    ) -> Self {
        let class = candidate.detection.class;
        let zone = policy.zone_of(&candidate.detection, |zone| active.includes(zone));
        let rules = zone.map_or(Some(policy.rules[class]), |zone| zone.rules[class]);
        let verdict =
            rules.map_or(Verdict::Masked, |rules| Verdict::of(&candidate, &rules, has_verifier));
        Self { candidate, zone: zone.map(|zone| zone.name.clone()), verdict }
    }

    /// The rules for the candidate's place. They are looked up at each use and never copied, so
    /// that a changed setting applies at once.
    pub(super) fn rules<'a>(&self, policy: &'a Policy) -> &'a ClassRules {
        policy.rules_in(self.zone.as_deref(), self.candidate.detection.class)
    }

    /// The score that the verifier must give the candidate.
    pub(super) fn min_verifier_score(&self, policy: &Policy) -> f32 {
        let (rules, Candidate { detection, origin, .. }) = (self.rules(policy), self.candidate);
        let faint = rules.faint_verifier_score.max(rules.min_verifier_score);
        let is_plain_flame =
            detection.class == Class::Fire && detection.confidence >= 2.0 * rules.sure_confidence;
        match self.verdict {
            Verdict::Doubtful => faint + DOUBT_MARGIN * (1.0 - faint),
            _ if origin == Origin::CloseLook || is_plain_flame => {
                TRUSTED_SHARE * rules.min_verifier_score
            }
            _ if detection.confidence < rules.sure_confidence => faint,
            _ => rules.min_verifier_score,
        }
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

    /// Whether the candidate may be a fire that only looks still because its video is on a loop.
    pub(super) fn may_be_looping_fire(&self, policy: &Policy) -> bool {
        let Detection { class, confidence, .. } = self.candidate.detection;
        class == Class::Fire
            && self.verdict == Verdict::Still
            && confidence >= self.rules(policy).sure_confidence
    }

    /// Whether the candidate is a reason to wake a dozing camera. A single keyframe shows little,
    /// so a detection that is slightly too faint also qualifies if it changes as a flame does.
    pub(super) fn is_suspicious(&self, policy: &Policy) -> bool {
        let Candidate { detection, change, origin, .. } = self.candidate;
        let rules = self.rules(policy);
        let is_near_miss = self.verdict == Verdict::TooFaint
            && origin == Origin::Detector
            && detection.confidence >= NEAR_MISS * rules.least_confidence(false);
        self.verdict.counts() || (is_near_miss && change >= Some(rules.faint_change))
    }
}
