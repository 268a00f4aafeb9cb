//! Decodes a short run of packets in software, for evidence clips and training pictures.

use std::time::Duration;

use super::decimator::Decimator;
use super::decoder::Decoder;
use super::error::Error;
use super::frame::Frame;
use super::packet::Packet;

/// Calls `on_frame` with one frame for each `interval` of video. The first of `packets` must be a
/// keyframe.
pub fn decode_every<E: From<Error>>(
    interval: Duration,
    packets: &[Packet],
    mut on_frame: impl FnMut(Frame) -> Result<(), E>,
) -> Result<(), E> {
    let Some(first) = packets.first() else { return Ok(()) };
    let (mut decoder, mut decimator) = (Decoder::open(first, false, false)?, Decimator::default());
    for packet in packets {
        if !packet.is_intra_only() || decimator.wants(packet.at) {
            let mut frames = decoder.decode(packet)?.into_iter();
            frames.try_for_each(|frame| match decimator.takes(frame.at, interval) {
                true => on_frame(frame),
                false => Ok(()),
            })?;
        }
    }
    Ok(())
}
