//! `firewatchd eval`.

use std::io::{self, Write};
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use serde::Serialize;

use super::viewpoint::{self, Viewpoint};
use crate::config::Config;
use crate::detect::{Detector, Loader};
use crate::replay::Replay;
use crate::rules::{Judge, Observation};
use crate::score::{self, CLIP_LENGTH, Clip, Score, Trial};
use crate::source;

/// Each has a session of its own.
const CLIPS_AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Print the result as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    viewpoint: viewpoint::Arguments,
    /// A JSON list of clips, each with file, label (fire, smoke, both or none) and onset_s
    #[arg(value_name = "clips.json")]
    list: PathBuf,
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    score: Score<'a>,
    unreadable: Vec<&'a str>,
}

pub(super) fn run(config: &Config, arguments: &Arguments) -> anyhow::Result<()> {
    let viewpoint = arguments.viewpoint.resolve(config)?;
    let clips = score::read(&arguments.list)?;
    source::init()?;
    let loader = Loader::new(config)?;
    let detectors = loader.team(loader.best(1)?, clips.len().min(CLIPS_AT_ONCE))?;
    let bar = ProgressBar::new(clips.len() as u64)
        .with_style(ProgressStyle::with_template("{wide_bar} {pos} of {len} clips, {eta} left")?);
    let mut trials: Vec<_> = clips.iter().map(|_| None).collect();
    let waiting = Mutex::new(clips.iter().zip(&mut trials));
    let next = || waiting.lock().next();
    std::thread::scope(|scope| {
        for mut detector in detectors {
            let (bar, next, viewpoint) = (&bar, &next, &viewpoint);
            scope.spawn(move || {
                while let Some((clip, trial)) = next() {
                    let report =
                        |error: &_| bar.suspend(|| tracing::error!("{}: {error:#}", clip.file));
                    *trial = try_clip(clip, viewpoint, &mut detector).inspect_err(report).ok();
                    bar.inc(1);
                }
            });
        }
    });
    bar.finish_and_clear();

    let unreadable = clips.iter().zip(&trials).filter(|(_, trial)| trial.is_none());
    let summary = Summary {
        unreadable: unreadable.map(|(clip, _)| &*clip.file).collect(),
        score: Score::of(&Vec::from_iter(trials.into_iter().flatten())),
    };
    if arguments.json {
        writeln!(io::stdout(), "{}", serde_json::to_string(&summary)?)?;
    } else {
        print_table(&summary, &mut io::stdout())?;
    }
    let failed = summary.unreadable.len();
    anyhow::ensure!(
        failed == 0,
        "{failed} of {} clip(s) could not be read, and are not scored",
        clips.len()
    );
    Ok(())
}

fn try_clip<'a>(
    clip: &'a Clip,
    viewpoint: &Viewpoint,
    detector: &mut Detector,
) -> anyhow::Result<Trial<'a>> {
    let mut replay =
        Replay::new(&clip.path, viewpoint.rotate, &viewpoint.policy).lasting(CLIP_LENGTH);
    let (mut judge, mut trial) = (Judge::new(&viewpoint.policy), Trial::new(clip));
    while !trial.is_settled()
        && let Some((frame, sightings)) = replay.next(detector)?
    {
        viewpoint.tell_time(&mut judge, frame.at);
        trial.note(frame.at, &judge.observe(frame.at, &Observation::Frame(sightings)));
    }
    Ok(trial)
}

fn print_table(Summary { score, unreadable }: &Summary, out: &mut impl Write) -> io::Result<()> {
    let ratio = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.3}"));
    let mut row = |name: &str, value: String| writeln!(out, "{name:<16}{value}");
    row("Fires caught", format!("{} of {}", score.caught, score.burning))?;
    row(
        "False alarms",
        format!("{}, with {} quiet clip(s)", score.false_alarms.len(), score.quiet),
    )?;
    row("Precision", ratio(score.precision))?;
    row("Recall", ratio(score.recall))?;
    row("F1", ratio(score.f1))?;
    row("Median delay", score.median_delay_s.map_or("-".into(), |delay| format!("{delay:.1} s")))?;
    for (name, class) in [("Fire recall", &score.fire), ("Smoke recall", &score.smoke)] {
        let raised = class.clips - class.misses.len();
        row(name, format!("{} ({raised} of {})", ratio(class.recall), class.clips))?;
    }
    for alarm in &score.false_alarms {
        row("false alarm", format!("{} ({} at {:.1} s)", alarm.file, alarm.class, alarm.offset_s))?;
    }
    let lists = [
        ("missed", &score.misses),
        ("no fire alarm", &score.fire.misses),
        ("no smoke alarm", &score.smoke.misses),
        ("unreadable", unreadable),
    ];
    for (name, files) in lists {
        files.iter().try_for_each(|file| row(name, file.to_string()))?;
    }
    Ok(())
}
