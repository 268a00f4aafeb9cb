//! The console's API for past and open incidents, and their evidence.

use std::sync::Arc;

use axum::Json;
use axum::extract::{self, Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use tower_http::services::ServeFile;
use uuid::Uuid;

use super::error::{HttpError, internal_error, not_found};
use super::request::Request;
use super::state::{ConsoleState, run_blocking};
use crate::domain::geometry::Rect;
use crate::storage::evidence::{Part, keep_as_negatives};
use crate::storage::journal::{History, Summary, Write};

/// A proposed zone extends beyond the alarm's box by this share of the box's size, because
/// detections shift from frame to frame.
const MARGIN: f32 = 0.25;

#[derive(Deserialize)]
pub(super) struct PageQuery {
    camera: Option<String>,
    before: Option<i64>,
}

async fn read<T: Send + 'static>(
    console: &ConsoleState,
    query: impl FnOnce(History) -> rusqlite::Result<T> + Send + 'static,
) -> Result<T, HttpError> {
    let folder = console.journal.clone();
    let unreadable = |error| internal_error(format!("cannot read the journal: {error}"));
    run_blocking(&console.file_permits, move || {
        History::open(&folder).and_then(query).map_err(unreadable)
    })
    .await
}

async fn find(console: &ConsoleState, id: Uuid) -> Result<Summary, HttpError> {
    read(console, move |history| history.incident(&id.to_string()))
        .await?
        .ok_or_else(|| not_found("incident"))
}

pub(super) async fn page(
    State(console): State<Arc<ConsoleState>>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Vec<Summary>>, HttpError> {
    read(&console, move |history| history.page(page.camera.as_deref(), page.before)).await.map(Json)
}

pub(super) async fn details(
    State(console): State<Arc<ConsoleState>>,
    Path(id): Path<Uuid>,
) -> Result<Json<Value>, HttpError> {
    let mut incident = json!(find(&console, id).await?);
    let paths = [Part::Snapshot, Part::Clip].map(|part| console.evidence.path(id, part));
    let [snapshot, clip] =
        run_blocking(&console.file_permits, move || Ok(paths.map(|path| path.exists()))).await?;
    incident["evidence"] = json!({"snapshot": snapshot, "clip": clip});
    incident["proposal"] = proposal(&incident["alarm"]).unwrap_or_default();
    Ok(Json(incident))
}

/// A zone that would have masked this alarm. The zone applies only once a person saves it.
fn proposal(alarm: &Value) -> Option<Value> {
    let rect = Rect::deserialize(&alarm["box"]).ok()?;
    let margin = 0.01 + MARGIN * rect.size()[0].max(rect.size()[1]).min(0.4);
    let [left, top, right, bottom] =
        rect.grown(margin).edges().map(|edge| (f64::from(edge) * 1e3).round() / 1e3);
    let points = [[left, top], [right, top], [right, bottom], [left, bottom]];
    Some(
        json!({"name": format!("false {}", alarm["class"].as_str()?), "points": points, "ignore": [alarm["class"]]}),
    )
}

pub(super) async fn mark_false(
    State(console): State<Arc<ConsoleState>>,
    Path(id): Path<Uuid>,
) -> Result<Json<Value>, HttpError> {
    let Summary { alarm, .. } = find(&console, id).await?;
    if alarm["test"] == true {
        return Err((StatusCode::BAD_REQUEST, "a drill is not a false alarm".into()));
    }
    let camera = alarm["camera"].as_str().unwrap_or_default();
    let command = Write::command(camera, "console", &json!({"action": "false", "incident": id}));
    let writes = vec![Write::FalseAlarm { incident: id.to_string() }, command];
    console.ask(|reply| Request::Record(writes, reply)).await?;
    let folder = console.evidence.clone();
    let kept = run_blocking(&console.picture_permits, move || {
        keep_as_negatives(&folder, id).map_err(internal_error)
    })
    .await?;
    Ok(Json(json!({"negatives": kept})))
}

pub(super) async fn evidence(
    State(console): State<Arc<ConsoleState>>,
    Path((id, part)): Path<(Uuid, String)>,
    request: extract::Request,
) -> Result<Response, HttpError> {
    let part = match &*part {
        "snapshot.jpg" => Part::Snapshot,
        "clip.mp4" => Part::Clip,
        _ => return Err(not_found("evidence")),
    };
    let path = console.evidence.path(id, part);
    // Only plain files are served, because a symbolic link could lead out of the evidence folder.
    if !tokio::fs::symlink_metadata(&path).await.is_ok_and(|file| file.is_file()) {
        return Err(not_found("evidence"));
    }
    ServeFile::new(path)
        .try_call(request)
        .await
        .map(IntoResponse::into_response)
        .map_err(internal_error)
}
