//! The outlines of zones. Corners are in fractions of the upright picture, from 0 to 1.

use geo::algorithm::validation::InvalidPolygon;
use geo::{Area, BooleanOps, RemoveRepeatedPoints, Validation};

use crate::domain::geometry::Rect;

const MAX_CORNERS: usize = 100;

/// Why corners make no valid outline. Each message reads on from the outline's name.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PolygonError {
    #[error("has more than {MAX_CORNERS} corners; draw it with fewer")]
    TooManyCorners,
    #[error("has corner {0} outside the picture; x and y run from 0 to 1, and are not pixels")]
    OutOfRange(usize),
    #[error("encloses nothing; give at least three corners that are not on one line")]
    Empty,
    #[error("crosses or touches itself; list the corners in order around the outline")]
    SelfCrossing,
}

/// An outline that lies within the picture, has an area, and does not cross itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Polygon(geo::Polygon);

impl Polygon {
    pub fn new(corners: Vec<[f64; 2]>) -> Result<Self, PolygonError> {
        if corners.len() > MAX_CORNERS {
            return Err(PolygonError::TooManyCorners);
        }
        let inside = |corner: &[f64; 2]| corner.iter().all(|value| (0.0..=1.0).contains(value));
        if let Some(index) = corners.iter().position(|corner| !inside(corner)) {
            return Err(PolygonError::OutOfRange(index + 1));
        }
        let outline = geo::Polygon::new(corners.into(), Vec::new()).remove_repeated_points();
        let is_triangle = outline.exterior().0.len() <= 4;
        match outline.check_validation() {
            Err(InvalidPolygon::SelfIntersection(_)) if !is_triangle => {
                Err(PolygonError::SelfCrossing)
            }
            Ok(()) if outline.unsigned_area() > 0.0 => Ok(Self(outline)),
            _ => Err(PolygonError::Empty),
        }
    }

    /// The corners in order, with the first repeated at the end.
    pub fn corners(&self) -> impl Iterator<Item = [f32; 2]> {
        self.0.exterior().coords().map(|corner| [corner.x as f32, corner.y as f32])
    }

    pub fn area(&self) -> f64 {
        self.0.unsigned_area()
    }

    /// The share of the area of `rect` that lies inside this polygon, from 0 to 1.
    pub fn share_of(&self, rect: Rect) -> f64 {
        let [left, top, right, bottom] = rect.edges().map(f64::from);
        let rect = geo::Rect::new([left, top], [right, bottom]).to_polygon();
        self.0.intersection(&rect).unsigned_area() / rect.unsigned_area()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::{any_rect, rect, seeded};

    #[test]
    fn a_box_in_the_notch_of_an_l_is_partly_inside_whichever_way_it_is_drawn() {
        let l = vec![[0.0, 0.0], [0.5, 0.0], [0.5, 0.5], [1.0, 0.5], [1.0, 1.0], [0.0, 1.0]];
        let closed = [&l[..1], &l[..], &l[..1]].concat();
        for corners in [l.iter().copied().rev().collect(), closed, l] {
            let share = Polygon::new(corners).unwrap().share_of(rect(0.25, 0.25, 0.75, 0.75));
            assert!((share - 0.75).abs() < 1e-6, "{share}");
        }
    }

    #[test]
    fn each_invalid_outline_gets_its_own_error() {
        let errors = [
            (vec![[0.0, 0.0], [1.0, 1.0], [1.0, 0.0], [0.0, 1.0]], PolygonError::SelfCrossing),
            (vec![[0.0, 0.0], [640.0, 0.0], [1.0, 1.0]], PolygonError::OutOfRange(2)),
            (vec![[f64::NAN, 0.0]], PolygonError::OutOfRange(1)),
            (vec![[0.0, 0.0], [0.5, 0.5], [1.0, 1.0]], PolygonError::Empty),
            (vec![[0.0, 0.0], [0.5, 0.5]], PolygonError::Empty),
            (vec![], PolygonError::Empty),
            (vec![[0.0, 0.0]; 101], PolygonError::TooManyCorners),
        ];
        for (corners, error) in errors {
            assert_eq!(Polygon::new(corners), Err(error));
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_corners_give_an_error_or_shares_that_add_up(
            corners in prop::collection::vec([0..=8u8, 0..=8u8], 0..7),
            any in any_rect(),
        ) {
            let corners = corners.iter().map(|c| c.map(|value| f64::from(value) / 8.0)).collect();
            if let Ok(outline) = Polygon::new(corners) {
                let halves = [rect(0.0, 0.0, 0.5, 1.0), rect(0.5, 0.0, 1.0, 1.0)];
                let area: f64 = halves.iter().map(|half| outline.share_of(*half) / 2.0).sum();
                prop_assert!((area - outline.area()).abs() < 1e-5);
                prop_assert!((0.0..1.001).contains(&outline.share_of(any)));
            }
        }
    }
}
