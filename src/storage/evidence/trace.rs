//! One class's confidence and area over time, for an incident's plot.

use std::time::Duration;

use crate::domain::detection::Detection;
use crate::domain::event::seconds;
use crate::domain::geometry::rounded;

const MAX_POINTS: usize = 160;

#[derive(Default)]
pub(super) struct Trace {
    /// Each point is a time, a confidence and a share of the picture's area.
    points: Vec<(Duration, f32, f32)>,
    /// The least time between points. The spacing grows during an incident, so that an incident of
    /// any length fits in [`MAX_POINTS`].
    spacing: Duration,
    alarm_at: Option<Duration>,
}

impl Trace {
    /// Adds a point for one frame. `best` is the frame's most confident detection of the class.
    pub fn add(&mut self, at: Duration, best: Option<Detection>) {
        if self.points.last().is_some_and(|(then, ..)| at < *then + self.spacing) {
            return;
        }
        let (confidence, area) =
            best.map_or((0.0, 0.0), |seen| (seen.confidence, seen.rect.area()));
        self.points.push((at, confidence, area));
        if self.points.len() < MAX_POINTS {
            return;
        }
        if self.alarm_at.is_none() {
            self.points.drain(..MAX_POINTS / 4);
            return;
        }
        self.points = self.points.iter().step_by(2).copied().collect();
        self.spacing = at.saturating_sub(self.points[0].0) / self.points.len() as u32;
    }

    /// Marks the alarm at `at`, and drops the points from more than 3 s before the fire's onset.
    pub fn begin(&mut self, at: Duration, burning_for: Duration) {
        self.points.retain(|(then, ..)| *then + burning_for + Duration::from_secs(3) >= at);
        self.alarm_at = Some(at);
    }

    /// The trace as JSON rows of seconds since the alarm, confidence and area. `None` outside an
    /// incident.
    pub fn rows(&self) -> Option<String> {
        let alarm_at = seconds(self.alarm_at?);
        let row = |&(at, confidence, area): &(Duration, f32, f32)| {
            [
                ((seconds(at) - alarm_at) * 10.0).round() / 10.0,
                (f64::from(confidence) * 100.0).round() / 100.0,
                rounded(area),
            ]
        };
        serde_json::to_string(&Vec::from_iter(self.points.iter().map(row))).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_of_fire_fits_in_few_points_from_before_the_onset() {
        let mut trace = Trace::default();
        for tick in 0..432_000 {
            let at = Duration::from_millis(200) * tick;
            trace.add(at, None);
            if tick == 500 {
                trace.begin(at, Duration::from_secs(3));
            }
        }
        let rows: Vec<[f64; 3]> = serde_json::from_str(&trace.rows().unwrap()).unwrap();
        assert!((MAX_POINTS / 2..MAX_POINTS).contains(&rows.len()));
        assert!(rows[0][0] == -6.0 && rows[rows.len() - 1][0] > 85_000.0);
    }
}
