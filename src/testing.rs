//! What the unit tests share.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::geometry::Rect;

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

pub fn rect(left: f32, top: f32, right: f32, bottom: f32) -> Rect {
    Rect::new(left, top, right, bottom).unwrap()
}

pub fn any_rect() -> impl Strategy<Value = Rect> {
    (0.0..0.95f32, 0.0..0.95f32, 0.01..1.0f32, 0.01..1.0f32)
        .prop_map(|(x, y, width, height)| rect(x, y, x + width, y + height))
}
