//! What time each frame of a recording has.

use std::time::Duration;

/// For frames that come with neither a usable timestamp nor a duration.
const USUAL_FRAME: Duration = Duration::from_millis(40);
/// Frames are stored up to this far out of the order in which they are shown.
const REORDERING: Duration = Duration::from_secs(2);
/// In a slow video that is more, as it is a number of frames.
const REORDERED_FRAMES: u32 = 16;

/// Zero at the first frame, and advancing whatever the timestamps do.
#[derive(Default)]
pub(super) struct Timeline {
    /// The timestamp and the time of the latest frame so far.
    furthest: Option<(Option<Duration>, Duration)>,
}

impl Timeline {
    pub fn reached(&self) -> Duration {
        self.furthest.map_or(Duration::ZERO, |(_, at)| at)
    }

    /// When a frame is shown. Frames come in the order of decoding.
    pub fn place(&mut self, buffer: &gst::BufferRef) -> Duration {
        let stamp = buffer.pts().map(Duration::from);
        let may_be_early = match buffer.flags().contains(gst::BufferFlags::DELTA_UNIT) {
            true => REORDERING.max(length(buffer) * REORDERED_FRAMES),
            false => Duration::ZERO,
        };
        let at = match self.furthest.map(|(last, at)| (stamp.zip(last), at)) {
            None => Duration::ZERO,
            Some((Some((stamp, last)), at)) if stamp > last => at + (stamp - last),
            Some((Some((stamp, last)), at)) if stamp < last && last - stamp < may_be_early => {
                return at.saturating_sub(last - stamp);
            }
            Some((_, at)) => at + length(buffer),
        };
        self.furthest = Some((stamp, at));
        at
    }
}

pub(super) fn length(buffer: &gst::BufferRef) -> Duration {
    buffer.duration().filter(|length| !length.is_zero()).map_or(USUAL_FRAME, Into::into)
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
            timeline.place(&buffer).as_millis()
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
