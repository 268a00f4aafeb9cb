//! `firewatchd scan`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::viewpoint;
use crate::annotate::Annotator;
use crate::config::Config;
use crate::detect::{Detector, Loader};
use crate::event::{Event, Stamper, seconds};
use crate::replay::{Moment, Replay, Viewpoint};
use crate::rules::{Decision, Stage};
use crate::source;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Print events as JSON, one a line
    #[arg(long)]
    json: bool,
    /// Write a video of the boxes, zones and tracks, to see why it alarmed or did not
    #[arg(long, value_name = "OUT.mp4")]
    annotate: Option<PathBuf>,
    #[command(flatten)]
    viewpoint: viewpoint::Arguments,
    /// Video files
    #[arg(required = true, value_name = "VIDEO")]
    videos: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    event: Event,
    file: &'a str,
    offset_s: f64,
}

struct Scanner<'a> {
    node: &'a str,
    viewpoint: Viewpoint,
    annotator: Option<Annotator>,
    json: bool,
    detector: Detector,
    footage: Duration,
    alarmed_files: usize,
}

pub(super) fn run(config: &Config, arguments: &Arguments) -> anyhow::Result<()> {
    let is_single = arguments.annotate.is_none() || arguments.videos.len() == 1;
    anyhow::ensure!(is_single, "--annotate takes one video at a time");
    let mut viewpoint = arguments.viewpoint.resolve(config)?;
    // A video of glances would show little.
    viewpoint.policy.always_awake |= arguments.annotate.is_some();
    source::init()?;
    let mut scanner = Scanner {
        node: &config.node,
        viewpoint,
        annotator: arguments.annotate.as_deref().map(Annotator::new).transpose()?,
        json: arguments.json,
        detector: Loader::new(config)?.best(super::session_threads())?,
        footage: Duration::ZERO,
        alarmed_files: 0,
    };
    let began = Instant::now();
    let outcome = super::each_file(&arguments.videos, |path| scanner.scan(path));
    if !arguments.json {
        writeln!(
            io::stdout(),
            "\n{} of {} file(s) raised an alarm. Scanned {} of video in {:.1} s.",
            scanner.alarmed_files,
            arguments.videos.len(),
            clock(scanner.footage),
            began.elapsed().as_secs_f32()
        )?;
    }
    outcome.and(scanner.annotator.map_or(Ok(()), Annotator::finish))
}

impl Scanner<'_> {
    fn scan(&mut self, path: &Path) -> anyhow::Result<()> {
        let file = path.to_string_lossy();
        let mut replay = Replay::new(path, &self.viewpoint).hurried();
        let mut stamper =
            Stamper::new(self.node, &path.file_stem().unwrap_or_default().to_string_lossy());
        let bar = ProgressBar::no_length()
            .with_style(ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%, {eta} left")?)
            .with_message(file.to_string())
            .with_finish(ProgressFinish::AndClear);
        let (footage_before, mut alarmed) = (self.footage, false);
        while let Some(Moment { frame, at, decisions }) = replay.next(&mut self.detector)? {
            self.footage = footage_before + replay.played()[0];
            if let Some(length) = bar.length().is_none().then(|| replay.duration()).flatten() {
                bar.set_length(length.as_millis() as u64);
            }
            bar.set_position(at.as_millis() as u64);
            for decision in decisions {
                if matches!(decision, Decision::Incident(Stage::Alarm, _)) && !alarmed {
                    alarmed = true;
                    self.alarmed_files += 1;
                }
                let line = if self.json {
                    let event = stamper.stamp(&decision);
                    serde_json::to_string(&Line { event, file: &file, offset_s: seconds(at) })?
                } else {
                    format!("{file}  {}  {decision}", clock(at))
                };
                bar.suspend(|| writeln!(io::stdout(), "{line}"))?;
            }
            if let Some(annotator) = &mut self.annotator {
                frame.look(|picture| annotator.add(at, picture, replay.judge()))??;
            }
        }
        drop(bar);
        let [length, _] = replay.played();
        self.footage = footage_before + length;
        if !alarmed && !self.json {
            writeln!(io::stdout(), "{file}  no alarm in {}", clock(length))?;
        }
        Ok(())
    }
}

/// As a video player shows it.
fn clock(time: Duration) -> String {
    let (whole, tenths) = (time.as_secs(), time.subsec_millis() / 100);
    format!("{}:{:02}:{:02}.{tenths}", whole / 3600, whole / 60 % 60, whole % 60)
}
