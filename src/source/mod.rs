//! Packets from cameras and files, and frames from packets, through GStreamer.

mod decoder;
mod demux;
mod error;
mod frame;
mod input;
mod packet;
mod pipeline;
mod retry;
mod stream;
mod timing;

use std::time::Duration;

use gst::prelude::*;
use image::metadata::Orientation;

pub use self::decoder::Decoder;
pub use self::error::Error;
pub use self::frame::Frame;
pub use self::packet::Packet;
pub use self::retry::Retry;
pub use self::stream::Poll;
use self::stream::Stream;
use crate::config::Input;

/// Starts GStreamer. Call it once, before any [`Source`] is polled.
pub fn init() -> Result<(), Error> {
    gst::init().map_err(|error| Error::Setup(error.to_string()))?;
    decoder::prefer_hardware();
    Ok(())
}

fn set_if_present(element: &gst::Element, property: &str, value: &str) {
    if element.has_property(property) {
        element.set_property_from_str(property, value);
    }
}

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
