//! What each rule contributes, and how the thresholds hold up on scenes they were not chosen on.
//!
//! Each list of clips is analysed once, awake. Its candidates are then played through the real rules
//! with other settings.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use firewatchd::bench::clips::{self, Clip};
use firewatchd::bench::score::{CLIP_LENGTH, ClipResult, Score};
use firewatchd::bench::{
    Candidate, Class, ClassRules, Config, Observation, Playback, Player, Policy, RuleEngine,
    Sensitivity,
};

#[derive(Parser)]
struct Arguments {
    #[arg(long)]
    config: Option<PathBuf>,
    /// Keep the candidates in this folder, and use those that are already there
    #[arg(long)]
    keep: Option<PathBuf>,
    /// A clips.json, then any altered copies of it
    #[arg(required = true)]
    lists: Vec<PathBuf>,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

/// The time and the candidates of each analysed frame.
type Footage = Vec<(Duration, Vec<Candidate>)>;

fn record(clip: &Clip, policy: &Policy, player: &Player) -> anyhow::Result<Footage> {
    let playback =
        Playback { policy: policy.clone(), min_length: CLIP_LENGTH, ..Playback::default() };
    let mut footage = Vec::new();
    let played = player.play(&clip.path, &playback, |frame| {
        let candidates = frame.camera.rules().assessments().map(|assessment| assessment.candidate);
        footage.push((frame.judged_at, candidates.collect()));
        Ok(ControlFlow::Continue(()))
    });
    played.map(|_| footage).context(clip.file.clone())
}

fn record_all(
    clips: &[Clip],
    config: &Config,
    policy: &Policy,
    kept: Option<&Path>,
) -> anyhow::Result<Vec<Footage>> {
    if let Some(bytes) = kept.and_then(|file| std::fs::read(file).ok()) {
        return Ok(serde_json::from_slice(&bytes)?);
    }
    let player = Player::for_many_files(config, clips.len())?;
    let footage = player.for_each(clips, |clip| record(clip, policy, &player));
    let footage: Vec<_> = footage.into_iter().collect::<anyhow::Result<_>>()?;
    if let Some(file) = kept {
        std::fs::write(file, serde_json::to_vec(&footage)?)?;
    }
    Ok(footage)
}

fn play<'a>(
    clips: &'a [Clip],
    footage: &[Footage],
    policy: &Policy,
    close_look: bool,
) -> Vec<ClipResult<'a>> {
    let trial = |(clip, frames): (&'a Clip, &Footage)| {
        let (mut rules, mut trial) = (RuleEngine::default(), ClipResult::new(clip));
        for (at, candidates) in frames {
            if trial.is_settled() {
                break;
            }
            let kept = candidates.iter().filter(|c| close_look || !c.from_close_look).copied();
            for decision in rules.observe(policy, *at, &Observation::Frame(kept.collect())) {
                trial.record(*at, &decision);
            }
        }
        trial
    };
    clips.iter().zip(footage).map(trial).collect()
}

fn changed(policy: &Policy, change: impl Fn(Class, &mut ClassRules)) -> Policy {
    let mut policy = policy.clone();
    Class::ALL.into_iter().for_each(|class| change(class, &mut policy.rules[class]));
    policy
}

/// Name, rules, and whether the close look is on.
fn variants(usual: &Policy) -> Vec<(&'static str, Policy, bool)> {
    let no_faint = changed(usual, |_, rules| rules.min_confidence = rules.sure_confidence);
    let at = |sensitivity| {
        let mut policy = usual.clone();
        policy.rules.set_sensitivity(sensitivity);
        policy
    };
    vec![
        ("all rules", usual.clone(), true),
        ("without change", changed(usual, |_, rules| rules.min_change = 0.0), true),
        ("without travel", changed(usual, |_, rules| rules.travel_weight = 1.0), true),
        ("without faint boxes", no_faint.clone(), true),
        ("without the close look", usual.clone(), false),
        ("without persistence", changed(usual, |_, rules| rules.persist = Duration::ZERO), true),
        (
            "persistence alone",
            changed(&no_faint, |_, r| (r.min_change, r.travel_weight) = (0.0, 1.0)),
            false,
        ),
        ("low sensitivity", at(Sensitivity::Low), true),
    ]
}

/// Each class's confidences, and both changes, at a few multiples of their settings.
fn grid(usual: &Policy) -> Vec<Policy> {
    const FACTORS: [f32; 3] = [0.75, 1.0, 1.33];
    let policy = |number: usize| {
        let [fire, smoke, floor, still, faint] =
            [1, 3, 9, 27, 81].map(|digit| FACTORS[number / digit % 3]);
        changed(usual, |class, rules| {
            rules.sure_confidence *= if class == Class::Fire { fire } else { smoke };
            // Nothing below the setting was recorded.
            rules.min_confidence *= floor / FACTORS[0];
            rules.min_change *= still;
            rules.faint_change *= faint;
        })
    };
    (0..243).map(policy).collect()
}

/// Each scene's trials, under the settings that did best on all other scenes.
fn cross_validate<'a>(by_policy: &[Vec<ClipResult<'a>>]) -> Vec<ClipResult<'a>> {
    let scenes: BTreeSet<_> = by_policy[0].iter().map(|trial| &trial.clip.scene).collect();
    let held_out = |scene: &String| {
        let part = |trials: &[ClipResult<'a>], own: bool| -> Vec<_> {
            trials.iter().filter(|trial| (trial.clip.scene == *scene) == own).copied().collect()
        };
        let merit = |trials: &&Vec<ClipResult<'a>>| {
            let score = Score::of(&part(trials, false));
            [score.f1, score.smoke.recall].map(|ratio| (ratio.unwrap_or(0.0) * 1e4) as u32)
        };
        by_policy.iter().max_by_key(merit).map(|best| part(best, true)).unwrap_or_default()
    };
    scenes.into_iter().flat_map(held_out).collect()
}

fn print(name: &str, trials: &[ClipResult], with_files: bool) {
    let Score { f1, caught, burning, false_alarms, misses, median_delay_s, smoke, .. } =
        Score::of(trials);
    let [f1, delay, smoke] = [f1, median_delay_s, smoke.recall].map(Option::unwrap_or_default);
    let wrong = false_alarms.len();
    println!(
        "  {name:<24}F1 {f1:.3}, caught {caught} of {burning}, {wrong} false, {delay:.1} s, smoke {smoke:.2}"
    );
    if with_files {
        let files: Vec<_> =
            false_alarms.iter().map(|alarm| (alarm.file, alarm.class.name())).collect();
        println!("    missed {misses:?}, false {files:?}");
    }
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let config = Config::load(arguments.config.as_deref())?;
    let usual = Policy { always_awake: true, ..config.policy.clone() };
    for list in &arguments.lists {
        let name = list.to_string_lossy();
        let kept = arguments.keep.as_ref().map(|folder| folder.join(name.replace('/', "_")));
        let clips = clips::read(list)?;
        let footage = record_all(&clips, &config, &usual, kept.as_deref())?;
        println!("{name}");
        for (index, (name, policy, close_look)) in variants(&usual).iter().enumerate() {
            print(name, &play(&clips, &footage, policy, *close_look), index == 0);
        }
        let by_policy: Vec<_> =
            grid(&usual).iter().map(|policy| play(&clips, &footage, policy, true)).collect();
        print("cross-validated", &cross_validate(&by_policy), true);
    }
    Ok(())
}
