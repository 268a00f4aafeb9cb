//! One fire is one incident: `alarm`, perhaps `escalated`, then `cleared`.

use std::time::Duration;

use super::settings::{ClassRules, Severity};
use super::track::Tracks;
use crate::detection::{Class, Detection};

/// A place further than this from all that burns, in picture widths or heights, is a new one.
const SEPARATION: f32 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Alarm,
    Escalated,
    Cleared,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Report {
    /// The latest confidence, with the smoothed box.
    pub seen: Detection,
    pub severity: Severity,
    /// From the onset to the latest sighting.
    pub duration: Duration,
}

struct Incident {
    onset: Duration,
    latest: Report,
}

/// One class's incidents on one camera, of which at most one is open.
pub(super) struct Incidents {
    class: Class,
    rules: ClassRules,
    pub tracks: Tracks,
    open: Option<Incident>,
}

impl Incidents {
    pub fn new(class: Class, rules: ClassRules) -> Self {
        Self { class, rules, tracks: Tracks::default(), open: None }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn advance(
        &mut self,
        at: Duration,
        step: Duration,
        detections: &[Detection],
    ) -> Vec<(Stage, Report)> {
        let ours = |detection: &Detection| detection.class == self.class;
        let admitted: Vec<_> =
            detections.iter().copied().filter(|d| ours(d) && self.rules.admits(d)).collect();
        self.tracks.advance(at, step, &admitted, self.rules.clear_after);

        let mut stages = Vec::new();
        if !self.tracks.0.iter().any(|track| track.burning) {
            stages.extend(self.open.take().map(|incident| (Stage::Cleared, incident.latest)));
        }
        // Largest first, so that the alarm shows the main fire.
        self.tracks.0.sort_by(|a, b| b.place.area().total_cmp(&a.place.area()));
        stages.extend((0..self.tracks.0.len()).filter_map(|index| self.judge(at, index)));
        stages
    }

    fn judge(&mut self, at: Duration, index: usize) -> Option<(Stage, Report)> {
        let track = &self.tracks.0[index];
        if !track.seen_now || !(track.burning || track.evidence >= self.rules.persist) {
            return None;
        }
        let surroundings = track.place.grown(SEPARATION);
        let mut burning = self.tracks.0.iter().filter(|other| other.burning);
        let new_place = burning.all(|other| surroundings.shared_area(other.place) == 0.0);

        let onset = self.open.as_ref().map_or(track.onset, |incident| incident.onset);
        let duration = at.saturating_sub(onset);
        let area = track.place.area().min(track.latest.rect.area());
        let before = self.open.as_ref().map(|incident| incident.latest.severity);
        let severity = self.rules.severity(area, duration).max(before.unwrap_or(Severity::Low));
        let seen = Detection { rect: track.place, ..track.latest };
        let latest = Report { seen, severity, duration };

        self.tracks.0[index].burning = true;
        self.open = Some(Incident { onset, latest });
        match before {
            None => Some((Stage::Alarm, latest)),
            Some(before) => (new_place || severity > before).then_some((Stage::Escalated, latest)),
        }
    }
}
