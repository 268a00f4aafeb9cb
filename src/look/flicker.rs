//! A cheap map of where flame colours keep changing. It aims the close look, and decides nothing.

use std::time::Duration;

use image::RgbImage;

use crate::geometry::Rect;

const CELL_PIXELS: usize = 8;
/// One frame's change counts no more than this, so that steady flicker outranks a passing car.
const CAP: u8 = 48;
const AVERAGE_S: f32 = 1.5;
const WORTH_A_LOOK: f32 = 10.0;
/// A place waits at least this long for its next look.
const REST: Duration = Duration::from_secs(3);
/// Its claim then grows with the wait, up to this, so that a busy road can't take every look.
const LONGEST_CLAIM: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
struct Cell {
    flicker: f32,
    looked_at: Option<Duration>,
}

#[derive(Default)]
pub(super) struct FlickerMap {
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
        let share = 1.0 - (-at.saturating_sub(self.updated_at).as_secs_f32() / AVERAGE_S).exp();
        let (width, band) = (size[0], size[0] * CELL_PIXELS);
        let bands = heat.chunks(band).zip(self.heat.chunks(band));
        for ((now, before), cells) in bands.zip(self.cells.chunks_mut(width.div_ceil(CELL_PIXELS)))
        {
            let mut peaks = vec![0; width];
            for (now, before) in now.chunks(width).zip(before.chunks(width)) {
                for ((peak, now), before) in peaks.iter_mut().zip(now).zip(before) {
                    *peak = now.abs_diff(*before).max(*peak);
                }
            }
            for (cell, peaks) in cells.iter_mut().zip(peaks.chunks(CELL_PIXELS)) {
                let peak = peaks.iter().copied().fold(0, u8::max).min(CAP);
                cell.flicker += share * (f32::from(peak) - cell.flicker);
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
