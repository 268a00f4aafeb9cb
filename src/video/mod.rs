//! Everything that uses GStreamer: receiving compressed packets from cameras and files, buffering
//! them, decoding them into frames, and writing MP4 files.

mod backoff;
mod connection;
mod decimator;
mod decode_every;
mod decoder;
mod demux;
mod diagnosis;
mod element_graph;
mod error;
mod frame;
mod mp4;
mod packet;
mod packet_buffer;
mod property;
mod reconnect;
mod recording;
mod setup;
mod signal;
mod size_limit;
mod source;
mod source_element;
mod stream_info;
mod timing;

pub use self::connection::Poll;
pub use self::decimator::{Decimator, SAMPLE_INTERVAL};
pub use self::decode_every::decode_every;
pub use self::decoder::Decoder;
pub use self::error::Error;
pub use self::frame::Frame;
pub use self::mp4::Mp4;
pub use self::packet::Packet;
pub use self::packet_buffer::{PacketBuffer, SharedBuffer};
pub use self::reconnect::{LiveVideo, StuckCheck};
pub use self::recording::Recording;
pub use self::setup::init;
pub use self::signal::{Signal, Video};
pub use self::source::Source;
