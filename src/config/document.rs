//! Reads the TOML file and the environment's overrides into a tree of untyped values.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use config::{FileFormat, Format, Map, Value, ValueKind};

use super::error::Error;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// Each environment variable, with the table and the key that it overrides.
const OVERRIDES: [(&str, Option<&str>, &str); 8] = [
    ("FIREWATCHD_NODE", None, "node"),
    ("FIREWATCHD_STATE_DIR", None, "state_dir"),
    ("FIREWATCHD_MODEL_PROVIDER", Some("model"), "provider"),
    ("FIREWATCHD_MQTT_URL", Some("mqtt"), "url"),
    ("FIREWATCHD_MQTT_USERNAME", Some("mqtt"), "username"),
    ("FIREWATCHD_MQTT_PASSWORD", Some("mqtt"), "password"),
    ("FIREWATCHD_CONSOLE_LISTEN", Some("console"), "listen"),
    ("FIREWATCHD_CONSOLE_PASSWORD", Some("console"), "password"),
];

/// Reads a UTF-8 file of limited size, without the byte order mark that some editors add.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)? as u64 > MAX_FILE_BYTES
    {
        return Err(io::Error::other("larger than the limit of 4 MiB"));
    }
    Ok(text.trim_start_matches('\u{feff}').into())
}

pub(super) fn read(file: &Path) -> Result<String, Error> {
    read_text(file).map_err(|error| Error {
        origin: file.display().to_string(),
        place: "cannot be read".into(),
        problem: format!("{error}; --config needs a readable TOML file, saved as UTF-8"),
    })
}

pub(super) fn parse(
    text: &str,
    file: &Path,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<Map<String, Value>, Error> {
    // The `config` crate's builder is avoided, because it reads dots in keys as paths and silently
    // converts values between types.
    let mut root = FileFormat::Toml.parse(None, text).map_err(|error| {
        // The text is parsed again with `toml`, whose errors give the position of the mistake.
        let (place, problem) = match text.parse::<toml::Table>() {
            Err(error) => describe(&error, text),
            Ok(_) => ("a number".into(), format!("{error}; write a smaller one, or quote it")),
        };
        Error { origin: file.display().to_string(), place, problem }
    })?;
    for (variable, table, key) in OVERRIDES {
        let Some(text) = environment(variable).filter(|text| !text.is_empty()) else { continue };
        let value = Value::new(Some(&variable.to_owned()), text);
        let empty = || Value::from(Map::<String, Value>::new());
        match table.map(|name| &mut root.entry(name.into()).or_insert_with(empty).kind) {
            Some(ValueKind::Table(table)) => table.insert(key.into(), value),
            Some(_) => None,
            None => root.insert(key.into(), value),
        };
    }
    Ok(root)
}

/// Returns the line number, and the problem with its fix. The parser's full message is not used,
/// because it quotes the line, which may hold a password.
fn describe(error: &toml::de::Error, text: &str) -> (String, String) {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    let index = before.matches('\n').count();
    let line = text.lines().nth(index).unwrap_or_default();
    let fix = if error.message().contains("duplicate") {
        "give each key and table once, and start each camera with [[cameras]]"
    } else if line.contains(['“', '”', '„', '‘', '’']) {
        "replace the curly quotes with straight ones"
    } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        "replace the no-break or wide spaces with plain ones"
    } else if line.contains('\\') {
        "put text that has a backslash in 'single quotes'"
    } else {
        "write key = \"text\", key = 0.5, key = true or [table], and start comments with #"
    };
    (format!("line {}", index + 1), format!("{}; {fix}", error.message().trim()))
}
