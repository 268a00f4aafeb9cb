//! Plays a recording through the daemon's own watch and rules, by the video's clock.

mod reader;

use std::collections::VecDeque;
use std::path::Path;
use std::time::Duration;

use image::metadata::Orientation;
use jiff::civil::DateTime;
use parking_lot::Mutex;

use self::reader::{Batch, Reader, Reading};
use crate::config::Input;
use crate::detect::Detector;
use crate::rules::{Decision, Judge, Observation, Policy};
use crate::source::{self, Frame, Packet, Source};
use crate::watch::{Reel, Watch};

/// The camera and the time from which a recording is taken to come.
#[derive(Clone, Default)]
pub struct Viewpoint {
    pub policy: Policy,
    pub rotate: Option<Orientation>,
    /// The local time at its start, for schedules.
    pub start: Option<DateTime>,
}

/// One analysed frame.
pub struct Moment {
    pub frame: Frame,
    /// When a daemon would have known. That is later than the frame if it had to go back for it.
    pub at: Duration,
    pub decisions: Vec<Decision>,
}

pub struct Replay {
    /// Until the first frame is asked for, and from then on.
    reading: Option<Reading>,
    reader: Option<Reader>,
    /// Read, and not yet on the reel.
    packets: VecDeque<Packet>,
    duration: Option<Duration>,
    reel: Mutex<Reel>,
    watch: Watch,
    judge: Judge,
    start: Option<DateTime>,
    reached: Duration,
    /// It is told once all that came before it has been analysed.
    outcome: Option<Result<(), source::Error>>,
    has_ended: bool,
    has_picture: bool,
}

impl Replay {
    pub fn new(path: &Path, Viewpoint { policy, rotate, start }: &Viewpoint) -> Self {
        let source = Source::new(Input::File { path: path.into(), looped: false }, *rotate);
        Self {
            reading: Some(Reading { source, at_least: Duration::ZERO, decodes_ahead: false }),
            reader: None,
            packets: VecDeque::new(),
            duration: None,
            reel: Mutex::new(Reel::new(policy)),
            watch: Watch::new(policy),
            judge: Judge::new(policy),
            start: *start,
            reached: Duration::ZERO,
            outcome: None,
            has_ended: false,
            has_picture: false,
        }
    }

    /// Repeats a shorter recording until it lasts this long.
    pub fn lasting(self, at_least: Duration) -> Self {
        Self { reading: self.reading.map(|reading| Reading { at_least, ..reading }), ..self }
    }

    /// Uses a second core, for a caller who has the box to itself.
    pub fn hurried(self) -> Self {
        Self {
            reading: self.reading.map(|reading| Reading { decodes_ahead: true, ..reading }),
            ..self
        }
    }

    /// The recording's length, once it is known.
    pub fn duration(&self) -> Option<Duration> {
        self.duration
    }

    /// How much video has been read, and how much of that analysed awake.
    pub fn played(&self) -> [Duration; 2] {
        [self.reached, self.watch.awake_for()]
    }

    pub fn judge(&self) -> &Judge {
        &self.judge
    }

    /// None at the end.
    pub fn next(&mut self, detector: &mut Detector) -> anyhow::Result<Option<Moment>> {
        let Some(frame) = self.next_frame()? else { return Ok(None) };
        let local = self.start.map(|start| Observation::LocalTime(start.saturating_add(frame.at)));
        let observations = local.into_iter().chain(self.watch.look(&frame, detector)?);
        let decisions = observations.flat_map(|seen| self.judge.observe(frame.at, &seen)).collect();
        self.watch.set_pace(self.judge.pace());
        Ok(Some(Moment { at: self.watch.known_at(frame.at), frame, decisions }))
    }

    /// The next frame that would be analysed, for a caller who only wants the picture.
    pub fn next_frame(&mut self) -> Result<Option<Frame>, source::Error> {
        loop {
            if let Some(frame) = self.watch.next(&self.reel, false)? {
                self.has_picture = true;
                return Ok(Some(frame));
            }
            if self.has_ended {
                self.outcome.take().transpose()?;
                return if self.has_picture { Ok(None) } else { Err(source::Error::NoPicture) };
            }
            if !self.read()? {
                self.has_ended = true;
                self.reel.get_mut().finish();
            }
        }
    }

    /// Reads until there may be something to analyse. False at the end.
    fn read(&mut self) -> Result<bool, source::Error> {
        if let Some(reading) = self.reading.take() {
            self.reader = Some(Reader::start(reading)?);
        }
        loop {
            while let Some(packet) = self.packets.pop_front() {
                self.reached = packet.ends_at();
                if self.reel.get_mut().push(packet) {
                    return Ok(true);
                }
            }
            let Some(Batch { packets, glance, duration, outcome }) =
                self.reader.as_ref().and_then(Reader::next)
            else {
                return Ok(false);
            };
            (self.packets, self.duration, self.outcome) =
                (packets.into(), duration.or(self.duration), outcome);
            self.watch.offer(glance);
        }
    }
}
