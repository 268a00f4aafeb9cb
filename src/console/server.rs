//! The console's HTTP server: its routes, and the files of the page.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use axum::{Router, middleware};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc, watch};

use super::error::not_found;
use super::guard::{self, Guard};
use super::request::Request;
use super::state::ConsoleState;
use super::{cameras, incidents, metrics};
use crate::config::Config;
use crate::storage::evidence::Folder;

const MAX_BODY_BYTES: usize = 256 << 10;
const REBIND_EVERY: Duration = Duration::from_secs(1);
const SCRIPT: &str = "text/javascript; charset=utf-8";
const PAGE_FILES: [(&str, &str, &str); 8] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/main.js", SCRIPT, include_str!("page/main.js")),
    ("/common.js", SCRIPT, include_str!("page/common.js")),
    ("/cameras.js", SCRIPT, include_str!("page/cameras.js")),
    ("/incidents.js", SCRIPT, include_str!("page/incidents.js")),
    ("/plot.js", SCRIPT, include_str!("page/plot.js")),
    ("/zones.js", SCRIPT, include_str!("page/zones.js")),
];

/// The handle of the running HTTP server. Dropping the handle closes the port and its connections.
pub struct Console {
    _open: watch::Sender<()>,
}

impl Console {
    /// Starts the server, or returns `None` if `console.listen` is off. `folder` holds the journal
    /// and the evidence.
    pub fn start(config: &Config, folder: &Path, daemon: mpsc::Sender<Request>) -> Option<Self> {
        let address = config.console.listen?;
        let console = ConsoleState {
            daemon,
            state_dir: config.state_dir.clone(),
            journal: folder.into(),
            evidence: Folder::within(folder),
            picture_permits: Semaphore::new(1),
            file_permits: Semaphore::new(1),
        };
        let (open, closed) = watch::channel(());
        tokio::spawn(serve(address, routes(console, Guard::new(&config.console)), closed));
        Some(Self { _open: open })
    }
}

fn routes(console: ConsoleState, guard: Guard) -> Router {
    let add = |router: Router<Arc<ConsoleState>>,
               (path, kind, text): (_, &'static str, &'static str)| {
        router.route(path, get(move || async move { ([(CONTENT_TYPE, kind)], text) }))
    };
    PAGE_FILES
        .into_iter()
        .fold(Router::new(), add)
        .route("/metrics", get(metrics::serve))
        .route("/api/cameras", get(cameras::overview))
        .route("/api/picture", get(cameras::picture))
        .route("/api/command", post(cameras::command))
        .route("/api/zones", get(cameras::zones).put(cameras::save_zones))
        .route("/api/incidents", get(incidents::page))
        .route("/api/incidents/{id}", get(incidents::details))
        .route("/api/incidents/{id}/false", post(incidents::mark_false))
        .route("/evidence/{id}/{part}", get(incidents::evidence))
        .fallback(async || not_found("page"))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::check))
        .route("/healthz", get(health))
        .with_state(Arc::new(console))
}

async fn health(State(console): State<Arc<ConsoleState>>) -> (StatusCode, &'static str) {
    match console.ask(Request::IsAdvancing).await {
        Ok(true) => (StatusCode::OK, "ok\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "not ok\n"),
    }
}

async fn serve(address: SocketAddr, routes: Router, mut closed: watch::Receiver<()>) {
    let mut has_warned = false;
    let listener = loop {
        // After a reload, yielding lets the previous server release the port first.
        tokio::task::yield_now().await;
        match TcpListener::bind(address).await {
            Ok(listener) => break listener,
            Err(error) if !std::mem::replace(&mut has_warned, true) => {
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
