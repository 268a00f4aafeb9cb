//! Drops frames down to a rate. It never repeats one, which would count as persistence.

use std::time::Duration;

/// An awake camera has five frames a second analysed.
pub const SAMPLE_INTERVAL: Duration = Duration::from_millis(200);
/// So that jitter takes no frame from a camera that sends just five a second.
const SLACK: Duration = Duration::from_millis(25);

#[derive(Clone, Default)]
pub struct Decimator {
    due: Duration,
}

impl Decimator {
    /// The earliest time at which a frame is wanted.
    pub fn wants_from(&self) -> Duration {
        self.due.saturating_sub(SLACK)
    }

    /// Drops all frames before `at`.
    pub fn skip_to(&mut self, at: Duration) {
        self.due = self.due.max(at);
    }

    pub fn wants(&self, at: Duration) -> bool {
        at >= self.wants_from()
    }

    pub fn takes(&mut self, at: Duration, interval: Duration) -> bool {
        let takes = self.wants(at);
        if takes {
            // After a gap it starts afresh, and does not make up for the frames that it missed.
            self.due = if at < self.due + interval { self.due } else { at } + interval;
        }
        takes
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_minute_gives_five_frames_a_second_or_all_there_are(
            rate in 1..=60u32,
            jitter in prop::collection::vec(0..15u64, 7),
        ) {
            let mut sampler = Decimator::default();
            let at = |n: u32| {
                Duration::from_secs(n.into()) / rate + Duration::from_millis(jitter[n as usize % 7])
            };
            let taken = (0..60 * rate).filter(|&n| sampler.takes(at(n), SAMPLE_INTERVAL)).count();
            prop_assert!(taken.abs_diff(60 * rate.min(5) as usize) <= 1, "{taken}");
        }
    }
}
