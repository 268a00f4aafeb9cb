//! Faults. A camera is healthy only while its frames are being analysed.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::{Decision, Observation};

/// Long enough for a dropped connection to come back unreported.
const NO_VIDEO_AFTER: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    NoVideo,
    Unauthorized,
    Detector,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Default)]
pub(super) struct Health {
    faults: Vec<Fault>,
    last_video_at: Duration,
    ended: bool,
}

impl Health {
    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }

    pub fn observe(&mut self, at: Duration, observation: &Observation) -> Vec<Decision> {
        match *observation {
            Observation::Frame(_) => {
                self.last_video_at = at;
                self.faults.drain(..).map(Decision::Restored).collect()
            }
            Observation::Trouble(fault) => {
                // The detector can only fail on a frame that arrived.
                if fault == Fault::Detector {
                    self.last_video_at = at;
                }
                self.raise(fault)
            }
            Observation::Tick if self.is_overdue(at) => self.raise(Fault::NoVideo),
            Observation::Tick | Observation::LocalTime(_) | Observation::Reset => Vec::new(),
            Observation::Ended => {
                self.ended = true;
                Vec::new()
            }
        }
    }

    fn is_overdue(&self, at: Duration) -> bool {
        let explained = self.ended || self.faults.contains(&Fault::Unauthorized);
        !explained && at.saturating_sub(self.last_video_at) >= NO_VIDEO_AFTER
    }

    fn raise(&mut self, fault: Fault) -> Vec<Decision> {
        if self.faults.contains(&fault) {
            return Vec::new();
        }
        self.faults.push(fault);
        vec![Decision::Fault(fault)]
    }
}
