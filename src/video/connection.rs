//! One connection to a camera, or one pass through a file.

use std::time::{Duration, Instant};

use gst::BufferFlags;
use gst::prelude::*;
use image::metadata::Orientation;

use super::element_graph::ElementGraph;
use super::error::Error;
use super::packet::Packet;
use super::timing::Timeline;
use crate::config::Input;

/// The longest that one poll blocks, so that the polling thread soon notices a request to stop.
const POLL_WAIT: Duration = Duration::from_millis(250);
/// A connection with no data for this long is lost. A timeout is needed because GStreamer reports
/// nothing when a camera stops sending but keeps its socket open.
const NO_DATA_TIMEOUT: Duration = Duration::from_secs(8);
/// A warning is logged when a camera has sent data but no keyframe for this long.
const KEYFRAME_WARNING_AFTER: Duration = Duration::from_secs(10);
/// A connection that has waited this long for a keyframe fails. Cameras' "smart" codecs put minutes
/// between keyframes, so reconnecting sooner might never get one.
const KEYFRAME_TIMEOUT: Duration = Duration::from_mins(10);
/// Reading a file fails when the file has given no packet for this long.
const FILE_TIMEOUT: Duration = Duration::from_mins(1);
/// A file counts as truncated only if its tracks end more than this before its stated length.
const LENGTH_TOLERANCE: Duration = Duration::from_millis(1500);

pub enum Poll {
    Packet(Packet),
    /// No packet is ready yet. Poll again.
    Waiting,
    /// The file has ended, or the camera has closed the stream.
    End,
}

/// Drops the frames between connecting, or packet loss, and the next keyframe. Those frames depend
/// on data that never arrived, so they would decode wrongly.
#[derive(Default)]
struct KeyframeFilter {
    is_passing: bool,
}

impl KeyframeFilter {
    /// None if the frame is to be dropped. Otherwise, whether the frame is the first after a gap.
    fn filter(&mut self, is_keyframe: bool, follows_loss: bool) -> Option<bool> {
        let is_unbroken = self.is_passing && !follows_loss;
        self.is_passing = is_keyframe || is_unbroken;
        self.is_passing.then_some(!is_unbroken)
    }
}

pub(super) struct Connection {
    elements: ElementGraph,
    input: Input,
    rotate: Option<Orientation>,
    opened: Instant,
    timeline: Timeline,
    keyframe_filter: KeyframeFilter,
    last_data: Instant,
    last_packet: Instant,
    has_warned: bool,
    has_had_packet: bool,
    failure: Option<gst::Message>,
}

impl Connection {
    pub fn open(input: &Input, rotate: Option<Orientation>) -> Result<Self, Error> {
        let elements = ElementGraph::build(input)?;
        let started = elements.pipeline.set_state(gst::State::Playing);
        let mut connection = Self {
            elements,
            input: input.clone(),
            rotate,
            opened: Instant::now(),
            timeline: Timeline::default(),
            keyframe_filter: KeyframeFilter::default(),
            last_data: Instant::now(),
            last_packet: Instant::now(),
            has_warned: false,
            has_had_packet: false,
            failure: None,
        };
        if let Err(error) = started {
            connection.check_bus()?;
            return Err(Error::Connection(error.to_string()));
        }
        Ok(connection)
    }

    pub fn poll(&mut self) -> Result<Poll, Error> {
        self.collect_error();
        let sink = &self.elements.sink;
        if let Some(sample) = sink.try_pull_sample(gst::ClockTime::try_from(POLL_WAIT).ok()) {
            return match self.make_packet(&sample) {
                Some(packet) => Ok(Poll::Packet(packet)),
                None => self.check_timeouts().map(|()| Poll::Waiting),
            };
        }
        let ended = sink.is_eos();
        self.check_bus()?;
        if ended {
            self.check_complete().map(|()| Poll::End)
        } else {
            self.check_timeouts().map(|()| Poll::Waiting)
        }
    }

    fn is_live(&self) -> bool {
        self.input.remote().is_some()
    }

