//! Which frames are analysed, and what time each one has.

use std::time::Duration;

/// Five analysed frames a second.
pub const INTERVAL: Duration = Duration::from_millis(200);
/// For frames that come with neither a usable timestamp nor a duration.
const USUAL_FRAME: Duration = Duration::from_millis(40);

/// Drops frames down to the analysis rate. It never repeats one, which would count as persistence.
#[derive(Default)]
pub(super) struct Sampler {
    due: Duration,
}

impl Sampler {
    pub fn takes(&mut self, at: Duration) -> bool {
        // Some slack, so that jitter takes no frame from a camera that sends just five a second.
        let takes = at + INTERVAL / 8 >= self.due;
        if takes {
            self.due = self.due.max(at.saturating_sub(INTERVAL)) + INTERVAL;
        }
        takes
    }
}

/// A file's clock: zero at the first frame, and always advancing whatever the timestamps do.
#[derive(Default)]
pub(super) struct Timeline {
    last: Option<(Option<Duration>, Duration)>,
}

impl Timeline {
    pub fn advance(&mut self, stamp: Option<Duration>, length: Option<Duration>) -> Duration {
        let at = self.last.map_or(Duration::ZERO, |(last_stamp, last_at)| {
            let elapsed = stamp.zip(last_stamp).map(|(stamp, last)| stamp.saturating_sub(last));
            let step = [elapsed, length].into_iter().flatten().find(|step| !step.is_zero());
            last_at + step.unwrap_or(USUAL_FRAME)
        });
        self.last = Some((stamp, at));
        at
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn timestamps_that_repeat_vanish_or_go_back_advance_by_a_frame() {
        let mut timeline = Timeline::default();
        let times = [Some(9000), Some(9100), Some(9100), None, Some(0), Some(500)].map(|stamp| {
            let length = Some(Duration::from_millis(50));
            timeline.advance(stamp.map(Duration::from_millis), length).as_millis()
        });
        assert_eq!(times, [0, 100, 150, 200, 250, 750]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_minute_gives_five_frames_a_second_or_all_there_are(
            rate in 1..=60u32,
            jitter in prop::collection::vec(0..15u64, 7),
        ) {
            let mut sampler = Sampler::default();
            let at = |n: u32| {
                Duration::from_secs(n.into()) / rate + Duration::from_millis(jitter[n as usize % 7])
            };
            let taken = (0..60 * rate).filter(|&n| sampler.takes(at(n))).count();
            prop_assert!(taken.abs_diff(60 * rate.min(5) as usize) <= 1, "{taken}");
        }
    }
}
