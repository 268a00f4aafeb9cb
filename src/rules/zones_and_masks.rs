//! Parts of a camera's picture that have rules of their own. A mask is a zone that ignores a class.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::schedule::Hours;
use super::settings::ClassRules;
use crate::domain::detection::{Class, PerClass};
use crate::domain::geometry::Rect;
use crate::domain::polygon::Polygon;

/// A zone applies to a box with this share inside it, so that a fire that outgrows its mask alarms.
const MIN_SHARE_INSIDE: f64 = 0.8;

#[derive(Clone, Debug, PartialEq)]
pub struct Zone {
    /// Unique on its camera.
    pub name: Arc<str>,
    pub outline: Polygon,
    /// None for a class that the zone masks.
    pub rules: PerClass<Option<ClassRules>>,
    /// Empty for a zone that always applies.
    pub schedule: Vec<Hours>,
}

impl Zone {
    pub(super) fn contains(&self, rect: Rect) -> bool {
        self.outline.share_of(rect) >= MIN_SHARE_INSIDE
    }

    /// False while the local time is unknown, so that a scheduled mask then hides nothing.
    fn is_scheduled_at(&self, local_time: Option<DateTime>) -> bool {
        local_time.is_some_and(|time| self.schedule.iter().any(|hours| hours.cover(time)))
    }

    /// Whether both have the same name, outline and hours, and mask the same classes.
    fn is_drawn_like(&self, other: &Self) -> bool {
        let masks = |zone: &Self| Class::ALL.map(|class| zone.rules[class].is_none());
        (&self.name, &self.outline, &self.schedule)
            == (&other.name, &other.outline, &other.schedule)
            && masks(self) == masks(other)
    }
}

/// The names of the scheduled zones that apply to one class at present.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ActiveZones(BTreeSet<Arc<str>>);

impl ActiveZones {
    pub fn includes(&self, zone: &Zone) -> bool {
        zone.schedule.is_empty() || self.0.contains(&zone.name)
    }

    /// Starts and ends zones by their schedules. No zone starts while the class is `in_alarm`,
    /// because a mask that began then would make the fire seem to have gone out.
    pub fn follow_schedules(&mut self, zones: &[Zone], time: Option<DateTime>, in_alarm: bool) {
        let applies =
            |zone: &&Zone| zone.is_scheduled_at(time) && (!in_alarm || self.includes(zone));
        self.0 = zones.iter().filter(applies).map(|zone| zone.name.clone()).collect();
    }

    /// Starts the zones that a person has just added or redrawn, even during an alarm: masking the
    /// cause of a false alarm must end that alarm.
    pub fn start_edited(&mut self, before: &[Zone], after: &[Zone], time: Option<DateTime>) {
        let is_edited = |zone: &&Zone| !before.iter().any(|old| old.is_drawn_like(zone));
        let due = after.iter().filter(is_edited).filter(|zone| zone.is_scheduled_at(time));
        self.0.extend(due.map(|zone| zone.name.clone()));
    }
}
