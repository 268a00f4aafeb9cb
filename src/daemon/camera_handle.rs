//! What passes between the main loop and a camera's task.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use tokio::sync::{mpsc, oneshot, watch};

use crate::config;
use crate::console::WorkCounters;
use crate::domain::clock::Clock;
use crate::domain::command::Command;
use crate::domain::event::PublishedState;
use crate::domain::fault::Fault;
use crate::video::{Frame, StuckCheck};

pub(super) enum Message {
    /// A second has passed. Each fault comes with whether its cause is present.
    Tick(Vec<(Fault, bool)>),
    /// The reply is sent once the command is in the journal.
    Command(Command, Option<oneshot::Sender<bool>>),
    Settings(Arc<config::Camera>),
    /// All of the camera's drawn zones, as they have been saved in the state folder.
    DrawnZones {
        text: String,
        state_dir: PathBuf,
    },
    /// The journal works again. It may hold the earlier run's state, which could not be read before.
    JournalRecovered(Option<String>),
    End(Interruption),
}

/// Why a camera's loop ends before its video does.
#[derive(PartialEq)]
pub(super) enum Interruption {
    /// The video is to be opened anew, with changed settings.
    NewSource,
    /// The daemon is stopping. Open incidents stay in the journal for the next run.
    Stop,
    /// The camera has been taken out of the config, so its incidents and faults end.
    Remove,
}

/// What the main loop and the console may know of a camera.
pub(super) struct Status {
    pub settings: Arc<config::Camera>,
    pub published: PublishedState,
    pub clock: Clock,
    pub latest_frame: Option<Frame>,
    pub work: WorkCounters,
    pub receiver: Option<StuckCheck>,
    pub file_has_ended: bool,
    /// The detector failed on the latest frame.
    pub detector_has_failed: bool,
}

/// The main loop's hold on a camera's task.
pub(super) struct CameraHandle {
    pub messages: mpsc::Sender<Message>,
    pub status: watch::Receiver<Status>,
    /// The task returns its receiving threads, which have been asked to end.
    pub task: tokio::task::JoinHandle<Vec<JoinHandle<()>>>,
}
