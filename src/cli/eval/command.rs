//! Plays each clip of `firewatchd eval`, and prints the score.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::clips::{self, Clip};
use super::rate::FalseAlarmRate;
use super::score::{self, CLIP_LENGTH, ClipResult, Score};
use crate::cli::playback_options;
use crate::config::Config;
use crate::pipeline::{Playback, Played, Player};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the result as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    playback: playback_options::Arguments,
    /// A JSON list of clips, each with file, label (fire, smoke, both or none) and onset_s
    #[arg(value_name = "clips.json")]
    list: PathBuf,
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    score: Score<'a>,
    false_alarm_rate: Option<FalseAlarmRate>,
    /// The share of the time that the camera dozed, on clips without fire or smoke.
    dozing: Option<f64>,
    unreadable: Vec<&'a str>,
}

pub fn run(config: &Config, arguments: &Arguments) -> anyhow::Result<()> {
    let playback = Playback { min_length: CLIP_LENGTH, ..arguments.playback.resolve(config)? };
    let clips = clips::read(&arguments.list)?;
    let player = Player::for_many_files(config, clips.len())?;
    let bar = ProgressBar::new(clips.len() as u64)
        .with_style(ProgressStyle::with_template("{wide_bar} {pos} of {len} clips, {eta} left")?);
    let results = player.for_each(&clips, |clip| {
        let report = |error: &_| bar.suspend(|| tracing::error!("{}: {error:#}", clip.file));
        let result = play_clip(clip, &playback, &player).inspect_err(report).ok();
        bar.inc(1);
        result
    });
    bar.finish_and_clear();

    let unreadable = clips.iter().zip(&results).filter(|(_, result)| result.is_none());
    let quiet = || results.iter().flatten().filter(|(result, _)| result.clip.onset.is_none());
    let all = quiet().map(|(_, played)| played.length.as_millis() as usize).sum::<usize>();
    let awake = quiet().map(|(_, played)| played.awake.as_millis() as usize).sum();
    let summary = Summary {
        false_alarm_rate: FalseAlarmRate::of(
            quiet().map(|(result, _)| result.false_alarms().count()).sum(),
            quiet().map(|(_, played)| played.first_pass).sum(),
        ),
        unreadable: unreadable.map(|(clip, _)| &*clip.file).collect(),
        dozing: score::ratio(all.saturating_sub(awake), all),
        score: Score::of(&Vec::from_iter(
            results.iter().flatten().map(|(result, _)| result.clone()),
        )),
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

fn play_clip<'a>(
    clip: &'a Clip,
    playback: &Playback,
    player: &Player,
) -> anyhow::Result<(ClipResult<'a>, Played)> {
    let mut result = ClipResult::new(clip);
    let played = player.play(&clip.path, playback, |frame| {
        frame.events.iter().for_each(|event| result.record(frame.judged_at, &event.decision));
        Ok(if result.is_settled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    tracing::debug!("{}: {played:.1?}", clip.file);
    Ok((result, played))
}

fn print_table(
    Summary { score, false_alarm_rate, dozing, unreadable }: &Summary,
    out: &mut impl Write,
) -> io::Result<()> {
    let ratio = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.3}"));
    let mut row = |name: &str, value: String| writeln!(out, "{name:<16}{value}");
    row("Fires caught", format!("{} of {}", score.caught, score.burning))?;
    row(
        "False alarms",
        format!("{}, with {} quiet clip(s)", score.false_alarms.len(), score.quiet),
    )?;
    if let Some(FalseAlarmRate {
        camera_hours, per_camera_hour, interval_95: [low, high], ..
    }) = false_alarm_rate
    {
        let rate =
            format!("{per_camera_hour:.2} a camera-hour (95% interval {low:.2} to {high:.2})");
        row("Their rate", format!("{rate}, in {camera_hours:.2} h without fire"))?;
    }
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
