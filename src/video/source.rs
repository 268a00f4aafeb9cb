//! A camera or a file, which is opened anew after each end or error.

use std::time::Duration;

use image::metadata::Orientation;

use super::connection::{Poll, Stream};
use super::error::Error;
use crate::config::Input;

/// One camera or file. After an end or an error, the next poll starts it afresh.
pub struct Source {
    input: Input,
    rotate: Option<Orientation>,
    stream: Option<Stream>,
}

impl Source {
    pub fn new(input: Input, rotate: Option<Orientation>) -> Self {
        Self { input, rotate, stream: None }
    }

    /// Waits a moment for the next packet.
    pub fn poll(&mut self) -> Result<Poll, Error> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => Stream::open(&self.input, self.rotate)?,
        };
        let poll = stream.poll().map_err(|error| error.suited_to(&self.input))?;
        self.stream = (!matches!(poll, Poll::End)).then_some(stream);
        Ok(poll)
    }

    /// The length of a file, once it is known.
    pub fn duration(&self) -> Option<Duration> {
        self.stream.as_ref()?.duration()
    }
}
