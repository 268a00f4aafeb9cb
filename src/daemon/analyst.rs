//! The inference threads.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

use super::camera::Delivery;
use super::{Hub, Report};
use crate::config::{Config, Provider};
use crate::detect::{self, Detector, Loader};
use crate::rules::{Fault, Observation};

/// Each session on a GPU holds its own copy of the engine, and two keep the device busy.
const GPU_SESSIONS: usize = 2;

/// One single-threaded session for each thread, which costs less CPU a frame than sharing one.
pub(super) struct Team {
    loader: Loader,
    detectors: Vec<Detector>,
    needs_tensorrt: bool,
}

impl Team {
    pub fn prepare(loader: Loader, config: &Config) -> Result<Self, detect::Error> {
        let first = if loader.wants_tensorrt() { loader.stand_in(1)? } else { loader.best(1)? };
        let provider = first.provider();
        let most = if provider.is_gpu() { GPU_SESSIONS } else { crate::cores() };
        let others = (1..most.min(config.cameras.len())).map(|_| loader.open(provider, 1));
        let detectors = std::iter::once(Ok(first)).chain(others).collect::<Result<_, _>>()?;
        Ok(Self {
            loader,
            detectors,
            needs_tensorrt: config.model.provider == Some(Provider::TensorRt),
        })
    }

    pub fn start(self, hub: &Arc<Hub>) -> std::io::Result<Vec<JoinHandle<()>>> {
        let seats: Vec<_> = self.detectors.into_iter().map(|d| Arc::new(Mutex::new(d))).collect();
        let spawn = |seat: &Arc<Mutex<Detector>>| {
            let (seat, hub) = (seat.clone(), hub.clone());
            thread::Builder::new().name("analyst".into()).spawn(move || analyse(&seat, &hub))
        };
        let threads = seats.iter().map(spawn).collect();
        if self.loader.wants_tensorrt() {
            let hub = hub.clone();
            thread::Builder::new().spawn(move || {
                match switch_to_tensorrt(&self.loader, &seats) {
                    Ok(()) => tracing::info!("now running on tensorrt"),
                    Err(error) if self.needs_tensorrt => {
                        let _ = hub.reports.blocking_send(Report::Fatal(error.into()));
                    }
                    Err(error) => tracing::warn!("{error}"),
                }
            })?;
        }
        threads
    }
}

fn switch_to_tensorrt(
    loader: &Loader,
    seats: &[Arc<Mutex<Detector>>],
) -> Result<(), detect::Error> {
    for seat in seats {
        let detector = loader.open(Provider::TensorRt, 1)?;
        *seat.lock() = detector;
    }
    Ok(())
}

fn analyse(seat: &Mutex<Detector>, hub: &Hub) {
    let mut logged = String::new();
    while let Some((camera, Delivery { frame, at, min_confidence })) = hub.inbox.take() {
        let found = frame.look(|picture| seat.lock().detect(picture, min_confidence));
        drop(frame);
        let observation = match found.map_err(anyhow::Error::from).and_then(|found| Ok(found?)) {
            Ok(detections) => Observation::Frame(detections),
            Err(error) => {
                if logged != error.to_string() {
                    logged = error.to_string();
                    tracing::error!("the detector failed: {error}");
                }
                Observation::Trouble(Fault::Detector)
            }
        };
        hub.report(camera, at, observation);
        hub.inbox.done(camera);
    }
}
