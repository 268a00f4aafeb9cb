//! Compares the present frame with one from minutes ago, because smoke indoors can grow too slowly
//! to differ from a few seconds ago.

use std::collections::VecDeque;
use std::time::Duration;

use image::GrayImage;

use super::change::Patch;
use crate::domain::geometry::Rect;

/// A frame is kept this often, and this many are kept, so the oldest is three to four minutes old.
const KEEP_EVERY: Duration = Duration::from_secs(60);
const KEPT_FRAMES: usize = 4;
/// A frame younger than this shows nothing that the last few seconds don't.
const MIN_AGE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct SlowChange(VecDeque<(Duration, GrayImage)>);

impl SlowChange {
    pub fn note_frame(&mut self, at: Duration, image: &GrayImage) {
        self.0.retain(|(_, old)| old.dimensions() == image.dimensions());
        if self.0.back().is_none_or(|(then, _)| at >= *then + KEEP_EVERY) {
            self.0.drain(..self.0.len().saturating_sub(KEPT_FRAMES - 1));
            self.0.push_back((at, image.clone()));
        }
    }

    /// How much the content of `rect` differs from minutes ago, as a share of its contrast.
    pub fn change(&self, at: Duration, present: &GrayImage, rect: Rect) -> Option<f32> {
        let (_, oldest) = self.0.front().filter(|(then, _)| at >= *then + MIN_AGE)?;
        Some(Patch::new(present, rect).change_from(oldest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::testing::room;

    #[test]
    fn a_change_shows_for_three_to_four_minutes() {
        let (mut slow, [before, after]) =
            (SlowChange::default(), [0, 52].map(|pan| room(pan, |grey| grey)));
        let changed = (0..600).step_by(10).filter(|&second| {
            let (at, image) =
                (Duration::from_secs(second), if second < 100 { &before } else { &after });
            slow.note_frame(at, image);
            slow.change(at, image, Rect::WHOLE).is_some_and(|change| change > 0.1)
        });
        assert_eq!(Vec::from_iter(changed), Vec::from_iter((100..300).step_by(10)));
    }
}
