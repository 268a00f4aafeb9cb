//! How well a camera sees, as measured on one picture.

use base64::prelude::{BASE64_STANDARD, Engine};
use image::GrayImage;
use ndarray::{Array2, ArrayView2, s};
use serde::{Deserialize, Serialize};

/// Figures are taken for square cells of this many pixels, so that a caption spoils only a few.
const CELL: usize = 24;
/// Pixels further apart differ by noise no more than near ones do, but by more of the scene.
const LAGS: [usize; 3] = [1, 2, 8];
/// Squared grey levels.
const DETAILED: f32 = 6.0;
/// Sharpness is judged in this share of the cells: those with the most contrast.
const EDGY_SHARE: f32 = 0.3;
/// Coding one picture twice leaves most cells this close, in grey levels on average. The faintest
/// sensor noise gives three times that.
const SAME: f32 = 0.2;
const RECODED_SHARE: f32 = 0.3;
/// No coder changes a cell this much, and a running clock covers less than this share of them.
const MOVED: f32 = 3.0;
const CLOCK_SHARE: f32 = 0.06;
/// Black and burnt-out cells have no noise.
const EXPOSED: std::ops::Range<f32> = 12.0..245.0;
const BLOCK: usize = 8;
const BLOCKS_A_TILE: usize = 6;
/// Spreads the square root of a grey level over the range of a byte.
const ROOT_SCALE: f32 = 16.0;
const FEWEST_TILES: usize = 6;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PictureQuality {
    /// The grey level that the brightest tenth of the picture reaches.
    pub brightness: f32,
    /// The share of the picture that shows more than noise.
    pub detail: f32,
    /// About 0.05 where edges are smeared over 8 pixels or more, and 0.14 for clean steps.
    pub sharpness: f32,
    /// Whether it is the one before over again. Only a keyframe can say yes: other frames repeat in
    /// any still room.
    pub repeats: Option<bool>,
    pub layout: Layout,
}

/// Where the coarse edges lie and which way they run. Light and infrared change that little.
/// It is kept as the square root of each block's mean grey level, times [`ROOT_SCALE`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "StoredLayout", try_from = "StoredLayout")]
pub struct Layout(Array2<u8>);

/// A [`Layout`] as the journal stores it.
#[derive(Serialize, Deserialize)]
struct StoredLayout {
    rows: usize,
    columns: usize,
    base64: String,
}

impl From<Layout> for StoredLayout {
    fn from(Layout(blocks): Layout) -> Self {
        let (rows, columns) = blocks.dim();
        Self { rows, columns, base64: BASE64_STANDARD.encode(Vec::from_iter(blocks)) }
    }
}

impl TryFrom<StoredLayout> for Layout {
    type Error = &'static str;

    fn try_from(StoredLayout { rows, columns, base64 }: StoredLayout) -> Result<Self, Self::Error> {
        let bytes = BASE64_STANDARD.decode(base64).ok().filter(|bytes| !bytes.is_empty());
        let blocks = bytes.and_then(|bytes| Array2::from_shape_vec((rows, columns), bytes).ok());
        blocks.map(Self).ok_or("the reference picture is damaged")
    }
}

/// The mean over each whole square of `value`, which is given a sample of each picture. It reads
/// one row in `step`. Rows are summed as slices, which is several times faster than as views.
fn means<T: Copy>(
    [a, b]: [ArrayView2<T>; 2],
    [side, step]: [usize; 2],
    value: impl Fn(T, T) -> f32,
) -> Array2<f32> {
    let (mut sums, mut line) =
        (Array2::zeros((a.nrows() / side, a.ncols() / side)), vec![0.0; a.ncols()]);
    for (band, mut cells) in sums.rows_mut().into_iter().enumerate() {
        line.fill(0.0);
        for y in (band * side..(band + 1) * side).step_by(step) {
            let [a, b] = [a.row(y), b.row(y)].map(|row| row.to_slice().unwrap_or_default());
            line.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum += value(*a, *b));
        }
        cells
            .iter_mut()
            .zip(line.chunks(side))
            .for_each(|(cell, columns)| *cell = columns.iter().sum());
    }
    sums / (side * side / step) as f32
}

fn quantile(mut values: Vec<f32>, share: f32) -> f32 {
    values.sort_by(f32::total_cmp);
    values.get((values.len() as f32 * share) as usize).copied().unwrap_or_default()
}

fn share(flags: impl ExactSizeIterator<Item = bool>) -> f32 {
    let all = flags.len().max(1);
    flags.filter(|flag| *flag).count() as f32 / all as f32
}

fn pixels(image: &GrayImage) -> Option<ArrayView2<'_, u8>> {
    ArrayView2::from_shape((image.height() as usize, image.width() as usize), image).ok()
}

