//! How a camera's loop gets its video, whether that is live or recorded.

use super::error::Error;
use super::packet_buffer::SharedBuffer;

pub enum Signal {
    /// The buffer has packets that the sampler has asked for.
    Packets,
    /// Something has gone wrong that a person must mend. The source keeps trying.
    Failed(Error),
    /// The last packet is in the buffer. With an error, the video ended early.
    Ended(Result<(), Error>),
}

pub trait Video {
    fn buffer(&self) -> &SharedBuffer;

    /// Waits until there is something for the camera's loop to do.
    async fn next_signal(&mut self) -> Signal;
}
