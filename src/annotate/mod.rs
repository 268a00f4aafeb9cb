//! A video that shows what the rules made of each analysed frame.

pub mod draw;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use anyhow::ensure;

use crate::mp4::Mp4;
use crate::picture::Picture;
use crate::rules::Judge;

/// Written into the file, so that we replace our own output and never a recording.
const MARK: &str = "annotated by firewatchd";

pub struct Annotator(Mp4);

impl Annotator {
    pub fn new(path: &Path) -> anyhow::Result<Self> {
        let name = path.display();
        ensure!(may_replace(path), "{name} exists, and is not from --annotate; name a new file");
        Mp4::of_pictures(path, MARK).map(Self)
    }

    /// Call it once `judge` has observed this picture.
    pub fn add(&mut self, at: Duration, picture: &Picture, judge: &Judge) -> anyhow::Result<()> {
        self.0.add_picture(at, picture, |image| draw::state(image, at, judge))
    }

    pub fn finish(self) -> anyhow::Result<()> {
        self.0.finish()
    }
}

fn may_replace(path: &Path) -> bool {
    let is_ours = || {
        let (mut file, mut tail) = (File::open(path)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(4096)))?;
        file.read_to_end(&mut tail)?;
        std::io::Result::Ok(tail.is_empty() || String::from_utf8_lossy(&tail).contains(MARK))
    };
    !path.exists() || path.is_file() && is_ours().unwrap_or(false)
}
