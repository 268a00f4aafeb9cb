//! Parts of a camera's picture that have rules of their own.

use std::sync::Arc;
use std::time::Duration;

use jiff::civil::DateTime;

use super::health::Fault;
use super::schedule::Hours;
use super::settings::{ClassRules, Rules};
use crate::detection::{Class, Detection, PerClass};
use crate::polygon::Polygon;

/// A zone applies to a box with this share inside, so a fire that outgrows its mask alarms.
const INSIDE: f64 = 0.8;

#[derive(Clone, Debug, PartialEq)]
pub struct Zone {
    pub name: Arc<str>,
    pub outline: Polygon,
    /// None for a class that it masks.
    pub rules: PerClass<Option<ClassRules>>,
    /// Empty for a zone that always applies.
    pub schedule: Vec<Hours>,
}

impl Zone {
    /// While the time is unknown, a zone with a schedule hides nothing.
    pub fn applies(&self, local: Option<DateTime>) -> bool {
        let covered = |local| self.schedule.iter().any(|hours| hours.cover(local));
        self.schedule.is_empty() || local.is_some_and(covered)
    }
}

/// All the rules for one camera.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub rules: Rules,
    pub zones: Vec<Zone>,
    pub always_awake: bool,
    pub ignored_faults: Vec<Fault>,
}

impl Policy {
    /// The smallest `active` zone around a box, preferring those that change its class's rules.
    pub(super) fn zone_of(&self, seen: &Detection, active: &[bool]) -> Option<&Zone> {
        let only_names = |zone: &Zone| zone.rules[seen.class] == Some(self.rules[seen.class]);
        let zones = self.zones.iter().zip(active).filter(|(_, active)| **active);
        zones
            .map(|(zone, _)| zone)
            .filter(|zone| zone.outline.share_of(seen.rect) >= INSIDE)
            .min_by(|a, b| {
                let by_area = a.outline.area().total_cmp(&b.outline.area());
                only_names(a).cmp(&only_names(b)).then(by_area)
            })
    }

    /// Whether a box is masked whatever the time.
    pub fn always_masks(&self, seen: &Detection) -> bool {
        let applies = |zone: &Zone| zone.schedule.is_empty() || zone.rules[seen.class].is_some();
        let zone = self.zone_of(seen, &Vec::from_iter(self.zones.iter().map(applies)));
        zone.is_some_and(|zone| zone.rules[seen.class].is_none())
    }

    /// Each `persist` that applies somewhere in the picture.
    pub fn persists(&self) -> impl Iterator<Item = Duration> {
        Class::ALL.into_iter().flat_map(|class| self.everywhere(class)).map(|rules| rules.persist)
    }

    fn everywhere(&self, class: Class) -> impl Iterator<Item = ClassRules> {
        self.zones.iter().filter_map(move |zone| zone.rules[class]).chain([self.rules[class]])
    }

    /// The lowest that `setting` is for `class`, anywhere in the picture.
    pub fn lowest(&self, class: Class, setting: impl Fn(ClassRules) -> f32) -> f32 {
        self.everywhere(class).map(setting).fold(f32::INFINITY, f32::min)
    }
}
