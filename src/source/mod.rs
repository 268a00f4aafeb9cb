//! Frames from cameras and files, through GStreamer.

mod decoder;
mod error;
mod frame;
mod input;
mod pipeline;
mod retry;
mod stream;
mod timing;

use std::time::Duration;

use image::metadata::Orientation;

pub use self::error::Error;
pub use self::frame::Frame;
pub use self::retry::Retry;
pub use self::stream::Poll;
use self::stream::Stream;
pub use self::timing::INTERVAL as SAMPLE_INTERVAL;
use crate::config::Input;

/// Starts GStreamer. Call it once, before any [`Source`] is polled.
pub fn init() -> Result<(), Error> {
    gst::init().map_err(|error| Error::Setup(error.to_string()))?;
    decoder::prefer_hardware();
    Ok(())
}

/// One camera or file. After an end or an error, the next poll starts it afresh.
pub struct Source {
    input: Input,
    rotate: Option<Orientation>,
    try_hardware: bool,
    stream: Option<Stream>,
}

impl Source {
    pub fn new(input: Input, rotate: Option<Orientation>) -> Self {
        Self { input, rotate, try_hardware: true, stream: None }
    }

    /// Waits a moment for the next frame that is due for analysis.
    pub fn poll(&mut self) -> Result<Poll, Error> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => Stream::open(&self.input, self.rotate, self.try_hardware)?,
        };
        match stream.poll() {
            Ok(Poll::End) => Ok(Poll::End),
            Ok(poll) => {
                self.stream = Some(stream);
                Ok(poll)
            }
            Err(error) => {
                if let Some(decoder) = stream.hardware_to_blame(&error) {
                    tracing::warn!("{decoder} does not work on this video; decoding in software");
                    self.try_hardware = false;
                    // A file that has begun would start over, and be judged twice.
                    if !stream.has_begun() {
                        return Ok(Poll::Waiting);
                    }
                }
                Err(error.suited_to(&self.input))
            }
        }
    }

    /// The length of a file, once it is known.
    pub fn duration(&self) -> Option<Duration> {
        self.stream.as_ref()?.duration()
    }

    /// The GStreamer element that decodes the video, once one is chosen.
    pub fn decoder(&self) -> Option<String> {
        self.stream.as_ref()?.decoder()
    }
}
