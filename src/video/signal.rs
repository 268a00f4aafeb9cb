//! The interface through which a camera's loop gets video, whether live or recorded.

use super::error::Error;
use super::packet_buffer::SharedBuffer;

/// What a video source tells the camera's loop.
pub enum Signal {
    /// The buffer has packets that the sampler has asked for.
    Packets,
    /// An error that a person must fix, such as a refused login. The source keeps trying.
    Failed(Error),
    /// The last packet is in the buffer. An error says why the video ended early.
    Ended(Result<(), Error>),
}

pub trait Video {
    fn buffer(&self) -> &SharedBuffer;

    /// Waits until there is something for the camera's loop to do.
    async fn next_signal(&mut self) -> Signal;
}
