//! Measures how much the content of a detection's box has changed shape since an earlier frame.
//! Flame and smoke never keep their shape. A lamp or a poster does, though the camera may shake or
//! zoom and the light may dim. So any difference that a shift, a zoom, or new brightness and
//! contrast can explain is removed, and what remains is the change.

use image::GrayImage;
use ndarray::{Array2, ArrayView2, s};

use crate::domain::geometry::Rect;

/// A box is averaged into a grid with this many cells on each side, which removes noise and
/// compression artefacts.
const CELLS_PER_SIDE: std::ops::RangeInclusive<usize> = 6..=20;
/// The preferred side of a cell, in pixels. A large box gets larger cells.
const CELL_PIXELS: f32 = 2.0;
/// The largest shift that is searched, in cells.
const MAX_SHIFT: usize = 2;
/// The cells added around the box: enough for the largest shift, and one more for gradients.
const MARGIN: usize = MAX_SHIFT + 1;
/// The change is this quantile of the cells' differences. At least a third of the box must change,
/// so that someone who walks past one corner adds nothing.
const CHANGE_QUANTILE: f32 = 2.0 / 3.0;
/// The difference is divided by the box's contrast plus this many grey levels, so that noise on a
/// flat wall does not count as a large change.
const CONTRAST_FLOOR: f32 = 8.0;

/// The content of a box in the present frame, averaged into cells.
pub(super) struct Patch {
    /// The boundaries of the grid's columns and of its rows, in pixels, margins included.
    edges: [Vec<isize>; 2],
    /// The grey level of each cell inside the box, minus the mean of all of them.
    cells: Array2<f32>,
}

impl Patch {
    pub fn new(image: &GrayImage, rect: Rect) -> Self {
        let edges = [0, 1].map(|axis| {
            let pixels = [image.width(), image.height()][axis] as f32;
            let (centre, length) = (rect.centre()[axis] * pixels, rect.size()[axis] * pixels);
            let count = ((length / CELL_PIXELS) as usize)
                .clamp(*CELLS_PER_SIDE.start(), *CELLS_PER_SIDE.end());
            let (step, all) = ((length / count as f32).max(1.0), count + 2 * MARGIN);
            (0..=all)
                .map(|n| (centre + (n as f32 - all as f32 / 2.0) * step).floor() as isize)
                .collect()
        });
        let cells = minus_mean(inner(&average(image, &edges), [MARGIN; 2]));
        Self { edges, cells }
    }

    /// How much the box differs from the same place in `earlier`, as a share of the box's contrast.
    pub fn change_from(&self, earlier: &GrayImage) -> f32 {
        let old = average(earlier, &self.edges);
        // Find the shift, in whole cells, at which the earlier frame matches best.
        let likeness = |corner| {
            let shifted = minus_mean(inner(&old, corner));
            dot(&shifted, &self.cells) / (dot(&shifted, &shifted) + 1e-3).sqrt()
        };
        let shifts = (1..2 * MARGIN).flat_map(|y| (1..2 * MARGIN).map(move |x| [y, x]));
        let best = shifts.map(|at| (likeness(at), at)).max_by(|a, b| a.0.total_cmp(&b.0));
        let [y, x] = best.map_or([MARGIN; 2], |(_, at)| at);

        // A shift of less than a cell, or a slight zoom, changes each cell in proportion to the
        // picture's gradients there. Fitting the gradients therefore removes both.
        let across = &inner(&old, [y, x + 1]) - &inner(&old, [y, x - 1]);
        let down = &inner(&old, [y + 1, x]) - &inner(&old, [y - 1, x]);
        let zoom = Array2::from_shape_fn(across.dim(), |at| {
            at.1 as f32 * across[at] + at.0 as f32 * down[at]
        });
        let causes = [inner(&old, [y, x]), across.view(), down.view(), zoom.view()].map(minus_mean);
        let mut residuals: Vec<f32> =
            residual(self.cells.clone(), causes).iter().map(|v| v.abs()).collect();
        let rank = (residuals.len() as f32 * CHANGE_QUANTILE) as usize;
        *residuals.select_nth_unstable_by(rank, f32::total_cmp).1
            / (self.cells.std(0.0) + CONTRAST_FLOOR)
    }
}

