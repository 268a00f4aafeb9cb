//! The thresholds of the `[rules.fire]` and `[rules.smoke]` tables, and their defaults.

use std::time::Duration;

use crate::domain::decision::Severity;
use crate::domain::detection::{Class, PerClass};

pub type Rules = PerClass<ClassRules>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassRules {
    pub min_confidence: f32,
    /// The least confidence while the verifier is off or has failed, if that is the higher of the two.
    pub unverified_confidence: f32,
    /// The verifier's score from which a place may alarm.
    pub min_verifier_score: f32,
    /// The same for a detection below `sure_confidence`, if that is the higher of the two.
    pub faint_verifier_score: f32,
    /// A detection below this confidence counts only if it changes by `faint_change` and stays in
    /// one place.
    pub sure_confidence: f32,
    pub min_area_ratio: f32,
    /// A detection that changes less than this is a still object. Zero lets still objects count.
    pub min_change: f32,
    pub faint_change: f32,
    /// The rate at which a confident detection adds evidence while its track travels across the
    /// picture. At 1, travel makes no difference.
    pub travel_weight: f32,
    pub persist: Duration,
    pub clear_after: Duration,
    pub latch: bool,
    pub medium_area_ratio: f32,
    pub high_area_ratio: f32,
    pub medium_after: Duration,
    pub high_after: Duration,
}

impl Rules {
    /// The defaults, which suit the bundled detector.
    pub fn standard() -> Self {
        let fire = ClassRules {
            min_confidence: 0.08,
            unverified_confidence: 0.18,
            min_verifier_score: 0.78,
            faint_verifier_score: 0.85,
            sure_confidence: 0.25,
            min_area_ratio: 0.00005,
            min_change: 0.04,
            faint_change: 0.18,
            travel_weight: 0.5,
            persist: Duration::from_secs(3),
            clear_after: Duration::from_secs(30),
            latch: false,
            medium_area_ratio: 0.02,
            high_area_ratio: 0.1,
            medium_after: Duration::from_secs(30),
            high_after: Duration::from_secs(120),
        };
        Self::from_fn(|class| match class {
            Class::Fire => fire,
            Class::Smoke => ClassRules {
                // The detector gives smoke lower confidences. Smoke is compared with older frames
                // than fire is, so more change is asked of it.
                min_confidence: 0.06,
                unverified_confidence: 0.12,
                // Thin smoke indoors scores lower than flames do, and faint clouds and mist higher.
                min_verifier_score: 0.7,
                faint_verifier_score: 0.9,
                min_change: 0.1,
                faint_change: 0.2,
                // The same fire's smoke fills far more of the picture than its flames do.
                min_area_ratio: 0.001,
                medium_area_ratio: 0.1,
                high_area_ratio: 0.4,
                ..fire
            },
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sensitivity {
    Low,
    Medium,
    High,
}

impl Rules {
    /// Sets the three confidences and `persist`. Medium gives their defaults.
    pub fn set_sensitivity(&mut self, sensitivity: Sensitivity) {
        let (confidence, time) = match sensitivity {
            Sensitivity::Low => (1.3, 2.0),
            Sensitivity::Medium => (1.0, 1.0),
            Sensitivity::High => (0.75, 2.0 / 3.0),
        };
        for class in Class::ALL {
            let usual = Self::standard()[class];
            self[class].min_confidence = usual.min_confidence * confidence;
            self[class].unverified_confidence = usual.unverified_confidence * confidence;
            self[class].sure_confidence = usual.sure_confidence * confidence;
            self[class].persist = usual.persist.mul_f64(time);
        }
    }
}

impl ClassRules {
    /// The confidence that a detection from the close look needs. The close look picks the most
    /// flame-like spots in the picture, so this is higher than for the whole picture.
    pub fn close_confidence(&self) -> f32 {
        let sure = self.sure_confidence;
        (sure + 0.1 * (1.0 - sure)).max(self.min_confidence)
    }

    /// Whether a flickering place counts, which comes with no confidence. Someone who has set
    /// `min_confidence` above `sure_confidence` wants confident detections alone.
    pub(super) fn accepts_flicker(&self) -> bool {
        self.min_confidence <= self.sure_confidence
    }

    /// The least confidence that counts.
    pub(super) fn least_confidence(&self, has_verifier: bool) -> f32 {
        if has_verifier {
            self.min_confidence
        } else {
            self.min_confidence.max(self.unverified_confidence)
        }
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
