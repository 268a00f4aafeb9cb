//! The web console, `/metrics` and `/healthz`. It reads what the daemon has seen, and never makes a
//! camera decode more.

mod cameras;
mod guard;
mod incidents;
mod metrics;
mod request;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use axum::{Router, middleware};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use self::guard::Guard;
pub use self::request::{CameraStatus, Overview, Request, Work};
use crate::config::Config;
use crate::storage::evidence::Folder;

const MAX_BODY_BYTES: usize = 256 << 10;
const REBIND_EVERY: Duration = Duration::from_secs(1);
const SCRIPT: &str = "text/javascript; charset=utf-8";
const PAGE: [(&str, &str, &str); 8] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/main.js", SCRIPT, include_str!("page/main.js")),
    ("/common.js", SCRIPT, include_str!("page/common.js")),
    ("/cameras.js", SCRIPT, include_str!("page/cameras.js")),
    ("/incidents.js", SCRIPT, include_str!("page/incidents.js")),
    ("/plot.js", SCRIPT, include_str!("page/plot.js")),
    ("/zones.js", SCRIPT, include_str!("page/zones.js")),
];

/// A status, and words for a person.
type Refusal = (StatusCode, String);

fn failed(cause: impl std::fmt::Display) -> Refusal {
    (StatusCode::INTERNAL_SERVER_ERROR, format!("{cause:#}"))
}

fn missing(what: &str) -> Refusal {
    (StatusCode::NOT_FOUND, format!("there is no such {what}"))
}

struct Site {
    daemon: mpsc::Sender<Request>,
    state_dir: PathBuf,
    journal: PathBuf,
    evidence: Folder,
    /// Browsers get a thread for pictures and one for files, however many there are.
    pictures: Semaphore,
    files: Semaphore,
}

impl Site {
    async fn ask<T>(
        &self,
        request: impl FnOnce(oneshot::Sender<T>) -> Request,
    ) -> Result<T, Refusal> {
        let (reply, answer) = oneshot::channel();
        let _ = self.daemon.send(request(reply)).await;
        answer.await.map_err(|_| (StatusCode::SERVICE_UNAVAILABLE, "firewatchd is stopping".into()))
    }
}

/// Runs `work` off the daemon's thread, once `turns` has one free.
async fn in_turn<T: Send + 'static>(
    turns: &Semaphore,
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let _turn = turns.acquire().await.map_err(failed)?;
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}

/// Dropping it closes the port and its connections.
pub struct Console {
    _open: watch::Sender<()>,
}

impl Console {
    /// `folder` holds the journal and the evidence.
    pub fn start(config: &Config, folder: &Path, daemon: mpsc::Sender<Request>) -> Option<Self> {
        let address = config.console.listen?;
        let site = Site {
            daemon,
            state_dir: config.state_dir.clone(),
            journal: folder.into(),
            evidence: Folder::within(folder),
            pictures: Semaphore::new(1),
            files: Semaphore::new(1),
        };
        let (open, closed) = watch::channel(());
        tokio::spawn(serve(address, routes(site, Guard::new(&config.console)), closed));
        Some(Self { _open: open })
    }
}

fn routes(site: Site, guard: Guard) -> Router {
    let add = |router: Router<Arc<Site>>, (path, kind, text): (_, &'static str, &'static str)| {
        router.route(path, get(move || async move { ([(CONTENT_TYPE, kind)], text) }))
    };
    PAGE.into_iter()
        .fold(Router::new(), add)
        .route("/metrics", get(metrics::serve))
        .route("/api/cameras", get(cameras::overview))
        .route("/api/picture", get(cameras::picture))
        .route("/api/command", post(cameras::command))
        .route("/api/zones", get(cameras::zones).put(cameras::save_zones))
        .route("/api/incidents", get(incidents::page))
        .route("/api/incidents/{id}", get(incidents::one))
        .route("/api/incidents/{id}/false", post(incidents::mark_false))
        .route("/evidence/{id}/{part}", get(incidents::evidence))
        .fallback(async || missing("page"))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::check))
        .route("/healthz", get(health))
        .with_state(Arc::new(site))
}

async fn health(State(site): State<Arc<Site>>) -> (StatusCode, &'static str) {
    match site.ask(Request::IsAdvancing).await {
        Ok(true) => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "not ok\n"),
    }
}

async fn serve(address: SocketAddr, routes: Router, mut closed: watch::Receiver<()>) {
    let mut has_complained = false;
    let listener = loop {
        // After a reload, the console before this one lets go of the port first.
        tokio::task::yield_now().await;
        match TcpListener::bind(address).await {
            Ok(listener) => break listener,
            Err(error) if !std::mem::replace(&mut has_complained, true) => {
                tracing::warn!(
                    "the console cannot listen on {address}: {error}; check console.listen. Detection goes on"
                );
            }
            Err(_) => {}
        }
        if tokio::time::timeout(REBIND_EVERY, closed.changed()).await.is_ok() {
            return;
        }
    };
    tracing::info!("the console is at http://{}/", listener.local_addr().unwrap_or(address));
    let server = axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>());
    let _ = server.with_graceful_shutdown(async move { drop(closed.changed().await) }).await;
}
