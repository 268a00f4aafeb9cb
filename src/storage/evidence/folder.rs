//! The evidence folder: the names of its files, and the limits on their age and size.

use std::path::{Path, PathBuf};

use anyhow::Context;
use uuid::Uuid;

use crate::config::{self, files};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Snapshot,
    /// The snapshot without its boxes.
    Clean,
    Clip,
}

#[derive(Clone)]
pub struct Folder {
    evidence: PathBuf,
    pub(super) negatives: PathBuf,
}

impl Folder {
    pub fn within(state: &Path) -> Self {
        Self { evidence: state.join("evidence"), negatives: state.join("negatives") }
    }

    /// The path of one evidence file. Only a UUID goes into the name, so a request to the console
    /// can't reach any other file.
    pub fn path(&self, incident: Uuid, part: Part) -> PathBuf {
        let ending = match part {
            Part::Snapshot => "jpg",
            Part::Clean => "clean.jpg",
            Part::Clip => "mp4",
        };
        self.evidence.join(format!("{incident}.{ending}"))
    }

    pub(super) fn create(&self) -> anyhow::Result<()> {
        files::make_private_folder(&self.evidence)
            .with_context(|| self.evidence.display().to_string())
    }

    pub(super) fn write(&self, incident: Uuid, part: Part, bytes: &[u8]) -> anyhow::Result<()> {
        let path = self.path(incident, part);
        files::write_whole(&path, bytes).with_context(|| path.display().to_string())
    }

    /// Deletes the files that are too old, and then the oldest until the rest fit the size limit.
    /// Files that firewatchd did not write are neither counted nor deleted.
    pub(super) fn prune(&self, limits: config::Evidence) {
        let is_ours = |name: &str| {
            name.starts_with(".tmp")
                || name.split('.').next().is_some_and(|id| id.parse::<Uuid>().is_ok())
        };
        let entries = std::fs::read_dir(&self.evidence).into_iter().flatten().flatten();
        let mut files: Vec<_> = entries
            .filter(|entry| is_ours(&entry.file_name().to_string_lossy()))
            .filter_map(|entry| {
                let file = entry.metadata().ok()?;
                Some((
                    file.modified().ok()?.elapsed().unwrap_or_default(),
                    file.len(),
                    entry.path(),
                ))
            })
            .collect();
        files.sort();
        let mut bytes = 0;
        for (age, size, path) in files {
            // Files come newest first. A file that does not fit is not counted, so that one large
            // clip does not get every older file deleted too.
            if bytes + size <= limits.max_bytes && age <= limits.keep_for {
                bytes += size;
            } else if let Err(error) = std::fs::remove_file(&path) {
                tracing::warn!("cannot remove {}: {error}", path.display());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn the_oldest_files_are_deleted_at_either_limit_and_unrelated_files_stay() {
        let state = tempfile::tempdir().unwrap();
        let folder = Folder::within(state.path());
        let paths = [1, 2, 3, 9].map(|hours| {
            let incident = Uuid::new_v4();
            folder.write(incident, Part::Clip, &[0; 100]).unwrap();
            let path = folder.path(incident, Part::Clip);
            let then = SystemTime::now() - Duration::from_secs(3600 * hours);
            std::fs::File::open(&path).unwrap().set_modified(then).unwrap();
            path
        });
        let notes = folder.evidence.join("notes.txt");
        std::fs::write(&notes, [0; 999]).unwrap();
        folder.write(Uuid::new_v4(), Part::Clip, &[0; 1000]).unwrap();
        for (max_bytes, left) in [(999, 3), (250, 2), (0, 0)] {
            folder.prune(config::Evidence { keep_for: Duration::from_secs(5 * 3600), max_bytes });
            assert_eq!(paths.each_ref().map(|path| path.exists()), [0, 1, 2, 3].map(|n| n < left));
        }
        assert!(notes.exists());
    }
}
