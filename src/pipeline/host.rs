//! What a camera's loop needs from the program that it runs in.

use std::time::Duration;

use jiff::civil::DateTime;

use super::camera::Camera;
use super::error::Error;
use crate::analysis::sampling_mode::SamplingMode;
use crate::video::Frame;

/// The program that a camera's loop runs in: the daemon, or a command that plays recordings.
pub trait Host {
    /// Why the host ends the loop before the video has ended.
    type Stop;

    /// Awaits `work`. Meanwhile the host may give the camera commands, ticks and new settings.
    async fn wait<T>(
        &mut self,
        camera: &mut Camera,
        awaited: Awaited,
        work: impl Future<Output = T>,
    ) -> Result<T, Self::Stop>;

    /// The local time of a frame, which zones' schedules follow.
    fn local_time(&self, frame: &Frame) -> Option<DateTime>;

    /// The rules have judged a frame. Any events are waiting in `camera`.
    async fn frame_analysed(
        &mut self,
        camera: &mut Camera,
        analysed: Analysed,
    ) -> Result<(), Self::Stop>;

    /// The camera has refused the login, or a frame could not be decoded or analysed.
    async fn failed(&mut self, camera: &mut Camera, error: Error) -> Result<(), Self::Stop>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Awaited {
    Video,
    Worker,
}

/// A frame that the rules have judged.
pub struct Analysed {
    pub frame: Frame,
    pub mode: SamplingMode,
    /// When a daemon that keeps up would have judged the frame. This is later than the frame's own
    /// time if the camera went back for it on waking.
    pub judged_at: Duration,
    /// The time that workers spent on the frame, decoding included.
    pub work_time: Duration,
    /// The GStreamer element that decoded the frame.
    pub decoder: String,
}
