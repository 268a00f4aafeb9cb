//! Reads the config again, on SIGHUP. All that can fail is done here, on another thread and before
//! anything is changed, so a mistake leaves the daemon as it was.

use std::path::{Path, PathBuf};

use tokio::task::JoinSet;

use crate::config::shard::Shard;
use crate::config::{Config, Provider};
use crate::inference;
use crate::pipeline::TestedModel;

pub(super) struct Loaded {
    pub config: Config,
    /// The model for new workers, unless the present ones can stay.
    pub model: Option<TestedModel>,
}

/// What a new config is compared with.
pub(super) struct Running {
    pub config: Config,
    pub cameras: usize,
    pub workers_are_healthy: bool,
}

pub(super) struct Reloader {
    file: PathBuf,
    shard: Option<Shard>,
    /// Holds one task at most.
    loading: JoinSet<anyhow::Result<Loaded>>,
    /// Another SIGHUP came during the load, which may have read the file too early for it.
    pub is_asked_again: bool,
    /// The zones that were saved in the console during the load, each with its camera's id.
    pub zones_drawn_meanwhile: Vec<(String, String)>,
}

impl Reloader {
    pub fn new(file: &Path, shard: Option<Shard>) -> Self {
        Self {
            file: file.into(),
            shard,
            loading: JoinSet::new(),
            is_asked_again: false,
            zones_drawn_meanwhile: Vec::new(),
        }
    }

    pub fn begin(&mut self, running: Running) {
        self.is_asked_again = !self.loading.is_empty();
        if !self.is_asked_again {
            let (file, shard) = (self.file.clone(), self.shard);
            self.loading.spawn_blocking(move || load(&file, shard, &running));
        }
    }

    /// Waits for the load in progress. None at once if there is none.
    pub async fn finished(&mut self) -> Option<anyhow::Result<Loaded>> {
        self.loading.join_next().await?.ok()
    }

    pub fn note_drawn_zones(&mut self, camera: &str, text: &str) {
        if !self.loading.is_empty() {
            self.zones_drawn_meanwhile.push((camera.into(), text.into()));
        }
    }
}

fn load(file: &Path, shard: Option<Shard>, running: &Running) -> anyhow::Result<Loaded> {
    let (mut config, old) = (Config::load(Some(file))?, &running.config);
    config.select_cameras(shard)?;
    let fixed =
        [("node", old.node == config.node), ("state_dir", old.state_dir == config.state_dir)];
    for (key, is_same) in fixed {
        anyhow::ensure!(is_same, config.error(key, "changes only with a restart"));
    }
    let workers_for = |cameras| inference::session_count(Provider::Cpu, cameras);
    let keeps_workers = running.workers_are_healthy
        && (&config.model, &config.verifier) == (&old.model, &old.verifier)
        // A model's file may have been replaced under its old name.
        && [&config.model.path, &config.verifier.encoder, &config.verifier.head].iter().all(|path| path.is_none())
        && workers_for(config.cameras.len()) == workers_for(running.cameras);
    let model = (!keeps_workers).then(|| TestedModel::without_delay(&config)).transpose()?;
    Ok(Loaded { config, model })
}
