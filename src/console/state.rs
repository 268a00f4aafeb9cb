//! The state that all of the console's request handlers share.

use std::path::PathBuf;

use axum::http::StatusCode;
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::error::{HttpError, internal_error};
use super::request::Request;
use crate::storage::evidence::Folder;

pub(super) struct ConsoleState {
    pub daemon: mpsc::Sender<Request>,
    pub state_dir: PathBuf,
    pub journal: PathBuf,
    pub evidence: Folder,
    /// Lets one thread at a time encode pictures, so that many browsers can't starve detection.
    pub picture_permits: Semaphore,
    /// Lets one thread at a time use the journal and other files, for the same reason.
    pub file_permits: Semaphore,
}

impl ConsoleState {
    /// Sends a request to the daemon's main loop, and waits for the reply.
    pub async fn ask<T>(
        &self,
        request: impl FnOnce(oneshot::Sender<T>) -> Request,
    ) -> Result<T, HttpError> {
        let (reply, answer) = oneshot::channel();
        let _ = self.daemon.send(request(reply)).await;
        answer.await.map_err(|_| (StatusCode::SERVICE_UNAVAILABLE, "firewatchd is stopping".into()))
    }
}

/// Runs `work` on a blocking thread once `permits` has a permit free, so that the daemon's main
/// loop is not held up.
pub(super) async fn run_blocking<T: Send + 'static>(
    permits: &Semaphore,
    work: impl FnOnce() -> Result<T, HttpError> + Send + 'static,
) -> Result<T, HttpError> {
    let _permit = permits.acquire().await.map_err(internal_error)?;
    tokio::task::spawn_blocking(work).await.map_err(internal_error)?
}
