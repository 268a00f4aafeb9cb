//! Plays a recording through the daemon's own sampling and detection, by the video's clock.

use std::path::Path;
use std::time::Duration;

use image::metadata::Orientation;

use crate::config::Input;
use crate::detect::Detector;
use crate::detection::Sighting;
use crate::look::Lookout;
use crate::rules::Policy;
use crate::source::{Frame, Poll, SAMPLE_INTERVAL, Source};

pub struct Replay {
    source: Source,
    lookout: Lookout,
    at_least: Duration,
    /// When the present pass began.
    offset: Duration,
    reached: Duration,
}

impl Replay {
    pub fn new(path: &Path, rotate: Option<Orientation>, policy: &Policy) -> Self {
        Self {
            source: Source::new(Input::File { path: path.into(), looped: false }, rotate),
            lookout: Lookout::new(policy),
            at_least: Duration::ZERO,
            offset: Duration::ZERO,
            reached: Duration::ZERO,
        }
    }

    /// Repeats a shorter recording until it lasts this long.
    pub fn lasting(self, at_least: Duration) -> Self {
        Self { at_least, ..self }
    }

    /// The recording's length, once it is known.
    pub fn duration(&self) -> Option<Duration> {
        self.source.duration()
    }

    /// The next analysed frame and what is in it, or none at the end.
    pub fn next(
        &mut self,
        detector: &mut Detector,
    ) -> anyhow::Result<Option<(Frame, Vec<Sighting>)>> {
        loop {
            match self.source.poll()? {
                Poll::Frame(mut frame) => {
                    frame.at += self.offset;
                    if !self.offset.is_zero() && frame.at >= self.at_least {
                        return Ok(None);
                    }
                    self.reached = frame.at;
                    let sightings =
                        frame.look(|picture| self.lookout.look(detector, picture, frame.at))??;
                    return Ok(Some((frame, sightings)));
                }
                Poll::Waiting => {}
                Poll::End => {
                    self.offset = self.reached + SAMPLE_INTERVAL;
                    if self.offset >= self.at_least {
                        return Ok(None);
                    }
                }
            }
        }
    }
}