/// The mean grey level of each cell. A cell outside the picture takes the nearest edge pixels.
fn average(image: &GrayImage, [columns, rows]: &[Vec<isize>; 2]) -> Array2<f32> {
    let (width, pixels) = (image.width() as usize, image.as_raw());
    let span = |edges: &[isize], n: usize, limit: u32| {
        let start = edges[n].clamp(0, limit as isize - 1);
        start as usize..edges[n + 1].clamp(start + 1, limit as isize) as usize
    };
    Array2::from_shape_fn((rows.len() - 1, columns.len() - 1), |(row, column)| {
        let (ys, xs) = (span(rows, row, image.height()), span(columns, column, image.width()));
        let count = ys.len() * xs.len();
        let line =
            |y: usize| pixels[y * width..][xs.clone()].iter().map(|v| u32::from(*v)).sum::<u32>();
        ys.map(line).sum::<u32>() as f32 / count as f32
    })
}

/// The part of `grid` that is as large as the box, and starts at row `y` and column `x`.
fn inner(grid: &Array2<f32>, [y, x]: [usize; 2]) -> ArrayView2<'_, f32> {
    grid.slice(s![y..y + grid.nrows() - 2 * MARGIN, x..x + grid.ncols() - 2 * MARGIN])
}

fn minus_mean(cells: ArrayView2<f32>) -> Array2<f32> {
    &cells - cells.mean().unwrap_or_default()
}

fn dot(a: &Array2<f32>, b: &Array2<f32>) -> f32 {
    a.flatten().dot(&b.flatten())
}

/// What is left of `values` after the best least-squares fit of `causes` is subtracted. Uses
/// Gram-Schmidt orthogonalisation.
fn residual(mut values: Array2<f32>, mut causes: [Array2<f32>; 4]) -> Array2<f32> {
    let mut waiting = &mut causes[..];
    while let [cause, later @ ..] = waiting {
        let energy = dot(cause, cause) + 1e-3;
        for other in later.iter_mut().chain([&mut values]) {
            let explained = dot(cause, other) / energy;
            other.scaled_add(-explained, cause);
        }
        waiting = later;
    }
    values
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::{any_rect, rect, seeded};

    fn draw(shade: impl Fn(f32, f32) -> f32) -> GrayImage {
        GrayImage::from_fn(120, 90, |x, y| [shade(x as f32, y as f32) as u8].into())
    }

    fn poster(x: f32, y: f32) -> f32 {
        110.0 + 50.0 * (x / 7.0).sin() * (y / 5.0).cos() + 30.0 * ((x + y) / 11.0).sin()
    }

    fn change(now: impl Fn(f32, f32) -> f32) -> f32 {
        Patch::new(&draw(now), rect(0.25, 0.2, 0.75, 0.8)).change_from(&draw(poster))
    }

    #[test]
    fn a_new_shape_is_change_but_a_passer_by_is_not() {
        assert!(change(|x, y| poster(x + 8.0 * (y / 6.0).sin(), y)) > 0.3);
        assert!(change(|x, y| if x < 36.0 && y > 60.0 { 60.0 } else { poster(x, y) }) < 0.04);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn shake_zoom_and_light_are_no_change(
            shift in [-5.0..5.0f32, -5.0..5.0f32],
            zoom in 0.98..1.02f32,
            gain in 0.4..1.2f32,
            offset in 0.0..20.0f32,
        ) {
            let moved = |x, y| poster(60.0 + (x - 60.0) * zoom + shift[0], 45.0 + (y - 45.0) * zoom + shift[1]);
            let change = change(|x, y| gain * moved(x, y) + offset);
            prop_assert!(change < 0.06, "{change}");
        }

        #[test]
        fn any_box_on_any_picture_has_a_finite_change(rect in any_rect(), size in [1..40u32, 1..40u32], flat: u8) {
            let earlier = GrayImage::from_pixel(size[0], size[1], [flat].into());
            let now = GrayImage::from_fn(size[0], size[1], |x, y| [(x * y * 37) as u8].into());
            prop_assert!((0.0..9.0).contains(&Patch::new(&now, rect).change_from(&earlier)));
        }
    }
}
