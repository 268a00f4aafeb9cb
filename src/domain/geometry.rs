//! Rectangles in a picture. Coordinates are fractions of the upright picture: x runs from 0 at the
//! left to 1 at the right, and y from 0 at the top to 1 at the bottom.

use serde::{Deserialize, Serialize};

/// A rectangle that lies within the picture and has an area: left, top, right and bottom.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "[f32; 4]")]
pub struct Rect([f32; 4]);

impl Rect {
    pub const WHOLE: Self = Self([0.0, 0.0, 1.0, 1.0]);

    /// The rectangle with these edges, cut to the picture. None if no area is left.
    pub fn new(left: f32, top: f32, right: f32, bottom: f32) -> Option<Self> {
        let rect = Self([left, top, right, bottom].map(|edge| edge.clamp(0.0, 1.0)));
        (left < right && rect.area() > 0.0).then_some(rect)
    }

    /// A box of this width and height, as near to `centre` as the picture's edges allow.
    pub fn around(centre: [f32; 2], size: [f32; 2]) -> Self {
        let [left, top] = [0, 1].map(|i| (centre[i] - size[i] / 2.0).min(1.0 - size[i]).max(0.0));
        Self::new(left, top, left + size[0], top + size[1]).unwrap_or(Self::WHOLE)
    }

    /// Converts this rectangle from fractions of `window` to fractions of the whole picture.
    pub fn out_of(self, window: Self) -> Option<Self> {
        let edge = |i: usize| window.0[i % 2] + self.0[i] * window.size()[i % 2];
        Self::new(edge(0), edge(1), edge(2), edge(3))
    }

    /// Left, top, right and bottom.
    pub fn edges(self) -> [f32; 4] {
        self.0
    }

    pub fn centre(self) -> [f32; 2] {
        [0, 1].map(|i| (self.0[i] + self.0[i + 2]) / 2.0)
    }

    /// Width and height.
    pub fn size(self) -> [f32; 2] {
        [0, 1].map(|i| self.0[i + 2] - self.0[i])
    }

    pub fn area(self) -> f32 {
        self.size().iter().product()
    }

    pub fn contains(self, point: [f32; 2]) -> bool {
        (0..2).all(|i| (self.0[i]..=self.0[i + 2]).contains(&point[i]))
    }

    pub fn shared_area(self, other: Self) -> f32 {
        let span = |axis: usize| {
            (self.0[axis + 2].min(other.0[axis + 2]) - self.0[axis].max(other.0[axis])).max(0.0)
        };
        span(0) * span(1)
    }

    /// Intersection over union.
    pub fn iou(self, other: Self) -> f32 {
        let shared = self.shared_area(other);
        shared / (self.area() + other.area() - shared)
    }

    /// The share of the smaller rectangle's area that lies inside the larger one.
    pub fn overlap(self, other: Self) -> f32 {
        self.shared_area(other) / self.area().min(other.area())
    }

    /// This box with `margin` added on every side.
    pub fn grown(self, margin: f32) -> Self {
        let [left, top, right, bottom] = self.0;
        Self::new(left - margin, top - margin, right + margin, bottom + margin).unwrap_or(self)
    }

    /// Moves each edge `share` of the way to the same edge of `target`.
    pub fn toward(self, target: Self, share: f32) -> Self {
        let edge = |i: usize| self.0[i] + (target.0[i] - self.0[i]) * share;
        Self::new(edge(0), edge(1), edge(2), edge(3)).unwrap_or(target)
    }
}

impl TryFrom<[f32; 4]> for Rect {
    type Error = &'static str;

    fn try_from([left, top, right, bottom]: [f32; 4]) -> Result<Self, Self::Error> {
        Self::new(left, top, right, bottom).ok_or("a box with no area")
    }
}

/// Rounds to six decimals for JSON output, which is finer than a pixel and short enough to read.
pub fn rounded(value: f32) -> f64 {
    (f64::from(value) * 1e6).round() / 1e6
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::{any_rect, rect, seeded};

    #[test]
    fn known_overlaps() {
        let (half, quarter) = (rect(0.0, 0.0, 0.5, 1.0), rect(0.0, 0.0, 0.5, 0.5));
        assert_eq!(half.iou(quarter), 0.5);
        assert_eq!(half.overlap(quarter), 1.0);
        assert_eq!(quarter.iou(rect(0.6, 0.6, 1.0, 1.0)), 0.0);
    }

    #[test]
    fn a_box_is_cut_to_the_picture() {
        assert_eq!(rect(-1.0, 0.5, 0.5, 2.0).edges(), [0.0, 0.5, 0.5, 1.0]);
        assert_eq!(Rect::new(1.1, 0.0, 1.2, 1.0), None);
        assert_eq!(Rect::new(0.5, 0.5, 0.2, 0.2), None);
    }

    #[test]
    fn a_window_keeps_its_size_at_the_edge_and_maps_its_boxes_out() {
        let window = Rect::around([1.0, 0.5], [0.25, 0.5]);
        assert_eq!(window.edges(), [0.75, 0.25, 1.0, 0.75]);
        assert_eq!(rect(0.5, 0.0, 1.0, 0.5).out_of(window), Some(rect(0.875, 0.25, 1.0, 0.5)));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_four_numbers_give_a_valid_box_or_none(
            edges in prop::array::uniform4(prop_oneof![prop::num::f32::ANY, -0.5..1.5f32]),
        ) {
            if let Some(rect) = Rect::new(edges[0], edges[1], edges[2], edges[3]) {
                let [left, top, right, bottom] = rect.edges();
                prop_assert!(0.0 <= left && left < right && right <= 1.0);
                prop_assert!(0.0 <= top && top < bottom && bottom <= 1.0);
            }
        }

        #[test]
        fn iou_is_symmetric_and_at_most_the_overlap(a in any_rect(), b in any_rect()) {
            prop_assert_eq!(a.iou(b), b.iou(a));
            prop_assert!(0.0 <= a.iou(b) && a.iou(b) <= a.overlap(b) + 1e-5);
            prop_assert!(a.overlap(b) <= 1.0);
            prop_assert_eq!(a.overlap(a.grown(0.1)), 1.0);
        }
    }
}
