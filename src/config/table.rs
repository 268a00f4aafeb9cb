//! Typed access to one TOML table, with errors that name the key and say how to fix its value.

use std::path::{Path, PathBuf};
use std::time::Duration;

use config::{Map, Value, ValueKind};
use jiff::SignedDuration;

use super::error::Error;

const MAX_NAME_CHARS: usize = 64;
const MAX_TEXT_BYTES: usize = 4096;
const MAX_DURATION: Duration = Duration::from_secs(24 * 3600);

pub(super) fn is_invalid_in_topic(c: char) -> bool {
    let non_character = matches!(c, '\u{fdd0}'..='\u{fdef}') || c as u32 & 0xfffe == 0xfffe;
    matches!(c, '/' | '+' | '#') || c.is_control() || non_character
}

#[derive(Clone)]
pub(super) struct Table<'a> {
    values: &'a Map<String, Value>,
    file: &'a Path,
    /// The table's own place in the file, such as `rules.fire.`, which errors put before a key.
    pub prefix: String,
}

impl<'a> Table<'a> {
    pub fn root(values: &'a Map<String, Value>, file: &'a Path) -> Self {
        Self { values, file, prefix: String::new() }
    }

    pub fn error(&self, key: &str, problem: impl ToString) -> Error {
        let variable = self.values.get(key).and_then(Value::origin);
        Error {
            origin: variable.map_or_else(|| self.file.display().to_string(), str::to_owned),
            place: format!("{}{}", self.prefix, key.escape_debug()),
            problem: problem.to_string(),
        }
    }

    /// Fails if the table has a key that is not in `known`, and suggests the most similar known
    /// key.
    pub fn allow(&self, known: &[&str]) -> Result<(), Error> {
        let unknown = self.values.keys().filter(|key| !known.contains(&key.as_str()));
        let Some(key) = unknown.min() else { return Ok(()) };
        let typed: String = key.to_lowercase().chars().take(MAX_NAME_CHARS).collect();
        let similarity = |name: &str| {
            strsim::jaro_winkler(&typed, name)
                + strsim::normalized_damerau_levenshtein(&typed, name)
        };
        let nearest = known.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
        let problem = format!(
            "unknown key; did you mean `{}`? The keys here are: {}",
            nearest.unwrap_or(&""),
            known.join(", ")
        );
        Err(self.error(key, problem))
    }

    pub fn has(&self, key: &str) -> bool {
        self.values.contains_key(key)
    }

    /// The converted value of `key`, or `None` if the key is absent. If `convert` rejects the
    /// value, the error reads "must be" followed by `must`.
    fn get<T>(
        &self,
        key: &str,
        must: &str,
        convert: impl FnOnce(&'a ValueKind) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let convert = |value: &'a Value| convert(&value.kind);
        let wrong = || self.error(key, format!("must be {must}"));
        self.values.get(key).map(|value| convert(value).ok_or_else(wrong)).transpose()
    }

    fn child(&self, kind: &'a ValueKind, name: &str) -> Option<Self> {
        let ValueKind::Table(values) = kind else { return None };
        Some(Self { values, file: self.file, prefix: format!("{}{name}.", self.prefix) })
    }

    pub fn table(&self, key: &str) -> Result<Option<Self>, Error> {
        self.get(key, "a table, headed by its name in single [brackets]", |v| self.child(v, key))
    }

    pub fn tables(&self, key: &str, heading: &str) -> Result<Vec<Self>, Error> {
        let must = format!("a list of tables, each headed [[{heading}]] in double brackets");
        let tables = self.get(key, &must, |kind| {
            let items = as_list(kind)?.iter().enumerate();
            items.map(|(index, item)| self.child(&item.kind, &format!("{key}[{index}]"))).collect()
        })?;
        Ok(tables.unwrap_or_default())
    }

    pub fn text(&self, key: &str) -> Result<Option<&'a str>, Error> {
        let text = self.get(key, "text in \"quotes\"", as_text)?;
        if text.is_some_and(|text| text.len() > MAX_TEXT_BYTES || text.contains('\0')) {
            return Err(
                self.error(key, format!("must be at most {MAX_TEXT_BYTES} bytes, with no NUL"))
            );
        }
        Ok(text)
    }

    /// Reads a list of strings. A single string counts as a list of one.
    pub fn texts(&self, key: &str, must: &str) -> Result<Option<Vec<String>>, Error> {
        self.get(key, must, |kind| match kind {
            ValueKind::String(text) => Some(vec![text.clone()]),
            _ => as_list(kind)?.iter().map(|item| as_text(&item.kind).map(str::to_owned)).collect(),
        })
    }

    pub fn pairs(&self, key: &str, must: &str) -> Result<Option<Vec<[f64; 2]>>, Error> {
        let pair = |item: &Value| match as_list(&item.kind)? {
            [x, y] => Some([as_number(&x.kind)?, as_number(&y.kind)?]),
            _ => None,
        };
        self.get(key, must, |kind| as_list(kind)?.iter().map(pair).collect())
    }

    /// Reads a name, which must be valid as one level of an MQTT topic.
    pub fn name(&self, key: &str) -> Result<Option<&'a str>, Error> {
        let must = format!(
            "a quoted name of 1 to {MAX_NAME_CHARS} characters without /, + or #, as it goes into \
             MQTT topics"
        );
        self.get(key, &must, |kind| {
            let name = as_text(kind)?.trim();
            let fits = (1..=MAX_NAME_CHARS).contains(&name.chars().count());
            (fits && !name.contains(is_invalid_in_topic)).then_some(name)
        })
    }

    /// Resolves a relative path against the config file's folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(path)
    }

    pub fn path(&self, key: &str) -> Result<Option<PathBuf>, Error> {
        Ok(self.text(key)?.map(|text| self.resolve(text)))
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>, Error> {
        self.get(key, "true or false, without quotes", |kind| match kind {
            ValueKind::Boolean(flag) => Some(*flag),
            _ => None,
        })
    }

    pub fn number<T>(
        &self,
        key: &str,
        must: &str,
        convert: impl FnOnce(f64) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        self.get(key, &format!("{must}, without quotes"), |kind| convert(as_number(kind)?))
    }

    pub fn duration(&self, key: &str) -> Result<Option<Duration>, Error> {
        let must = "a quoted time with a unit, up to 24 hours, as in \"3s\", \"500ms\" or \"2m\"";
        self.get(key, must, |kind| {
            let time: SignedDuration = as_text(kind)?.trim().to_lowercase().parse().ok()?;
            Duration::try_from(time).ok().filter(|time| *time <= MAX_DURATION)
        })
    }

    pub fn choice<T: Copy>(&self, key: &str, options: &[(&str, T)]) -> Result<Option<T>, Error> {
        let names: Vec<_> = options.iter().map(|(name, _)| format!("\"{name}\"")).collect();
        self.get(key, &format!("one of {}", names.join(", ")), |kind| {
            let typed = as_text(kind)?.trim();
            options.iter().find(|(name, _)| name.eq_ignore_ascii_case(typed)).map(|(_, v)| *v)
        })
    }
}

fn as_text(kind: &ValueKind) -> Option<&str> {
    match kind {
        ValueKind::String(text) => Some(text),
        _ => None,
    }
}

fn as_number(kind: &ValueKind) -> Option<f64> {
    match *kind {
        ValueKind::Float(number) => Some(number),
        ValueKind::I64(number) => Some(number as f64),
        _ => None,
    }
}

fn as_list(kind: &ValueKind) -> Option<&[Value]> {
    match kind {
        ValueKind::Array(items) => Some(items),
        _ => None,
    }
}
