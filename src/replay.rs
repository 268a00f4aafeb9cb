//! Plays a recording through the daemon's own watch and rules, by the video's clock.

use std::path::Path;
use std::time::Duration;

use image::metadata::Orientation;
use jiff::civil::DateTime;
use parking_lot::Mutex;

use crate::config::Input;
use crate::detect::Detector;
use crate::rules::{Decision, Judge, Observation, Policy};
use crate::source::{self, Frame, Poll, Source};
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
    source: Source,
    reel: Mutex<Reel>,
    watch: Watch,
    judge: Judge,
    start: Option<DateTime>,
    at_least: Duration,
    /// When the present pass began.
    offset: Duration,
    reached: Duration,
    /// It is told once all that came before it has been analysed.
    outcome: Option<Result<(), source::Error>>,
    has_picture: bool,
}

impl Replay {
    pub fn new(path: &Path, Viewpoint { policy, rotate, start }: &Viewpoint) -> Self {
        Self {
            source: Source::new(Input::File { path: path.into(), looped: false }, *rotate),
            reel: Mutex::new(Reel::new(policy)),
            watch: Watch::new(policy),
            judge: Judge::new(policy),
            start: *start,
            at_least: Duration::ZERO,
            offset: Duration::ZERO,
            reached: Duration::ZERO,
            outcome: None,
            has_picture: false,
        }
    }

    /// Repeats a shorter recording until it lasts this long.
    pub fn lasting(self, at_least: Duration) -> Self {
        Self { at_least, ..self }
    }

    /// The recording's length, once it is known.
    pub fn duration(&self) -> Option<Duration> {
        self.source.duration()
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
            match self.outcome.as_mut().map(|outcome| std::mem::replace(outcome, Ok(()))) {
                Some(Ok(())) if !self.has_picture => return Err(source::Error::NoPicture),
                Some(outcome) => return outcome.map(|()| None),
                None => self.outcome = self.read().map(|more| (!more).then_some(())).transpose(),
            }
            if self.outcome.is_some() {
                self.reel.get_mut().finish();
            }
        }
    }

    /// Reads until there may be something to analyse. False at the end.
    fn read(&mut self) -> Result<bool, source::Error> {
        loop {
            match self.source.poll()? {
                Poll::Packet(mut packet) => {
                    packet.at += self.offset;
                    if !self.offset.is_zero() && packet.at >= self.at_least {
                        return Ok(false);
                    }
                    self.reached = packet.ends_at();
                    if self.reel.get_mut().push(packet) {
                        return Ok(true);
                    }
                }
                Poll::Waiting => {}
                Poll::End if self.reached >= self.at_least => return Ok(false),
                Poll::End => self.offset = self.reached,
            }
        }
    }
}
