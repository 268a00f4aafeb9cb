//! One connection to a camera, or one pass through a file.

use std::time::{Duration, Instant};

use gst::prelude::*;
use image::metadata::Orientation;

use super::pipeline::Pipeline;
use super::timing::{Sampler, Timeline};
use super::{Error, Frame};
use crate::config::Input;

const POLL: Duration = Duration::from_millis(250);
/// GStreamer reports nothing when a camera stops sending but keeps its socket open.
const SILENCE: Duration = Duration::from_secs(8);
const UNDECODED: Duration = Duration::from_secs(10);
/// Smart codecs put minutes between keyframes. Reconnecting sooner might never see one.
const KEYFRAME_WAIT: Duration = Duration::from_secs(600);
const FILE_STALL: Duration = Duration::from_secs(60);
/// A whole file's tracks may end this much before its stated length.
const LENGTH_SLACK: Duration = Duration::from_millis(1500);

pub enum Poll {
    Frame(Frame),
    Waiting,
    End,
}

/// Time spent waiting since the last decoded frame.
#[derive(Default)]
struct Waited {
    in_all: Duration,
    for_data: Duration,
    on_decoder: Duration,
}

pub(super) struct Stream {
    pipeline: Pipeline,
    input: Input,
    rotate: Option<Orientation>,
    opened: Instant,
    timeline: Timeline,
    sampler: Sampler,
    waited: Waited,
    has_begun: bool,
    failure: Option<gst::Message>,
}

impl Stream {
    pub fn open(
        input: &Input,
        rotate: Option<Orientation>,
        try_hardware: bool,
    ) -> Result<Self, Error> {
        let pipeline = Pipeline::build(input, try_hardware)?;
        let started = pipeline.inner.set_state(gst::State::Playing);
        let mut stream = Self {
            pipeline,
            input: input.clone(),
            rotate,
            opened: Instant::now(),
            timeline: Timeline::default(),
            sampler: Sampler::default(),
            waited: Waited::default(),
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
            return Ok(self.accept(sample).map_or(Poll::Waiting, Poll::Frame));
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

    fn accept(&mut self, sample: gst::Sample) -> Option<Frame> {
        (self.waited, self.has_begun) = (Waited::default(), true);
        let buffer = sample.buffer()?;
        // A camera's timestamps can jump or repeat, so only a file's are believed.
        let at = if self.is_live() {
            self.opened.elapsed()
        } else {
            self.timeline.advance(buffer.pts().map(Into::into), buffer.duration().map(Into::into))
        };
        let mut notes = self.pipeline.notes.lock();
        notes.decoding = false;
        let orientation = self.rotate.or(notes.orientation).unwrap_or(Orientation::NoTransforms);
        (notes.sampled_early || self.sampler.takes(at)).then_some(Frame { at, sample, orientation })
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
        let live = self.is_live();
        let (waited, mut notes) = (&mut self.waited, self.pipeline.notes.lock());
        let receiving = std::mem::take(&mut notes.receiving);
        waited.in_all += POLL;
        waited.for_data = if receiving { Duration::ZERO } else { waited.for_data + POLL };
        waited.on_decoder += if notes.decoding { POLL } else { Duration::ZERO };
        if !live {
            // decodebin swallows an error that a demuxer posts while it is still being plugged in.
            let gave_up = notes
                .demuxer
                .as_ref()
                .is_some_and(|pad| pad.task_state() == gst::TaskState::Paused);
            if gave_up && notes.decoder.is_none() && waited.in_all >= 4 * POLL {
                return Err(Error::Damaged("no track can be read".into()));
            }
            return if waited.in_all < FILE_STALL { Ok(()) } else { Err(Error::NoPicture) };
        }
        if waited.for_data >= SILENCE {
            return Err(Error::Silent(SILENCE));
        }
        if waited.on_decoder >= UNDECODED {
            return Err(Error::NoPicture);
        }
        if waited.in_all == UNDECODED && !notes.decoding {
            tracing::warn!("{}", Error::NoKeyframe);
        }
        if waited.in_all < KEYFRAME_WAIT { Ok(()) } else { Err(Error::NoKeyframe) }
    }

    /// The hardware decoder's name, if `error` may be its doing.
    pub fn hardware_to_blame(&self, error: &Error) -> Option<String> {
        let in_decoding = matches!(error, Error::Damaged(_) | Error::NoPicture | Error::NoVideo);
        let (name, is_hardware) = self.pipeline.notes.lock().decoder.clone()?;
        (is_hardware && in_decoding).then_some(name)
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub fn duration(&self) -> Option<Duration> {
        self.pipeline.inner.query_duration::<gst::ClockTime>().map(Into::into)
    }

    pub fn decoder(&self) -> Option<String> {
        self.pipeline.notes.lock().decoder.clone().map(|(name, _)| name)
    }
}
