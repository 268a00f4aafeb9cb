//! `firewatchd eval`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::viewpoint;
use crate::config::Config;
use crate::detect::{Detector, Loader};
use crate::replay::{Replay, Viewpoint};
use crate::score::{self, CLIP_LENGTH, Clip, Score, Trial};
use crate::source;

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
    /// The share of the quiet clips' time.
    dozing: Option<f64>,
    unreadable: Vec<&'a str>,
}

pub(super) fn run(config: &Config, arguments: &Arguments) -> anyhow::Result<()> {
    let viewpoint = arguments.viewpoint.resolve(config)?;
    let clips = score::read(&arguments.list)?;
    source::init()?;
    let bar = ProgressBar::new(clips.len() as u64)
        .with_style(ProgressStyle::with_template("{wide_bar} {pos} of {len} clips, {eta} left")?);
    let trials = Loader::new(config)?.share_out(&clips, |clip, detector| {
        let report = |error: &_| bar.suspend(|| tracing::error!("{}: {error:#}", clip.file));
        let trial = try_clip(clip, &viewpoint, detector).inspect_err(report).ok();
        bar.inc(1);
        trial
    })?;
    bar.finish_and_clear();

    let unreadable = clips.iter().zip(&trials).filter(|(_, trial)| trial.is_none());
    let quiet = || trials.iter().flatten().filter(|(trial, _)| trial.clip.onset.is_none());
    let [all, awake] =
        [0, 1].map(|i| quiet().map(|(_, played)| played[i].as_millis() as usize).sum::<usize>());
    let summary = Summary {
        unreadable: unreadable.map(|(clip, _)| &*clip.file).collect(),
        dozing: score::ratio(all.saturating_sub(awake), all),
        score: Score::of(&Vec::from_iter(trials.iter().flatten().map(|(trial, _)| *trial))),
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
) -> anyhow::Result<(Trial<'a>, [Duration; 2])> {
    let (mut replay, mut trial) =
        (Replay::new(&clip.path, viewpoint).lasting(CLIP_LENGTH), Trial::new(clip));
    while !trial.is_settled()
        && let Some(moment) = replay.next(detector)?
    {
        trial.note(moment.at, &moment.decisions);
    }
    tracing::debug!("{}: played, and awake: {:.1?}", clip.file, replay.played());
    Ok((trial, replay.played()))
}

fn print_table(
    Summary { score, dozing, unreadable }: &Summary,
    out: &mut impl Write,
) -> io::Result<()> {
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
    row("Dozing", format!("{} of the quiet clips' time", ratio(*dozing)))?;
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
