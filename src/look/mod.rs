//! Looks at one camera's frames: it runs the detector, measures how each box changes over time,
//! and looks again, closer, where something small flickers.

mod change;
mod close;
mod flicker;
mod history;

use std::time::Duration;

use self::close::CloseLook;
use self::history::History;
use crate::detect::{Detector, Error};
use crate::detection::{Class, Sighting};
use crate::picture::Picture;
use crate::rules::Policy;

/// A box of this share of the picture is large enough to be found without a close look.
const PLAINLY_VISIBLE: f32 = 0.005;

pub struct Lookout {
    min_confidence: f32,
    history: History,
    close: Option<CloseLook>,
}

impl Lookout {
    /// It looks for no more than `policy` can use.
    pub fn new(policy: &Policy) -> Self {
        let [fire, smoke] = Class::ALL.map(|c| policy.lowest(c, |rules| rules.min_confidence));
        let wants_small =
            policy.lowest(Class::Fire, |rules| rules.min_area_ratio) < PLAINLY_VISIBLE;
        Self {
            min_confidence: fire.min(smoke),
            history: History::default(),
            close: wants_small.then(|| CloseLook::new(policy)),
        }
    }

    /// Frames must come in the order of `at`.
    pub fn look(
        &mut self,
        detector: &mut Detector,
        picture: &Picture,
        at: Duration,
    ) -> Result<Vec<Sighting>, Error> {
        let found = detector.detect(picture, self.min_confidence)?;
        self.history.push(at, detector.last_seen());
        let frozen = self.history.is_frozen();
        let measure =
            |&seen| Sighting { seen, change: self.history.change(&seen), close: false, frozen };
        let mut sightings: Vec<_> = found.iter().map(measure).collect();
        if let Some(close) = &mut self.close {
            close.survey(at, detector.last_seen(), &found);
            sightings.extend(close.look(detector, picture, at, frozen)?);
        }
        Ok(sightings)
    }
}
