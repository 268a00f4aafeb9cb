//! When a camera wakes, and when it may doze again.
//!
//! A dozing camera gets a glance about every two seconds. A suspicious box in one is a strike
//! against its place. Boxes that hold still or move on get no second strike, so they cost nothing.

use std::time::Duration;

use super::track::{MAX_TRACKS, same_place};
use super::verdict::{Verdict, Weighed};
use crate::detection::Detection;

const STRIKES: u32 = 2;
/// Each needless wake but the first adds a strike that the place needs next time, up to this many.
const MOST_EXTRA_STRIKES: u32 = 3;
/// A box this much more confident than one that was dismissed is something new.
const SURER: f32 = 0.15;
/// Strikes outlast this many glances without a box, as a flame can drop out.
const MISSES: u32 = 2;
const FORGET: Duration = Duration::from_secs(60);
/// A wake comes this long before an alarm could be due, to leave time for catching up.
const HEAD_START: Duration = Duration::from_millis(850);
/// A wake goes back at most this much further than `persist`.
const RUN_UP: Duration = Duration::from_millis(1200);
/// It lasts at least this long past its last strike.
const LINGER: Duration = Duration::from_millis(750);

/// How closely the rules need a camera to be watched.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pace {
    #[default]
    Doze,
    /// One confident strike. Unless a glance settles it by `wake_at`, wake and go back to `from`.
    Wary { from: Duration, wake_at: Duration },
    /// Analyse every sampled frame, going back to `from`.
    Awake { from: Duration },
    /// Awake, with nothing left to prove.
    Burning,
}

struct Suspect {
    seen: Detection,
    strikes: u32,
    misses: u32,
    /// The last look before these strikes: the earliest that it can have begun.
    since: Duration,
    struck_at: Duration,
    dismissals: u32,
    /// The highest confidence that it had in a needless wake.
    dismissed_confidence: f32,
}

impl Suspect {
    fn is_at(&self, seen: &Detection) -> bool {
        self.seen.class == seen.class && same_place(self.seen.rect, seen.rect).is_some()
    }

    fn excuses(&self, seen: &Detection) -> bool {
        self.dismissals > 0
            && self.seen.class == seen.class
            && seen.confidence < self.dismissed_confidence + SURER
    }
}

#[derive(Default)]
pub(super) struct Doze {
    pub pace: Pace,
    suspects: Vec<Suspect>,
    last_look: Option<Duration>,
}

impl Doze {
    pub fn glance<'a>(&mut self, at: Duration, boxes: impl Iterator<Item = &'a Weighed> + Clone) {
        let before = self.last_look.replace(at).unwrap_or(at);
        self.suspects.retain(|suspect| at < suspect.struck_at + FORGET);
        for suspect in &mut self.suspects {
            suspect.misses += 1;
            let mut here = boxes.clone().filter(|weighed| suspect.is_at(&weighed.sighting.seen));
            let is_still = here.next().is_some_and(|first| first.verdict == Verdict::Still)
                && !here.any(|other| other.is_suspicious());
            // Whatever changes there next is something new.
            if is_still {
                suspect.dismissals = 0;
            }
            if is_still || suspect.misses > MISSES + 1 {
                suspect.strikes = 0;
            }
        }
        self.pace = Pace::Doze;
        for weighed in boxes.filter(|weighed| weighed.is_suspicious()) {
            let pace = self.strike(at, before, weighed);
            self.pace = match (self.pace, pace) {
                (Pace::Awake { from }, Pace::Awake { from: other }) => {
                    Pace::Awake { from: from.min(other) }
                }
                (_, Pace::Awake { .. }) | (Pace::Doze, _) => pace,
                (kept, _) => kept,
            };
        }
    }

    fn strike(&mut self, at: Duration, before: Duration, weighed: &Weighed) -> Pace {
        let (seen, persist) = (weighed.sighting.seen, weighed.rules.persist);
        // What travels is somewhere new each time, so any of its class is taken for it.
        let is_familiar = self.suspects.iter().any(|suspect| suspect.excuses(&seen));
        let index = self.suspects.iter().position(|suspect| suspect.is_at(&seen));
        let Some(index) = index.or_else(|| self.add(seen)) else { return Pace::Doze };
        let suspect = &mut self.suspects[index];
        if suspect.misses == 0 {
            return Pace::Doze;
        }
        if suspect.strikes == 0 {
            suspect.since = before;
        }
        (suspect.seen, suspect.misses, suspect.struck_at) = (seen, 0, at);
        suspect.strikes += 1;
        let extra = if suspect.excuses(&seen) { suspect.dismissals - 1 } else { 0 };
        let from = suspect.since.max(at.saturating_sub(persist + RUN_UP));
        if suspect.strikes >= STRIKES + extra.min(MOST_EXTRA_STRIKES) {
            Pace::Awake { from }
        } else if weighed.verdict == Verdict::Counts && !is_familiar {
            Pace::Wary { from, wake_at: (suspect.since + persist).saturating_sub(HEAD_START) }
        } else {
            Pace::Doze
        }
    }

    /// When the list is full, the place that has been quiet longest makes room.
    fn add(&mut self, seen: Detection) -> Option<usize> {
        if self.suspects.len() >= MAX_TRACKS {
            let quiet = self.suspects.iter().enumerate().filter(|(_, s)| s.misses > 0);
            self.suspects.swap_remove(quiet.max_by_key(|(_, s)| s.misses)?.0);
        }
        self.suspects.push(Suspect {
            seen,
            strikes: 0,
            misses: 1,
            since: Duration::ZERO,
            struck_at: Duration::ZERO,
            dismissals: 0,
            dismissed_confidence: 0.0,
        });
        Some(self.suspects.len() - 1)
    }

    /// Follows a frame that the rules have judged in full.
    pub fn frame(&mut self, at: Duration, is_building: bool, is_burning: bool) {
        self.last_look = Some(at);
        let is_roused = matches!(self.pace, Pace::Wary { .. } | Pace::Awake { .. });
        let is_owed = |suspect: &Suspect| suspect.strikes > 0 && at < suspect.struck_at + LINGER;
        if is_burning {
            self.suspects.clear();
        }
        self.pace = if is_building || (is_roused && self.suspects.iter().any(is_owed)) {
            Pace::Awake { from: at }
        } else if is_burning {
            Pace::Burning
        } else {
            for suspect in self.suspects.iter_mut().filter(|s| is_roused && s.strikes > 0) {
                (suspect.strikes, suspect.struck_at) = (0, at);
                suspect.dismissals += 1;
                suspect.dismissed_confidence =
                    suspect.dismissed_confidence.max(suspect.seen.confidence);
            }
            Pace::Doze
        };
    }
}
