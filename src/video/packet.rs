//! A compressed frame. Holding and copying one costs little.

use std::time::Duration;

use gst::ClockTime;
use image::metadata::Orientation;

use super::timing::{self, Timeline};

#[derive(Clone)]
pub struct Packet {
    /// In a file, the time since its first frame. From a camera, the time since connecting. It
    /// never goes back, though a frame may be shown before one that came earlier.
    pub at: Duration,
    pub is_keyframe: bool,
    /// Frames before it are missing, or from another connection.
    pub follows_gap: bool,
    /// How long before `at` it is shown.
    pub(super) early: Duration,
    pub(super) buffer: gst::Buffer,
    pub(super) caps: gst::Caps,
    pub(super) orientation: Orientation,
}

impl Packet {
    pub fn bytes(&self) -> usize {
        self.buffer.size()
    }

    pub fn shown_at(&self) -> Duration {
        self.at.saturating_sub(self.early)
    }

    pub fn ends_at(&self) -> Duration {
        self.at + timing::length(&self.buffer)
    }

    /// Every frame of its stream is a keyframe, so any can be left out.
    pub fn stands_alone(&self) -> bool {
        self.format().starts_with("image/") || self.format() == "video/x-raw"
    }

    /// As GStreamer names it.
    pub fn format(&self) -> &str {
        self.caps.structure(0).map_or("", |format| format.name())
    }

    pub fn is_upright(&self) -> bool {
        self.orientation == Orientation::NoTransforms
    }

    /// Whether one MP4 track can hold both.
    pub fn can_precede(&self, later: &Self) -> bool {
        let size = |caps: &gst::Caps| {
            ["width", "height"].map(|side| caps.structure(0)?.get::<i32>(side).ok())
        };
        !later.is_keyframe
            || (self.format() == later.format() && size(&self.caps) == size(&later.caps))
    }

    /// A run of packets with the timestamps that a muxer needs: from zero, and in order.
    pub fn retimed(packets: &[Self]) -> impl Iterator<Item = gst::Sample> {
        let mut timeline = Timeline::default();
        let shown: Vec<_> = packets.iter().map(|packet| timeline.place(&packet.buffer)).collect();
        let mut decoded = shown.clone();
        decoded.sort();
        // No frame may be shown before it is decoded.
        let delay =
            decoded.iter().zip(&shown).map(|(a, b)| a.saturating_sub(*b)).max().unwrap_or_default();
        packets.iter().zip(shown.into_iter().zip(decoded)).map(move |(packet, (shown, decoded))| {
            let mut buffer = packet.buffer.copy();
            let stamped = buffer.make_mut();
            stamped.set_pts(ClockTime::try_from(shown + delay).ok());
            stamped.set_dts(ClockTime::try_from(decoded).ok());
            stamped.set_duration(ClockTime::try_from(timing::length(&packet.buffer)).ok());
            stamped.unset_flags(gst::BufferFlags::DISCONT | gst::BufferFlags::DECODE_ONLY);
            gst::Sample::builder().buffer(&buffer).caps(&packet.caps).build()
        })
    }

    #[cfg(test)]
    pub fn blank(at: Duration, is_keyframe: bool, format: &str, bytes: usize) -> Self {
        gst::init().unwrap();
        Self {
            at,
            is_keyframe,
            follows_gap: at.is_zero(),
            early: Duration::ZERO,
            buffer: gst::Buffer::with_size(bytes).unwrap(),
            caps: gst::Caps::new_empty_simple(format),
            orientation: Orientation::NoTransforms,
        }
    }
}
