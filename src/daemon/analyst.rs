//! The inference threads.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

use super::camera::Delivery;
use super::{Hub, Report};
use crate::config::{Config, Provider};
use crate::detect::{self, Detector, Loader};
use crate::rules::{Fault, Observation};

/// One session for each thread.
pub(super) struct Team {
    loader: Loader,
    detectors: Vec<Detector>,
    needs_tensorrt: bool,
}

impl Team {
    pub fn prepare(loader: Loader, config: &Config) -> Result<Self, detect::Error> {
        let first = if loader.wants_tensorrt() { loader.stand_in(1)? } else { loader.best(1)? };
        let detectors = loader.team(first, config.cameras.len())?;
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
    while let Some((camera, Delivery { frame, at, lookout })) = hub.inbox.take() {
        let found = frame.look(|picture| lookout.lock().look(&mut seat.lock(), picture, at));
        drop(frame);
        let observation = match found.map_err(anyhow::Error::from).and_then(|found| Ok(found?)) {
            Ok(sightings) => Observation::Frame(sightings),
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
