//! Scores alarms against labelled clips.

use std::time::Duration;

use serde::Serialize;

use super::clips::Clip;
use crate::domain::decision::Decision;
use crate::domain::detection::{Class, PerClass};
use crate::domain::event::seconds;

/// A shorter clip is repeated until it lasts this long, so that slow rules can't avoid a false
/// alarm just because the clip ends first.
pub const CLIP_LENGTH: Duration = Duration::from_secs(30);
/// An alarm up to this long before the labelled onset counts as correct, because onsets are
/// labelled no more exactly than that.
const ONSET_TOLERANCE: Duration = Duration::from_secs(1);

/// When each class first alarmed on a clip.
#[derive(Clone, Copy)]
pub struct ClipResult<'a> {
    pub clip: &'a Clip,
    alarms: PerClass<Option<Duration>>,
}

impl<'a> ClipResult<'a> {
    pub fn new(clip: &'a Clip) -> Self {
        Self { clip, alarms: PerClass::default() }
    }

    pub fn record(&mut self, at: Duration, decision: &Decision) {
        if let Some(class) = decision.class().filter(|_| decision.is_alarm()) {
            self.alarms[class].get_or_insert(at);
        }
    }

    /// Whether the rest of the clip can no longer change the score, so that playback may stop.
    pub fn is_settled(&self) -> bool {
        let done = |class| !self.clip.label.shows(class) || self.alarms[class].is_some();
        self.first_alarm().is_some() && Class::ALL.into_iter().all(done)
    }

    fn first_alarm(&self) -> Option<(Duration, Class)> {
        Class::ALL
            .into_iter()
            .filter_map(|class| Some((self.alarms[class]?, class)))
            .min_by_key(|a| a.0)
    }

    /// Seconds from the onset to the first alarm. `None` if the clip has no onset or no alarm, or
    /// the alarm came too early to count.
    fn delay_s(&self) -> Option<f64> {
        let ((at, _), onset) = self.first_alarm().zip(self.clip.onset)?;
        (at + ONSET_TOLERANCE >= onset).then_some(at.as_secs_f64() - onset.as_secs_f64())
    }
}

#[derive(Debug, PartialEq, Serialize)]
pub struct FalseAlarm<'a> {
    pub file: &'a str,
    pub class: Class,
    pub offset_s: f64,
}

/// How many clips show a class, and how many of those raised an alarm of that class.
#[derive(Debug, PartialEq, Serialize)]
pub struct ClassScore<'a> {
    pub clips: usize,
    pub recall: Option<f64>,
    pub misses: Vec<&'a str>,
}

/// The score of a list of clips. A ratio is `None` where it would be 0 divided by 0.
#[derive(Debug, PartialEq, Serialize)]
pub struct Score<'a> {
    pub burning: usize,
    pub quiet: usize,
    pub caught: usize,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
    pub median_delay_s: Option<f64>,
    pub fire: ClassScore<'a>,
    pub smoke: ClassScore<'a>,
    pub misses: Vec<&'a str>,
    pub false_alarms: Vec<FalseAlarm<'a>>,
}

pub(super) fn ratio(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| (part as f64 / whole as f64 * 1e4).round() / 1e4)
}

impl<'a> Score<'a> {
    pub fn of(results: &[ClipResult<'a>]) -> Self {
        let mut delays: Vec<_> = results.iter().filter_map(ClipResult::delay_s).collect();
        delays.sort_by(f64::total_cmp);
        let failed = || results.iter().filter(|result| result.delay_s().is_none());
        let misses: Vec<_> =
            failed().filter(|r| r.clip.onset.is_some()).map(|r| &*r.clip.file).collect();
        let false_alarm = |result: &ClipResult<'a>| {
            let (at, class) = result.first_alarm()?;
            Some(FalseAlarm { file: &result.clip.file, class, offset_s: seconds(at) })
        };
        let false_alarms: Vec<_> = failed().filter_map(false_alarm).collect();
        let [fire, smoke] = Class::ALL.map(|class| {
            let showing = || results.iter().filter(|result| result.clip.label.shows(class));
            let silent = showing().filter(|result| result.alarms[class].is_none());
            let (clips, misses) =
                (showing().count(), Vec::from_iter(silent.map(|r| &*r.clip.file)));
            ClassScore { clips, recall: ratio(clips - misses.len(), clips), misses }
        });
        let (caught, burning) = (delays.len(), delays.len() + misses.len());
        let median = || (delays[(caught - 1) / 2] + delays[caught / 2]) / 2.0;
        Self {
            burning,
            quiet: results.len() - burning,
            caught,
            precision: ratio(caught, caught + false_alarms.len()),
            recall: ratio(caught, burning),
            f1: ratio(2 * caught, caught + burning + false_alarms.len()),
            median_delay_s: (caught > 0).then(|| (median() * 1e3).round() / 1e3),
            fire,
            smoke,
            misses,
            false_alarms,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::eval::clips::Label;

    #[test]
    fn an_alarm_over_a_second_early_is_both_false_and_a_miss() {
        let cases = [
            ("prompt", Label::Both, [Some(8), None]),
            ("just early", Label::Fire, [Some(9), Some(4)]),
            ("too early", Label::Smoke, [Some(3), Some(9)]),
            ("silent", Label::Fire, [None, None]),
            ("lamp", Label::None, [None, Some(7)]),
            ("quiet", Label::None, [None, None]),
        ];
        let clips = cases.map(|(file, label, _)| {
            let onset = (label != Label::None).then_some(Duration::from_secs(5));
            Clip { file: file.into(), path: file.into(), label, onset, scene: file.into() }
        });
        let results = clips.iter().zip(cases).map(|(clip, (.., alarms))| ClipResult {
            clip,
            alarms: PerClass::from_fn(|class| alarms[class as usize].map(Duration::from_secs)),
        });
        let score = Score::of(&Vec::from_iter(results));
        assert_eq!(score.misses, ["too early", "silent"]);
        let false_alarms: Vec<_> =
            score.false_alarms.iter().map(|a| (a.file, a.offset_s)).collect();
        assert_eq!(false_alarms, [("too early", 3.0), ("lamp", 7.0)]);
        assert_eq!([score.precision, score.recall, score.f1], [Some(0.5); 3]);
        assert_eq!(score.median_delay_s, Some(1.0));
        assert_eq!([score.fire.recall, score.smoke.recall], [Some(0.6667), Some(0.5)]);
        assert_eq!(Score::of(&[]).f1, None);
    }
}
