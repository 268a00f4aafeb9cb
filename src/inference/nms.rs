//! Non-maximum suppression (NMS): of the overlapping boxes of one class, only the most confident is
//! kept.

use crate::domain::detection::Detection;

/// The most detections in one picture, which bounds the work whatever the model outputs.
const MAX_DETECTIONS: usize = 300;

/// The boxes as the model gives them, often several on one object.
pub struct RawBoxes {
    pub(super) boxes: Vec<Detection>,
    pub(super) iou_threshold: f32,
}

impl RawBoxes {
    /// One box for each object, most confident first.
    pub fn apply_nms(self) -> Vec<Detection> {
        suppress(self.boxes, self.iou_threshold)
    }
}

/// Two boxes of one class are taken to show the same object if their intersection over union is
/// above `iou_threshold`.
fn suppress(mut candidates: Vec<Detection>, iou_threshold: f32) -> Vec<Detection> {
    candidates.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    let mut kept: Vec<Detection> = Vec::new();
    for candidate in candidates {
        let repeats = |better: &Detection| {
            better.class == candidate.class && better.rect.iou(candidate.rect) > iou_threshold
        };
        if kept.len() < MAX_DETECTIONS && !kept.iter().any(repeats) {
            kept.push(candidate);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::detection::Class;
    use crate::domain::testing::{any_rect, seeded};

    fn any_detection() -> impl Strategy<Value = Detection> {
        (prop::sample::select(&Class::ALL), 0.0..1.0f32, any_rect())
            .prop_map(|(class, confidence, rect)| Detection { class, confidence, rect })
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_box_is_kept_unless_a_better_kept_one_repeats_it(
            candidates in prop::collection::vec(any_detection(), 0..80),
        ) {
            let kept = suppress(candidates.clone(), 0.7);
            prop_assert!(kept.is_sorted_by(|a, b| a.confidence >= b.confidence));
            for one in &candidates {
                let beaten = kept.iter().any(|other| {
                    other.class == one.class
                        && other.confidence > one.confidence
                        && other.rect.iou(one.rect) > 0.7
                });
                prop_assert_eq!(kept.contains(one), !beaten);
            }
        }
    }
}
