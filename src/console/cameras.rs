//! The console's API for cameras: their state, pictures, commands and zones.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{HttpError, internal_error, not_found};
use super::request::{Overview, Request};
use super::state::{ConsoleState, run_blocking};
use crate::config::shard::stable_hash;
use crate::config::{Camera, DrawnZones};
use crate::domain::command::{Action, Command};
use crate::domain::detection::Class;
use crate::rules::Zone;
use crate::storage::evidence;
use crate::storage::journal::Write;
use crate::video::Frame;

/// The longest side of a small and of a large picture, in pixels.
const PICTURE_SIDES: [u32; 2] = [480, 1280];

/// The camera's id is a query parameter, because browsers would rewrite an id such as `..` in a
/// path.
#[derive(Deserialize)]
pub(super) struct CameraQuery {
    camera: String,
    #[serde(default)]
    large: bool,
}

async fn find(
    console: &ConsoleState,
    id: String,
) -> Result<(Arc<Camera>, Option<Frame>), HttpError> {
    console.ask(|reply| Request::Camera(id, reply)).await?.ok_or_else(|| not_found("camera"))
}

pub(super) async fn overview(
    State(console): State<Arc<ConsoleState>>,
) -> Result<Json<Overview>, HttpError> {
    console.ask(Request::Overview).await.map(Json)
}

pub(super) async fn picture(
    State(console): State<Arc<ConsoleState>>,
    Query(CameraQuery { camera, large }): Query<CameraQuery>,
) -> Result<impl IntoResponse, HttpError> {
    let frame = find(&console, camera).await?.1.ok_or_else(|| not_found("picture yet"))?;
    let encode =
        move || evidence::jpeg(&frame, PICTURE_SIDES[usize::from(large)]).map_err(internal_error);
    Ok(([(CONTENT_TYPE, "image/jpeg")], run_blocking(&console.picture_permits, encode).await?))
}

pub(super) async fn command(
    State(console): State<Arc<ConsoleState>>,
    Query(CameraQuery { camera, .. }): Query<CameraQuery>,
    body: Bytes,
) -> Result<StatusCode, HttpError> {
    let action = Action::read(&body).map_err(|why| {
        tracing::warn!("a command from the console is ignored: {why}");
        (StatusCode::BAD_REQUEST, why.into())
    })?;
    let is_done =
        console.ask(|reply| Request::Command(Command { camera, action, origin: "console" }, reply));
    is_done.await?.then_some(StatusCode::NO_CONTENT).ok_or_else(|| not_found("camera"))
}

/// A hash of the drawn zones, which shows whether someone else has saved them since a page loaded.
fn version(tables: &Value) -> String {
    stable_hash(&tables.to_string()).to_string()
}

pub(super) async fn zones(
    State(console): State<Arc<ConsoleState>>,
    Query(query): Query<CameraQuery>,
) -> Result<Json<Value>, HttpError> {
    let (camera, _) = find(&console, query.camera).await?;
    let outline = |zone: &Zone| {
        let ignored = Class::ALL.into_iter().filter(|class| zone.rules[*class].is_none());
        json!({"name": zone.name, "points": Vec::from_iter(zone.outline.corners().skip(1)), "ignore": Vec::from_iter(ignored)})
    };
    let configured =
        Value::from_iter(camera.policy.zones.iter().take(camera.configured_zones).map(outline));
    let drawn = DrawnZones::of(&camera, &console.state_dir);
    let drawn = run_blocking(&console.file_permits, move || Ok(drawn.tables(&camera))).await?;
    Ok(Json(json!({"configured": configured, "version": version(&drawn), "drawn": drawn})))
}

/// A request to replace all of a camera's drawn zones.
#[derive(Deserialize)]
pub(super) struct SaveZones {
    /// The `version` that the page received when it loaded the zones.
    was: String,
    /// A list of zones, each with the keys of a `[[cameras.zones]]` table.
    zones: Value,
}

pub(super) async fn save_zones(
    State(console): State<Arc<ConsoleState>>,
    Query(query): Query<CameraQuery>,
    Json(SaveZones { was, zones }): Json<SaveZones>,
) -> Result<StatusCode, HttpError> {
    let (camera, _) = find(&console, query.camera).await?;
    let (drawn, daemon) = (DrawnZones::of(&camera, &console.state_dir), console.daemon.clone());
    let write = Write::command(&camera.id, "console", &json!({"action": "zones", "zones": zones}));
    // This closure runs to its end even if the browser disconnects, so that the daemon always uses
    // the zones that are in the file.
    let save = move || {
        let text = drawn.check(&camera, &zones).map_err(|why| (StatusCode::BAD_REQUEST, why))?;
        if version(&drawn.tables(&camera)) != was {
            return Err((
                StatusCode::CONFLICT,
                "the zones have been changed elsewhere; load this page again".into(),
            ));
        }
        drawn
            .save(&camera, &text)
            .map_err(|error| internal_error(format!("cannot save the zones: {error}")))?;
        tracing::info!("camera {}: zones saved from the console", camera.id);
        daemon
            .blocking_send(Request::SetDrawnZones { camera: camera.id.clone(), text })
            .map_err(internal_error)
    };
    run_blocking(&console.file_permits, save).await?;
    console.ask(|reply| Request::Record(vec![write], reply)).await.map(|()| StatusCode::NO_CONTENT)
}
