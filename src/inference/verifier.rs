//! The verifier tells whether a box really shows fire or smoke. A pretrained image encoder turns a
//! crop around the box into features, and a small head turns those into a probability for each class.

use std::path::Path;

use ndarray::{Array4, arr2};
use ort::session::Session;
use ort::value::{Tensor, TensorRef};

use super::error::Error;
use super::{provider, runtime, self_test};
use crate::config;
use crate::domain::detection::{Class, PerClass};
use crate::domain::geometry::Rect;
use crate::domain::picture::Picture;
use crate::domain::scale::Scaler;

static BUNDLED_HEAD: &[u8] = include_bytes!("../../models/verifier-head.onnx");
const ENCODER_FILE: &str = "verifier-encoder.onnx";

// The crop must be cut as models/firewatch_kit/verifier/crops.py cuts it for training.
const CROP_PIXELS: u32 = 168;
/// The crop's side, in longer sides of its box.
const CONTEXT: f64 = 1.5;
/// The shortest side of a crop, as a share of the picture's longer side.
const MIN_CROP_SHARE: f64 = 1.0 / 6.0;
/// In a picture of high resolution a tiny box gets a closer crop, of this many of its own sides or
/// this many pixels. The head was fitted on pictures 640 pixels wide, where a flame fills that much.
const CLOSE_CONTEXT: f64 = 2.5;
const CLOSE_CROP_PIXELS: f64 = 640.0 * MIN_CROP_SHARE;
/// Where the flames are in the self-test's picture of a fire.
const SELF_TEST_BOX: ([f32; 2], [f32; 2]) = ([0.63, 0.47], [0.14, 0.36]);

pub struct Verifier {
    encoder: Session,
    head: Session,
    scaler: Scaler,
    /// The score of the self-test's picture without a fire.
    quiet_score: f32,
}

impl Verifier {
    /// Loads both models and tests them. They run on the CPU whatever the detector's provider, since
    /// the encoder is INT8 and runs on few frames.
    pub fn open(settings: &config::Verifier, threads: usize) -> Result<Self, Error> {
        let encoder = settings.encoder.clone().unwrap_or_else(|| runtime::installed(ENCODER_FILE));
        let head = match &settings.head {
            Some(path) => load(path, 1, "fit one with firewatch-kit, or remove verifier.head")?,
            None => provider::cpu(1)?.commit_from_memory(BUNDLED_HEAD)?,
        };
        let encoder = load(&encoder, threads, "run deploy/install-deps, or reinstall the package")?;
        let mut verifier = Self { encoder, head, scaler: Scaler::default(), quiet_score: 0.0 };
        verifier.quiet_score = verifier.score_test_picture(self_test::NO_FIRE)?;
        verifier.self_test()?;
        Ok(verifier)
    }

    /// Fails unless the built-in picture of a fire scores higher than the same place without one. A
    /// verifier with a constant output would otherwise reject every fire.
    pub fn self_test(&mut self) -> Result<(), Error> {
        if self.score_test_picture(self_test::FIRE)? <= self.quiet_score + self_test::MIN_SCORE_GAP
        {
            let problem =
                "the self-test failed: it does not tell the picture of a fire from the one without";
            return Err(Error::Inference(problem.into()));
        }
        Ok(())
    }

    fn score_test_picture(&mut self, jpeg: &[u8]) -> Result<f32, Error> {
        let (image, (centre, size)) = (self_test::decode(jpeg)?, SELF_TEST_BOX);
        Ok(self.score(&Picture::from_rgb(&image), Rect::around(centre, size))?[Class::Fire])
    }

    /// The probability of each class in `rect`, from 0 to 1.
    pub fn score(&mut self, picture: &Picture, rect: Rect) -> Result<PerClass<f32>, Error> {
        let window = crop_around(rect, picture.upright_size());
        let image = self.scaler.upright_rgb(picture, window, [CROP_PIXELS; 2])?;
        let side = CROP_PIXELS as usize;
        let crop = Array4::from_shape_fn([1, 3, side, side], |(_, channel, y, x)| {
            f32::from(image[(x as u32, y as u32)][channel]) / 255.0
        });
        let box_in_crop: [f32; 4] = std::array::from_fn(|edge| {
            let axis = edge % 2;
            ((rect.edges()[edge] - window.edges()[axis]) / window.size()[axis]).clamp(0.0, 1.0)
        });
        let features = self.encoder.run(ort::inputs![
            "crop" => TensorRef::from_array_view(&crop)?,
            "box" => Tensor::from_array(arr2(&[box_in_crop]))?,
        ])?;
        let scores = self.head.run(ort::inputs!["features" => &features[0]])?;
        match *scores[0].try_extract_tensor::<f32>()?.1 {
            [fire @ 0.0..=1.0, smoke @ 0.0..=1.0] => {
                Ok(PerClass::from_fn(|class| if class == Class::Fire { fire } else { smoke }))
            }
            _ => Err(Error::Inference("its output is not two probabilities".into())),
        }
    }
}

fn load(path: &Path, threads: usize, advice: &str) -> Result<Session, Error> {
    let problem = |cause: &dyn std::fmt::Display| {
        Error::Inference(format!("cannot load {} ({cause}); {advice}", path.display()))
    };
    if !path.is_file() {
        return Err(problem(&"there is no such file"));
    }
    provider::cpu(threads)?.commit_from_file(path).map_err(|error| problem(&error))
}

/// The square around `rect` that the encoder sees, kept inside a picture of this size in pixels.
fn crop_around(rect: Rect, [width, height]: [f64; 2]) -> Rect {
    let [across, down] = rect.size().map(f64::from);
    let longer = (across * width).max(down * height);
    let close = (CLOSE_CONTEXT * longer).max(CLOSE_CROP_PIXELS);
    let least = (MIN_CROP_SHARE * width.max(height)).min(close);
    let side = (CONTEXT * longer).max(least).min(width.min(height));
    Rect::around(rect.centre(), [width, height].map(|whole| (side / whole) as f32))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::{any_rect, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_crop_is_a_square_inside_the_picture_that_holds_the_centre_of_its_box(
            rect in any_rect(),
            size in [16.0..4000.0f64, 16.0..4000.0f64],
        ) {
            let crop = crop_around(rect, size);
            let [width, height] = [0, 1].map(|axis| f64::from(crop.size()[axis]) * size[axis]);
            prop_assert!((width - height).abs() < 0.01, "{width} by {height}");
            prop_assert!(width + 0.01 >= (size[0].max(size[1]) / 6.0).min(CLOSE_CROP_PIXELS).min(size[0].min(size[1])));
            prop_assert!(crop.contains(rect.centre()));
        }
    }
}
