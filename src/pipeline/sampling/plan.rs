//! Which packets are decoded, and which of their frames are analysed.

use std::time::Duration;

use crate::analysis::sampling_mode::SamplingMode;
use crate::rules::{Policy, WakeState};
use crate::video::{Decimator, Packet, PacketBuffer, SAMPLE_INTERVAL};

/// A dozing camera has a keyframe analysed this often.
pub const DOZING_INTERVAL: Duration = Duration::from_secs(2);
/// Keyframes that are further apart than this are rare: dozing on them would make alarms late.
pub(super) const MAX_KEYFRAME_INTERVAL: Duration = Duration::from_millis(4500);
/// A dozing camera with rare keyframes has every frame decoded, and one analysed this often.
const RARE_KEYFRAMES_INTERVAL: Duration = Duration::from_millis(600);
/// A keyframe that comes this much later than wanted is still used.
const SLACK: Duration = Duration::from_millis(250);
/// When decoding is this far behind the newest packet, it skips to the newest keyframe.
const MAX_LAG: Duration = Duration::from_secs(12);
/// The same for a dozing camera with nothing suspicious in view. Under overload such a camera gets
/// few turns, and each must show the present, at the cost of one keyframe.
const MAX_DOZING_LAG: Duration = Duration::from_secs(3);
/// Fewer packets than this behind the newest are a gap in the video, and not lag.
const MIN_LAG_PACKETS: u64 = 12;
/// After a keyframe that gave no picture by itself, every frame is decoded for this long.
const DISTRUST_KEYFRAMES_FOR: Duration = Duration::from_secs(60);

/// What the rules, the camera's settings and the load on the workers ask of the sampling.
#[derive(Clone, Copy, Default)]
pub struct Demand {
    wake_state: WakeState,
    /// The camera may be about to alarm.
    is_urgent: bool,
    always_awake: bool,
    shortest_persist: Duration,
    pub(super) longest_persist: Duration,
    /// Every worker is taken by an awake camera, so a single hit does not wake another.
    is_crowded: bool,
}

impl Demand {
    pub fn new(policy: &Policy, wake_state: WakeState, is_crowded: bool) -> Self {
        Self {
            wake_state,
            is_urgent: wake_state.is_urgent(),
            always_awake: policy.always_awake,
            shortest_persist: policy.persists().min().unwrap_or_default(),
            longest_persist: policy.persists().max().unwrap_or_default(),
            is_crowded,
        }
    }

    /// For a camera that has a new track, though it is not awake yet.
    pub fn urgent_if(self, is_urgent: bool) -> Self {
        Self { is_urgent: self.is_urgent || is_urgent, ..self }
    }

    fn must_be_awake(&self) -> bool {
        self.always_awake || matches!(self.wake_state, WakeState::Awake { .. } | WakeState::Burning)
    }
}

pub(super) enum Step {
    /// Decode this keyframe by itself.
    LoneKeyframe(Packet),
    /// Decode this packet after the one before it, or with a new decoder if it starts a run.
    InSequence { packet: Packet, starts_run: bool },
    /// The video has ended, so take the frames that the decoder has held back.
    Drain,
}

#[derive(Clone, Default)]
pub(super) struct Plan {
    demand: Demand,
    is_awake: bool,
    /// The number of the next packet to decode. None while only keyframes are decoded.
    cursor: Option<u64>,
    starts_run: bool,
    is_drained: bool,
    decimator: Decimator,
    /// The time of the frame that was analysed last.
    pub last_analysed_at: Option<Duration>,
    keyframes_distrusted_until: Duration,
    /// The newest packet's time when the plan last went back through the buffer.
    pub rewound_at: Duration,
}

impl Plan {
    pub fn follow(&mut self, demand: Demand) {
        self.demand = demand;
        self.is_awake &= demand.wake_state != WakeState::Dozing || demand.always_awake;
    }

    pub fn mode(&self) -> SamplingMode {
        match self.cursor {
            _ if self.is_awake => SamplingMode::Awake,
            Some(_) => SamplingMode::RareKeyframes,
            None => SamplingMode::Keyframes,
        }
    }

    /// None if nothing is due. The buffer is then told which packet to wait for.
    pub fn next_step(&mut self, buffer: &mut PacketBuffer) -> Option<Step> {
        let now = buffer.newest()?.at;
        let max_interval = MAX_KEYFRAME_INTERVAL.min(self.demand.shortest_persist.mul_f32(1.5));
        let keyframes_are_rare =
            buffer.keyframe_interval() > max_interval || now < self.keyframes_distrusted_until;
        if !self.is_awake && !keyframes_are_rare {
            self.cursor = None;
        }
        if self.cursor.is_none()
            && !(self.demand.must_be_awake() || keyframes_are_rare)
            && let Some(keyframe) = self.due_keyframe(buffer)
        {
            self.last_analysed_at = Some(keyframe.at);
            return Some(Step::LoneKeyframe(keyframe.clone()));
        }
        let since = self.last_analysed_at.unwrap_or_default();
        let (from, wake_at) = self.planned_wake(since, buffer.has_ended());
        let wakes = !self.is_awake && now >= wake_at;
        self.is_awake |= wakes;
        if self.cursor.is_none() && (self.is_awake || keyframes_are_rare) {
            self.rewind(buffer, if wakes { from } else { since }, now);
        }
        buffer.signal_from(match self.cursor {
            Some(_) if self.is_awake => self.decimator.wants_from(),
            Some(_) => wake_at.min(self.decimator.wants_from()),
            None => wake_at.min(buffer.latest_keyframe_at() + max_interval),
        });
        self.next_in_sequence(buffer, now)
    }

