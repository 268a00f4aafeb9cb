//! False alarms for each camera-hour, with a confidence interval.

use std::time::Duration;

use serde::Serialize;

/// Each end of the 95% interval leaves out this much probability.
const TAIL: f64 = 0.025;

#[derive(Debug, Serialize)]
pub struct FalseAlarmRate {
    /// The alarms on clips without fire or smoke.
    pub alarms: usize,
    /// The length of those clips. A short clip is repeated when played, but counts once, because a
    /// repeat shows nothing new.
    pub camera_hours: f64,
    pub per_camera_hour: f64,
    /// The exact Poisson interval, in which the true rate lies with 95% confidence.
    pub interval_95: [f64; 2],
}

impl FalseAlarmRate {
    /// None if there is no footage.
    pub fn of(alarms: usize, footage: Duration) -> Option<Self> {
        let hours = footage.as_secs_f64() / 3600.0;
        let low = alarms.checked_sub(1).map_or(0.0, |fewer| mean_for(fewer, 1.0 - TAIL));
        let rounded = |value: f64| (value * 1e4).round() / 1e4;
        (hours > 0.0).then(|| Self {
            alarms,
            camera_hours: rounded(hours),
            per_camera_hour: rounded(alarms as f64 / hours),
            interval_95: [low, mean_for(alarms, TAIL)].map(|mean| rounded(mean / hours)),
        })
    }
}

/// The Poisson mean at which a count of `most` or fewer has this `probability`, by bisection.
fn mean_for(most: usize, probability: f64) -> f64 {
    // The terms are built up as logarithms, which don't underflow for large counts.
    let at_most = |mean: f64| {
        let later = (1..=most).scan(-mean, |log_term, count| {
            *log_term += (mean / count as f64).ln();
            Some(log_term.exp())
        });
        (-mean).exp() + later.sum::<f64>()
    };
    let (mut low, mut high) = (0.0, 2.0 * most as f64 + 10.0);
    for _ in 0..50 {
        let middle = f64::midpoint(low, high);
        if at_most(middle) > probability { low = middle } else { high = middle }
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_that_of_published_poisson_tables() {
        let interval = |alarms| {
            let rate = FalseAlarmRate::of(alarms, Duration::from_secs(3600)).unwrap();
            rate.interval_95.map(|end| (end * 100.0).round() / 100.0)
        };
        assert_eq!(
            [0, 1, 10, 1000].map(interval),
            [[0.0, 3.69], [0.03, 5.57], [4.8, 18.39], [938.97, 1063.95]]
        );
        assert_eq!(FalseAlarmRate::of(3, Duration::from_secs(1800)).unwrap().per_camera_hour, 6.0);
        assert!(FalseAlarmRate::of(0, Duration::ZERO).is_none());
    }
}
