//! The configuration file, strictly checked. No message here repeats a value, since any of them
//! may be a password typed in the wrong place.

mod address;
mod camera;
mod document;
mod login;
mod model;
mod mqtt;
mod rules;
mod table;
#[cfg(test)]
mod tests;
mod zone;

use std::path::{Path, PathBuf};

pub use self::address::Address;
pub use self::camera::{Camera, Input, Remote, Transport};
pub(crate) use self::document::read_text;
pub use self::login::{Login, Secret};
pub use self::model::{Model, Provider};
pub use self::mqtt::Mqtt;
use self::table::Table;
use crate::rules::Rules;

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

#[derive(Debug)]
pub struct Config {
    origin: String,
    pub node: String,
    pub state_dir: PathBuf,
    pub model: Model,
    pub mqtt: Option<Mqtt>,
    pub rules: Rules,
    pub cameras: Vec<Camera>,
}

impl Config {
    /// The settings in `file`, or the defaults, with the environment's overrides.
    pub fn load(file: Option<&Path>) -> Result<Self, Error> {
        let text = file.map(document::read).transpose()?.unwrap_or_default();
        Self::parse(&text, file.unwrap_or(Path::new("defaults")), |name| std::env::var(name).ok())
    }

    fn parse(
        text: &str,
        file: &Path,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        let values = document::parse(text, file, environment)?;
        let root = Table::root(&values, file);
        let own = ["node", "state_dir", "model", "mqtt", "console", "cameras"];
        root.allow(&[&own[..], &rules::KEYS].concat())?;
        if let Some(console) = root.table("console")? {
            console.allow(&["listen"])?;
            tracing::warn!("this version has no console, so [console] does nothing");
        }
        let rules = rules::read(&root, Rules::default())?;
        Ok(Self {
            origin: file.display().to_string(),
            node: root.name("node")?.map_or_else(host_name, str::to_owned),
            state_dir: root.path("state_dir")?.unwrap_or_else(|| "/var/lib/firewatchd".into()),
            model: root.table("model")?.map(Model::read).transpose()?.unwrap_or_default(),
            mqtt: root.table("mqtt")?.map(Mqtt::read).transpose()?,
            cameras: camera::read_all(&root, rules)?,
            rules,
        })
    }

    /// A mistake that shows only once the setting is used.
    pub fn error(&self, key: &str, problem: impl ToString) -> Error {
        Error { origin: self.origin.clone(), place: key.into(), problem: problem.to_string() }
    }

    pub fn require_cameras(&self) -> Result<(), Error> {
        if self.cameras.is_empty() {
            return Err(self.error("cameras", "none; add a [[cameras]] table with an id and a url"));
        }
        Ok(())
    }
}

fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().replace(table::is_unfit_for_topic, "_")
}
