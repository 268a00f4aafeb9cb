//! Parts of a camera's picture that have rules of their own.

use std::sync::Arc;

use jiff::civil::DateTime;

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
        let masks = |active: Vec<bool>| {
            self.zone_of(seen, &active).is_some_and(|zone| zone.rules[seen.class].is_none())
        };
        let unmasks = |zone: &Zone| zone.rules[seen.class].is_some();
        masks(self.zones.iter().map(|zone| zone.schedule.is_empty() || unmasks(zone)).collect())
    }

    /// The lowest that `setting` is for `class`, anywhere in the picture.
    pub fn lowest(&self, class: Class, setting: impl Fn(ClassRules) -> f32) -> f32 {
        let in_zones = self.zones.iter().filter_map(|zone| zone.rules[class]);
        in_zones.map(&setting).fold(setting(self.rules[class]), f32::min)
    }
}
