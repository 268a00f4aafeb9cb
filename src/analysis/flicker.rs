//! A cheap map of where flame colours keep changing. It aims the close look, and decides nothing.

use std::time::Duration;

use image::RgbImage;

use crate::domain::geometry::Rect;

const CELL_PIXELS: usize = 8;
/// One frame's change counts no more than this, so that steady flicker outranks a passing car.
const CAP: u8 = 48;
const AVERAGE_S: f32 = 1.5;
/// However long since the frame before, one frame moves the average no more than this.
const LARGEST_SHARE: f32 = 0.3;
/// Each time this much hotter than usual, a place's flicker counts once more. Between two keyframes
/// everything on a road changes, but only a new flame is hot in both, where nothing was.
const NEW_HEAT: f32 = 24.0;
const USUAL_S: f32 = 20.0;
const WORTH_A_LOOK: f32 = 10.0;
/// A place waits at least this long for its next look.
const REST: Duration = Duration::from_secs(3);
/// Its claim then grows with the wait, up to this, so that a busy road can't take every look.
const LONGEST_CLAIM: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
struct Cell {
    flicker: f32,
    /// Its hottest pixel in the frame before.
    heat: u8,
    usual_heat: Option<f32>,
    looked_at: Option<Duration>,
}

#[derive(Default)]
pub struct FlickerMap {
    size: [usize; 2],
    heat: Vec<u8>,
    cells: Vec<Cell>,
    updated_at: Duration,
}

/// Bright and more red than blue, or burnt out to white as flames are under infrared.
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
        let [share, drift] =
            [AVERAGE_S, USUAL_S].map(|s| (1.0 - (-step / s).exp()).min(LARGEST_SHARE));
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
                let held =
                    f32::from(if cell.usual_heat.is_some() { heat.min(before) } else { heat });
                let usual = cell.usual_heat.get_or_insert(held);
                let flicker =
                    held.min(change.min(CAP).into()) * (1.0 + (held - *usual).max(0.0) / NEW_HEAT);
                *usual += drift * (held - *usual);
                cell.flicker += share * (flicker - cell.flicker);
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

    /// Whether something has begun to burn or glow, and not only to change.
    pub fn has_new_heat(&self) -> bool {
        self.cells.iter().any(|cell| cell.flicker > f32::from(CAP))
    }

    /// The point most in need of a look.
    pub fn aim(&self) -> Option<[f32; 2]> {
        let claim = |(index, cell): (usize, &Cell)| {
            let waited =
                cell.looked_at.map_or(LONGEST_CLAIM, |then| self.updated_at.saturating_sub(then));
            let claim = cell.flicker.powi(2) * waited.min(LONGEST_CLAIM).as_secs_f32();
            (cell.flicker >= WORTH_A_LOOK && waited >= REST).then_some((claim, index))
        };
        let best =
            self.cells.iter().enumerate().filter_map(claim).max_by(|a, b| a.0.total_cmp(&b.0));
        best.map(|(_, index)| self.centre(index))
    }

    pub fn mark_looked_at(&mut self, rect: Rect) {
        for index in 0..self.cells.len() {
            if rect.contains(self.centre(index)) {
                self.cells[index].looked_at = Some(self.updated_at);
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
        for glance in 0..8u8 {
            let mut image = RgbImage::new(100, 50);
            for x in 0..40 {
                image.put_pixel((2 * x + u32::from(glance)) % 80, 4, [255, 150, 0].into());
            }
            if glance >= 6 {
                image.put_pixel(92, 44, [190 + glance % 2 * 50, 150, 0].into());
            }
            assert!(!map.has_new_heat());
            map.update(Duration::from_secs(2) * glance.into(), &image);
        }
        assert!(map.has_new_heat() && map.aim() == Some([0.92, 0.88]));
    }

    #[test]
    fn each_flickering_place_gets_its_turn_and_a_steady_lamp_none() {
        let (mut map, mut aims) = (FlickerMap::default(), Vec::new());
        for frame in 0..100u8 {
            let mut image = RgbImage::new(100, 50);
            for (x, red) in [(12, 255), (52, 150 + frame % 2 * 99), (98, 200 + frame % 2 * 25)] {
                image.put_pixel(x, 20, [red, 150, 0].into());
            }
            map.update(Duration::from_millis(200) * frame.into(), &image);
            if let Some(point) = map.aim() {
                map.mark_looked_at(Rect::around(point, [0.1, 0.1]));
                aims.push((point[0] * 100.0).round());
            }
        }
        let count = |x| aims.iter().filter(|aim| **aim == x).count();
        assert_eq!([count(52.0), count(100.0), aims.len()], [7, 7, 14]);
    }
}
