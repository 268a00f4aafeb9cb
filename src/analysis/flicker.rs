//! A cheap map of where flame colours flicker in the picture. The map chooses where the close look
//! goes next, and proposes the place that flickers most to the verifier.
//! "Heat" here is how flame-coloured a pixel is, and not a temperature.

use std::time::Duration;

use image::RgbImage;

use crate::domain::geometry::Rect;

const CELL_PIXELS: usize = 8;
/// A change in heat between two frames counts as this much at most, so that steady flicker scores
/// higher than a car that passes once.
const MAX_CHANGE: u8 = 48;
/// The time constant of each cell's moving average of flicker, in seconds.
const FLICKER_AVERAGE_S: f32 = 1.5;
/// The most weight that one frame has in a moving average, however long ago the last frame was.
const MAX_FRAME_WEIGHT: f32 = 0.3;
/// A cell's flicker is multiplied by 2 when its heat is this far above its usual heat, by 3 at
/// twice as far, and so on. Between two keyframes everything on a road changes, but only a new
/// flame is hot in both frames at a place that is usually not.
const NEW_HEAT: f32 = 24.0;
/// The time constant of each cell's moving average of heat, in seconds.
const USUAL_HEAT_AVERAGE_S: f32 = 20.0;
/// A cell with less flicker than this gets no close look.
const MIN_FLICKER: f32 = 10.0;
/// The place that flickers most is proposed from this much flicker. Its box takes in the
/// neighbouring cells with this share of that flicker.
const PROPOSED_FLICKER: f32 = 22.0;
const NEIGHBOUR_SHARE: f32 = 0.5;
/// A cell that has had a close look waits at least this long for the next.
const MIN_WAIT: Duration = Duration::from_secs(3);
/// A cell's priority grows with the time since its last close look, up to this much time, so that a
/// busy road can't take every close look from a small flame.
const MAX_COUNTED_WAIT: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
struct Cell {
    /// The moving average of how much the cell's heat changes from frame to frame.
    flicker: f32,
    /// The heat of the cell's hottest pixel in the last frame.
    heat: u8,
    usual_heat: Option<f32>,
    /// When a close look last covered the cell.
    searched_at: Option<Duration>,
}

#[derive(Default)]
pub struct FlickerMap {
    size: [usize; 2],
    /// The heat of each pixel in the last frame.
    heat: Vec<u8>,
    cells: Vec<Cell>,
    updated_at: Duration,
}

/// How flame-coloured a pixel is. High if the pixel is bright and more red than blue, or if it is
/// overexposed to white, as flames are under infrared.
fn heat([red, _, blue]: &[u8; 3]) -> u8 {
    let warm = red.saturating_sub(100).min(red.saturating_sub(*blue).saturating_mul(2));
    warm.max(red.saturating_sub(230) * 2)
}

impl FlickerMap {
    pub fn update(&mut self, at: Duration, image: &RgbImage) {
        let size = [image.width() as usize, image.height() as usize];
        let heat: Vec<u8> = image.as_chunks().0.iter().map(heat).collect();
        if size != self.size {
            let cells =
                vec![Cell::default(); size.iter().map(|s| s.div_ceil(CELL_PIXELS)).product()];
            *self = Self { size, heat, cells, updated_at: at };
            return;
        }
        let step = at.saturating_sub(self.updated_at).as_secs_f32();
        let [flicker_weight, usual_weight] = [FLICKER_AVERAGE_S, USUAL_HEAT_AVERAGE_S]
            .map(|s| (1.0 - (-step / s).exp()).min(MAX_FRAME_WEIGHT));
        let (width, band) = (size[0], size[0] * CELL_PIXELS);
        let bands = heat.chunks(band).zip(self.heat.chunks(band));
        for ((now, before), cells) in bands.zip(self.cells.chunks_mut(width.div_ceil(CELL_PIXELS)))
        {
            let (mut changes, mut hottest) = (vec![0; width], vec![0; width]);
            for (now, before) in now.chunks(width).zip(before.chunks(width)) {
                for (((change, hottest), now), before) in
                    changes.iter_mut().zip(&mut hottest).zip(now).zip(before)
                {
                    (*change, *hottest) =
                        (now.abs_diff(*before).max(*change), (*now).max(*hottest));
                }
            }
            let peak = |columns: &[u8]| columns.iter().copied().fold(0, u8::max);
            let peaks =
                changes.chunks(CELL_PIXELS).map(peak).zip(hottest.chunks(CELL_PIXELS).map(peak));
            for (cell, (change, heat)) in cells.iter_mut().zip(peaks) {
                let before = std::mem::replace(&mut cell.heat, heat);
                let lasting_heat =
                    f32::from(if cell.usual_heat.is_some() { heat.min(before) } else { heat });
                let usual = cell.usual_heat.get_or_insert(lasting_heat);
                let flicker = lasting_heat.min(change.min(MAX_CHANGE).into())
                    * (1.0 + (lasting_heat - *usual).max(0.0) / NEW_HEAT);
                *usual += usual_weight * (lasting_heat - *usual);
                cell.flicker += flicker_weight * (flicker - cell.flicker);
            }
        }
        (self.heat, self.updated_at) = (heat, at);
    }

    fn centre(&self, index: usize) -> [f32; 2] {
        let columns = self.size[0].div_ceil(CELL_PIXELS);
        let cell = [index % columns, index / columns];
        [0, 1]
            .map(|i| (((cell[i] as f32 + 0.5) * CELL_PIXELS as f32) / self.size[i] as f32).min(1.0))
    }

