//! Gives each frame of a recording a usable time, even where timestamps are missing or wrong.

use std::time::Duration;

/// The duration of a frame that states none: 25 frames a second.
const DEFAULT_FRAME_DURATION: Duration = Duration::from_millis(40);
/// A timestamp that goes back by less than this belongs to a reordered frame (a B-frame). One that
/// goes back further is a jump in the recording's clock.
const MAX_REORDERING: Duration = Duration::from_secs(2);
/// Codecs reorder by up to this many frames, which at a low frame rate is longer than
/// [`MAX_REORDERING`].
const MAX_REORDERED_FRAMES: u32 = 16;

/// Turns timestamps into times that start at zero, and that keep advancing when timestamps repeat,
/// are missing or jump back.
#[derive(Default)]
pub(super) struct Timeline {
    /// The timestamp and the assigned time of the frame that is shown last, of all frames so far.
    furthest: Option<(Option<Duration>, Duration)>,
}

impl Timeline {
    /// The latest time that any frame has been given.
    pub fn reached(&self) -> Duration {
        self.furthest.map_or_default(|(_, at)| at)
    }

    /// The time at which a frame is shown. Call this once for each frame, in decoding order.
    pub fn time_of(&mut self, buffer: &gst::BufferRef) -> Duration {
        let stamp = buffer.pts().map(Duration::from);
        let may_be_early = match buffer.flags().contains(gst::BufferFlags::DELTA_UNIT) {
            true => MAX_REORDERING.max(frame_duration(buffer) * MAX_REORDERED_FRAMES),
            false => Duration::ZERO,
        };
        let at = match self.furthest.map(|(last, at)| (stamp.zip(last), at)) {
            None => Duration::ZERO,
            Some((Some((stamp, last)), at)) if stamp > last => at + (stamp - last),
            Some((Some((stamp, last)), at)) if stamp < last && last - stamp < may_be_early => {
                return at.saturating_sub(last - stamp);
            }
            Some((_, at)) => at + frame_duration(buffer),
        };
        self.furthest = Some((stamp, at));
        at
    }
}

pub(super) fn frame_duration(buffer: &gst::BufferRef) -> Duration {
    buffer
        .duration()
        .filter(|duration| !duration.is_zero())
        .map_or(DEFAULT_FRAME_DURATION, Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times<const N: usize>(stamps: [Option<u64>; N]) -> [u128; N] {
        gst::init().unwrap();
        let mut timeline = Timeline::default();
        stamps.map(|stamp| {
            let mut buffer = gst::Buffer::new();
            buffer.make_mut().set_flags(gst::BufferFlags::DELTA_UNIT);
            buffer.make_mut().set_pts(stamp.map(gst::ClockTime::from_mseconds));
            buffer.make_mut().set_duration(gst::ClockTime::from_mseconds(50));
            timeline.time_of(&buffer).as_millis()
        })
    }

    #[test]
    fn timestamps_that_repeat_vanish_or_jump_back_advance_by_a_frame() {
        let stamps = [Some(9000), Some(9100), Some(9100), None, Some(7000), Some(0), Some(500)];
        assert_eq!(times(stamps), [0, 100, 150, 200, 250, 300, 800]);
    }

    #[test]
    fn frames_stored_out_of_order_keep_their_times() {
        assert_eq!(times([500, 650, 550, 600, 800].map(Some)), [0, 150, 50, 100, 300]);
    }
}
