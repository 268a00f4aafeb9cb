//! What the console asks of the daemon, and is told.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::oneshot::Sender;

use crate::config::Camera;
use crate::domain::command::Command;
use crate::domain::event::PublishedState;
use crate::storage::journal::Write;
use crate::video::Frame;

pub enum Request {
    Overview(Sender<Overview>),
    IsAdvancing(Sender<bool>),
    /// A camera's settings, and the frame that was analysed last.
    Camera(String, Sender<Option<(Arc<Camera>, Option<Frame>)>>),
    /// The answer is whether there is such a camera.
    Command(Command, Sender<bool>),
    /// A camera's drawn zones, as they have been saved.
    Rezone {
        camera: String,
        text: String,
    },
    Record(Vec<Write>, Sender<()>),
}

#[derive(Serialize)]
pub struct Overview {
    pub node: String,
    pub provider: Option<String>,
    /// None without `[mqtt]`.
    pub broker_connected: Option<bool>,
    pub waiting_events: usize,
    pub cameras: Vec<CameraStatus>,
}

#[derive(Serialize)]
pub struct CameraStatus {
    pub id: String,
    #[serde(flatten)]
    pub published: PublishedState,
    pub picture_age_s: Option<f64>,
    #[serde(flatten)]
    pub work: Work,
}

/// Since the daemon started.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Work {
    pub frames: u64,
    pub alarms: u64,
    #[serde(skip)]
    pub busy: Duration,
    #[serde(rename = "awake")]
    pub is_awake: bool,
}