    /// Whether some cell flickers and is also hotter than usual, as where a flame has just
    /// appeared. Only the [`NEW_HEAT`] factor can raise a cell's flicker above [`MAX_CHANGE`].
    pub fn has_new_heat(&self) -> bool {
        self.cells.iter().any(|cell| cell.flicker > f32::from(MAX_CHANGE))
    }

    /// The point that should get the next close look, in fractions of the picture. None if no cell
    /// both flickers enough and has waited long enough.
    pub fn next_point(&self) -> Option<[f32; 2]> {
        let priority = |(index, cell): (usize, &Cell)| {
            let waited = cell
                .searched_at
                .map_or(MAX_COUNTED_WAIT, |then| self.updated_at.saturating_sub(then));
            let priority = cell.flicker.powi(2) * waited.min(MAX_COUNTED_WAIT).as_secs_f32();
            (cell.flicker >= MIN_FLICKER && waited >= MIN_WAIT).then_some((priority, index))
        };
        let best =
            self.cells.iter().enumerate().filter_map(priority).max_by(|a, b| a.0.total_cmp(&b.0));
        best.map(|(_, index)| self.centre(index))
    }

    /// The box of the touching cells around the one that flickers most. None if no cell outside
    /// the masks flickers enough.
    pub fn strongest_place(&self, is_masked: impl Fn([f32; 2]) -> bool) -> Option<Rect> {
        let columns = self.size[0].div_ceil(CELL_PIXELS);
        let flicker = |index: &usize| self.cells[*index].flicker;
        let is_proposed =
            |index: &usize| flicker(index) >= PROPOSED_FLICKER && !is_masked(self.centre(*index));
        let proposed = (0..self.cells.len()).filter(is_proposed);
        let mut place = vec![proposed.max_by(|a, b| flicker(a).total_cmp(&flicker(b)))?];
        let mut is_left = Vec::from_iter(
            self.cells.iter().map(|cell| cell.flicker >= NEIGHBOUR_SHARE * PROPOSED_FLICKER),
        );
        let mut visited = 0;
        while let Some(&index) = place.get(visited) {
            let beside = [index.wrapping_sub(1), index + 1]
                .into_iter()
                .filter(|other| other / columns == index / columns);
            let touching = beside.chain([index.wrapping_sub(columns), index + columns]);
            place.extend(
                touching.filter(|other| is_left.get_mut(*other).is_some_and(std::mem::take)),
            );
            visited += 1;
        }
        let half_cell = self.size.map(|side| CELL_PIXELS as f32 / side as f32 / 2.0);
        let [[left, right], [top, bottom]] = [0, 1].map(|axis| {
            let centres = place.iter().map(|index| self.centre(*index)[axis]);
            [
                centres.clone().fold(1.0, f32::min) - half_cell[axis],
                centres.fold(0.0, f32::max) + half_cell[axis],
            ]
        });
        Rect::new(left, top, right, bottom)
    }

    /// Records that `rect` has just been searched for flames, so that other places come first.
    pub fn mark_searched(&mut self, rect: Rect) {
        for index in 0..self.cells.len() {
            if rect.contains(self.centre(index)) {
                self.cells[index].searched_at = Some(self.updated_at);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn between_keyframes_a_new_flame_outranks_the_traffic() {
        let mut map = FlickerMap::default();
        for keyframe in 0..8u8 {
            let mut image = RgbImage::new(100, 50);
            for x in 0..40 {
                image.put_pixel((2 * x + u32::from(keyframe)) % 80, 4, [255, 150, 0].into());
            }
            if keyframe >= 6 {
                image.put_pixel(92, 44, [190 + keyframe % 2 * 50, 150, 0].into());
            }
            assert!(!map.has_new_heat());
            map.update(Duration::from_secs(2) * keyframe.into(), &image);
        }
        assert!(map.has_new_heat() && map.next_point() == Some([0.92, 0.88]));
    }

    #[test]
    fn a_white_place_that_flickers_is_proposed_and_a_steady_one_is_not() {
        let proposal = |flickers: bool| {
            let mut map = FlickerMap::default();
            for frame in 0..20 {
                let is_lit = |x: u32, y: u32| !flickers || (x + y + frame).is_multiple_of(2);
                let image = RgbImage::from_fn(80, 80, |x, y| {
                    [if (16..32).contains(&x) && (40..64).contains(&y) && is_lit(x, y) {
                        255
                    } else {
                        60
                    }; 3]
                        .into()
                });
                map.update(Duration::from_millis(200) * frame, &image);
            }
            map.strongest_place(|_| false)
                .map(|rect| rect.edges().map(|edge| (edge * 80.0).round()))
        };
        assert_eq!([proposal(true), proposal(false)], [Some([16.0, 40.0, 32.0, 64.0]), None]);
    }

    #[test]
    fn each_flickering_place_gets_its_turn_and_a_steady_lamp_none() {
        let (mut map, mut points) = (FlickerMap::default(), Vec::new());
        for frame in 0..100u8 {
            let mut image = RgbImage::new(100, 50);
            for (x, red) in [(12, 255), (52, 150 + frame % 2 * 99), (98, 200 + frame % 2 * 25)] {
                image.put_pixel(x, 20, [red, 150, 0].into());
            }
            map.update(Duration::from_millis(200) * frame.into(), &image);
            if let Some(point) = map.next_point() {
                map.mark_searched(Rect::around(point, [0.1, 0.1]));
                points.push((point[0] * 100.0).round());
            }
        }
        let count = |x| points.iter().filter(|point| **point == x).count();
        assert_eq!([count(52.0), count(100.0), points.len()], [7, 7, 14]);
    }
}
