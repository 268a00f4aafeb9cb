//! `firewatchd scan`: plays recordings through the daemon's detector and rules, and prints the
//! events.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::annotate::Annotator;
use super::each_file::each_file;
use super::playback_options;
use super::threads::session_threads;
use crate::config::Config;
use crate::domain::event::{Event, seconds};
use crate::pipeline::{Playback, PlayedFrame, Player};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Print events as JSON, one a line
    #[arg(long)]
    json: bool,
    /// Write a video of the boxes, zones and tracks, to see why it alarmed or did not
    #[arg(long, value_name = "OUT.mp4")]
    annotate: Option<PathBuf>,
    #[command(flatten)]
    playback: playback_options::Arguments,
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

struct Scanner {
    playback: Playback,
    annotator: Option<Annotator>,
    json: bool,
    player: Player,
    footage: Duration,
    alarmed_files: usize,
}

pub(super) fn run(config: &Config, arguments: &Arguments) -> anyhow::Result<()> {
    let is_single = arguments.annotate.is_none() || arguments.videos.len() == 1;
    anyhow::ensure!(is_single, "--annotate takes one video at a time");
    let mut playback = Playback { decode_ahead: true, ..arguments.playback.resolve(config)? };
    // A dozing camera analyses only keyframes, which would leave the annotated video nearly empty.
    playback.policy.always_awake |= arguments.annotate.is_some();
    let player = Player::for_one_file(config, session_threads())?;
    let mut scanner = Scanner {
        playback,
        annotator: arguments.annotate.as_deref().map(Annotator::new).transpose()?,
        json: arguments.json,
        player,
        footage: Duration::ZERO,
        alarmed_files: 0,
    };
    let began = Instant::now();
    let outcome = each_file(&arguments.videos, |path| scanner.scan(path));
    if !arguments.json {
        writeln!(
            io::stdout(),
            "\n{} of {} file(s) raised an alarm. Scanned {} of video in {:.1} s.",
            scanner.alarmed_files,
            arguments.videos.len(),
            format_position(scanner.footage),
            began.elapsed().as_secs_f32()
        )?;
    }
    outcome.and(scanner.annotator.map_or(Ok(()), Annotator::finish))
}

impl Scanner {
    fn scan(&mut self, path: &Path) -> anyhow::Result<()> {
        let file = path.to_string_lossy();
        let bar = ProgressBar::no_length()
            .with_style(ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}%, {eta} left")?)
            .with_message(file.to_string())
            .with_finish(ProgressFinish::AndClear);
        let (footage_before, mut alarmed) = (self.footage, false);
        let on_frame = |played: PlayedFrame| {
            let PlayedFrame { frame, judged_at: at, events, camera, recording_length } = played;
            self.footage = footage_before + at;
            if let Some(length) = recording_length {
                bar.set_length(length.as_millis() as u64);
            }
            bar.set_position(at.as_millis() as u64);
            for event in events {
                if event.decision.is_alarm() && !alarmed {
                    alarmed = true;
                    self.alarmed_files += 1;
                }
                let line = if self.json {
                    serde_json::to_string(&Line { event, file: &file, offset_s: seconds(at) })?
                } else {
                    format!("{file}  {}  {}", format_position(at), event.decision)
                };
                bar.suspend(|| writeln!(io::stdout(), "{line}"))?;
            }
            if let Some(annotator) = &mut self.annotator {
                frame.with_picture(|picture| annotator.add(at, picture, camera))??;
            }
            Ok(ControlFlow::Continue(()))
        };
        let length = self.player.play(path, &self.playback, on_frame)?.length;
        drop(bar);
        self.footage = footage_before + length;
        if !alarmed && !self.json {
            writeln!(io::stdout(), "{file}  no alarm in {}", format_position(length))?;
        }
        Ok(())
    }
}

/// Formats a position in a video as `h:mm:ss.t`.
fn format_position(time: Duration) -> String {
    let (whole, tenths) = (time.as_secs(), time.subsec_millis() / 100);
    format!("{}:{:02}:{:02}.{tenths}", whole / 3600, whole / 60 % 60, whole % 60)
}
