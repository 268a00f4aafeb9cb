//! Zones drawn in the console: a file for each camera in the state folder, in the config's syntax.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::camera::Camera;
use super::error::Error;
use super::table::Table;
use super::{document, files, zone};

const HEADING: &str =
    "# Saved by the console. Zones of the same name in the config replace these.\n";

pub struct DrawnZones {
    file: PathBuf,
}

impl DrawnZones {
    pub fn of(camera: &Camera, state_dir: &Path) -> Self {
        Self { file: state_dir.join("zones").join(format!("{}.toml", camera.id)) }
    }

    /// Returns `camera` with the zones in `text` in place of its earlier drawn zones.
    pub fn apply(&self, camera: &Camera, text: &str) -> Result<Camera, Error> {
        let values = document::parse(text, &self.file, |_| None)?;
        let root = Table::root(&values, &self.file);
        root.allow(&["cameras"])?;
        let mut camera = camera.clone();
        camera.policy.zones.truncate(camera.configured_zones);
        for mut table in root.tables("cameras", "cameras")? {
            table.prefix = format!("camera \"{}\": ", camera.id);
            table.allow(&["id", "zones"])?;
            let mut drawn = zone::read_all(&table, camera.policy.rules)?;
            drawn.retain(|zone| camera.policy.zones.iter().all(|other| other.name != zone.name));
            camera.policy.zones.extend(drawn);
        }
        Ok(camera)
    }

    /// Adds the saved zones to `camera`. A damaged file is logged and skipped, because it must not
    /// stop the camera from being analysed.
    pub(super) fn add_to(&self, camera: &mut Camera) {
        if !self.file.exists() {
            return;
        }
        match document::read(&self.file).and_then(|text| self.apply(camera, &text)) {
            Ok(zoned) => *camera = zoned,
            Err(error) => tracing::error!("{error}. Its zones are left out"),
        }
    }

    /// The file's text, or `None` if the file is missing or invalid.
    fn valid_text(&self, camera: &Camera) -> Option<String> {
        document::read(&self.file).ok().filter(|text| self.apply(camera, text).is_ok())
    }

    /// The drawn zones as a JSON list, without those that a configured zone of the same name
    /// replaces.
    pub fn tables(&self, camera: &Camera) -> Value {
        let all: Value =
            toml::from_str(&self.valid_text(camera).unwrap_or_default()).unwrap_or_default();
        let applies = |table: &&Value| {
            let mut configured = camera.policy.zones.iter().take(camera.configured_zones);
            configured.all(|zone| table["name"].as_str().map(str::trim) != Some(&zone.name))
        };
        let cameras = all["cameras"].as_array().into_iter().flatten();
        cameras
            .flat_map(|each| each["zones"].as_array())
            .flatten()
            .filter(applies)
            .cloned()
            .collect()
    }

    /// Validates `tables` in the same way as zones in the config, and returns the text to save.
    pub fn check(&self, camera: &Camera, tables: &Value) -> Result<String, String> {
        let document = json!({"cameras": [{"id": camera.id, "zones": tables}]});
        let text = toml::to_string(&document).map_err(|error| error.to_string())?;
        let zoned = self.apply(camera, &text).map_err(|e| format!("{}: {}", e.place, e.problem))?;
        if zoned.policy.zones.len()
            != camera.configured_zones + tables.as_array().map_or(0, Vec::len)
        {
            return Err("a zone in the config has the same name; give each its own".into());
        }
        Ok(format!("{HEADING}{text}"))
    }

    /// Replaces the file. An invalid file is first copied to `<camera>.damaged`, so that a person
    /// can still recover its zones.
    pub fn save(&self, camera: &Camera, text: &str) -> io::Result<()> {
        if self.file.exists() && self.valid_text(camera).is_none() {
            std::fs::copy(&self.file, self.file.with_extension("damaged"))?;
        }
        files::write_whole(&self.file, text.as_bytes())
    }
}
