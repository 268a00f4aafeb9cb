//! The work on one camera's decoded frames that runs on worker threads: the detector, the change
//! in each box, the close look, flickering places, and the picture's quality.

use super::close_look::CloseLook;
use super::error::Error;
use super::sampling::Sample;
use crate::analysis::flicker::FlickerMap;
use crate::analysis::frozen_check::{Coding, FrozenCheck};
use crate::analysis::history::History;
use crate::analysis::picture_quality::{self, PictureQuality};
use crate::analysis::sampling_mode::SamplingMode;
use crate::analysis::slow_change::SlowChange;
use crate::domain::detection::{Candidate, Class, Detection, Origin};
use crate::domain::geometry::Rect;
use crate::inference::{Detector, RawBoxes};
use crate::rules::Policy;
use crate::video::Frame;

/// A box with this share of the picture is found without a close look. A camera whose rules ignore
/// all smaller boxes gets no close looks.
const FOUND_IN_WHOLE_PICTURE: f32 = 0.005;
/// A flickering place is not proposed if it overlaps a detection of fire by this share of the
/// smaller of the two boxes.
const ALREADY_DETECTED: f32 = 0.3;

#[derive(Default)]
pub(super) struct Analyser {
    history: History,
    slow_change: SlowChange,
    flicker: FlickerMap,
    /// The bright place that flickers most in the latest frame.
    flickering_place: Option<Rect>,
    close_look: Option<CloseLook>,
    frozen_check: FrozenCheck,
}

impl Analyser {
    /// Runs the detector on the whole picture, and measures the picture's quality if that is due.
    pub fn search(
        &mut self,
        detector: &mut Detector,
        sample: &Sample,
        policy: &Policy,
    ) -> Result<(RawBoxes, Option<PictureQuality>), Error> {
        let frame = &sample.frame;
        let boxes =
            frame.with_picture(|p| detector.raw_boxes(p, policy.lowest_useful_confidence()))??;
        let scaled = detector.last_input();
        self.history.push(frame.at, scaled);
        self.history.present().inspect(|grey| self.slow_change.note_frame(frame.at, grey));
        self.flicker.update(frame.at, scaled);
        self.flickering_place = self.flicker.strongest_place(|point| {
            policy.always_masks(&unscored_flame(Rect::around(point, [0.01; 2])))
        });
        let wants_small = policy.lowest(Class::Fire, |r| r.min_area_ratio) < FOUND_IN_WHOLE_PICTURE;
        self.close_look = wants_small.then(|| self.close_look.take().unwrap_or_default());
        if !sample.quality_is_due {
            return Ok((boxes, None));
        }
        let colour = picture_quality::colour(scaled);
        let quality = self.quality(frame).map(|grey| PictureQuality { colour, ..grey });
        Ok((boxes, quality))
    }

    fn quality(&mut self, frame: &Frame) -> Option<PictureQuality> {
        let present = self.history.present()?;
        let coding = match frame {
            Frame { is_keyframe: false, .. } => Coding::BetweenKeyframes,
            Frame { is_intra_only: true, .. } => Coding::IntraOnly,
            _ => Coding::Keyframe,
        };
        PictureQuality::of(present, self.frozen_check.repeats(frame.at, present, coding))
    }

    /// Whether [`Self::measure`] has work to do even if the detector has found nothing.
    pub fn has_more_work(&self, sample: &Sample) -> bool {
        self.flickering_place.is_some()
            || self.close_look.as_ref().is_some_and(|look| look.has_work(&self.flicker, sample))
    }

    /// The candidates in the frame that was searched last: its detections, what a close look finds,
    /// and a bright place that flickers.
    pub fn measure(
        &mut self,
        detector: &mut Detector,
        sample: &Sample,
        detections: &[Detection],
        policy: &Policy,
    ) -> Result<Vec<Candidate>, Error> {
        let is_following = self.close_look.as_ref().is_some_and(CloseLook::is_following);
        let picture_is_still = (!detections.is_empty() || is_following) && self.history.is_still();
        let candidate = |detection: Detection, origin| Candidate {
            detection,
            origin,
            change: self.history.change(&detection, sample.mode),
            other_change: match detection.class {
                Class::Fire => self.history.change_since_last_frame(detection.rect),
                Class::Smoke => (self.history.present()).and_then(|grey| {
                    self.slow_change.change(sample.frame.at, grey, detection.rect)
                }),
            },
            picture_is_still,
        };
        let mut candidates =
            Vec::from_iter(detections.iter().map(|d| candidate(*d, Origin::Detector)));
        if let Some(close_look) = &mut self.close_look {
            let flicker = &mut self.flicker;
            CloseLook::skip_plain_flames(flicker, detections);
            candidates.extend(close_look.run(
                detector,
                flicker,
                sample,
                policy,
                picture_is_still,
            )?);
        }
        let is_detected = |rect: &Rect| {
            let min_confidence = policy.lowest(Class::Fire, |rules| rules.min_confidence);
            candidates.iter().map(|c| c.detection).any(|d| {
                d.class == Class::Fire
                    && d.confidence >= min_confidence
                    && d.rect.overlap(*rect) >= ALREADY_DETECTED
            })
        };
        if let Some(rect) = self.flickering_place.filter(|rect| !is_detected(rect)) {
            candidates.push(candidate(unscored_flame(rect), Origin::Flicker));
        }
        Ok(candidates)
    }

    /// How much each of these places changes in the frame that was searched last.
    pub fn changes_at(&self, places: &[Detection]) -> Vec<(Detection, Option<f32>)> {
        places
            .iter()
            .map(|place| (*place, self.history.change(place, SamplingMode::Awake)))
            .collect()
    }
}

fn unscored_flame(rect: Rect) -> Detection {
    Detection { class: Class::Fire, confidence: 0.0, rect }
}
