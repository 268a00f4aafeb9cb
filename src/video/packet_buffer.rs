//! A camera's last seconds, still compressed: what a wake goes back through, and evidence is cut from.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::frame::Frame;
use super::packet::Packet;

/// Kept besides the longest `persist`: the run-up that an evidence clip shows, and some lag.
const SPARE: Duration = Duration::from_secs(9);
const LONGEST: Duration = Duration::from_secs(60);
const MAX_BYTES: usize = 32 << 20;
const MAX_PACKETS: usize = 20_000;

/// A buffer that is filled by one thread, and read by the workers and the evidence recorder.
pub type SharedBuffer = Arc<Mutex<PacketBuffer>>;

/// Packets are numbered from the first that it ever held.
#[derive(Default)]
pub struct PacketBuffer {
    packets: VecDeque<Packet>,
    first: u64,
    /// The numbers of the keyframes among them.
    keyframes: VecDeque<u64>,
    bytes: usize,
    /// How far back a wake may go.
    rewind: Duration,
    latest_keyframe_at: Duration,
    interval: Duration,
    /// A packet from this time on is worth a look, as a keyframe always is.
    wanted_from: Duration,
    has_ended: bool,
    decoded_keyframe: Option<Frame>,
}

impl PacketBuffer {
    /// Keeps enough video for a wake to go back by `rewind`.
    pub fn allow_rewind(&mut self, rewind: Duration) {
        self.rewind = rewind;
    }

    /// Makes [`Self::push`] return true for every packet from this time on.
    pub fn signal_from(&mut self, at: Duration) {
        self.wanted_from = at;
    }

    /// Keeps a keyframe that has been decoded ahead, for [`Self::take_decoded`].
    pub(super) fn offer_decoded(&mut self, keyframe: Option<Frame>) {
        self.decoded_keyframe = keyframe;
    }

    pub fn take_decoded(&mut self, keyframe: &Packet) -> Option<Frame> {
        self.decoded_keyframe.take_if(|frame| frame.at == keyframe.shown_at())
    }

    /// Whether there may now be something to analyse.
    pub fn push(&mut self, packet: Packet) -> bool {
        let (at, is_keyframe) = (packet.at, packet.is_keyframe);
        if is_keyframe {
            let since = at.saturating_sub(std::mem::replace(&mut self.latest_keyframe_at, at));
            self.interval = if packet.follows_gap { self.interval } else { since };
            self.keyframes.push_back(self.end());
        }
        self.bytes += packet.bytes();
        self.packets.push_back(packet);
        let length = (self.rewind + SPARE).min(LONGEST);
        // Whole groups of pictures go, unless one alone is too large.
        while let Some(&second) = self.keyframes.get(1)
            && self.get(second).is_some_and(|keyframe| keyframe.at + length <= at)
        {
            (self.first..second).for_each(|_| self.pop());
        }
        while self.packets.len() > 1 && (self.bytes > MAX_BYTES || self.packets.len() > MAX_PACKETS)
        {
            self.pop();
        }
        is_keyframe || at >= self.wanted_from
    }

    fn pop(&mut self) {
        self.bytes -= self.packets.pop_front().map_or(0, |packet| packet.bytes());
        if self.keyframes.front() == Some(&self.first) {
            self.keyframes.pop_front();
        }
        self.first += 1;
    }

    /// No more packets will come, so nothing should wait for them.
    pub fn finish(&mut self) {
        self.has_ended = true;
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The number that the next packet will have.
    pub fn end(&self) -> u64 {
        self.first + self.packets.len() as u64
    }

    pub fn get(&self, number: u64) -> Option<&Packet> {
        self.packets.get(number.checked_sub(self.first)? as usize)
    }

    pub fn newest(&self) -> Option<&Packet> {
        self.packets.back()
    }

    /// The last keyframe up to `at`, or else the first there is.
    pub fn keyframe_at(&self, at: Duration) -> Option<u64> {
        let is_early = |number: &u64| self.get(*number).is_some_and(|keyframe| keyframe.at <= at);
        self.keyframes.get(self.keyframes.partition_point(is_early).saturating_sub(1)).copied()
    }

    /// How far apart keyframes are now, at the least.
    pub fn keyframe_interval(&self) -> Duration {
        let newest = self.newest().map_or(Duration::ZERO, |packet| packet.at);
        self.interval.max(newest.saturating_sub(self.latest_keyframe_at))
    }

    pub fn latest_keyframe_at(&self) -> Duration {
        self.latest_keyframe_at
    }
}
