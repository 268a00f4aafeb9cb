//! Incidents and their evidence.

use std::sync::Arc;

use axum::Json;
use axum::extract::{self, Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use tower_http::services::ServeFile;
use uuid::Uuid;

use super::{Refusal, Request, Site, failed, in_turn, missing};
use crate::domain::geometry::Rect;
use crate::storage::evidence::{Part, keep_as_negatives};
use crate::storage::journal::{History, Summary, Write};

/// A proposed zone is wider than the alarm's box by this share of its size, as boxes tremble.
const MARGIN: f32 = 0.25;

#[derive(Deserialize)]
pub(super) struct Page {
    camera: Option<String>,
    before: Option<i64>,
}

async fn read<T: Send + 'static>(
    site: &Site,
    query: impl FnOnce(History) -> rusqlite::Result<T> + Send + 'static,
) -> Result<T, Refusal> {
    let folder = site.journal.clone();
    let unreadable = |error| failed(format!("cannot read the journal: {error}"));
    in_turn(&site.files, move || History::open(&folder).and_then(query).map_err(unreadable)).await
}

async fn find(site: &Site, id: Uuid) -> Result<Summary, Refusal> {
    read(site, move |history| history.incident(&id.to_string()))
        .await?
        .ok_or_else(|| missing("incident"))
}

pub(super) async fn page(
    State(site): State<Arc<Site>>,
    Query(page): Query<Page>,
) -> Result<Json<Vec<Summary>>, Refusal> {
    read(&site, move |history| history.page(page.camera.as_deref(), page.before)).await.map(Json)
}

pub(super) async fn one(
    State(site): State<Arc<Site>>,
    Path(id): Path<Uuid>,
) -> Result<Json<Value>, Refusal> {
    let mut incident = json!(find(&site, id).await?);
    let paths = [Part::Snapshot, Part::Clip].map(|part| site.evidence.path(id, part));
    let [snapshot, clip] =
        in_turn(&site.files, move || Ok(paths.map(|path| path.exists()))).await?;
    incident["evidence"] = json!({"snapshot": snapshot, "clip": clip});
    incident["proposal"] = proposal(&incident["alarm"]).unwrap_or_default();
    Ok(Json(incident))
}

/// A zone that would have masked this alarm. Only a person's saving it makes it apply.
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
    State(site): State<Arc<Site>>,
    Path(id): Path<Uuid>,
) -> Result<Json<Value>, Refusal> {
    let Summary { alarm, .. } = find(&site, id).await?;
    if alarm["test"] == true {
        return Err((StatusCode::BAD_REQUEST, "a drill is not a false alarm".into()));
    }
    let camera = alarm["camera"].as_str().unwrap_or_default();
    let command = Write::command(camera, "console", &json!({"action": "false", "incident": id}));
    let writes = vec![Write::FalseAlarm { incident: id.to_string() }, command];
    site.ask(|reply| Request::Record(writes, reply)).await?;
    let folder = site.evidence.clone();
    let kept =
        in_turn(&site.pictures, move || keep_as_negatives(&folder, id).map_err(failed)).await?;
    Ok(Json(json!({"negatives": kept})))
}

pub(super) async fn evidence(
    State(site): State<Arc<Site>>,
    Path((id, part)): Path<(Uuid, String)>,
    request: extract::Request,
) -> Result<Response, Refusal> {
    let part = match &*part {
        "snapshot.jpg" => Part::Snapshot,
        "clip.mp4" => Part::Clip,
        _ => return Err(missing("evidence")),
    };
    let path = site.evidence.path(id, part);
    // A link could lead out of the folder.
    if !tokio::fs::symlink_metadata(&path).await.is_ok_and(|file| file.is_file()) {
        return Err(missing("evidence"));
    }
    ServeFile::new(path).try_call(request).await.map(IntoResponse::into_response).map_err(failed)
}
