//! The clock of a live camera.

use std::time::{Duration, Instant};

/// Gives the times of a live camera's packets and observations. Unlike the wall clock, this clock
/// never jumps when the system's time is set.
#[derive(Clone, Copy)]
pub struct Clock {
    started: Instant,
    time_at_start: Duration,
}

impl Clock {
    pub fn starting_at(time_at_start: Duration) -> Self {
        Self { started: Instant::now(), time_at_start }
    }

    pub fn now(&self) -> Duration {
        self.time_at_start + self.started.elapsed()
    }
}
