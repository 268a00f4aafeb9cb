//! One camera's way from packets to events. Start with camera_loop.rs, which the daemon, `scan` and
//! `eval` all run.

mod analyser;
mod camera;
pub mod camera_loop;
mod camera_state;
mod close_look;
mod error;
mod host;
mod playback;
#[cfg(test)]
mod restart_tests;
mod sampling;
mod workers;

pub use self::camera::Camera;
pub use self::camera_state::CameraState;
pub use self::error::Error;
pub use self::host::{Analysed, Awaited, Host};
pub use self::playback::{Playback, Played, PlayedFrame, Player};
pub use self::sampling::{Demand, Sampler};
pub use self::workers::{TestedModel, WorkerPool};