    fn make_packet(&mut self, sample: &gst::Sample) -> Option<Packet> {
        self.last_data = Instant::now();
        let (buffer, caps) = sample.buffer_owned().zip(sample.caps_owned())?;
        let (flags, live) = (buffer.flags(), self.is_live());
        // A file's first frame counts as a keyframe, so that a file whose keyframes are not marked
        // is still decoded.
        let is_keyframe =
            !flags.contains(BufferFlags::DELTA_UNIT) || !(live || self.has_had_packet);
        let follows_gap = self
            .keyframe_filter
            .filter(is_keyframe, live && flags.contains(BufferFlags::DISCONT))?;
        (self.last_packet, self.has_had_packet) = (self.last_data, true);
        let start = sample.segment().and_then(|s| s.downcast_ref::<gst::ClockTime>()?.start());
        // A camera's timestamps can jump or repeat, so live packets are timed by their arrival.
        // Only a file's timestamps are used.
        let shown = match buffer.pts() {
            _ if live => self.opened.elapsed(),
            Some(stamp) if Some(stamp) < start => self.timeline.reached(),
            _ => self.timeline.time_of(&buffer),
        };
        let at = shown.max(self.timeline.reached());
        let tagged = self.elements.info.lock().orientation;
        let orientation = self.rotate.or(tagged).unwrap_or(Orientation::NoTransforms);
        Some(Packet {
            at,
            shown_earlier_by: at - shown,
            is_keyframe,
            follows_gap,
            buffer,
            caps,
            orientation,
        })
    }

    /// Empties GStreamer's message bus, where messages would pile up, and keeps the first error.
    fn collect_error(&mut self) {
        let Some(bus) = self.elements.pipeline.bus() else { return };
        for message in bus.iter_filtered(&[gst::MessageType::Error]) {
            self.failure.get_or_insert(message);
        }
    }

    /// Returns any error that GStreamer has reported. Call this only when no packet is waiting, so
    /// that the packets from before an error are still analysed.
    fn check_bus(&mut self) -> Result<(), Error> {
        self.collect_error();
        let info = self.elements.info.lock();
        let no_video = || info.undecodable.clone().map_or(Error::NoVideo, Error::NoDecoder);
        match self.failure.as_ref().map(|message| message.view()) {
            _ if info.lacks_video => Err(no_video()),
            Some(_) if info.describes_no_video || info.undecodable.is_some() => Err(no_video()),
            Some(gst::MessageView::Error(error)) => Err(Error::from_bus(error, &self.input)),
            _ => Ok(()),
        }
    }

    /// At the end of the stream, fails if the file was truncated or held no video. Demuxers end a
    /// truncated file with no error, so the lengths are compared.
    fn check_complete(&self) -> Result<(), Error> {
        let stated = self.duration().unwrap_or_default();
        let info = self.elements.info.lock();
        if info.states_length && info.reached + LENGTH_TOLERANCE < stated {
            return Err(Error::Truncated { reached: info.reached, stated });
        }
        if self.has_had_packet || matches!(self.input, Input::Rtsp(..)) {
            Ok(())
        } else {
            Err(Error::NoVideo)
        }
    }

    /// After a poll that gave no packet, fails if the camera or the file has given none for too
    /// long.
    fn check_timeouts(&mut self) -> Result<(), Error> {
        let (waited, mut info) = (self.last_packet.elapsed(), self.elements.info.lock());
        if !self.is_live() {
            // decodebin discards an error that a demuxer posts while the demuxer is being added. A
            // paused demuxer that has given nothing is the only sign of that error.
            let gave_up =
                info.demuxer.as_ref().is_some_and(|pad| pad.task_state() == gst::TaskState::Paused);
            if gave_up && !self.has_had_packet && waited >= 4 * POLL_WAIT {
                return Err(Error::Damaged("no track can be read".into()));
            }
            return if waited < FILE_TIMEOUT { Ok(()) } else { Err(Error::NoPicture) };
        }
        if std::mem::take(&mut info.has_new_data) {
            self.last_data = Instant::now();
        }
        if self.last_data.elapsed() >= NO_DATA_TIMEOUT {
            return Err(Error::Silent(NO_DATA_TIMEOUT));
        }
        if waited >= KEYFRAME_WARNING_AFTER && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!("{}", Error::NoKeyframe);
        }
        if waited < KEYFRAME_TIMEOUT { Ok(()) } else { Err(Error::NoKeyframe) }
    }

    pub fn duration(&self) -> Option<Duration> {
        self.elements.pipeline.query_duration::<gst::ClockTime>().map(Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_passes_between_a_break_and_the_next_keyframe() {
        let mut keyframe_filter = KeyframeFilter::default();
        let (key, delta, broken) = ((true, false), (false, false), (false, true));
        let frames = [delta, key, delta, broken, delta, key, delta, key];
        let (gap, whole) = (Some(true), Some(false));
        assert_eq!(
            frames.map(
                |(is_keyframe, follows_loss)| keyframe_filter.filter(is_keyframe, follows_loss)
            ),
            [None, gap, whole, None, None, gap, whole, whole]
        );
    }
}
