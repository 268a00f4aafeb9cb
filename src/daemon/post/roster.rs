//! Starts and stops cameras, to match a config.

use std::collections::HashMap;
use std::path::Path;
use std::thread::JoinHandle;
use std::time::Duration;

use super::{Docket, Ledger, PostProcessor, Receiver, Watched, Witness, Work, named};
use crate::config::{Camera, Config, DrawnZones};
use crate::rules::{Observation, Policy};

impl PostProcessor {
    /// A camera keeps its connection unless its source has changed, and its incidents even then.
    pub fn arrange(&mut self, config: &Config) {
        let mut before: HashMap<_, _> =
            self.cameras.drain(..).map(|c| (c.settings.id.clone(), c)).collect();
        let is_discoverable = config.mqtt.as_ref().is_some_and(|mqtt| mqtt.home_assistant);
        for settings in &config.cameras {
            self.ledger.publisher.add_camera(&settings.id, is_discoverable);
            let camera = match before.remove(&settings.id) {
                Some(camera) => self.update(camera, settings),
                None => self.take_up(settings),
            };
            camera.docket.save(&mut self.ledger);
            self.cameras.push(camera);
        }
        for mut camera in before.into_values() {
            self.stop(&mut camera);
            camera.docket.close(&mut self.ledger);
            self.ledger.publisher.remove_camera(&camera.settings.id);
        }
        for (id, kept) in std::mem::take(&mut self.kept) {
            // If it has moved to another shard, only our own history hears of it.
            let is_ours = self.ledger.publisher.answers_for(&id);
            let has_broker = self.ledger.has_broker;
            self.ledger.has_broker &= is_ours;
            let (policy, ledger) = (Policy::default(), &mut self.ledger);
            Docket::open(&self.node, &id, &policy, Some(&kept), Duration::ZERO, ledger)
                .close(ledger);
            self.ledger.has_broker = has_broker;
            if is_ours {
                self.ledger.publisher.remove_camera(&id);
            }
        }
    }

    /// Starts the threads of cameras that have none yet.
    pub fn connect(&mut self) -> std::io::Result<()> {
        self.cameras.iter_mut().try_for_each(|camera| camera.receiver.start(&camera.settings))
    }

    fn take_up(&mut self, settings: &Camera) -> Watched {
        let (kept, now) = (self.kept.remove(&settings.id), self.hub.epoch.elapsed());
        let mut docket = Docket::open(
            &self.node,
            &settings.id,
            &settings.policy,
            kept.as_deref(),
            now,
            &mut self.ledger,
        );
        docket.judge.observe(now, &Observation::LocalTime(jiff::ZonedDateTime::now().datetime()));
        Watched {
            settings: settings.clone(),
            receiver: Receiver::new(settings, &self.hub),
            docket,
            witness: Witness::new(),
            has_failed: false,
            work: Work::default(),
        }
    }

    fn update(&mut self, mut camera: Watched, settings: &Camera) -> Watched {
        if (&camera.settings.input, camera.settings.rotate) != (&settings.input, settings.rotate) {
            self.stop(&mut camera);
            camera.receiver = Receiver::new(settings, &self.hub);
            camera.docket.has_ended = false;
            camera.docket.judge.observe(self.hub.epoch.elapsed(), &Observation::NewSource);
        }
        camera.set_policy(&settings.policy);
        camera.settings = settings.clone();
        camera
    }

    /// `text` has all of the camera's drawn zones.
    pub fn rezone(&mut self, id: &str, text: &str, state_dir: &Path) {
        let Some(camera) = named(&mut self.cameras, id) else { return };
        match DrawnZones::of(&camera.settings, state_dir).apply(&camera.settings, text) {
            Ok(zoned) => camera.set_policy(&zoned.policy),
            Err(error) => tracing::error!("{error}"),
        }
    }

    fn stop(&mut self, camera: &mut Watched) {
        camera.witness.tick(
            Duration::MAX,
            &camera.receiver.feed,
            &mut self.ledger,
            &self.collector,
        );
        self.leaving.extend(camera.receiver.stop());
    }

    /// Open incidents stay in the journal. Gives the threads that are on their way out.
    pub fn finish(mut self) -> (Ledger, Vec<JoinHandle<()>>) {
        std::mem::take(&mut self.cameras).iter_mut().for_each(|camera| self.stop(camera));
        self.leaving.extend(self.collector.finish());
        (self.ledger, self.leaving)
    }
}

impl Watched {
    fn set_policy(&mut self, policy: &Policy) {
        if self.settings.policy != *policy {
            self.settings.policy = policy.clone();
            self.docket.judge.set_policy(policy);
            self.receiver.feed.reel.lock().fit(policy);
            *self.receiver.feed.new_policy.lock() = Some(policy.clone());
        }
    }
}