impl PictureQuality {
    /// `before` is the last picture of the same kind. None for one too narrow to judge.
    pub fn of(image: &GrayImage, before: Option<&GrayImage>, is_keyframe: bool) -> Option<Self> {
        let all = pixels(image)?;
        let [height, width] = [all.nrows(), all.ncols()].map(|side| side.saturating_sub(LAGS[2]));
        if height.min(width) < CELL {
            return None;
        }
        let moved = |y: usize, x: usize| all.slice(s![y..y + height, x..x + width]);
        let [near, middle, far] = LAGS.map(|lag| {
            let half_square = |a: u8, b| f32::from(a.abs_diff(b)).powi(2) / 2.0;
            let energy = |other| means([moved(0, 0), other], [CELL, 2], half_square);
            energy(moved(0, lag)) + energy(moved(lag, 0))
        });
        let contrast = &far - &near;
        let edgy = quantile(contrast.iter().copied().collect(), 1.0 - EDGY_SHARE).max(f32::EPSILON);
        let rises = &middle - &near;
        let steepness =
            rises.iter().zip(&contrast).filter(|(_, c)| **c >= edgy).map(|(r, c)| r / c);
        let before = before.and_then(pixels).filter(|before| before.dim() == all.dim());
        let greys = means([all, all], [CELL, 4], |a, _| a.into());
        let repeats = before.map(|before| {
            let differences = means([all, before], [CELL, 2], |a, b| a.abs_diff(b).into());
            let exposed =
                differences.iter().zip(&greys).filter(|(_, grey)| EXPOSED.contains(*grey));
            let noisy: Vec<_> = exposed.map(|(difference, _)| *difference > SAME).collect();
            share(differences.iter().map(|difference| *difference > MOVED)) < CLOCK_SHARE
                && (!is_keyframe || share(noisy.into_iter()) < RECODED_SHARE)
        });
        let repeats =
            if is_keyframe { repeats.or(Some(false)) } else { repeats.filter(|yes| !yes) };
        Some(Self {
            brightness: quantile(greys.into_iter().collect(), 0.9),
            detail: share((far - middle).iter().map(|energy| *energy > DETAILED)),
            sharpness: quantile(steepness.collect(), 0.5),
            repeats,
            layout: Layout::of(all),
        })
    }
}

impl Layout {
    fn of(all: ArrayView2<u8>) -> Self {
        // The root gives an edge in shadow as much weight as one in the sun.
        let blocks = means([all, all], [BLOCK, 1], |a, _| a.into());
        Self(blocks.mapv(|grey| (grey.sqrt() * ROOT_SCALE).round() as u8))
    }

    /// The step from each block to the one on its right, and to the one below it.
    fn edges(&self) -> [Array2<f32>; 2] {
        let blocks = self.0.mapv(|root| f32::from(root) / ROOT_SCALE);
        let corner = blocks.slice(s![..-1, ..-1]);
        [&blocks.slice(s![..-1, 1..]) - &corner, &blocks.slice(s![1.., ..-1]) - &corner]
    }

    /// The share of tiles whose edges agree, of those that have edges in both pictures. None if
    /// too few have, or the pictures differ in shape.
    pub fn likeness(&self, other: &Self) -> Option<f32> {
        if self.0.dim() != other.0.dim() {
            return None;
        }
        let dot = |a: &[Array2<f32>; 2], b: &[Array2<f32>; 2]| {
            let [across, down] =
                [0, 1].map(|i| means([a[i].view(), b[i].view()], [BLOCKS_A_TILE, 1], |a, b| a * b));
            across + down
        };
        let (own, other) = (&self.edges(), &other.edges());
        let (shared, own, others) = (dot(own, other), dot(own, own), dot(other, other));
        let tiles = shared.iter().zip(own.iter().zip(&others));
        let agree: Vec<_> = tiles
            .filter(|(_, (own, others))| own.min(**others) > 0.01)
            // Infrared can turn dark to light, so the sign is left out.
            .map(|(shared, (own, others))| shared.abs() > 0.6 * (own * others).sqrt())
            .collect();
        (agree.len() >= FEWEST_TILES).then(|| share(agree.into_iter()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::{room, seeded};

    #[test]
    fn a_layout_survives_other_light_but_not_a_turn() {
        let layout = |image| PictureQuality::of(&image, None, true).unwrap().layout;
        let usual = layout(room(0, |grey| grey));
        assert_eq!(usual.likeness(&layout(room(0, |grey| 120 - grey / 3))), Some(1.0));
        assert!(usual.likeness(&layout(room(52, |grey| grey))).unwrap() < 0.2);
        assert_eq!(usual.likeness(&layout(room(0, |_| 90))), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

        #[test]
        fn any_picture_gives_finite_figures_and_repeats_itself(size in [1..120u32, 1..120u32], grain: u8) {
            let image = GrayImage::from_fn(size[0], size[1], |x, y| [((x * y) as u8).wrapping_mul(grain)].into());
            if let Some(view) = PictureQuality::of(&image, Some(&image), true) {
                prop_assert!((view.brightness + view.detail + view.sharpness).is_finite());
                prop_assert_eq!(view.repeats, Some(true));
                prop_assert!(view.layout.likeness(&view.layout).is_none_or(|likeness| likeness == 1.0));
            }
        }
    }
}
