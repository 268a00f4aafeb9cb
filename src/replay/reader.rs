//! Reads a recording on a thread of its own, a little ahead of its analysis.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::source::{Decoder, Error, Frame, Packet, Poll, Source};
use crate::watch::GLANCE_INTERVAL;

const BATCH_PACKETS: usize = 64;

#[derive(Default)]
pub(super) struct Batch {
    pub packets: Vec<Packet>,
    /// The last packet, decoded, if it is likely to be glanced at.
    pub glance: Option<Frame>,
    /// The recording's length, once it is known.
    pub duration: Option<Duration>,
    /// For the last batch.
    pub outcome: Option<Result<(), Error>>,
}

pub(super) struct Reading {
    pub source: Source,
    /// A shorter recording is repeated until it lasts this long.
    pub at_least: Duration,
    /// Decoding a keyframe takes as long as analysing one, so a second core can halve the time.
    pub decodes_ahead: bool,
}

pub(super) struct Reader {
    batches: Option<Receiver<Batch>>,
    thread: Option<JoinHandle<()>>,
}

impl Reader {
    pub fn start(reading: Reading) -> Result<Self, Error> {
        let (sender, batches) = mpsc::sync_channel(1);
        let thread =
            std::thread::Builder::new().name("reader".into()).spawn(move || reading.run(&sender));
        Ok(Self { batches: Some(batches), thread: Some(thread.map_err(Error::Unreadable)?) })
    }

    pub fn next(&self) -> Option<Batch> {
        self.batches.as_ref()?.recv().ok()
    }
}

impl Drop for Reader {
    /// GStreamer must not be running while the process unloads it.
    fn drop(&mut self) {
        self.batches = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Reading {
    fn run(mut self, batches: &SyncSender<Batch>) {
        // When the present pass began, and how far it has come.
        let (mut offset, mut reached) = (Duration::ZERO, Duration::ZERO);
        let (mut batch, mut decoder, mut glance_due) = (Batch::default(), None, Duration::ZERO);
        loop {
            match self.source.poll() {
                Ok(Poll::Packet(packet))
                    if !offset.is_zero() && offset + packet.at >= self.at_least =>
                {
                    batch.outcome = Some(Ok(()));
                }
                Ok(Poll::Packet(mut packet)) => {
                    packet.at += offset;
                    reached = packet.ends_at();
                    if self.decodes_ahead && packet.is_keyframe && reached >= glance_due {
                        glance_due = packet.at + GLANCE_INTERVAL;
                        batch.glance = decode(&mut decoder, &packet);
                        self.decodes_ahead = batch.glance.is_some();
                    }
                    batch.packets.push(packet);
                }
                Ok(Poll::Waiting) => {}
                Ok(Poll::End) if reached >= self.at_least => batch.outcome = Some(Ok(())),
                Ok(Poll::End) => offset = reached,
                Err(error) => batch.outcome = Some(Err(error)),
            }
            let is_last = batch.outcome.is_some();
            if is_last || batch.glance.is_some() || batch.packets.len() == BATCH_PACKETS {
                batch.duration = self.source.duration();
                if batches.send(std::mem::take(&mut batch)).is_err() || is_last {
                    return;
                }
            }
        }
    }
}

/// A failure is left for the watch to meet, and to deal with.
fn decode(decoder: &mut Option<Decoder>, keyframe: &Packet) -> Option<Frame> {
    let kept = decoder.take().filter(|decoder| decoder.suits(keyframe));
    let opened = kept.or_else(|| Decoder::open(keyframe, true, false).ok())?;
    decoder.insert(opened).decode_alone(keyframe).ok()?
}
