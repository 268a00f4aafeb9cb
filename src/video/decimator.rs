//! Lowers the frame rate by dropping frames. A frame is never repeated to fill a gap, because the
//! rules would count the repeat as more evidence of fire.

use std::time::Duration;

/// The time between analysed frames while a camera is awake: five frames a second.
pub const SAMPLE_INTERVAL: Duration = Duration::from_millis(200);
/// A frame is accepted this much before it is due, so that a camera that sends just five frames a
/// second loses none to jitter.
const JITTER_TOLERANCE: Duration = Duration::from_millis(25);

#[derive(Clone, Default)]
pub struct Decimator {
    /// The time at which the next frame is due.
    due: Duration,
}

impl Decimator {
    /// The earliest time at which a frame is wanted.
    pub fn wants_from(&self) -> Duration {
        self.due.saturating_sub(JITTER_TOLERANCE)
    }

    /// Drops all frames before `at`.
    pub fn skip_to(&mut self, at: Duration) {
        self.due = self.due.max(at);
    }

    /// Whether a frame at time `at` is due. Unlike [`Self::takes`], this changes nothing.
    pub fn wants(&self, at: Duration) -> bool {
        at >= self.wants_from()
    }

    /// Whether to keep the frame at time `at`. If so, the next frame is due one `interval` later.
    pub fn takes(&mut self, at: Duration, interval: Duration) -> bool {
        let takes = self.wants(at);
        if takes {
            // After a gap in the video, the interval is counted from this frame, so that no burst
            // of frames makes up for the gap.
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
            let mut decimator = Decimator::default();
            let at = |n: u32| {
                Duration::from_secs(n.into()) / rate + Duration::from_millis(jitter[n as usize % 7])
            };
            let taken = (0..60 * rate).filter(|&n| decimator.takes(at(n), SAMPLE_INTERVAL)).count();
            prop_assert!(taken.abs_diff(60 * rate.min(5) as usize) <= 1, "{taken}");
        }
    }
}
