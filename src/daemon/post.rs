//! The post-processor: it gives observations to the rules, and their decisions to log and broker.

use std::time::Duration;

use crate::config::Config;
use crate::event::Stamper;
use crate::mqtt::{Action, Command, Publisher};
use crate::rules::{Decision, Judge, Observation, Stage};

struct Watched<'a> {
    id: &'a str,
    judge: Judge,
    stamper: Stamper,
}

pub(super) struct PostProcessor<'a> {
    cameras: Vec<Watched<'a>>,
    publisher: Option<&'a Publisher>,
    ended: usize,
}

impl<'a> PostProcessor<'a> {
    pub fn new(config: &'a Config, publisher: Option<&'a Publisher>) -> Self {
        let cameras = config.cameras.iter().map(|camera| Watched {
            id: &camera.id,
            judge: Judge::new(&camera.policy),
            stamper: Stamper::new(&config.node, &camera.id),
        });
        let cameras: Vec<_> = cameras.collect();
        if let Some(publisher) = publisher {
            cameras.iter().for_each(|camera| publisher.state(camera.id, &camera.judge.state()));
        }
        Self { cameras, publisher, ended: 0 }
    }

    pub fn observe(&mut self, index: usize, at: Duration, observation: &Observation) {
        let camera = &mut self.cameras[index];
        self.ended += usize::from(matches!(observation, Observation::Ended));
        if let Observation::Frame(found) = observation {
            tracing::debug!("camera {}: analysed the frame at {at:.2?}: {found:?}", camera.id);
        }
        for decision in camera.judge.observe(at, observation) {
            let _span = tracing::error_span!("camera", id = %camera.id).entered();
            match decision {
                Decision::Incident(Stage::Cleared, _) | Decision::Restored(_) => {
                    tracing::info!("{decision}")
                }
                _ => tracing::warn!("{decision}"),
            }
            if let Some(publisher) = self.publisher {
                publisher.event(&camera.stamper.stamp(&decision));
                publisher.state(camera.id, &camera.judge.state());
            }
        }
    }

    pub fn tick(&mut self, at: Duration) {
        let local = Observation::LocalTime(jiff::ZonedDateTime::now().datetime());
        for index in 0..self.cameras.len() {
            self.observe(index, at, &local);
            self.observe(index, at, &Observation::Tick);
        }
    }

    pub fn obey(&mut self, at: Duration, Command { camera, action: Action::Reset }: Command) {
        match self.cameras.iter().position(|watched| watched.id == camera) {
            Some(index) => {
                tracing::info!("camera {camera}: reset over MQTT");
                self.observe(index, at, &Observation::Reset);
            }
            None => tracing::warn!("a command is ignored: no camera has the id {camera:.64?}"),
        }
    }

    pub fn all_ended(&self) -> bool {
        self.ended == self.cameras.len()
    }

    pub fn faulty_cameras(&self) -> usize {
        self.cameras.iter().filter(|camera| !camera.judge.state().faults.is_empty()).count()
    }
}
