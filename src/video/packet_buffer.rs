//! A camera's last seconds of video, still compressed. A camera that wakes goes back and analyses
//! these packets, and evidence clips are cut from them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::frame::Frame;
use super::packet::Packet;

/// The buffer holds this much more video than the camera's longest `persist`. The extra is for the
/// seconds that an evidence clip shows before the fire, and for analysis that lags behind.
const EXTRA_LENGTH: Duration = Duration::from_secs(9);
/// This limit and the next two bound the memory, whatever the settings and the camera's bit rate.
const MAX_LENGTH: Duration = Duration::from_mins(1);
const MAX_BYTES: usize = 32 << 20;
const MAX_PACKETS: usize = 20_000;

/// A buffer that is filled by one thread, and read by the workers and the evidence recorder.
pub type SharedBuffer = Arc<Mutex<PacketBuffer>>;

/// Each packet has a number, counted from the first packet that the buffer ever held, so numbers
/// stay valid when old packets are dropped.
#[derive(Default)]
pub struct PacketBuffer {
    packets: VecDeque<Packet>,
    /// The number of the oldest packet in `packets`.
    first: u64,
    /// The numbers of the keyframes in `packets`.
    keyframes: VecDeque<u64>,
    bytes: usize,
    /// How far back in time the camera may go when it wakes.
    rewind: Duration,
    latest_keyframe_at: Duration,
    /// The time between the last two keyframes that had no gap between them.
    interval: Duration,
    /// The camera's loop is told of every packet from this time on, and of earlier ones only if
    /// they are keyframes.
    wanted_from: Duration,
    has_ended: bool,
    /// A keyframe that a recording's reading thread has already decoded.
    decoded_keyframe: Option<Frame>,
}

impl PacketBuffer {
    /// Keeps enough video for the camera to go back by `rewind` when it wakes.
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

    /// The frame of `keyframe`, if that keyframe has been decoded ahead.
    pub fn take_decoded(&mut self, keyframe: &Packet) -> Option<Frame> {
        self.decoded_keyframe.take_if(|frame| frame.at == keyframe.shown_at())
    }

    /// Adds a packet and drops those that are too old. Returns whether the camera's loop should be
    /// told, because there may now be a frame to analyse.
    pub fn push(&mut self, packet: Packet) -> bool {
        let (at, is_keyframe) = (packet.at, packet.is_keyframe);
        if is_keyframe {
            let since = at.saturating_sub(std::mem::replace(&mut self.latest_keyframe_at, at));
            self.interval = if packet.follows_gap { self.interval } else { since };
            self.keyframes.push_back(self.end());
        }
        self.bytes += packet.bytes();
        self.packets.push_back(packet);
        let length = (self.rewind + EXTRA_LENGTH).min(MAX_LENGTH);
        // Old packets are dropped up to a keyframe, so that the rest can still be decoded. Only the
        // limits on bytes and packets, below, cut between keyframes.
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
        self.bytes -= self.packets.pop_front().map_or_default(|packet| packet.bytes());
        if self.keyframes.front() == Some(&self.first) {
            self.keyframes.pop_front();
        }
        self.first += 1;
    }

    /// Marks the end of the video, so that no reader waits for more packets.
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

    /// The number of the last keyframe at or before `at`, or else of the oldest keyframe.
    pub fn keyframe_at(&self, at: Duration) -> Option<u64> {
        let is_early = |number: &u64| self.get(*number).is_some_and(|keyframe| keyframe.at <= at);
        self.keyframes.get(self.keyframes.partition_point(is_early).saturating_sub(1)).copied()
    }

    /// The time between the last two keyframes, or the time since the last one if that is longer.
    pub fn keyframe_interval(&self) -> Duration {
        let newest = self.newest().map_or_default(|packet| packet.at);
        self.interval.max(newest.saturating_sub(self.latest_keyframe_at))
    }

    pub fn latest_keyframe_at(&self) -> Duration {
        self.latest_keyframe_at
    }
}
