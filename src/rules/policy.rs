//! All the rule settings of one camera, and which of them apply where in its picture.

use std::time::Duration;

use super::settings::{ClassRules, Rules};
use super::zones_and_masks::Zone;
use crate::domain::detection::{Class, Detection};
use crate::domain::fault::Fault;

/// A detection with this share of the confidence that counts without a verifier can wake a dozing
/// camera.
pub(super) const NEAR_MISS: f32 = 0.65;

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// The rules outside all zones.
    pub rules: Rules,
    pub zones: Vec<Zone>,
    /// Analyse five frames a second even when nothing is suspicious.
    pub always_awake: bool,
    pub ignored_faults: Vec<Fault>,
}

impl Default for Policy {
    fn default() -> Self {
        let rules = Rules::standard();
        Self { rules, zones: Vec::new(), always_awake: false, ignored_faults: Vec::new() }
    }
}

impl Policy {
    /// The smallest active zone around a detection. A zone that changes the rules for the
    /// detection's class wins over one that only gives the place a name.
    pub(super) fn zone_of(
        &self,
        detection: &Detection,
        is_active: impl Fn(&Zone) -> bool,
    ) -> Option<&Zone> {
        let class = detection.class;
        let only_names = |zone: &Zone| zone.rules[class] == Some(self.rules[class]);
        let around =
            self.zones.iter().filter(|zone| is_active(zone) && zone.contains(detection.rect));
        around.min_by(|a, b| {
            let by_area = a.outline.area().total_cmp(&b.outline.area());
            only_names(a).cmp(&only_names(b)).then(by_area)
        })
    }

    /// The rules for `class` in the zone of this name. The camera's own rules stand in for a zone
    /// that masks the class or no longer exists.
    pub(super) fn rules_in(&self, zone: Option<&str>, class: Class) -> &ClassRules {
        self.own_rules(zone, class).unwrap_or(&self.rules[class])
    }

    /// The rules for `class` in the zone of this name, or outside all zones. None if that zone masks
    /// the class or no longer exists.
    pub(super) fn own_rules(&self, zone: Option<&str>, class: Class) -> Option<&ClassRules> {
        let Some(name) = zone else { return Some(&self.rules[class]) };
        self.zones.iter().find(|zone| *zone.name == *name)?.rules[class].as_ref()
    }

    /// Whether a detection is masked at every hour of the week.
    pub fn always_masks(&self, detection: &Detection) -> bool {
        let masks = |zone: &Zone| zone.rules[detection.class].is_none();
        self.zone_of(detection, |zone| zone.schedule.is_empty() || !masks(zone)).is_some_and(masks)
    }

    /// Every `persist` that applies somewhere in the picture.
    pub fn persists(&self) -> impl Iterator<Item = Duration> {
        Class::ALL.into_iter().flat_map(|class| self.all_rules(class)).map(|rules| rules.persist)
    }

    /// The lowest value that `setting` has for `class`, anywhere in the picture.
    pub fn lowest(&self, class: Class, setting: impl Fn(ClassRules) -> f32) -> f32 {
        self.all_rules(class).map(setting).fold(f32::INFINITY, f32::min)
    }

    /// The detector need not report less confident boxes than this, as they can't even wake a camera.
    pub fn lowest_useful_confidence(&self) -> f32 {
        let useful =
            |rules: ClassRules| rules.min_confidence.min(NEAR_MISS * rules.least_confidence(false));
        self.lowest(Class::Fire, useful).min(self.lowest(Class::Smoke, useful))
    }

    fn all_rules(&self, class: Class) -> impl Iterator<Item = ClassRules> {
        self.zones.iter().filter_map(move |zone| zone.rules[class]).chain([self.rules[class]])
    }
}
