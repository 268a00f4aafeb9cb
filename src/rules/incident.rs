//! One fire is one incident: `alarm`, perhaps `escalated`, then `cleared`.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::settings::Severity;
use super::track::{Track, Tracks};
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The latest confidence, with the smoothed box.
    pub seen: Detection,
    pub severity: Severity,
    /// From the onset to the latest sighting.
    pub duration: Duration,
    pub zone: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub latest: Report,
    latched: bool,
    /// It has burnt through a snooze, and is owed a new alarm.
    snoozed: bool,
}

/// One class's incidents on one camera, of which at most one is open.
#[derive(Default)]
pub(super) struct Incidents {
    pub tracks: Tracks,
    pub open: Option<Incident>,
    /// That of the open incident, or when it was taken up, and how long it had lasted by then.
    onset: Duration,
    earlier: Duration,
}

impl Incidents {
    /// Takes up an incident from before a restart, as if its place had just been seen.
    pub fn resume(&mut self, at: Duration, incident: &Incident, last: &Weighed) {
        (self.onset, self.earlier) = (at, incident.latest.duration);
        self.open = Some(incident.clone());
        let mut track = Track::new(self.onset, last);
        track.burning = true;
        self.tracks.0.push(track);
    }

    /// A latched incident stays open after this ends.
    pub fn is_burning(&self) -> bool {
        self.tracks.0.iter().any(|track| track.burning)
    }

    /// What the tracks now call for. During a snooze, an incident can only end.
    pub fn review(&mut self, at: Duration, is_snoozed: bool) -> Vec<(Stage, Report)> {
        let is_out = !self.is_burning();
        let over = self.open.take_if(|incident| is_out && !incident.latched);
        let mut stages = Vec::from_iter(over.map(|incident| (Stage::Cleared, incident.latest)));
        if is_snoozed {
            self.open.iter_mut().for_each(|incident| incident.snoozed = true);
            return stages;
        }
        let is_seen = self.tracks.0.iter().any(Track::is_confirmed);
        let repeated = self.open.take_if(|incident| incident.snoozed && is_seen);
        stages.extend(repeated.map(|incident| (Stage::Cleared, incident.latest)));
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
        if !track.is_confirmed() {
            return None;
        }
        let surroundings = track.place.grown(SEPARATION);
        let mut burning = self.tracks.0.iter().filter(|other| other.burning);
        let new_place = burning.all(|other| surroundings.shared_area(other.place) == 0.0);

        let Weighed { sighting, zone, rules, .. } = &track.latest;
        let open = self.open.as_ref();
        let (onset, earlier) =
            open.map_or((track.onset, Duration::ZERO), |_| (self.onset, self.earlier));
        let duration = earlier.saturating_add(at.saturating_sub(onset));
        let area = track.place.area().min(sighting.seen.rect.area());
        let before = open.map(|incident| incident.latest.severity);
        let severity = rules.severity(area, duration).max(before.unwrap_or(Severity::Low));
        let seen = Detection { rect: track.place, ..sighting.seen };
        let latest = Report { seen, severity, duration, zone: zone.clone() };
        let latched = rules.latch || open.is_some_and(|incident| incident.latched);

        self.tracks.0[index].burning = true;
        self.open = Some(Incident { latest: latest.clone(), latched, snoozed: false });
        (self.onset, self.earlier) = (onset, earlier);
        match before {
            None => Some((Stage::Alarm, latest)),
            Some(before) => (new_place || severity > before).then_some((Stage::Escalated, latest)),
        }
    }
}
