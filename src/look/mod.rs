//! Looks at one camera's frames: it runs the detector, measures how each box changes over time,
//! and looks again, closer, where something small flickers.

mod change;
mod close;
mod flicker;
mod history;

use std::time::Duration;

use image::GrayImage;

use self::close::CloseLook;
use self::history::History;
use crate::detect::{Detector, Error};
use crate::detection::{Class, Sighting};
use crate::picture::Picture;
use crate::rules::Policy;
use crate::view::View;

/// A box of this share of the picture is large enough to be found without a close look.
const PLAINLY_VISIBLE: f32 = 0.005;

/// How often a camera's frames are being analysed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gaze {
    Awake,
    /// Dozing, where keyframes are so rare that every frame has to be decoded.
    Slow,
    /// Dozing, on keyframes alone.
    Glance,
}

#[derive(Default)]
pub struct Lookout {
    min_confidence: f32,
    history: History,
    close: Option<CloseLook>,
    /// The last that was viewed of other frames, and of keyframes.
    viewed: [Option<GrayImage>; 2],
}

impl Lookout {
    /// It looks for no more than `policy` can use.
    pub fn set_policy(&mut self, policy: &Policy) {
        let [fire, smoke] = Class::ALL.map(|c| policy.lowest(c, |rules| rules.min_confidence));
        let wants_small =
            policy.lowest(Class::Fire, |rules| rules.min_area_ratio) < PLAINLY_VISIBLE;
        self.min_confidence = fire.min(smoke);
        self.close = wants_small.then(|| CloseLook::new(policy));
    }

    pub fn look(
        &mut self,
        detector: &mut Detector,
        picture: &Picture,
        at: Duration,
        gaze: Gaze,
    ) -> Result<Vec<Sighting>, Error> {
        let found = detector.detect(picture, self.min_confidence)?;
        self.history.push(at, detector.last_seen());
        let history = &self.history;
        let has_use = !found.is_empty() || self.close.as_ref().is_some_and(CloseLook::is_following);
        let frozen = has_use && history.is_frozen();
        let measure =
            |&seen| Sighting { seen, change: history.change(&seen, gaze), close: false, frozen };
        let mut sightings: Vec<_> = found.iter().map(measure).collect();
        if let Some(close) = &mut self.close {
            close.survey(at, detector.last_seen(), &found);
            sightings.extend(close.look(detector, picture, at, gaze, frozen)?);
        }
        Ok(sightings)
    }

    /// How well the camera saw in the frame that was looked at last.
    pub fn view(&mut self, is_keyframe: bool) -> Option<View> {
        let present = self.history.present()?;
        let before = self.viewed[usize::from(is_keyframe)].replace(present.clone());
        View::of(present, before.as_ref(), is_keyframe)
    }
}
