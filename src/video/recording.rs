//! A recording that is read as fast as it can be analysed, for `scan` and `eval`. A thread reads a
//! little ahead of the analysis.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::mpsc;

use super::connection::Poll;
use super::decoder::Decoder;
use super::error::Error;
use super::frame::Frame;
use super::packet::Packet;
use super::packet_buffer::SharedBuffer;
use super::signal::{Signal, Video};
use super::source::Source;

/// The reading thread hands over up to this many packets at once, to save switching threads.
const BATCH_PACKETS: usize = 64;

#[derive(Default)]
struct Batch {
    packets: VecDeque<Packet>,
    /// The frame of the last packet, if that packet is a keyframe that has been decoded ahead.
    decoded_keyframe: Option<Frame>,
    /// How the recording ended. Set only in the last batch.
    ending: Option<Result<(), Error>>,
    /// The time at which a pass through the file ended and the next began.
    repeated_at: Option<Duration>,
}

pub struct Recording {
    buffer: SharedBuffer,
    batches: mpsc::Receiver<Batch>,
    /// The packets that have been read, but are not in the buffer yet.
    batch: Batch,
    length: Arc<OnceLock<Duration>>,
    reached: Duration,
    first_pass: Option<Duration>,
    thread: Option<JoinHandle<()>>,
}

impl Recording {
    /// A recording shorter than `min_length` is repeated. With `decode_ahead`, the reading thread
    /// also decodes keyframes that are at least that far apart. Decoding a keyframe takes as long as
    /// analysing it, so a second core then halves the time.
    pub fn start(
        source: Source,
        min_length: Duration,
        decode_ahead: Option<Duration>,
    ) -> Result<Self, Error> {
        let ((sender, batches), length) = (mpsc::channel(1), Arc::new(OnceLock::new()));
        let reader = Reader { source, min_length, decode_ahead, length: length.clone() };
        let thread = std::thread::Builder::new().name("reader".into());
        Ok(Self {
            buffer: SharedBuffer::default(),
            batches,
            batch: Batch::default(),
            length,
            reached: Duration::ZERO,
            first_pass: None,
            thread: Some(thread.spawn(move || reader.run(&sender)).map_err(Error::Unreadable)?),
        })
    }

    /// The length of the file, which is set once it is known.
    pub fn length(&self) -> Arc<OnceLock<Duration>> {
        self.length.clone()
    }

    /// The end of the last packet that has been put into the buffer.
    pub fn reached(&self) -> Duration {
        self.reached
    }

    /// The length of the first pass through the file. None unless the file has been repeated.
    pub fn first_pass(&self) -> Option<Duration> {
        self.first_pass
    }
}

impl Video for Recording {
    fn buffer(&self) -> &SharedBuffer {
        &self.buffer
    }

    /// Moves packets into the buffer only as far as the first one that the sampler wants. The
    /// sampler then finds the same packets there as on a live camera, however fast the file is
    /// read.
    async fn next_signal(&mut self) -> Signal {
        loop {
            while let Some(packet) = self.batch.packets.pop_front() {
                self.reached = packet.ends_at();
                if self.buffer.lock().push(packet) {
                    return Signal::Packets;
                }
            }
            if let Some(ending) = self.batch.ending.take() {
                self.buffer.lock().finish();
                return Signal::Ended(ending);
            }
            let ended = || Batch { ending: Some(Ok(())), ..Batch::default() };
            self.batch = self.batches.recv().await.unwrap_or_else(ended);
            self.first_pass = self.first_pass.or(self.batch.repeated_at);
            self.buffer.lock().offer_decoded(self.batch.decoded_keyframe.take());
        }
    }
}

impl Drop for Recording {
    /// Waits for the reading thread, because GStreamer must not be running when the process exits
    /// and unloads it.
    fn drop(&mut self) {
        self.batches.close();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Reader {
    source: Source,
    min_length: Duration,
    decode_ahead: Option<Duration>,
    length: Arc<OnceLock<Duration>>,
}

impl Reader {
    fn run(mut self, batches: &mpsc::Sender<Batch>) {
        // A short recording is repeated. These are the times at which the present pass through the
        // file began, and at which the latest packet ends.
        let (mut pass_start, mut reached) = (Duration::ZERO, Duration::ZERO);
        let (mut batch, mut decoder, mut decode_from) = (Batch::default(), None, Duration::ZERO);
        loop {
            match self.source.poll() {
                Ok(Poll::Packet(packet))
                    if !pass_start.is_zero() && pass_start + packet.at >= self.min_length =>
                {
                    batch.ending = Some(Ok(()));
                }
                Ok(Poll::Packet(mut packet)) => {
                    packet.at += pass_start;
                    reached = packet.ends_at();
                    if let Some(interval) = self.decode_ahead
                        && packet.is_keyframe
                        && reached >= decode_from
                    {
                        decode_from = packet.at + interval;
                        batch.decoded_keyframe = try_to_decode(&mut decoder, &packet);
                        self.decode_ahead.take_if(|_| batch.decoded_keyframe.is_none());
                    }
                    batch.packets.push_back(packet);
                }
                Ok(Poll::Waiting) => {}
                Ok(Poll::End) if reached >= self.min_length => batch.ending = Some(Ok(())),
                Ok(Poll::End) => {
                    pass_start = reached;
                    batch.repeated_at.get_or_insert(reached);
                }
                Err(error) => batch.ending = Some(Err(error)),
            }
            let is_last = batch.ending.is_some();
            if is_last || batch.decoded_keyframe.is_some() || batch.packets.len() == BATCH_PACKETS {
                if self.length.get().is_none() {
                    self.source.duration().map(|length| self.length.set(length));
                }
                if batches.blocking_send(std::mem::take(&mut batch)).is_err() || is_last {
                    return;
                }
            }
        }
    }
}

/// Decodes a keyframe, reusing `decoder` if the format is the same. None on any failure: the
/// sampler then decodes the keyframe itself, and handles the error.
fn try_to_decode(decoder: &mut Option<Decoder>, keyframe: &Packet) -> Option<Frame> {
    let kept = decoder.take().filter(|decoder| decoder.suits(keyframe));
    let opened = kept.or_else(|| Decoder::open(keyframe, true, false).ok())?;
    decoder.insert(opened).decode_alone(keyframe).ok()?
}
