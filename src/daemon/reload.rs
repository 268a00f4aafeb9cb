//! SIGHUP. All that can fail is done first, off this thread, so an error changes nothing.

use tokio::task::JoinSet;

use super::Daemon;
use super::crew::{Crew, Proven};
use crate::config::{Config, Provider};
use crate::detect;

pub(super) struct Loaded {
    config: Config,
    /// If the analysts are to be replaced.
    model: Option<Proven>,
}

#[derive(Default)]
pub(super) struct Reload {
    /// One at most.
    pub loading: JoinSet<anyhow::Result<Loaded>>,
    is_asked_again: bool,
    /// Cameras, and the zones saved for them since the config that is loading was read.
    rezoned: Vec<(String, String)>,
}

impl Reload {
    pub fn note_rezoned(&mut self, camera: String, text: String) {
        self.rezoned.extend((!self.loading.is_empty()).then_some((camera, text)));
    }
}

impl Daemon {
    pub(super) fn begin_reload(&mut self) {
        if !self.reload.loading.is_empty() {
            self.reload.is_asked_again = true;
            return;
        }
        let (file, shard, old) = (self.file.clone(), self.shard, self.config.clone());
        let is_sound = self.crew.as_ref().is_some_and(|crew| !crew.is_at_fault());
        self.reload.loading.spawn_blocking(move || {
            let mut config = Config::load(Some(&file))?;
            config.select_cameras(shard)?;
            for (key, is_same) in [
                ("node", old.node == config.node),
                ("state_dir", old.state_dir == config.state_dir),
            ] {
                anyhow::ensure!(is_same, config.error(key, "changes only with a restart"));
            }
            let seats = |config: &Config| detect::sessions(Provider::Cpu, config.cameras.len());
            // A model's file may have been replaced under its old name.
            let keeps = is_sound
                && config.model == old.model
                && config.model.path.is_none()
                && seats(&config) == seats(&old);
            Ok(Loaded { model: (!keeps).then(|| Proven::load(&config)).transpose()?, config })
        });
    }

    pub(super) fn apply(&mut self, loaded: anyhow::Result<Loaded>) {
        match loaded.and_then(|loaded| self.change_to(loaded)) {
            Ok(()) => {
                tracing::info!("reloaded the config: {} camera(s)", self.config.cameras.len())
            }
            Err(error) => tracing::error!("{error:#}. The reload failed, and the old config stays"),
        }
        for (camera, text) in std::mem::take(&mut self.reload.rezoned) {
            self.post.rezone(&camera, &text, &self.config.state_dir);
        }
        if std::mem::take(&mut self.reload.is_asked_again) {
            self.begin_reload();
        }
    }

    fn change_to(&mut self, Loaded { config, model }: Loaded) -> anyhow::Result<()> {
        if let Some(model) = model {
            let crew = Crew::start(model, config.cameras.len(), &self.hub)?;
            drop(self.crew.replace(crew).map(Crew::dismiss));
        }
        let old = std::mem::replace(&mut self.config, config);
        if old.mqtt != self.config.mqtt {
            self.start_courier();
        }
        if old.console != self.config.console {
            self.start_console();
        }
        self.post.collector.set_limits(self.config.evidence);
        self.post.arrange(&self.config);
        if let Err(error) = self.post.connect() {
            tracing::error!("cannot start a camera's thread: {error}");
        }
        Ok(())
    }
}
