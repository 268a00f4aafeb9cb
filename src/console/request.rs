//! The console's requests to the daemon's main loop, and the replies.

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
    /// Asks whether detection is making progress, for `/healthz`.
    IsAdvancing(Sender<bool>),
    /// Asks for a camera's settings and its most recently analysed frame.
    Camera(String, Sender<Option<(Arc<Camera>, Option<Frame>)>>),
    /// Carries out a command. The reply is false if no camera has that id.
    Command(Command, Sender<bool>),
    /// Applies a camera's drawn zones. `text` is the file that has just been saved.
    SetDrawnZones {
        camera: String,
        text: String,
    },
    /// Writes entries to the journal.
    Record(Vec<Write>, Sender<()>),
}

#[derive(Serialize)]
pub struct Overview {
    pub node: String,
    pub provider: Option<String>,
    /// `None` if the config has no `[mqtt]` table.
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
    pub work: WorkCounters,
}

/// What a camera has done since the daemon started, and whether it is awake now.
#[derive(Clone, Copy, Default, Serialize)]
pub struct WorkCounters {
    pub frames: u64,
    pub alarms: u64,
    /// The time spent on decoding and analysing the frames.
    #[serde(skip)]
    pub busy: Duration,
    #[serde(rename = "awake")]
    pub is_awake: bool,
}
