//! From a camera's packets to observations for the rules, at no more cost than they call for.
//!
//! A camera dozes: only keyframes are decoded, while the other packets wait on a [`Reel`]. When the
//! rules wake it, it goes back through those, so that persistence counts from the true onset.

mod plan;
mod reel;
mod sampler;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;

pub use self::plan::GLANCE_INTERVAL;
use self::plan::{Plan, Step};
pub use self::reel::Reel;
pub use self::sampler::Sampler;
use crate::detect::{self, Detector};
use crate::look::{Gaze, Lookout};
use crate::rules::{Observation, Pace, Policy};
use crate::source::{self, Decoder, Frame, Packet};

/// An awake camera has five frames a second analysed.
pub const SAMPLE_INTERVAL: Duration = Duration::from_millis(200);
/// How well the camera sees is measured on keyframes this far apart, or failing those on any frame.
const VIEW_INTERVAL: Duration = Duration::from_millis(1700);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Video(#[from] source::Error),
    #[error("the detector failed: {0}")]
    Detector(#[from] detect::Error),
}

#[derive(Default)]
pub struct Watch {
    plan: Plan,
    lookout: Lookout,
    decoder: Option<Decoder>,
    /// The decoder has been given a run of packets, and not lone keyframes.
    is_running: bool,
    hardware_has_failed: bool,
    decoded: VecDeque<Frame>,
    offered: Option<Frame>,
    viewed_at: Option<Duration>,
    keyframe_viewed_at: Option<Duration>,
    awake_for: Duration,
}

impl Watch {
    pub fn new(policy: &Policy) -> Self {
        let mut watch = Self::default();
        watch.set_policy(policy);
        watch
    }

    pub fn set_policy(&mut self, policy: &Policy) {
        self.plan.set_policy(policy);
        self.lookout.set_policy(policy);
    }

    /// Call it with the rules' answer to each frame.
    pub fn set_pace(&mut self, pace: Pace) {
        self.plan.set_pace(pace);
    }

    /// A keyframe that has been decoded elsewhere, in case it is glanced at.
    pub fn offer(&mut self, frame: Option<Frame>) {
        self.offered = frame;
    }

    /// Decodes as far as the next frame to analyse. None until the reel has more.
    pub fn next(
        &mut self,
        reel: &Mutex<Reel>,
        crowded: bool,
    ) -> Result<Option<Frame>, source::Error> {
        loop {
            while let Some(frame) = self.decoded.pop_front() {
                if self.plan.takes(frame.at, frame.is_keyframe && self.is_view_due(&frame)) {
                    return Ok(Some(frame));
                }
            }
            let looked_at = self.plan.looked_at();
            let Some(step) = self.plan.next(&mut reel.lock(), crowded) else { return Ok(None) };
            match self.take(&step) {
                Ok(None) => {}
                Ok(glance) => return Ok(glance),
                Err(error) => self.recover(error, looked_at)?,
            }
        }
    }

    fn take(&mut self, step: &Step) -> Result<Option<Frame>, source::Error> {
        match step {
            Step::Glance(keyframe) => {
                if let Some(frame) = self.offered.take_if(|frame| frame.at == keyframe.shown_at()) {
                    return Ok(Some(frame));
                }
                // The buffers of a run are several frames, which a dozing camera can give back.
                let decoder = self.decoder_for(keyframe, false, self.is_running)?;
                let frame = decoder.decode_alone(keyframe)?;
                if frame.is_none() {
                    self.plan.distrust_keyframes(keyframe.at);
                }
                return Ok(frame);
            }
            Step::Run { packet, fresh } => {
                if let Some(decoder) = self.decoder.as_mut().filter(|_| !fresh)
                    && (packet.follows_gap || !decoder.suits(packet))
                {
                    self.decoded.extend(decoder.drain()?);
                }
                // After a failure, the frames up to the next keyframe are lost.
                if packet.is_keyframe || !(*fresh || self.decoder.is_none()) {
                    let frames = self.decoder_for(packet, true, *fresh)?.decode(packet)?;
                    self.decoded.extend(frames);
                }
            }
            Step::Drain => {
                self.decoded.extend(self.decoder.as_mut().map_or(Ok(Vec::new()), Decoder::drain)?);
            }
        }
        Ok(None)
    }

    fn decoder_for(
        &mut self,
        packet: &Packet,
        runs: bool,
        fresh: bool,
    ) -> Result<&mut Decoder, source::Error> {
        let kept = self.decoder.take().filter(|decoder| !fresh && decoder.suits(packet));
        self.is_running = runs;
        let opened =
            kept.map_or_else(|| Decoder::open(packet, !self.hardware_has_failed, runs), Ok)?;
        Ok(self.decoder.insert(opened))
    }

    /// Hardware that fails gives way to software, which starts again at the same frames.
    fn recover(
        &mut self,
        error: source::Error,
        looked_at: Option<Duration>,
    ) -> Result<(), source::Error> {
        let Some(decoder) = self.decoder.take().filter(Decoder::is_hardware) else {
            return Err(error);
        };
        tracing::warn!("{} does not work on this video; decoding in software", decoder.name());
        self.hardware_has_failed = true;
        self.plan.retry(looked_at);
        Ok(())
    }

    fn is_view_due(&self, frame: &Frame) -> bool {
        let (last, interval) = match frame.is_keyframe {
            true => (self.keyframe_viewed_at, VIEW_INTERVAL),
            false => (self.viewed_at, plan::LONGEST_GLANCE_INTERVAL),
        };
        last.is_none_or(|then| frame.at > then + interval)
    }

    /// What the rules are to be told of the frame that [`Self::next`] gave.
    pub fn look(
        &mut self,
        frame: &Frame,
        detector: &mut Detector,
    ) -> Result<Vec<Observation>, Error> {
        let gaze = self.plan.gaze();
        let sightings =
            frame.look(|picture| self.lookout.look(detector, picture, frame.at, gaze))??;
        tracing::debug!("analysed the frame at {:.2?}, {gaze:?}: {sightings:?}", frame.at);
        let mut observations = vec![match gaze {
            Gaze::Glance => Observation::Glance(sightings),
            Gaze::Awake | Gaze::Slow => Observation::Frame(sightings),
        }];
        if self.is_view_due(frame) {
            self.viewed_at = Some(frame.at);
            if frame.is_keyframe {
                self.keyframe_viewed_at = Some(frame.at);
            }
            observations.extend(self.lookout.view(frame.is_keyframe).map(Observation::View));
        }
        self.awake_for += if gaze == Gaze::Awake { SAMPLE_INTERVAL } else { Duration::ZERO };
        Ok(observations)
    }

    /// The GStreamer element that decodes the video, once one is chosen.
    pub fn decoder(&self) -> Option<String> {
        self.decoder.as_ref().map(Decoder::name)
    }

    /// When a daemon that kept up would have analysed a frame of this time.
    pub fn known_at(&self, at: Duration) -> Duration {
        at.max(self.plan.went_back_at)
    }

    /// The video that has been analysed awake, taking each frame for a fifth of a second.
    pub fn awake_for(&self) -> Duration {
        self.awake_for
    }

    pub fn is_awake(&self) -> bool {
        self.plan.is_awake()
    }

    pub fn is_urgent(&self) -> bool {
        self.plan.is_urgent()
    }
}
