//! The configuration file, strictly checked. No message here repeats a value, since any of them
//! may be a password typed in the wrong place.

mod address;
mod camera;
mod console;
mod document;
mod drawn;
mod evidence;
pub mod files;
mod login;
mod model;
mod mqtt;
mod rules;
pub mod shard;
mod table;
#[cfg(test)]
mod tests;
mod zone;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use self::address::Address;
pub use self::camera::{Camera, Input, Remote, Transport};
pub use self::console::Console;
pub(crate) use self::document::read_text;
pub use self::drawn::DrawnZones;
pub use self::evidence::Evidence;
pub use self::login::{Login, Secret};
pub use self::model::{Model, Provider};
pub use self::mqtt::Mqtt;
use self::table::Table;
use crate::config::shard::Shard;
use crate::rules::Policy;

/// The cameras that one daemon watches. A list for many shards may be longer.
pub const MAX_WATCHED: usize = 512;
const SYSTEM_STATE: &str = "/var/lib/firewatchd";

/// A mistake in the configuration.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {place}: {problem}")]
pub struct Error {
    /// The file, or an environment variable.
    origin: String,
    /// The key or the line.
    place: String,
    /// What is wrong, and the cure.
    problem: String,
}

#[derive(Clone, Debug)]
pub struct Config {
    origin: String,
    pub node: String,
    pub state_dir: PathBuf,
    pub model: Model,
    pub mqtt: Option<Mqtt>,
    pub console: Console,
    pub evidence: Evidence,
    /// What cameras inherit.
    pub policy: Policy,
    pub cameras: Vec<Camera>,
}

impl Config {
    /// The settings in `file`, or the defaults, with the environment's overrides.
    pub fn load(file: Option<&Path>) -> Result<Self, Error> {
        let text = file.map(document::read).transpose()?.unwrap_or_default();
        let file = file.unwrap_or(Path::new("defaults"));
        let mut config = Self::parse(&text, file, |name| std::env::var(name).ok())?;
        for camera in &mut config.cameras {
            DrawnZones::of(camera, &config.state_dir).add_to(camera);
        }
        Ok(config)
    }

    /// `file` is for messages, and for relative paths.
    pub fn parse(
        text: &str,
        file: &Path,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        let values = document::parse(text, file, environment)?;
        let root = Table::root(&values, file);
        let own = ["node", "state_dir", "model", "mqtt", "console", "evidence", "cameras"];
        root.allow(&[&own[..], &rules::KEYS, &rules::CAMERA_KEYS].concat())?;
        let policy = rules::read_policy(&root, &Policy::default())?;
        Ok(Self {
            origin: file.display().to_string(),
            node: root.name("node")?.map_or_else(host_name, str::to_owned),
            state_dir: root.path("state_dir")?.unwrap_or_else(usual_state_dir),
            model: root.table("model")?.map(Model::read).transpose()?.unwrap_or_default(),
            mqtt: root.table("mqtt")?.map(Mqtt::read).transpose()?,
            console: root.table("console")?.map(Console::read).transpose()?.unwrap_or_default(),
            evidence: root.table("evidence")?.map(Evidence::read).transpose()?.unwrap_or_default(),
            cameras: camera::read_all(&root, &policy)?,
            policy,
        })
    }

    /// A mistake that shows only once the setting is used.
    pub fn error(&self, key: &str, problem: impl ToString) -> Error {
        Error { origin: self.origin.clone(), place: key.into(), problem: problem.to_string() }
    }

    /// Leaves only the cameras that this daemon is to watch.
    pub fn select_cameras(&mut self, shard: Option<Shard>) -> Result<(), Error> {
        if self.cameras.is_empty() {
            return Err(self.error("cameras", "none; add a [[cameras]] table with an id and a url"));
        }
        self.cameras.retain(|camera| shard.is_none_or(|shard| shard.owns(&camera.id)));
        if self.cameras.len() > MAX_WATCHED {
            let problem =
                format!("more than {MAX_WATCHED} for one daemon; share them out with --shard");
            return Err(self.error("cameras", problem));
        }
        Ok(())
    }
}

pub fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().replace(table::is_unfit_for_topic, "_")
}

/// The system's folder for root and for the service, and a user's own for anyone else.
fn usual_state_dir() -> PathBuf {
    let user = rustix::process::geteuid();
    let is_ours = std::fs::metadata(SYSTEM_STATE).is_ok_and(|folder| folder.uid() == user.as_raw());
    let named =
        std::env::var_os("XDG_STATE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    match named.or_else(|| Some(std::env::home_dir()?.join(".local/state"))) {
        Some(own) if !user.is_root() && !is_ours => own.join("firewatchd"),
        _ => SYSTEM_STATE.into(),
    }
}
