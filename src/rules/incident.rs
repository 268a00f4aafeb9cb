//! One fire is one incident: `alarm`, perhaps `escalated`, then `cleared`.

use std::sync::Arc;
use std::time::Duration;

use super::settings::Severity;
use super::track::Tracks;
use super::verdict::Weighed;
use crate::detection::Detection;

/// A place further than this from all that burns, in picture widths or heights, is a new one.
const SEPARATION: f32 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Alarm,
    Escalated,
    Cleared,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// The latest confidence, with the smoothed box.
    pub seen: Detection,
    pub severity: Severity,
    /// From the onset to the latest sighting.
    pub duration: Duration,
    pub zone: Option<Arc<str>>,
}

struct Incident {
    onset: Duration,
    latest: Report,
    latched: bool,
}

/// One class's incidents on one camera, of which at most one is open.
#[derive(Default)]
pub(super) struct Incidents {
    pub tracks: Tracks,
    open: Option<Incident>,
}

impl Incidents {
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// A latched incident stays open after this ends.
    pub fn is_burning(&self) -> bool {
        self.tracks.0.iter().any(|track| track.burning)
    }

    pub fn advance(
        &mut self,
        at: Duration,
        step: Duration,
        boxes: &[Weighed],
    ) -> Vec<(Stage, Report)> {
        self.tracks.advance(at, step, boxes);
        let is_out = !self.is_burning();
        let over = self.open.take_if(|incident| is_out && !incident.latched);
        let mut stages = Vec::from_iter(over.map(|incident| (Stage::Cleared, incident.latest)));
        // Largest first, so that the alarm shows the main fire.
        self.tracks.0.sort_by(|a, b| b.place.area().total_cmp(&a.place.area()));
        stages.extend((0..self.tracks.0.len()).filter_map(|index| self.judge(at, index)));
        stages
    }

    /// Ends the incident. A fire that still burns starts from no evidence, and alarms again.
    pub fn reset(&mut self) -> Option<(Stage, Report)> {
        self.tracks.0.retain(|track| !track.burning);
        self.open.take().map(|incident| (Stage::Cleared, incident.latest))
    }

    fn judge(&mut self, at: Duration, index: usize) -> Option<(Stage, Report)> {
        let track = &self.tracks.0[index];
        if !track.seen_now || !(track.burning || track.has_persisted()) {
            return None;
        }
        let surroundings = track.place.grown(SEPARATION);
        let mut burning = self.tracks.0.iter().filter(|other| other.burning);
        let new_place = burning.all(|other| surroundings.shared_area(other.place) == 0.0);

        let Weighed { sighting, zone, rules, .. } = &track.latest;
        let open = self.open.as_ref();
        let onset = open.map_or(track.onset, |incident| incident.onset);
        let duration = at.saturating_sub(onset);
        let area = track.place.area().min(sighting.seen.rect.area());
        let before = open.map(|incident| incident.latest.severity);
        let severity = rules.severity(area, duration).max(before.unwrap_or(Severity::Low));
        let seen = Detection { rect: track.place, ..sighting.seen };
        let latest = Report { seen, severity, duration, zone: zone.clone() };
        let latched = rules.latch || open.is_some_and(|incident| incident.latched);

        self.tracks.0[index].burning = true;
        self.open = Some(Incident { onset, latest: latest.clone(), latched });
        match before {
            None => Some((Stage::Alarm, latest)),
            Some(before) => (new_place || severity > before).then_some((Stage::Escalated, latest)),
        }
    }
}
