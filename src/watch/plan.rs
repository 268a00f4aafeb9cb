//! Which packets are decoded, and which of their frames analysed.

use std::time::Duration;

use super::SAMPLE_INTERVAL;
use super::reel::Reel;
use super::sampler::Sampler;
use crate::look::Gaze;
use crate::rules::{Pace, Policy};
use crate::source::Packet;

pub const GLANCE_INTERVAL: Duration = Duration::from_secs(2);
/// Where keyframes are further apart, a glance at each would make alarms late.
pub(super) const LONGEST_GLANCE_INTERVAL: Duration = Duration::from_millis(4500);
const SLOW_INTERVAL: Duration = Duration::from_millis(600);
/// A keyframe this little too late for its purpose still serves.
const SLACK: Duration = Duration::from_millis(250);
/// Past this, old frames give way to new. A wake starts less far back.
const LONGEST_LAG: Duration = Duration::from_secs(12);
/// After a keyframe that gave no picture by itself, every frame is decoded for this long.
const DISTRUST: Duration = Duration::from_secs(60);

pub(super) enum Step {
    /// Decode this keyframe by itself.
    Glance(Packet),
    /// Decode this, after the packet before it, or else with a `fresh` decoder.
    Run { packet: Packet, fresh: bool },
    /// The video has ended, so take what the decoder has held back.
    Drain,
}

#[derive(Default)]
pub(super) struct Plan {
    pace: Pace,
    always_awake: bool,
    /// The shortest on this camera.
    persist: Duration,
    is_awake: bool,
    /// The next packet, while every one is being decoded.
    cursor: Option<u64>,
    is_fresh: bool,
    is_drained: bool,
    sampler: Sampler,
    /// The time of the frame that was analysed last.
    looked_at: Option<Duration>,
    distrusted_until: Duration,
    /// The newest packet's time when it last went back. Nothing can have been decided earlier.
    pub went_back_at: Duration,
}

impl Plan {
    pub fn set_policy(&mut self, policy: &Policy) {
        self.always_awake = policy.always_awake;
        self.persist = policy.persists().min().unwrap_or_default();
    }

    pub fn set_pace(&mut self, pace: Pace) {
        self.pace = pace;
        self.is_awake &= pace != Pace::Doze || self.always_awake;
    }

    /// An alarm may be on its way.
    pub fn is_urgent(&self) -> bool {
        matches!(self.pace, Pace::Wary { .. } | Pace::Awake { .. })
    }

    pub fn is_awake(&self) -> bool {
        self.is_awake
    }

    pub fn gaze(&self) -> Gaze {
        match self.cursor {
            _ if self.is_awake => Gaze::Awake,
            Some(_) => Gaze::Slow,
            None => Gaze::Glance,
        }
    }

    /// On a `crowded` box, one strike is not enough to wake a camera.
    pub fn next(&mut self, reel: &mut Reel, crowded: bool) -> Option<Step> {
        let now = reel.newest()?.at;
        let longest = LONGEST_GLANCE_INTERVAL.min(self.persist.mul_f32(1.5));
        let is_sparse = reel.keyframe_interval() > longest || now < self.distrusted_until;
        if !self.is_awake && !is_sparse {
            self.cursor = None;
        }
        let must_wake =
            self.always_awake || matches!(self.pace, Pace::Awake { .. } | Pace::Burning);
        if self.cursor.is_none()
            && !(must_wake || is_sparse)
            && let Some(keyframe) = self.unseen_keyframe(reel)
        {
            self.looked_at = Some(keyframe.at);
            return Some(Step::Glance(keyframe.clone()));
        }
        let since = self.looked_at.unwrap_or_default();
        let (from, wake_at) = match self.pace {
            Pace::Awake { from } => (from, Duration::ZERO),
            _ if must_wake => (since, Duration::ZERO),
            Pace::Wary { from, .. } if reel.has_ended => (from, Duration::ZERO),
            Pace::Wary { from, wake_at } if !crowded => (from, wake_at),
            // What follows the last keyframe may be long enough to hold an alarm.
            _ if reel.has_ended && self.cursor.is_none() => (since, since + self.persist),
            _ => (since, Duration::MAX),
        };
        let wakes = !self.is_awake && now >= wake_at;
        self.is_awake |= wakes;
        if self.cursor.is_none() && (self.is_awake || is_sparse) {
            self.go_back(reel, if wakes { from } else { since });
        }
        reel.wanted_from = match self.cursor {
            Some(_) => Duration::ZERO,
            None => wake_at.min(reel.latest_keyframe_at() + longest),
        };
        self.run(reel, now)
    }

