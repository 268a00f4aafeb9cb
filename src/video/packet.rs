//! One compressed frame. Clones share the data, so cloning a packet is cheap.

use std::time::Duration;

use gst::ClockTime;
use image::metadata::Orientation;

use super::timing::{self, Timeline};

#[derive(Clone)]
pub struct Packet {
    /// The packet's time: since the first frame for a file, or since connecting for a camera, until
    /// the receiving thread moves it to the camera's clock. `at` never decreases from one packet to
    /// the next, even where frames are shown in another order. See [`Self::shown_at`].
    pub at: Duration,
    pub is_keyframe: bool,
    /// The packets just before this one were lost, or came from another connection.
    pub follows_gap: bool,
    /// How long before `at` the frame is shown. Not zero only for a reordered frame (a B-frame).
    pub(super) shown_earlier_by: Duration,
    pub(super) buffer: gst::Buffer,
    pub(super) caps: gst::Caps,
    pub(super) orientation: Orientation,
}

impl Packet {
    pub fn bytes(&self) -> usize {
        self.buffer.size()
    }

    /// The frame's presentation time, which its decoded frame will have.
    pub fn shown_at(&self) -> Duration {
        self.at.saturating_sub(self.shown_earlier_by)
    }

    pub fn ends_at(&self) -> Duration {
        self.at + timing::frame_duration(&self.buffer)
    }

    /// Whether the stream has only keyframes, as MJPEG does, so that any packet can be skipped.
    pub fn is_intra_only(&self) -> bool {
        self.format().starts_with("image/") || self.format() == "video/x-raw"
    }

    /// The media type as GStreamer names it, such as `video/x-h264`.
    pub fn format(&self) -> &str {
        self.caps.structure(0).map_or_default(|format| format.name())
    }

    pub fn is_upright(&self) -> bool {
        self.orientation == Orientation::NoTransforms
    }

    /// Whether one MP4 track can hold this packet and `later`: the codec and the picture size must
    /// not change.
    pub fn can_precede(&self, later: &Self) -> bool {
        let size = |caps: &gst::Caps| {
            ["width", "height"].map(|side| caps.structure(0)?.get::<i32>(side).ok())
        };
        !later.is_keyframe
            || (self.format() == later.format() && size(&self.caps) == size(&later.caps))
    }

    /// Copies of `packets` with the timestamps that an MP4 muxer needs: decoding times that start
    /// at zero and never decrease.
    pub fn retimed(packets: &[Self]) -> impl Iterator<Item = gst::Sample> {
        let mut timeline = Timeline::default();
        let shown: Vec<_> = packets.iter().map(|packet| timeline.time_of(&packet.buffer)).collect();
        let mut decoded = shown.clone();
        decoded.sort();
        // All presentation times are delayed just enough that no frame is shown before it is
        // decoded.
        let delay =
            decoded.iter().zip(&shown).map(|(a, b)| a.saturating_sub(*b)).max().unwrap_or_default();
        packets.iter().zip(shown.into_iter().zip(decoded)).map(move |(packet, (shown, decoded))| {
            let mut buffer = packet.buffer.copy();
            let stamped = buffer.make_mut();
            stamped.set_pts(ClockTime::try_from(shown + delay).ok());
            stamped.set_dts(ClockTime::try_from(decoded).ok());
            stamped.set_duration(ClockTime::try_from(timing::frame_duration(&packet.buffer)).ok());
            stamped.unset_flags(gst::BufferFlags::DISCONT | gst::BufferFlags::DECODE_ONLY);
            gst::Sample::builder().buffer(&buffer).caps(&packet.caps).build()
        })
    }

    /// A packet of `bytes` bytes that can't be decoded, for tests of buffering and sampling.
    #[cfg(test)]
    pub fn blank(at: Duration, is_keyframe: bool, format: &str, bytes: usize) -> Self {
        gst::init().unwrap();
        Self {
            at,
            is_keyframe,
            follows_gap: at.is_zero(),
            shown_earlier_by: Duration::ZERO,
            buffer: gst::Buffer::with_size(bytes).unwrap(),
            caps: gst::Caps::new_empty_simple(format),
            orientation: Orientation::NoTransforms,
        }
    }
}
