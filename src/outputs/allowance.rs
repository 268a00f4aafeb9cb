//! A rate limit.

use std::time::{Duration, Instant};

/// So many at once, and then one in each interval.
#[derive(Clone, Copy)]
pub struct Allowance {
    interval: Duration,
    burst: u32,
    whole_at: Instant,
}

impl Allowance {
    pub fn new(burst: u32, interval: Duration, now: Instant) -> Self {
        Self { interval, burst, whole_at: now }
    }

    pub fn is_whole(&self, now: Instant) -> bool {
        self.whole_at <= now
    }

    pub fn is_spent(&self, now: Instant) -> bool {
        self.whole_at + self.interval > now + self.interval * self.burst
    }

    /// Whether there was one left to take.
    pub fn take(&mut self, now: Instant) -> bool {
        let has_one = !self.is_spent(now);
        if has_one {
            self.whole_at = self.whole_at.max(now) + self.interval;
        }
        has_one
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_and_then_the_rate_holds() {
        let start = Instant::now();
        let mut allowance = Allowance::new(3, Duration::from_secs(5), start);
        let taken =
            [0, 0, 0, 0, 4, 5, 5, 99].map(|s| allowance.take(start + Duration::from_secs(s)));
        assert_eq!(taken, [true, true, true, false, false, true, false, true]);
    }
}