    /// From which time a wake would analyse the video, and when that wake is due.
    fn planned_wake(&self, since: Duration, video_has_ended: bool) -> (Duration, Duration) {
        let Demand { wake_state, shortest_persist, is_crowded, .. } = self.demand;
        match wake_state {
            WakeState::Awake { from } => (from, Duration::ZERO),
            _ if self.demand.must_be_awake() => (since, Duration::ZERO),
            WakeState::Suspicious { from, .. } if video_has_ended => (from, Duration::ZERO),
            WakeState::Suspicious { from, wake_at } if !is_crowded => (from, wake_at),
            // The video after the last keyframe may be long enough to hold an alarm.
            _ if video_has_ended && self.cursor.is_none() => (since, since + shortest_persist),
            _ => (since, Duration::MAX),
        }
    }

    /// The newest keyframe, unless it has been analysed or the one after it will be soon enough.
    fn due_keyframe<'a>(&self, buffer: &'a PacketBuffer) -> Option<&'a Packet> {
        let keyframe = buffer.get(buffer.keyframe_at(Duration::MAX)?)?;
        let Some(last) = self.last_analysed_at else { return Some(keyframe) };
        let interval = buffer.keyframe_interval();
        let due = last + DOZING_INTERVAL.min(self.demand.shortest_persist * 2 / 3);
        let next_is_late = keyframe.at + interval > due + SLACK.min(interval / 2);
        (keyframe.at > last && (next_is_late || keyframe.follows_gap)).then_some(keyframe)
    }

    /// Starts decoding every packet, from the keyframe before `from`.
    fn rewind(&mut self, buffer: &PacketBuffer, from: Duration, now: Duration) {
        let from = from.max(now.saturating_sub(MAX_LAG - MAX_KEYFRAME_INTERVAL));
        self.cursor = buffer.keyframe_at(from + SLACK);
        (self.starts_run, self.is_drained, self.rewound_at) = (true, false, now);
        self.decimator.skip_to(from);
    }

    fn next_in_sequence(&mut self, buffer: &PacketBuffer, now: Duration) -> Option<Step> {
        loop {
            let cursor = self.cursor?;
            if cursor == buffer.end() {
                let drains = buffer.has_ended() && !self.is_drained;
                self.is_drained |= drains;
                return drains.then_some(Step::Drain);
            }
            let newest_keyframe = buffer.keyframe_at(Duration::MAX);
            let max_lag =
                if self.is_awake || self.demand.is_urgent { MAX_LAG } else { MAX_DOZING_LAG };
            let is_lagging = |packet: &Packet| {
                packet.at + max_lag < now
                    && newest_keyframe > Some(cursor)
                    && buffer.end() - cursor > MIN_LAG_PACKETS
            };
            let Some(packet) = buffer.get(cursor).filter(|packet| !is_lagging(packet)) else {
                (self.cursor, self.starts_run) = (newest_keyframe, true);
                continue;
            };
            self.cursor = Some(cursor + 1);
            if !packet.is_intra_only() || self.decimator.wants(packet.at) {
                let starts_run = std::mem::take(&mut self.starts_run);
                return Some(Step::InSequence { packet: packet.clone(), starts_run });
            }
        }
    }

    /// Whether a decoded frame is to be analysed. A frame that `is_preferred` is analysed even if
    /// it comes up to one interval early.
    pub fn takes(&mut self, at: Duration, is_preferred: bool) -> bool {
        let dozing = RARE_KEYFRAMES_INTERVAL.min(self.demand.shortest_persist / 5);
        let interval = if self.is_awake { SAMPLE_INTERVAL } else { dozing.max(SAMPLE_INTERVAL) };
        let is_nearly_due = self.decimator.wants(at + interval) && self.last_analysed_at < Some(at);
        let takes = self.decimator.takes(at, interval) || (is_preferred && is_nearly_due);
        if takes {
            self.last_analysed_at = Some(at);
        }
        takes
    }

    /// Some cameras spread a picture over many frames, and mark the first of them as a keyframe.
    pub fn distrust_keyframes(&mut self, at: Duration) {
        self.keyframes_distrusted_until = at + DISTRUST_KEYFRAMES_FOR;
    }

    /// Goes over the frames after `last_analysed_at` again, for another decoder.
    pub fn retry_after(&mut self, last_analysed_at: Option<Duration>) {
        (self.cursor, self.last_analysed_at) = (None, last_analysed_at);
    }
}
