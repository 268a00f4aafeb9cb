//! The input of the rules.

use std::time::Duration;

use jiff::civil::DateTime;

use crate::analysis::picture_quality::PictureQuality;
use crate::domain::detection::{Candidate, Detection};
use crate::domain::fault::Fault;

#[derive(Clone, Debug)]
pub enum Observation {
    /// The candidates in one of a series of frames that are close enough in time to build an alarm.
    Frame(Vec<Candidate>),
    /// The candidates in a single keyframe of a dozing camera. They can wake the camera, but never
    /// raise an alarm by themselves.
    DozingKeyframe(Vec<Candidate>),
    /// Whether the verifier is turned on and works. Without it, fewer candidates count.
    VerifierWorks(bool),
    /// The verifier's score for each of the engine's questions about the latest frame.
    Verified(Vec<(Detection, f32)>),
    /// How much each place in alarm changes in the coming frame, whatever the detector finds there.
    ChangesInAlarm(Vec<(Detection, Option<f32>)>),
    PictureQuality(PictureQuality),
    /// Whether the cause of a fault is present, for faults that the rules can't see for themselves.
    Condition(Fault, bool),
    /// A frame has had to wait too long for its analysis.
    Late,
    /// Time has passed, with or without video.
    Tick,
    /// The local time of day, which zones' schedules follow.
    LocalTime(DateTime),
    /// A person has ended the open incidents.
    Reset,
    /// Raise no alarm for this long. Zero ends a snooze.
    Snooze(Duration),
    /// The camera's address or rotation has changed, so earlier pictures say nothing about it.
    NewSource,
    /// The camera is a file that has ended, so the lack of further frames is not a fault.
    Ended,
}
