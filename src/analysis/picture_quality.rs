//! Measures one picture for the faults `too_dark`, `covered`, `blurred`, `frozen` and `moved`. The
//! limits that turn these measurements into faults are in `rules/tamper.rs`.

use image::{GrayImage, RgbImage};
use ndarray::{Array1, s};
use serde::{Deserialize, Serialize};

use super::cells::{CELL_PIXELS, cell_means, pixels, quantile, share_true};
use super::edge_layout::EdgeLayout;

/// Pixels are compared with their neighbours at these three distances. Noise adds the same
/// difference at every distance, while the scene adds more at longer ones, so subtracting two
/// distances' results removes the noise.
const PIXEL_DISTANCES: [usize; 3] = [1, 2, 8];
/// A cell has detail if pixels 8 apart differ by this much more than pixels 2 apart, in squared
/// grey levels.
const MIN_DETAIL_ENERGY: f32 = 6.0;
/// Sharpness is measured only in this share of the cells, those with the most contrast, because a
/// flat area has no edges to measure.
const HIGH_CONTRAST_SHARE: f32 = 0.3;
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PictureQuality {
    /// The grey level that the brightest tenth of the picture reaches.
    pub brightness: f32,
    /// The share of the picture's cells that show more than noise. Low when the lens is covered.
    pub detail: f32,
    /// How steep the edges are: about 0.05 where they are blurred over 8 pixels or more, and 0.14
    /// where they are perfectly sharp.
    pub sharpness: f32,
    /// The result of the frozen check: whether this picture repeats the one before. None if the
    /// frame can't tell, because it is not a keyframe and shows no motion.
    pub repeats: Option<bool>,
    pub layout: EdgeLayout,
    /// See [`colour`]. Zero for a grey picture.
    pub colour: f32,
}

impl PictureQuality {
    /// Measures `image`. `repeats` is the frozen check's result for it. None if the picture is too
    /// small to measure.
    pub fn of(image: &GrayImage, repeats: Option<bool>) -> Option<Self> {
        let all = pixels(image)?;
        let [height, width] =
            [all.nrows(), all.ncols()].map(|side| side.saturating_sub(PIXEL_DISTANCES[2]));
        if height.min(width) < CELL_PIXELS {
            return None;
        }
        let shifted = |y: usize, x: usize| all.slice(s![y..y + height, x..x + width]);
        let [near, middle, far] = PIXEL_DISTANCES.map(|distance| {
            let half_square = |a: u8, b| f32::from(a.abs_diff(b)).powi(2) / 2.0;
            let energy = |other| cell_means([shifted(0, 0), other], [CELL_PIXELS, 2], half_square);
            energy(shifted(0, distance)) + energy(shifted(distance, 0))
        });
        let contrast = &far - &near;
        let high_contrast = quantile(contrast.iter().copied().collect(), 1.0 - HIGH_CONTRAST_SHARE)
            .max(f32::EPSILON);
        let rises = &middle - &near;
        let steepness =
            rises.iter().zip(&contrast).filter(|(_, c)| **c >= high_contrast).map(|(r, c)| r / c);
        let greys = cell_means([all, all], [CELL_PIXELS, 4], |a, _| a.into());
        Some(Self {
            brightness: quantile(greys.into_iter().collect(), 0.9),
            detail: share_true((far - middle).iter().map(|energy| *energy > MIN_DETAIL_ENERGY)),
            sharpness: quantile(steepness.collect(), 0.5),
            repeats,
            layout: EdgeLayout::of(all),
            colour: 0.0,
        })
    }
}

/// How much the hue varies over the picture, in grey levels. The tint that some cameras give to
/// their monochrome picture is the same everywhere, and so adds little.
pub fn colour(image: &RgbImage) -> f32 {
    // A prime step samples every column, and a few hundred pixels are enough.
    let tints =
        image.as_chunks().0.iter().step_by(211).map(|[r, _, b]| f32::from(*r) - f32::from(*b));
    Array1::from_iter(tints).std(0.0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::seeded;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

        #[test]
        fn any_picture_gives_finite_figures(size in [1..120u32, 1..120u32], grain: u8) {
            let image = GrayImage::from_fn(size[0], size[1], |x, y| [((x * y) as u8).wrapping_mul(grain)].into());
            if let Some(quality) = PictureQuality::of(&image, None) {
                prop_assert!((quality.brightness + quality.detail + quality.sharpness).is_finite());
                prop_assert!(quality.layout.likeness(&quality.layout).is_none_or(|likeness| likeness == 1.0));
            }
        }
    }
}
