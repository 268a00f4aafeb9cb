//! The check behind the `frozen` fault: whether a camera is sending the same picture again.
//!
//! The keyframes of a live camera differ by sensor noise, even in a still room, while those of a
//! frozen one differ only by being encoded again. `rules/tamper.rs` turns the result into a fault.

use ndarray::{Array2, ArrayView2};

use super::cells::{CELL_PIXELS, cell_means, share_true};

/// A cell is noisy if it differs from the earlier picture by more than this many grey levels on
/// average. Encoding one picture twice stays below this, and the faintest sensor noise gives three
/// times as much.
const NOISE_LEVEL: f32 = 0.2;
/// A live keyframe has noise in at least this share of its well-exposed cells.
const MIN_NOISY_SHARE: f32 = 0.3;
/// A cell shows motion if it differs by more than this many grey levels on average, which encoding
/// alone never causes.
const MOTION_LEVEL: f32 = 3.0;
/// A clock in the picture keeps running while the video is frozen. Its digits cover less than this
/// share of the cells, so that much motion is ignored.
const CLOCK_SHARE: f32 = 0.06;
/// The grey levels of a well-exposed cell. Black and overexposed cells have no noise to measure.
const WELL_EXPOSED: std::ops::Range<f32> = 12.0..245.0;

/// Whether the picture `now` repeats `before`. `greys` is the mean grey level of each cell of `now`.
///
/// A keyframe always gives an answer. Any other frame gives `Some(false)` if it shows motion, and
/// otherwise None, because encoders leave the noise out of such frames in any still scene.
pub(super) fn repeats(
    now: ArrayView2<u8>,
    before: Option<ArrayView2<u8>>,
    greys: &Array2<f32>,
    is_keyframe: bool,
) -> Option<bool> {
    let Some(before) = before.filter(|before| before.dim() == now.dim()) else {
        return is_keyframe.then_some(false);
    };
    let differences =
        cell_means([now.view(), before.view()], [CELL_PIXELS, 2], |a, b| a.abs_diff(b).into());
    if share_true(differences.iter().map(|difference| *difference > MOTION_LEVEL)) >= CLOCK_SHARE {
        return Some(false);
    }
    let exposed = differences.iter().zip(greys).filter(|(_, grey)| WELL_EXPOSED.contains(*grey));
    let noisy: Vec<_> = exposed.map(|(difference, _)| *difference > NOISE_LEVEL).collect();
    is_keyframe.then(|| share_true(noisy.into_iter()) < MIN_NOISY_SHARE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_keyframe_without_noise_or_motion_repeats() {
        let before = Array2::from_elem((48, 48), 100u8);
        let greys = Array2::from_elem((2, 2), 100.0);
        let keyframe_and_other = |difference: u8| {
            let now = &before + difference;
            [true, false].map(|is_key| repeats(now.view(), Some(before.view()), &greys, is_key))
        };
        assert_eq!(keyframe_and_other(0), [Some(true), None]);
        assert_eq!(keyframe_and_other(1), [Some(false), None]);
        assert_eq!(keyframe_and_other(9), [Some(false), Some(false)]);
        let first = [true, false].map(|is_key| repeats(before.view(), None, &greys, is_key));
        assert_eq!(first, [Some(false), None]);
    }
}
