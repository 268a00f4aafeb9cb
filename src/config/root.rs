//! The whole configuration: the top-level keys, and the tables under them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::camera::{self, Camera};
use super::console::Console;
use super::drawn::DrawnZones;
use super::error::Error;
use super::evidence::Evidence;
use super::model::Model;
use super::mqtt::Mqtt;
use super::shard::Shard;
use super::table::{self, Table};
use super::verifier::Verifier;
use super::{document, rules};
use crate::rules::Policy;

/// The most cameras that one daemon analyses. A list that several shards share may be longer.
pub const MAX_WATCHED: usize = 512;
const SYSTEM_STATE: &str = "/var/lib/firewatchd";

#[derive(Clone, Debug)]
pub struct Config {
    origin: String,
    pub node: String,
    pub state_dir: PathBuf,
    pub model: Model,
    pub verifier: Verifier,
    pub mqtt: Option<Mqtt>,
    pub console: Console,
    pub evidence: Evidence,
    /// The top-level rules, which each camera inherits unless it overrides them.
    pub policy: Policy,
    pub cameras: Vec<Camera>,
}

impl Config {
    /// Reads `file`, or takes the defaults without one. Then applies the environment's overrides
    /// and adds the zones drawn in the console.
    pub fn load(file: Option<&Path>) -> Result<Self, Error> {
        let text = file.map(document::read).transpose()?.unwrap_or_default();
        let file = file.unwrap_or(Path::new("defaults"));
        let mut config = Self::parse(&text, file, |name| std::env::var(name).ok())?;
        for camera in &mut config.cameras {
            DrawnZones::of(camera, &config.state_dir).add_to(camera);
        }
        Ok(config)
    }

    /// Parses `text`. `file` is not read: errors name it, and relative paths start at its folder.
    pub fn parse(
        text: &str,
        file: &Path,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        let values = document::parse(text, file, environment)?;
        let root = Table::root(&values, file);
        let own =
            ["node", "state_dir", "model", "verifier", "mqtt", "console", "evidence", "cameras"];
        root.allow(&[&own[..], &rules::KEYS, &rules::CAMERA_KEYS].concat())?;
        let policy = rules::read_policy(&root, &Policy::default())?;
        Ok(Self {
            origin: file.display().to_string(),
            node: root.name("node")?.map_or_else(host_name, str::to_owned),
            state_dir: root.path("state_dir")?.unwrap_or_else(default_state_dir),
            model: root.table("model")?.map(Model::read).transpose()?.unwrap_or_default(),
            verifier: root.table("verifier")?.map(Verifier::read).transpose()?.unwrap_or_default(),
            mqtt: root.table("mqtt")?.map(Mqtt::read).transpose()?,
            console: root.table("console")?.map(Console::read).transpose()?.unwrap_or_default(),
            evidence: root.table("evidence")?.map(Evidence::read).transpose()?.unwrap_or_default(),
            cameras: camera::read_all(&root, &policy)?,
            policy,
        })
    }

    /// Makes the error for a mistake that is found only when the setting `key` is used.
    pub fn error(&self, key: &str, problem: impl ToString) -> Error {
        Error { origin: self.origin.clone(), place: key.into(), problem: problem.to_string() }
    }

    /// Removes the cameras that belong to other shards. Fails if the file lists no camera, or too
    /// many remain.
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

/// This computer's host name, with `_` in place of characters that an MQTT topic can't hold.
pub fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().replace(table::is_invalid_in_topic, "_")
}

/// `/var/lib/firewatchd` for root and for the user who owns that folder, which is the service.
/// Anyone else gets a folder in their own XDG state directory.
fn default_state_dir() -> PathBuf {
    let user = rustix::process::geteuid();
    let is_ours = std::fs::metadata(SYSTEM_STATE).is_ok_and(|folder| folder.uid() == user.as_raw());
    let named =
        std::env::var_os("XDG_STATE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    match named.or_else(|| Some(std::env::home_dir()?.join(".local/state"))) {
        Some(own) if !user.is_root() && !is_ours => own.join("firewatchd"),
        _ => SYSTEM_STATE.into(),
    }
}
