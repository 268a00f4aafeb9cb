//! `/metrics`, in Prometheus' text format. The registry is built anew for each request, so that a
//! camera that has been removed leaves no series behind.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder};

use super::error::{HttpError, internal_error};
use super::request::{Overview, Request};
use super::state::ConsoleState;
use crate::domain::fault::Fault;

pub(super) async fn serve(
    State(console): State<Arc<ConsoleState>>,
) -> Result<impl IntoResponse, HttpError> {
    let text = render(&console.ask(Request::Overview).await?).map_err(internal_error)?;
    Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text))
}

fn render(overview: &Overview) -> prometheus::Result<String> {
    let registry = Registry::new_custom(Some("firewatchd".into()), None)?;
    let gauge = |name: &str, help: &str, labels: &[&str]| {
        let family = GaugeVec::new(Opts::new(name, help), labels)?;
        registry.register(Box::new(family.clone())).map(|()| family)
    };
    let counter = |name: &str, help: &str| {
        let family = CounterVec::new(Opts::new(name, help), &["camera"])?;
        registry.register(Box::new(family.clone())).map(|()| family)
    };
    let set = |family: &GaugeVec, labels: &[&str], value: f64| {
        family.get_metric_with_label_values(labels).map(|m| m.set(value))
    };

    let info = gauge("info", "Always 1.", &["version", "node", "provider"])?;
    set(
        &info,
        &[
            env!("CARGO_PKG_VERSION"),
            &overview.node,
            overview.provider.as_deref().unwrap_or("none"),
        ],
        1.0,
    )?;
    set(
        &gauge("outbox_events", "Events that the broker has yet to accept.", &[])?,
        &[],
        overview.waiting_events as f64,
    )?;
    if let Some(is_connected) = overview.broker_connected {
        set(
            &gauge("broker_connected", "1 while the broker is connected.", &[])?,
            &[],
            is_connected.into(),
        )?;
    }
    let alarm = gauge("alarm", "1 while an incident is open.", &["camera", "class"])?;
    let fault = gauge("fault", "1 while a fault is raised.", &["camera", "reason"])?;
    let snoozed = gauge("snoozed", "1 during a snooze.", &["camera"])?;
    let awake = gauge("awake", "1 while the camera is not dozing.", &["camera"])?;
    let age =
        gauge("frame_age_seconds", "The age of the frame that was analysed last.", &["camera"])?;
    let frames = counter("frames_total", "Frames analysed.")?;
    let alarms = counter("alarms_total", "Alarms raised, without drills.")?;
    let busy = counter("analysis_seconds_total", "Time taken to decode and analyse those frames.")?;
    for camera in &overview.cameras {
        let (id, state, work) = (&*camera.id, &camera.published.state, camera.work);
        set(&alarm, &[id, "fire"], state.fire.into())?;
        set(&alarm, &[id, "smoke"], state.smoke.into())?;
        for reason in Fault::OF_PICTURE.iter().chain(&Fault::OTHERS) {
            set(&fault, &[id, &reason.to_string()], state.faults.contains(reason).into())?;
        }
        set(&snoozed, &[id], camera.published.snoozed_until.is_some().into())?;
        set(&awake, &[id], work.is_awake.into())?;
        camera.picture_age_s.map_or(Ok(()), |seconds| set(&age, &[id], seconds))?;
        for (family, value) in [
            (&frames, work.frames as f64),
            (&alarms, work.alarms as f64),
            (&busy, work.busy.as_secs_f64()),
        ] {
            family.get_metric_with_label_values(&[id])?.inc_by(value);
        }
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}
