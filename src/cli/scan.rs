//! `firewatchd scan`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use image::metadata::Orientation;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::config::{Config, Input};
use crate::detect::{Detector, Loader};
use crate::event::{Event, Stamper, seconds};
use crate::rules::{Decision, Judge, Observation, Rules, Stage};
use crate::source::{self, Poll, Source};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Print events as JSON, one a line
    #[arg(long)]
    json: bool,
    /// Apply this camera's rules and rotation
    #[arg(long, value_name = "ID")]
    camera: Option<String>,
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
    rules: Rules,
    rotate: Option<Orientation>,
    json: bool,
    detector: Detector,
    footage: Duration,
    alarmed_files: usize,
}

pub(super) fn run(config: &Config, arguments: &Arguments) -> anyhow::Result<()> {
    let camera = arguments.camera.as_ref().map(|id| {
        config.cameras.iter().find(|camera| camera.id == *id).ok_or_else(|| {
            let ids: Vec<_> = config.cameras.iter().map(|camera| &camera.id).collect();
            config.error("cameras", format!("none has the id {id:?}; give --camera one of {ids:?}"))
        })
    });
    let camera = camera.transpose()?;
    source::init()?;
    let mut scanner = Scanner {
        node: &config.node,
        rules: camera.map_or(config.rules, |camera| camera.rules),
        rotate: camera.and_then(|camera| camera.rotate),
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
    outcome
}

impl Scanner<'_> {
    fn scan(&mut self, path: &Path) -> anyhow::Result<()> {
        let file = path.to_string_lossy();
        let mut source = Source::new(Input::File { path: path.into(), looped: false }, self.rotate);
        let mut judge = Judge::new(&self.rules);
        let mut stamper =
            Stamper::new(self.node, &path.file_stem().unwrap_or_default().to_string_lossy());
        let bar = ProgressBar::no_length()
            .with_style(ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%, {eta} left")?)
            .with_message(file.to_string())
            .with_finish(ProgressFinish::AndClear);
        let (mut reached, mut alarmed) = (Duration::ZERO, false);
        loop {
            let frame = match source.poll()? {
                Poll::Frame(frame) => frame,
                Poll::Waiting => continue,
                Poll::End => break,
            };
            self.footage += frame.at - std::mem::replace(&mut reached, frame.at);
            if let Some(length) = bar.length().is_none().then(|| source.duration()).flatten() {
                bar.set_length(length.as_millis() as u64);
            }
            bar.set_position(reached.as_millis() as u64);

            let floor = self.rules.lowest_confidence();
            let found = frame.look(|picture| self.detector.detect(picture, floor))??;
            tracing::debug!("{file}: analysed the frame at {reached:.2?}: {found:?}");
            for decision in judge.observe(reached, &Observation::Frame(found)) {
                if matches!(decision, Decision::Incident(Stage::Alarm, _)) && !alarmed {
                    alarmed = true;
                    self.alarmed_files += 1;
                }
                let line = if self.json {
                    let event = stamper.stamp(decision);
                    serde_json::to_string(&Line { event, file: &file, offset_s: seconds(reached) })?
                } else {
                    format!("{file}  {}  {decision}", clock(reached))
                };
                bar.suspend(|| writeln!(io::stdout(), "{line}"))?;
            }
        }
        drop(bar);
        if !alarmed && !self.json {
            writeln!(io::stdout(), "{file}  no alarm in {}", clock(reached))?;
        }
        Ok(())
    }
}

/// As a video player shows it.
fn clock(time: Duration) -> String {
    let (whole, tenths) = (time.as_secs(), time.subsec_millis() / 100);
    format!("{}:{:02}:{:02}.{tenths}", whole / 3600, whole / 60 % 60, whole % 60)
}
