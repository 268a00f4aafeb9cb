//! Helpers that the unit tests of several folders share.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::domain::geometry::Rect;

/// Settings with which a property test tries the same cases on every run.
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

/// A made-up scene of sharp grey rectangles. `pan` shifts the scene by that many pixels, as if the
/// camera had turned, and `light` changes each grey level.
pub fn room(pan: u32, light: impl Fn(u8) -> u8) -> image::GrayImage {
    image::GrayImage::from_fn(448, 252, |x, y| {
        let patch = (x + pan) / 19 * 131 + y / 17;
        [light((patch.wrapping_pow(3).wrapping_mul(2_654_435_761) >> 24) as u8)].into()
    })
}

pub fn record(id: usize, camera: &str, kind: &str) -> crate::domain::event::EventRecord {
    crate::domain::event::EventRecord {
        id: id.to_string(),
        node: "nvr".into(),
        camera: camera.into(),
        kind: kind.into(),
        body: format!(r#"{{"id":"{id}","type":"{kind}","incident":"{camera}-1","test":false}}"#),
        is_drill: false,
    }
}
