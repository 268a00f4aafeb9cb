//! Decodes the packets that the plan chooses, in hardware where that works.

use std::collections::VecDeque;
use std::time::Duration;

use super::plan::{Demand, MAX_KEYFRAME_INTERVAL, Plan, Step};
use crate::analysis::sampling_mode::SamplingMode;
use crate::video::{Decoder, Error, Frame, Packet, SharedBuffer};

/// Picture quality is measured on keyframes at least this far apart. Where keyframes are rare, it
/// is also measured on other frames.
const QUALITY_INTERVAL: Duration = Duration::from_millis(1700);

/// A frame that is to be analysed.
#[derive(Clone)]
pub struct Sample {
    pub frame: Frame,
    pub mode: SamplingMode,
    pub quality_is_due: bool,
    /// The frame's time, or the time of the wake if the camera went back for the frame.
    pub available_at: Duration,
}

pub struct Sampler {
    buffer: SharedBuffer,
    plan: Plan,
    decoder: Option<Decoder>,
    /// The decoder has been given a run of packets, and not lone keyframes.
    decodes_in_sequence: bool,
    hardware_has_failed: bool,
    /// The name of the decoder that gave the latest sample.
    decoder_name: String,
    decoded: VecDeque<Frame>,
    quality_measured_at: Option<Duration>,
    keyframe_quality_measured_at: Option<Duration>,
}

impl Sampler {
    pub fn new(buffer: SharedBuffer) -> Self {
        Self {
            buffer,
            plan: Plan::default(),
            decoder: None,
            decodes_in_sequence: false,
            hardware_has_failed: false,
            decoder_name: String::new(),
            decoded: VecDeque::new(),
            quality_measured_at: None,
            keyframe_quality_measured_at: None,
        }
    }

    /// Call this before the first sample, and with the rules' answer to each sample.
    pub fn follow(&mut self, demand: Demand) {
        self.plan.follow(demand);
        self.buffer.lock().allow_rewind(demand.longest_persist);
    }

    pub fn is_awake(&self) -> bool {
        self.plan.mode() == SamplingMode::Awake
    }

    /// Whether [`Self::next_sample`] has anything to decode. This is cheap, and picks no frame yet,
    /// so a camera that then has to wait for a worker still gets its newest keyframe analysed.
    pub fn has_work(&mut self) -> bool {
        let mut trial = self.plan.clone();
        let has_work =
            !self.decoded.is_empty() || trial.next_step(&mut self.buffer.lock()).is_some();
        if !has_work {
            self.plan = trial;
        }
        has_work
    }

    /// Decodes as far as the next frame to analyse. None until the buffer has more packets.
    pub fn next_sample(&mut self) -> Result<Option<Sample>, Error> {
        let Some(frame) = self.next_frame()? else { return Ok(None) };
        let quality_is_due = self.is_quality_due(&frame);
        if quality_is_due {
            self.quality_measured_at = Some(frame.at);
            if frame.is_keyframe {
                self.keyframe_quality_measured_at = Some(frame.at);
            }
        }
        if let Some(decoder) = &self.decoder {
            self.decoder_name = decoder.name();
        }
        let available_at = frame.at.max(self.plan.rewound_at);
        Ok(Some(Sample { frame, mode: self.plan.mode(), quality_is_due, available_at }))
    }

    /// The GStreamer element that decoded the latest sample.
    pub fn decoder_name(&self) -> &str {
        &self.decoder_name
    }

    fn next_frame(&mut self) -> Result<Option<Frame>, Error> {
        loop {
            while let Some(frame) = self.decoded.pop_front() {
                if self.plan.takes(frame.at, frame.is_keyframe && self.is_quality_due(&frame)) {
                    return Ok(Some(frame));
                }
            }
            let last_analysed_at = self.plan.last_analysed_at;
            let step = self.plan.next_step(&mut self.buffer.lock());
            let outcome = match step {
                None => return Ok(None),
                Some(Step::LoneKeyframe(keyframe)) => self.decode_alone(&keyframe),
                Some(Step::InSequence { packet, starts_run }) => {
                    self.decode_in_sequence(&packet, starts_run).map(|()| None)
                }
                Some(Step::Drain) => self.drain().map(|()| None),
            };
            match outcome {
                Ok(None) => {}
                Ok(keyframe) => return Ok(keyframe),
                Err(error) => self.fall_back_to_software(error, last_analysed_at)?,
            }
        }
    }

    fn decode_alone(&mut self, keyframe: &Packet) -> Result<Option<Frame>, Error> {
        if let Some(frame) = self.buffer.lock().take_decoded(keyframe) {
            return Ok(Some(frame));
        }
        // A decoder that has decoded a run holds several frames, so a new one frees that memory.
        let frame =
            self.decoder_for(keyframe, false, self.decodes_in_sequence)?.decode_alone(keyframe)?;
        if frame.is_none() {
            self.plan.distrust_keyframes(keyframe.at);
        }
        Ok(frame)
    }

    fn decode_in_sequence(&mut self, packet: &Packet, starts_run: bool) -> Result<(), Error> {
        let has_new_format = self.decoder.as_ref().is_some_and(|decoder| !decoder.suits(packet));
        // Opening a decoder costs more than a frame, so one that has skipped ahead is used again.
        let is_reused = starts_run && self.decodes_in_sequence;
        if is_reused {
            self.drain()?;
            self.decoded.clear();
        } else if !starts_run && (packet.follows_gap || has_new_format) {
            self.drain()?;
        }
        // After a decoder has failed, the frames up to the next keyframe can't be decoded.
        if packet.is_keyframe || !(starts_run || self.decoder.is_none()) {
            let frames =
                self.decoder_for(packet, true, starts_run && !is_reused)?.decode(packet)?;
            self.decoded.extend(frames);
        }
        Ok(())
    }

    fn drain(&mut self) -> Result<(), Error> {
        self.decoded.extend(self.decoder.as_mut().map_or(Ok(Vec::new()), Decoder::drain)?);
        Ok(())
    }

    fn decoder_for(
        &mut self,
        packet: &Packet,
        in_sequence: bool,
        must_be_new: bool,
    ) -> Result<&mut Decoder, Error> {
        let kept = self.decoder.take().filter(|decoder| !must_be_new && decoder.suits(packet));
        self.decodes_in_sequence = in_sequence;
        let open = || Decoder::open(packet, !self.hardware_has_failed, in_sequence);
        Ok(self.decoder.insert(kept.map_or_else(open, Ok)?))
    }

    /// Replaces a hardware decoder that has failed, and goes over the same frames again. The error
    /// of a software decoder is returned.
    fn fall_back_to_software(
        &mut self,
        error: Error,
        last_analysed_at: Option<Duration>,
    ) -> Result<(), Error> {
        let Some(decoder) = self.decoder.take().filter(Decoder::is_hardware) else {
            return Err(error);
        };
        tracing::warn!("{} does not work on this video; decoding in software", decoder.name());
        self.hardware_has_failed = true;
        self.plan.retry_after(last_analysed_at);
        Ok(())
    }

    fn is_quality_due(&self, frame: &Frame) -> bool {
        let (last, interval) = match frame.is_keyframe {
            true => (self.keyframe_quality_measured_at, QUALITY_INTERVAL),
            false => (self.quality_measured_at, MAX_KEYFRAME_INTERVAL),
        };
        last.is_none_or(|then| frame.at > then + interval)
    }
}
