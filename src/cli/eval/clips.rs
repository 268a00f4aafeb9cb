//! Reads a list of labelled clips.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::config::read_text;
use crate::domain::detection::Class;

const EXPECTED_FORMAT: &str =
    r#"it must be a JSON list such as [{"file": "yard.mp4", "label": "fire", "onset_s": 2.5}]"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Label {
    Fire,
    Smoke,
    Both,
    None,
}

impl Label {
    pub fn shows(self, class: Class) -> bool {
        matches!(
            (self, class),
            (Self::Both, _) | (Self::Fire, Class::Fire) | (Self::Smoke, Class::Smoke)
        )
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Clip {
    /// The file name as written in the list.
    pub file: String,
    pub path: PathBuf,
    pub label: Label,
    /// When the fire or smoke starts. `None` for a clip with neither.
    pub onset: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(expecting = "a clip")]
struct Entry {
    file: String,
    label: String,
    onset_s: Option<f64>,
}

/// Reads the JSON file `list`. The clips' paths are relative to its folder.
pub fn read(list: &Path) -> anyhow::Result<Vec<Clip>> {
    let text =
        read_text(list).map_err(|error| anyhow!("{error}; {EXPECTED_FORMAT}, saved as UTF-8"));
    let folder = list.parent().unwrap_or(Path::new(""));
    text.and_then(|text| parse(&text, folder)).with_context(|| list.display().to_string())
}

fn parse(text: &str, folder: &Path) -> anyhow::Result<Vec<Clip>> {
    let entries: Vec<Entry> =
        serde_json::from_str(text).map_err(|error| anyhow!("{error}; {EXPECTED_FORMAT}"))?;
    ensure!(!entries.is_empty(), "no clips; {EXPECTED_FORMAT}");
    let clip = |Entry { file, label, onset_s }| {
        let label = match label.trim().to_lowercase().as_str() {
            "fire" => Label::Fire,
            "smoke" => Label::Smoke,
            "both" => Label::Both,
            "none" => Label::None,
            _ => bail!("clip {file:?}: label must be fire, smoke, both or none"),
        };
        let onset = onset_s.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let onset = onset.filter(|_| label != Label::None);
        ensure!(
            onset.is_some() || label == Label::None,
            "clip {file:?}: onset_s must be the second at which it starts to burn, 0 or more"
        );
        Ok(Clip { path: folder.join(&file), file, label, onset })
    };
    entries.into_iter().map(clip).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::seeded;

    const LIST: &str = r#"[{"file": "a.mp4", "label": " Both", "onset_s": 2, "tags": []},
        {"file": "/b.mp4", "label": "none", "onset_s": 0, "scene": "yard"}]"#;

    #[test]
    fn files_are_relative_to_the_list_and_only_burning_clips_have_an_onset() {
        let clips = parse(LIST, Path::new("/site")).unwrap();
        let read: Vec<_> =
            clips.iter().map(|c| (c.path.to_str().unwrap(), c.label, c.onset)).collect();
        let onset = Some(Duration::from_secs(2));
        assert_eq!(read, [("/site/a.mp4", Label::Both, onset), ("/b.mp4", Label::None, None)]);
    }

    #[test]
    fn each_mistake_names_the_clip_or_the_line() {
        for (old, new, words) in [
            ("Both", "flame", "\"a.mp4\": label must be"),
            ("\"onset_s\": 2", "\"onset\": 2", "\"a.mp4\": onset_s must be"),
            ("2,", "-2,", "\"a.mp4\": onset_s must be"),
            ("}]", "},]", "line 2"),
            (LIST, "[]", "no clips"),
        ] {
            let error = parse(&LIST.replace(old, new), Path::new("")).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_list_is_refused_or_still_valid(at in 0..LIST.len(), junk in "[-0-9e\"\\[{,é]{0,5}") {
            let text = format!("{}{junk}{}", &LIST[..at], &LIST[at + 1..]);
            for clip in parse(&text, Path::new("")).unwrap_or_default() {
                prop_assert_eq!(clip.onset.is_none(), clip.label == Label::None);
            }
        }
    }
}
