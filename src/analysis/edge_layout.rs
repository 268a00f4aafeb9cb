//! A coarse copy of a picture, for telling whether the camera has been moved.

use base64::prelude::{BASE64_STANDARD, Engine};
use ndarray::{Array2, ArrayView2, s};
use serde::{Deserialize, Serialize};

use super::cells::{cell_means, share_true};
use crate::domain::geometry::Rect;

/// The side of a block, in pixels. A layout keeps one grey level for each block.
const BLOCK_PIXELS: usize = 8;
/// The side of a tile, in blocks. Two layouts are compared tile by tile.
const TILE_BLOCKS: usize = 6;
/// Spreads the square root of a grey level over the range of a byte.
const ROOT_SCALE: f32 = 16.0;
/// Two layouts can be compared only if this many tiles have edges in both.
const MIN_TILES: usize = 6;
/// A step between two blocks is an edge from this size, which is about 5 grey levels at mid-grey.
const MIN_EDGE: f32 = 0.22;
/// Fewer edges than this say too little about a part of the picture.
const MIN_EDGES: usize = 24;
/// An edge is still there if it has this share of its contrast, as at a fifth of the light.
const KEPT_CONTRAST: f32 = 0.4;
/// The surroundings of a place begin this far from its box, as a share of the picture, which leaves
/// out its flames. They end at the first of these distances that takes in enough edges.
const FLAME_MARGIN: f32 = 0.03;
const SURROUNDINGS: [f32; 3] = [0.1, 0.2, 1.0];

/// Where a picture's coarse edges lie and which way they run, which changes little with daylight or
/// infrared. Each byte is the square root of a block's mean grey level, times [`ROOT_SCALE`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "StoredLayout", try_from = "StoredLayout")]
pub struct EdgeLayout(Array2<u8>);

/// An [`EdgeLayout`] as the journal stores it.
#[derive(Serialize, Deserialize)]
struct StoredLayout {
    rows: usize,
    columns: usize,
    base64: String,
}

impl From<EdgeLayout> for StoredLayout {
    fn from(EdgeLayout(blocks): EdgeLayout) -> Self {
        let (rows, columns) = blocks.dim();
        Self { rows, columns, base64: BASE64_STANDARD.encode(Vec::from_iter(blocks)) }
    }
}

impl TryFrom<StoredLayout> for EdgeLayout {
    type Error = &'static str;

    fn try_from(StoredLayout { rows, columns, base64 }: StoredLayout) -> Result<Self, Self::Error> {
        let bytes = BASE64_STANDARD.decode(base64).ok().filter(|bytes| !bytes.is_empty());
        let blocks = bytes.and_then(|bytes| Array2::from_shape_vec((rows, columns), bytes).ok());
        blocks.map(Self).ok_or("the reference picture is damaged")
    }
}

impl EdgeLayout {
    pub(super) fn of(pixels: ArrayView2<u8>) -> Self {
        // The square root gives an edge in shadow as much weight as one in the sun.
        let blocks = cell_means([pixels, pixels], [BLOCK_PIXELS, 1], |a, _| a.into());
        Self(blocks.mapv(|grey| (grey.sqrt() * ROOT_SCALE).round() as u8))
    }

    /// The difference from each block to the one on its right, and to the one below it.
    fn edges(&self) -> [Array2<f32>; 2] {
        let blocks = self.0.mapv(|root| f32::from(root) / ROOT_SCALE);
        let corner = blocks.slice(s![..-1, ..-1]);
        [&blocks.slice(s![..-1, 1..]) - &corner, &blocks.slice(s![1.., ..-1]) - &corner]
    }

    /// For each edge at a point that `is_wanted`, the share of its contrast that it has in `later`.
    fn edge_gains(&self, later: &Self, is_wanted: impl Fn([f32; 2]) -> bool) -> Option<Vec<f32>> {
        let ([across, down], [later_across, later_down]) = (self.edges(), later.edges());
        let (rows, columns) = self.0.dim();
        let gains = across.indexed_iter().filter_map(|(at @ (y, x), right)| {
            let energy = right.powi(2) + down[at].powi(2);
            let point = [(x + 1) as f32 / columns as f32, (y + 1) as f32 / rows as f32];
            let shared = right * later_across.get(at)? + down[at] * later_down.get(at)?;
            (energy >= MIN_EDGE.powi(2) && is_wanted(point)).then(|| shared / energy)
        });
        Some(Vec::from_iter(gains)).filter(|gains| gains.len() >= MIN_EDGES)
    }

    /// The share of the edges around `place` that `later` still has. None if there are too few.
    pub fn edges_kept_around(&self, place: Rect, later: &Self) -> Option<f32> {
        let inner = place.grown(FLAME_MARGIN);
        let gains = SURROUNDINGS.into_iter().find_map(|distance| {
            let outer = place.grown(distance);
            self.edge_gains(later, |point| outer.contains(point) && !inner.contains(point))
        })?;
        Some(share_true(gains.iter().map(|gain| *gain >= KEPT_CONTRAST)))
    }

    /// The share of the edges in and beside `place` that `earlier` had too. None if there are too few.
    pub fn edges_known_from(&self, earlier: &Self, place: Rect) -> Option<f32> {
        let region = place.grown(FLAME_MARGIN);
        let gains = self.edge_gains(earlier, |point| region.contains(point))?;
        Some(share_true(gains.iter().map(|gain| *gain >= KEPT_CONTRAST)))
    }

    /// The mean size of the steps between blocks.
    pub fn contrast(&self) -> f32 {
        self.edges().iter().map(|steps| steps.abs().mean().unwrap_or_default()).sum()
    }

    /// How alike two layouts are, from 0 to 1: of the tiles that have edges in both, the share
    /// whose edges correlate. None if too few tiles have edges, or if the pictures differ in size.
    pub fn likeness(&self, other: &Self) -> Option<f32> {
        if self.0.dim() != other.0.dim() {
            return None;
        }
        let dot = |a: &[Array2<f32>; 2], b: &[Array2<f32>; 2]| {
            let [across, down] = [0, 1]
                .map(|i| cell_means([a[i].view(), b[i].view()], [TILE_BLOCKS, 1], |a, b| a * b));
            across + down
        };
        let (own, other) = (&self.edges(), &other.edges());
        let (shared, own, others) = (dot(own, other), dot(own, own), dot(other, other));
        let tiles = shared.iter().zip(own.iter().zip(&others));
        let agree: Vec<_> = tiles
            .filter(|(_, (own, others))| own.min(**others) > 0.01)
            // Infrared can make a dark surface light, so a negative correlation also counts as
            // agreement.
            .map(|(shared, (own, others))| shared.abs() > 0.6 * (own * others).sqrt())
            .collect();
        (agree.len() >= MIN_TILES).then(|| share_true(agree.into_iter()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::cells::pixels;
    use crate::domain::testing::room;

    #[test]
    fn lighting_changes_the_layout_little_and_turning_the_camera_much() {
        let layout = |image| EdgeLayout::of(pixels(&image).unwrap());
        let usual = layout(room(0, |grey| grey));
        assert_eq!(usual.likeness(&layout(room(0, |grey| 120 - grey / 3))), Some(1.0));
        assert!(usual.likeness(&layout(room(52, |grey| grey))).unwrap() < 0.2);
        assert_eq!(usual.likeness(&layout(room(0, |_| 90))), None);
    }
}
