//! Cuts the rows of a grey picture into runs of pixels, which the frozen check compares by hash.

use image::GrayImage;

const RUN_PIXELS: usize = 32;
type Run = [u8; RUN_PIXELS];

/// A run has contrast if its grey levels span this many. Flat runs recur in a live picture too.
const MIN_CONTRAST: u8 = 6;
/// A run has fine detail if this many of its pixels differ from the next one.
const MIN_DETAIL_STEPS: u8 = 24;
/// A run is text if its steps from pixel to pixel add up to this many grey levels. A camera draws
/// its captions without noise, so they recur in a live picture.
const TEXT_STEPS_SUM: u16 = 600;
/// Runs are left out in bands of this many rows around text, as its fringes recur too.
const TEXT_BAND_ROWS: usize = 8;

/// A picture's whole runs, in reading order.
pub(super) struct Runs<'a> {
    all: Vec<&'a Run>,
    pub hashes: Vec<u32>,
    per_row: usize,
}

impl<'a> Runs<'a> {
    pub fn of(image: &'a GrayImage) -> Self {
        let width = image.width() as usize;
        let rows = image.as_raw().chunks_exact(width.max(1));
        let all: Vec<_> = rows.flat_map(|row| row.as_chunks().0).collect();
        Self { hashes: all.iter().map(|run| hash(run)).collect(), all, per_row: width / RUN_PIXELS }
    }

    /// Whether run `n` is more than a flat area.
    pub fn has_contrast(&self, n: usize) -> bool {
        let greys = || self.all[n].iter().copied();
        greys().fold(0, u8::max) - greys().fold(u8::MAX, u8::min) >= MIN_CONTRAST
    }

    /// Whether run `n` shows fine detail of the scene, which sensor noise would alter.
    pub fn has_fine_detail(&self, n: usize) -> bool {
        let count: u8 = steps(self.all[n]).map(|step| u8::from(step > 0)).sum();
        count >= MIN_DETAIL_STEPS && !self.is_near_text(n)
    }

    fn is_near_text(&self, n: usize) -> bool {
        let band = TEXT_BAND_ROWS * self.per_row;
        let column = self.all[n - n % band + n % self.per_row..].iter().step_by(self.per_row);
        let is_text = |run: &&Run| steps(run).map(u16::from).sum::<u16>() >= TEXT_STEPS_SUM;
        column.take(TEXT_BAND_ROWS).any(is_text)
    }
}

/// A multiplicative hash. The standard library's hasher would take longer than the whole check.
fn hash(run: &Run) -> u32 {
    let mix = |hash: u64, word: &[u8; 8]| {
        (hash ^ u64::from_le_bytes(*word)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32)
    };
    run.as_chunks().0.iter().fold(0, mix) as u32
}

/// The difference between each pixel of `run` and the next.
fn steps(run: &Run) -> impl Iterator<Item = u8> {
    run.iter().zip(&run[1..]).map(|(a, b)| a.abs_diff(*b))
}
