//! One connection to a camera, or one pass through a file.

use std::time::{Duration, Instant};

use gst::BufferFlags;
use gst::prelude::*;
use image::metadata::Orientation;

use super::pipeline::Pipeline;
use super::timing::Timeline;
use super::{Error, Packet};
use crate::config::Input;

const POLL: Duration = Duration::from_millis(250);
/// GStreamer reports nothing when a camera stops sending but keeps its socket open.
const SILENCE: Duration = Duration::from_secs(8);
const KEYFRAME_OVERDUE: Duration = Duration::from_secs(10);
/// Smart codecs put minutes between keyframes. Reconnecting sooner might never see one.
const KEYFRAME_WAIT: Duration = Duration::from_secs(600);
const FILE_STALL: Duration = Duration::from_secs(60);
/// A whole file's tracks may end this much before its stated length.
const LENGTH_SLACK: Duration = Duration::from_millis(1500);

pub enum Poll {
    Packet(Packet),
    Waiting,
    End,
}

/// After joining a camera, or after a loss, nothing decodes properly until the next keyframe.
#[derive(Default)]
struct Gate {
    is_open: bool,
}

impl Gate {
    /// For a frame that may pass, whether it is the first after a gap.
    fn admit(&mut self, is_keyframe: bool, follows_loss: bool) -> Option<bool> {
        let is_unbroken = self.is_open && !follows_loss;
        self.is_open = is_keyframe || is_unbroken;
        self.is_open.then_some(!is_unbroken)
    }
}

pub(super) struct Stream {
    pipeline: Pipeline,
    input: Input,
    rotate: Option<Orientation>,
    opened: Instant,
    timeline: Timeline,
    gate: Gate,
    last_data: Instant,
    last_packet: Instant,
    has_warned: bool,
    has_begun: bool,
    failure: Option<gst::Message>,
}

impl Stream {
    pub fn open(input: &Input, rotate: Option<Orientation>) -> Result<Self, Error> {
        let pipeline = Pipeline::build(input)?;
        let started = pipeline.inner.set_state(gst::State::Playing);
        let mut stream = Self {
            pipeline,
            input: input.clone(),
            rotate,
            opened: Instant::now(),
            timeline: Timeline::default(),
            gate: Gate::default(),
            last_data: Instant::now(),
            last_packet: Instant::now(),
            has_warned: false,
            has_begun: false,
            failure: None,
        };
        if let Err(error) = started {
            stream.check_bus()?;
            return Err(Error::Connection(error.to_string()));
        }
        Ok(stream)
    }

    pub fn poll(&mut self) -> Result<Poll, Error> {
        self.collect_error();
        let sink = &self.pipeline.sink;
        if let Some(sample) = sink.try_pull_sample(gst::ClockTime::try_from(POLL).ok()) {
            return match self.accept(&sample) {
                Some(packet) => Ok(Poll::Packet(packet)),
                None => self.wait().map(|()| Poll::Waiting),
            };
        }
        let ended = sink.is_eos();
        self.check_bus()?;
        if ended {
            self.check_whole().map(|()| Poll::End)
        } else {
            self.wait().map(|()| Poll::Waiting)
        }
    }

    fn is_live(&self) -> bool {
        self.input.remote().is_some()
    }

