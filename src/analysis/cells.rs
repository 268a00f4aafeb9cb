//! Statistics over square cells of a grey picture, shared by the picture quality measurements.

use image::GrayImage;
use ndarray::{Array2, ArrayView2};

/// The side of a cell, in pixels. Measuring cell by cell means that a caption or a clock in the
/// picture affects only a few cells.
pub(super) const CELL_PIXELS: usize = 24;

/// For each whole cell of `side` × `side` pixels, the mean of `value(a, b)` over the pixels of the
/// two pictures. Only one row in `step` is read, to save time. Rows are summed as slices, which is
/// several times faster than as ndarray views.
pub(super) fn cell_means<T: Copy>(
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

/// The value that `share` of `values` lie below. 0 if there are none.
pub(super) fn quantile(mut values: Vec<f32>, share: f32) -> f32 {
    values.sort_by(f32::total_cmp);
    values.get((values.len() as f32 * share) as usize).copied().unwrap_or_default()
}

/// The share of `flags` that are true. 0 if there are none.
pub(super) fn share_true(flags: impl ExactSizeIterator<Item = bool>) -> f32 {
    let all = flags.len().max(1);
    flags.filter(|flag| *flag).count() as f32 / all as f32
}

pub(super) fn pixels(image: &GrayImage) -> Option<ArrayView2<'_, u8>> {
    ArrayView2::from_shape((image.height() as usize, image.width() as usize), image).ok()
}
