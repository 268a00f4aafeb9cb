//! Tests a detector on two built-in pictures, one with a fire and one without, so that a broken
//! detector is never taken for "no fire".

use image::RgbImage;

use super::detector::Detector;
use super::error::Error;
use crate::domain::detection::{Class, Detection};
use crate::domain::picture::Picture;

pub(super) const FIRE: &[u8] = include_bytes!("../../models/self-test-fire.jpg");
pub(super) const NO_FIRE: &[u8] = include_bytes!("../../models/self-test-quiet.jpg");
const MIN_CONFIDENCE: f32 = 0.25;
/// A working verifier scores the fire higher by at least this. The gap is small because the
/// pictures are drawings, which a head that was fitted to one site may doubt.
pub(super) const MIN_SCORE_GAP: f32 = 0.01;

pub(super) fn decode(jpeg: &[u8]) -> Result<RgbImage, Error> {
    let image = image::load_from_memory(jpeg).map_err(|e| Error::Inference(e.to_string()))?;
    Ok(image.into_rgb8())
}

impl Detector {
    /// Fails if the detector gives wrong results on the built-in pictures.
    pub fn self_test(&mut self) -> Result<(), Error> {
        find_problem(self)?.map_or(Ok(()), |problem| Err(Error::Inference(problem.into())))
    }
}

/// What is wrong with the detector, if anything. Every model must give different outputs for the
/// two pictures. Only the bundled model must also find the fire, because the pictures are drawings,
/// which another model may rightly ignore.
pub(super) fn find_problem(detector: &mut Detector) -> Result<Option<&'static str>, Error> {
    let mut detect = |jpeg| detector.detect(&Picture::from_rgb(&decode(jpeg)?), 0.0);
    let (fire, no_fire) = (detect(FIRE)?, detect(NO_FIRE)?);
    let has_fire = |found: &[Detection]| {
        found.iter().any(|detection| {
            detection.class == Class::Fire && detection.confidence >= MIN_CONFIDENCE
        })
    };
    // A model that does its own NMS drops weak boxes, so it may rightly return none for both
    // drawings.
    let may_be_blank = detector.model_info.end_to_end && fire.is_empty();
    Ok(if fire == no_fire && !may_be_blank {
        Some("the self-test failed: its scores are zero, or the same for every picture")
    } else if detector.is_bundled && (!has_fire(&fire) || has_fire(&no_fire)) {
        Some("the self-test failed: it does not tell the picture of a fire from the one without")
    } else {
        None
    })
}
