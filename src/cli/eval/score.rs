//! Scores alarms against labelled clips.

use std::time::Duration;

use serde::Serialize;

use super::clips::Clip;
use crate::domain::decision::Decision;
use crate::domain::detection::Class;
use crate::domain::event::seconds;

/// A shorter clip is repeated until it lasts this long, so that slow rules can't avoid a false
/// alarm just because the clip ends first.
pub const CLIP_LENGTH: Duration = Duration::from_secs(30);
/// An alarm up to this long before the labelled onset counts as correct, because onsets are
/// labelled no more exactly than that.
const ONSET_TOLERANCE: Duration = Duration::from_secs(1);

/// The alarms on one clip.
#[derive(Clone)]
pub struct ClipResult<'a> {
    pub clip: &'a Clip,
    /// Each alarm's time and class, oldest first.
    alarms: Vec<(Duration, Class)>,
}

impl<'a> ClipResult<'a> {
    pub fn new(clip: &'a Clip) -> Self {
        Self { clip, alarms: Vec::new() }
    }

    pub fn record(&mut self, at: Duration, decision: &Decision) {
        self.alarms
            .extend(decision.class().filter(|_| decision.is_alarm()).map(|class| (at, class)));
    }

    /// Whether the rest of the clip can no longer change the score, so that playback may stop.
    pub fn is_settled(&self) -> bool {
        let is_done = |class| !self.clip.label.shows(class) || self.has_alarm(class);
        self.alarms.last().is_some_and(|(at, _)| !self.is_false(*at))
            && Class::ALL.into_iter().all(is_done)
    }

    fn has_alarm(&self, class: Class) -> bool {
        self.alarms.iter().any(|(_, raised)| *raised == class)
    }

    /// Whether an alarm at this time comes with nothing burning.
    fn is_false(&self, at: Duration) -> bool {
        self.clip.onset.is_none_or(|onset| at + ONSET_TOLERANCE < onset)
    }

    pub(super) fn false_alarms(&self) -> impl Iterator<Item = FalseAlarm<'a>> {
        let alarms = self.alarms.iter().filter(|(at, _)| self.is_false(*at));
        alarms.map(|&(at, class)| FalseAlarm {
            file: &self.clip.file,
            class,
            offset_s: seconds(at),
        })
    }

    /// Seconds from the onset to the first alarm. `None` if the clip has no onset or no alarm, or
    /// the alarm came too early to count.
    fn delay_s(&self) -> Option<f64> {
        let (&(at, _), onset) = self.alarms.first().zip(self.clip.onset)?;
        (!self.is_false(at)).then_some(at.as_secs_f64() - onset.as_secs_f64())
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

/// The score of a list of clips. Precision and F1 count clips, while `false_alarms` lists every
/// alarm. A ratio is `None` where it would be 0 divided by 0.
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
        let false_alarms = Vec::from_iter(results.iter().flat_map(ClipResult::false_alarms));
        let wrong_clips = failed().filter(|result| !result.alarms.is_empty()).count();
        let [fire, smoke] = Class::ALL.map(|class| {
            let showing = || results.iter().filter(|result| result.clip.label.shows(class));
            let silent = showing().filter(|result| !result.has_alarm(class));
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
            precision: ratio(caught, caught + wrong_clips),
            recall: ratio(caught, burning),
            f1: ratio(2 * caught, caught + burning + wrong_clips),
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
            ("prompt", Label::Both, vec![(8, Class::Fire)]),
            ("just early", Label::Fire, vec![(4, Class::Smoke), (9, Class::Fire)]),
            ("too early", Label::Smoke, vec![(3, Class::Fire), (9, Class::Smoke)]),
            ("silent", Label::Fire, vec![]),
            ("lamp", Label::None, vec![(7, Class::Smoke), (70, Class::Smoke)]),
            ("quiet", Label::None, vec![]),
        ];
        let clips = cases.each_ref().map(|&(file, label, _)| {
            let onset = (label != Label::None).then_some(Duration::from_secs(5));
            Clip { file: file.into(), path: file.into(), label, onset }
        });
        let results = clips.iter().zip(cases).map(|(clip, (.., alarms))| ClipResult {
            clip,
            alarms: alarms
                .into_iter()
                .map(|(second, class)| (Duration::from_secs(second), class))
                .collect(),
        });
        let score = Score::of(&Vec::from_iter(results));
        assert_eq!(score.misses, ["too early", "silent"]);
        let false_alarms: Vec<_> =
            score.false_alarms.iter().map(|a| (a.file, a.offset_s)).collect();
        assert_eq!(false_alarms, [("too early", 3.0), ("lamp", 7.0), ("lamp", 70.0)]);
        assert_eq!([score.precision, score.recall, score.f1], [Some(0.5); 3]);
        assert_eq!(score.median_delay_s, Some(1.0));
        assert_eq!([score.fire.recall, score.smoke.recall], [Some(0.6667), Some(0.5)]);
        assert_eq!(Score::of(&[]).f1, None);
    }
}