    fn accept(&mut self, sample: &gst::Sample) -> Option<Packet> {
        self.last_data = Instant::now();
        let (buffer, caps) = sample.buffer_owned().zip(sample.caps_owned())?;
        let (flags, live) = (buffer.flags(), self.is_live());
        // A file is given to the decoder whole, in case its keyframes are not marked.
        let is_keyframe = !flags.contains(BufferFlags::DELTA_UNIT) || !(live || self.has_begun);
        let follows_gap =
            self.gate.admit(is_keyframe, live && flags.contains(BufferFlags::DISCONT))?;
        (self.last_packet, self.has_begun) = (self.last_data, true);
        let start = sample.segment().and_then(|s| s.downcast_ref::<gst::ClockTime>()?.start());
        // A camera's timestamps can jump or repeat, so only a file's are believed.
        let shown = match buffer.pts() {
            _ if live => self.opened.elapsed(),
            Some(stamp) if Some(stamp) < start => self.timeline.reached(),
            _ => self.timeline.place(&buffer),
        };
        let at = shown.max(self.timeline.reached());
        let tagged = self.pipeline.notes.lock().orientation;
        let orientation = self.rotate.or(tagged).unwrap_or(Orientation::NoTransforms);
        Some(Packet { at, early: at - shown, is_keyframe, follows_gap, buffer, caps, orientation })
    }

    /// Empties the bus, where messages would pile up, and keeps the first error.
    fn collect_error(&mut self) {
        let Some(bus) = self.pipeline.inner.bus() else { return };
        for message in bus.iter_filtered(&[gst::MessageType::Error]) {
            self.failure.get_or_insert(message);
        }
    }

    /// Called once the frames have run out, so that those before an error are still analysed.
    fn check_bus(&mut self) -> Result<(), Error> {
        self.collect_error();
        let notes = self.pipeline.notes.lock();
        let no_video = || notes.undecodable.clone().map_or(Error::NoVideo, Error::NoDecoder);
        match self.failure.as_ref().map(|message| message.view()) {
            _ if notes.lacks_video => Err(no_video()),
            Some(_) if notes.describes_no_video || notes.undecodable.is_some() => Err(no_video()),
            Some(gst::MessageView::Error(error)) => Err(Error::from_bus(error, &self.input)),
            _ => Ok(()),
        }
    }

    /// Demuxers end a file that was cut short just as they end a whole one.
    fn check_whole(&self) -> Result<(), Error> {
        let stated = self.duration().unwrap_or_default();
        let notes = self.pipeline.notes.lock();
        if notes.states_length && notes.reached + LENGTH_SLACK < stated {
            return Err(Error::Truncated { reached: notes.reached, stated });
        }
        if self.has_begun || matches!(self.input, Input::Rtsp(..)) {
            Ok(())
        } else {
            Err(Error::NoVideo)
        }
    }

    fn wait(&mut self) -> Result<(), Error> {
        let (waited, mut notes) = (self.last_packet.elapsed(), self.pipeline.notes.lock());
        if !self.is_live() {
            // decodebin swallows an error that a demuxer posts while it is still being plugged in.
            let gave_up = notes
                .demuxer
                .as_ref()
                .is_some_and(|pad| pad.task_state() == gst::TaskState::Paused);
            if gave_up && !self.has_begun && waited >= 4 * POLL {
                return Err(Error::Damaged("no track can be read".into()));
            }
            return if waited < FILE_STALL { Ok(()) } else { Err(Error::NoPicture) };
        }
        if std::mem::take(&mut notes.receiving) {
            self.last_data = Instant::now();
        }
        if self.last_data.elapsed() >= SILENCE {
            return Err(Error::Silent(SILENCE));
        }
        if waited >= KEYFRAME_OVERDUE && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!("{}", Error::NoKeyframe);
        }
        if waited < KEYFRAME_WAIT { Ok(()) } else { Err(Error::NoKeyframe) }
    }

    pub fn duration(&self) -> Option<Duration> {
        self.pipeline.inner.query_duration::<gst::ClockTime>().map(Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_passes_between_a_break_and_the_next_keyframe() {
        let mut gate = Gate::default();
        let (key, delta, broken) = ((true, false), (false, false), (false, true));
        let frames = [delta, key, delta, broken, delta, key, delta, key];
        let (gap, whole) = (Some(true), Some(false));
        assert_eq!(
            frames.map(|(is_keyframe, follows_loss)| gate.admit(is_keyframe, follows_loss)),
            [None, gap, whole, None, None, gap, whole, whole]
        );
    }
}
