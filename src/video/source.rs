//! A camera or a file as a source of packets.

use std::time::Duration;

use image::metadata::Orientation;

use super::connection::{Connection, Poll};
use super::error::Error;
use crate::config::Input;

/// Opens a connection on the first poll, and a new one on the first poll after an end or an error.
pub struct Source {
    input: Input,
    rotate: Option<Orientation>,
    connection: Option<Connection>,
}

impl Source {
    pub fn new(input: Input, rotate: Option<Orientation>) -> Self {
        Self { input, rotate, connection: None }
    }

    /// Waits a fraction of a second at most for the next packet.
    pub fn poll(&mut self) -> Result<Poll, Error> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => Connection::open(&self.input, self.rotate)?,
        };
        let poll = connection.poll().map_err(|error| error.reworded_for(&self.input))?;
        self.connection = (!matches!(poll, Poll::End)).then_some(connection);
        Ok(poll)
    }

    /// The length of a file. None until the demuxer has read the length.
    pub fn duration(&self) -> Option<Duration> {
        self.connection.as_ref()?.duration()
    }
}
