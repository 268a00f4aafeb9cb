//! Cameras: their state, pictures, commands and zones.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Overview, Refusal, Request, Site, failed, in_turn, missing};
use crate::config::shard::stable_hash;
use crate::config::{Camera, DrawnZones};
use crate::domain::command::{Action, Command};
use crate::domain::detection::Class;
use crate::rules::Zone;
use crate::storage::evidence;
use crate::storage::journal::Write;
use crate::video::Frame;

const SIDES: [u32; 2] = [480, 1280];

/// In the query, as an id such as `..` would not survive in a path.
#[derive(Deserialize)]
pub(super) struct Which {
    camera: String,
    #[serde(default)]
    large: bool,
}

async fn find(site: &Site, id: String) -> Result<(Arc<Camera>, Option<Frame>), Refusal> {
    site.ask(|reply| Request::Camera(id, reply)).await?.ok_or_else(|| missing("camera"))
}

pub(super) async fn overview(State(site): State<Arc<Site>>) -> Result<Json<Overview>, Refusal> {
    site.ask(Request::Overview).await.map(Json)
}

pub(super) async fn picture(
    State(site): State<Arc<Site>>,
    Query(Which { camera, large }): Query<Which>,
) -> Result<impl IntoResponse, Refusal> {
    let frame = find(&site, camera).await?.1.ok_or_else(|| missing("picture yet"))?;
    let encode = move || evidence::jpeg(&frame, SIDES[usize::from(large)]).map_err(failed);
    Ok(([(CONTENT_TYPE, "image/jpeg")], in_turn(&site.pictures, encode).await?))
}

pub(super) async fn command(
    State(site): State<Arc<Site>>,
    Query(Which { camera, .. }): Query<Which>,
    body: Bytes,
) -> Result<StatusCode, Refusal> {
    let action = Action::read(&body).map_err(|why| {
        tracing::warn!("a command from the console is ignored: {why}");
        (StatusCode::BAD_REQUEST, why.into())
    })?;
    let is_done =
        site.ask(|reply| Request::Command(Command { camera, action, origin: "console" }, reply));
    is_done.await?.then_some(StatusCode::NO_CONTENT).ok_or_else(|| missing("camera"))
}

fn version(tables: &Value) -> String {
    stable_hash(&tables.to_string()).to_string()
}

pub(super) async fn zones(
    State(site): State<Arc<Site>>,
    Query(which): Query<Which>,
) -> Result<Json<Value>, Refusal> {
    let (camera, _) = find(&site, which.camera).await?;
    let outline = |zone: &Zone| {
        let ignored = Class::ALL.into_iter().filter(|class| zone.rules[*class].is_none());
        json!({"name": zone.name, "points": Vec::from_iter(zone.outline.corners().skip(1)), "ignore": Vec::from_iter(ignored)})
    };
    let configured =
        Value::from_iter(camera.policy.zones.iter().take(camera.configured_zones).map(outline));
    let drawn = DrawnZones::of(&camera, &site.state_dir);
    let drawn = in_turn(&site.files, move || Ok(drawn.tables(&camera))).await?;
    Ok(Json(json!({"configured": configured, "version": version(&drawn), "drawn": drawn})))
}

/// All of a camera's drawn zones, as lists of the config's zone tables.
#[derive(Deserialize)]
pub(super) struct Redrawing {
    /// The `version` that they were loaded with.
    was: String,
    zones: Value,
}

pub(super) async fn save_zones(
    State(site): State<Arc<Site>>,
    Query(which): Query<Which>,
    Json(Redrawing { was, zones }): Json<Redrawing>,
) -> Result<StatusCode, Refusal> {
    let (camera, _) = find(&site, which.camera).await?;
    let (drawn, daemon) = (DrawnZones::of(&camera, &site.state_dir), site.daemon.clone());
    let write = Write::command(&camera.id, "console", &json!({"action": "zones", "zones": zones}));
    // It runs to its end even if the browser goes, so that the file and the daemon agree.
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
            .map_err(|error| failed(format!("cannot save the zones: {error}")))?;
        tracing::info!("camera {}: zones saved from the console", camera.id);
        daemon.blocking_send(Request::Rezone { camera: camera.id.clone(), text }).map_err(failed)
    };
    in_turn(&site.files, save).await?;
    site.ask(|reply| Request::Record(vec![write], reply)).await.map(|()| StatusCode::NO_CONTENT)
}
