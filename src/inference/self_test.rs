//! Proves a detector on two built-in pictures. A broken one must never pass for "no fire".

use super::{Detector, Error};
use crate::domain::detection::{Class, Detection};
use crate::domain::picture::Picture;

const FIRE: &[u8] = include_bytes!("../../models/self-test-fire.jpg");
const QUIET: &[u8] = include_bytes!("../../models/self-test-quiet.jpg");
const CONFIDENT: f32 = 0.25;

/// What is wrong with the detector, if anything. The pictures are drawings, so only the bundled
/// model is held to the right answers.
pub(super) fn run(detector: &mut Detector) -> Result<Option<&'static str>, Error> {
    let mut look = |jpeg| {
        let image = image::load_from_memory(jpeg).map_err(|e| Error::Inference(e.to_string()))?;
        detector.detect(&Picture::from_rgb(&image.into_rgb8()), 0.0)
    };
    let (fire, quiet) = (look(FIRE)?, look(QUIET)?);
    let sees_fire = |found: &[Detection]| {
        found.iter().any(|seen| seen.class == Class::Fire && seen.confidence >= CONFIDENT)
    };
    // A head that picks its own boxes may rightly find none in a drawing.
    let may_be_blank = detector.contract.end_to_end && fire.is_empty();
    Ok(if fire == quiet && !may_be_blank {
        Some("the self-test failed: its scores are zero, or the same for every picture")
    } else if detector.is_bundled && (!sees_fire(&fire) || sees_fire(&quiet)) {
        Some("the self-test failed: it does not tell the picture of a fire from the one without")
    } else {
        None
    })
}
