//! Whether one box is evidence of a fire.

use std::fmt;
use std::sync::Arc;

use super::settings::ClassRules;
use crate::detection::Sighting;

const NEARLY: f32 = 0.65;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is confident, and it changes.
    Counts,
    /// It is faint or from a close look, but changes much, so it counts while it stays in one place.
    CountsInPlace,
    Masked,
    TooSmall,
    TooFaint,
    /// Lamps, posters, sunsets and fog hold still.
    Still,
    /// It changes, but too little for so faint a box.
    TooSteady,
}

impl Verdict {
    /// `rules` is none under a mask. A change that is not yet known passes for now.
    pub(super) fn of(sighting: &Sighting, rules: Option<&ClassRules>) -> Self {
        let Some(rules) = rules else { return Self::Masked };
        let Sighting { seen, change, close, .. } = *sighting;
        let changes =
            |least| rules.min_change == 0.0 || change.is_none_or(|change| change >= least);
        let floor = if close { rules.close_confidence() } else { rules.min_confidence };
        if seen.confidence < floor {
            Self::TooFaint
        } else if seen.rect.area() < rules.min_area_ratio {
            Self::TooSmall
        } else if !changes(rules.min_change) {
            Self::Still
        } else if seen.confidence >= rules.sure_confidence && !close {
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

/// A box, with the rules for where it is and what they make of it.
#[derive(Clone, Debug)]
pub struct Weighed {
    pub sighting: Sighting,
    pub zone: Option<Arc<str>>,
    pub rules: ClassRules,
    pub verdict: Verdict,
}

impl Weighed {
    /// A fire on a frozen picture looks still, and that must not clear its alarm.
    pub(super) fn holds_alarm(&self) -> bool {
        self.sighting.frozen && self.verdict != Verdict::Masked
    }

    /// It counts, or is a little too faint and changes as flame does. One glance sees little.
    pub(super) fn is_suspicious(&self) -> bool {
        let Sighting { seen, change, close, .. } = self.sighting;
        let is_nearly = self.verdict == Verdict::TooFaint
            && !close
            && seen.confidence >= NEARLY * self.rules.min_confidence;
        self.verdict.counts() || (is_nearly && change >= Some(self.rules.faint_change))
    }

    /// There was earlier video to compare it with, or none is needed.
    pub(super) fn is_verified(&self) -> bool {
        self.sighting.change.is_some() || self.rules.min_change == 0.0
    }
}
