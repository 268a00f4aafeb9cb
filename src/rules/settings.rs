//! The thresholds, and their defaults.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use crate::detection::{Class, Detection, PerClass};

pub type Rules = PerClass<ClassRules>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassRules {
    pub min_confidence: f32,
    pub min_area_ratio: f32,
    pub persist: Duration,
    pub clear_after: Duration,
    pub medium_area_ratio: f32,
    pub high_area_ratio: f32,
    pub medium_after: Duration,
    pub high_after: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Default for Rules {
    fn default() -> Self {
        let fire = ClassRules {
            min_confidence: 0.25,
            min_area_ratio: 0.0001,
            persist: Duration::from_secs(3),
            clear_after: Duration::from_secs(30),
            medium_area_ratio: 0.02,
            high_area_ratio: 0.1,
            medium_after: Duration::from_secs(30),
            high_after: Duration::from_secs(120),
        };
        Self::from_fn(|class| match class {
            Class::Fire => fire,
            // The same fire's smoke fills far more of the picture than its flames do.
            Class::Smoke => ClassRules {
                min_area_ratio: 0.001,
                medium_area_ratio: 0.1,
                high_area_ratio: 0.4,
                ..fire
            },
        })
    }
}

impl Rules {
    /// Below this, no rule looks at a detection.
    pub fn lowest_confidence(&self) -> f32 {
        self[Class::Fire].min_confidence.min(self[Class::Smoke].min_confidence)
    }
}

impl ClassRules {
    pub(super) fn admits(&self, detection: &Detection) -> bool {
        detection.confidence >= self.min_confidence && detection.rect.area() >= self.min_area_ratio
    }

    pub(super) fn severity(&self, area_ratio: f32, duration: Duration) -> Severity {
        if area_ratio >= self.high_area_ratio || duration >= self.high_after {
            Severity::High
        } else if area_ratio >= self.medium_area_ratio || duration >= self.medium_after {
            Severity::Medium
        } else {
            Severity::Low
        }
    }
}
