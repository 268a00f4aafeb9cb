//! The work on one camera's decoded frames that runs on worker threads: the detector, the change
//! in each box, the close look and the picture's quality.

use image::GrayImage;

use super::close_look::CloseLook;
use super::error::Error;
use super::sampling::Sample;
use crate::analysis::history::History;
use crate::analysis::picture_quality::PictureQuality;
use crate::domain::detection::{Candidate, Class, Detection};
use crate::inference::{Detector, RawBoxes};
use crate::rules::Policy;

/// A box with this share of the picture is found without a close look. A camera whose rules ignore
/// all smaller boxes gets no close looks.
const FOUND_IN_WHOLE_PICTURE: f32 = 0.005;

#[derive(Default)]
pub(super) struct Analyser {
    history: History,
    close_look: Option<CloseLook>,
    /// The pictures whose quality was measured last. Keyframes are compared only with keyframes,
    /// because only they are coded afresh, sensor noise and all.
    last_measured_keyframe: Option<GrayImage>,
    last_measured_other: Option<GrayImage>,
}

impl Analyser {
    /// Runs the detector on the whole picture, and measures the picture's quality if that is due.
    pub fn search(
        &mut self,
        detector: &mut Detector,
        sample: &Sample,
        policy: &Policy,
    ) -> Result<(RawBoxes, Option<PictureQuality>), Error> {
        let [fire, smoke] = Class::ALL.map(|class| policy.lowest(class, |r| r.min_confidence));
        let frame = &sample.frame;
        let boxes =
            frame.with_picture(|picture| detector.raw_boxes(picture, fire.min(smoke)))??;
        self.history.push(frame.at, detector.last_input());
        if policy.lowest(Class::Fire, |rules| rules.min_area_ratio) < FOUND_IN_WHOLE_PICTURE {
            self.close_look.get_or_insert_default().note_frame(frame.at, detector.last_input());
        } else {
            self.close_look = None;
        }
        let quality = if sample.quality_is_due { self.quality(frame.is_keyframe) } else { None };
        Ok((boxes, quality))
    }

    fn quality(&mut self, is_keyframe: bool) -> Option<PictureQuality> {
        let present = self.history.present()?;
        let last = match is_keyframe {
            true => &mut self.last_measured_keyframe,
            false => &mut self.last_measured_other,
        };
        PictureQuality::of(present, last.replace(present.clone()).as_ref(), is_keyframe)
    }

    /// Whether [`Self::measure`] has work to do even if the detector has found nothing.
    pub fn wants_close_look(&self, sample: &Sample) -> bool {
        self.close_look.as_ref().is_some_and(|look| look.has_work(sample.frame.at, sample.mode))
    }

    /// Turns the detections of the frame that was searched last into candidates, and adds those
    /// that a close look finds.
    pub fn measure(
        &mut self,
        detector: &mut Detector,
        sample: &Sample,
        detections: &[Detection],
        policy: &Policy,
    ) -> Result<Vec<Candidate>, Error> {
        let is_following = self.close_look.as_ref().is_some_and(CloseLook::is_following);
        let picture_is_still = (!detections.is_empty() || is_following) && self.history.is_still();
        let mut candidates = Vec::from_iter(detections.iter().map(|&detection| Candidate {
            detection,
            change: self.history.change(&detection, sample.mode),
            from_close_look: false,
            picture_is_still,
        }));
        if let Some(close_look) = &mut self.close_look {
            close_look.skip_plain_flames(detections);
            candidates.extend(close_look.run(detector, sample, policy, picture_is_still)?);
        }
        Ok(candidates)
    }
}