    /// The newest keyframe, unless the one after it will be soon enough.
    fn unseen_keyframe<'a>(&self, reel: &'a Reel) -> Option<&'a Packet> {
        let keyframe = reel.get(reel.keyframe_at(Duration::MAX)?)?;
        let Some(then) = self.looked_at else { return Some(keyframe) };
        let (interval, due) = (reel.keyframe_interval(), GLANCE_INTERVAL.min(self.persist * 2 / 3));
        let is_due = keyframe.at + interval > then + due + SLACK.min(interval / 2);
        (keyframe.at > then && (is_due || keyframe.follows_gap)).then_some(keyframe)
    }

    fn go_back(&mut self, reel: &Reel, from: Duration) {
        let now = reel.newest().map_or(from, |packet| packet.at);
        let from = from.max(now.saturating_sub(LONGEST_LAG - LONGEST_GLANCE_INTERVAL));
        self.cursor = reel.keyframe_at(from + SLACK);
        (self.is_fresh, self.is_drained, self.went_back_at) = (true, false, now);
        self.sampler.due = self.sampler.due.max(from);
    }

    fn run(&mut self, reel: &Reel, now: Duration) -> Option<Step> {
        loop {
            let cursor = self.cursor?;
            if cursor == reel.end() {
                let drains = reel.has_ended && !self.is_drained;
                self.is_drained |= drains;
                return drains.then_some(Step::Drain);
            }
            let newest = reel.keyframe_at(Duration::MAX);
            // Counted in packets too, as a long gap in the video is not lag.
            let is_lagging = |packet: &Packet| {
                packet.at + LONGEST_LAG < now && newest > Some(cursor) && reel.end() - cursor > 12
            };
            let Some(packet) = reel.get(cursor).filter(|packet| !is_lagging(packet)) else {
                (self.cursor, self.is_fresh) = (newest, true);
                continue;
            };
            self.cursor = Some(cursor + 1);
            if !packet.stands_alone() || self.sampler.wants(packet.at) {
                return Some(Step::Run {
                    packet: packet.clone(),
                    fresh: std::mem::take(&mut self.is_fresh),
                });
            }
        }
    }

    /// Whether a decoded frame is to be analysed. A `wanted` one is, out of turn.
    pub fn takes(&mut self, at: Duration, wanted: bool) -> bool {
        let slow = SLOW_INTERVAL.min(self.persist / 5).max(SAMPLE_INTERVAL);
        let interval = if self.is_awake { SAMPLE_INTERVAL } else { slow };
        let is_next = self.sampler.wants(at + interval) && self.looked_at < Some(at);
        let takes = self.sampler.takes(at, interval) || (wanted && is_next);
        if takes {
            self.looked_at = Some(at);
        }
        takes
    }

    /// Some cameras spread a picture over many frames, and mark the first as a keyframe.
    pub fn distrust_keyframes(&mut self, at: Duration) {
        self.distrusted_until = at + DISTRUST;
    }

    /// Goes over the same frames again, for another decoder.
    pub fn retry(&mut self, looked_at: Option<Duration>) {
        (self.cursor, self.looked_at) = (None, looked_at);
    }

    pub fn looked_at(&self) -> Option<Duration> {
        self.looked_at
    }
}
