//! The fuzzer's entry to the code that reads a model's output.

use super::letterbox::Letterbox;
use super::model_info::{ModelInfo, Shape};
use super::nms::RawBoxes;
use super::output::decode;
use crate::domain::detection::Class;

/// Reads arbitrary bytes as a model's shape, classes and output. Panics if that gives an invalid
/// detection.
pub fn fuzz_output(bytes: &[u8]) {
    let [rows, columns, classes, flags, width, height, values @ ..] = bytes else { return };
    let shape = Shape::Fixed([32, 32]);
    let model_info = ModelInfo {
        input_name: String::new(),
        min_score_input: None,
        shape,
        half_precision: false,
        classes: (0..classes % 4)
            .map(|n| Class::ALL.get(usize::from(flags >> n & 3)).copied())
            .collect(),
        end_to_end: flags & 128 != 0,
        nms_iou: 0.5,
    };
    let mut values = values.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).cycle();
    let size = vec![1, usize::from(rows % 90), usize::from(columns % 90)];
    let output = ndarray::ArrayD::from_shape_simple_fn(size, || values.next().unwrap_or(0.5));
    let letterbox = Letterbox::fit([width, height].map(|side| f64::from(*side) + 1.0), shape);
    let boxes = decode(output.view(), &model_info, &letterbox, 0.1).unwrap_or_default();
    for detection in (RawBoxes { boxes, iou_threshold: 0.5 }).apply_nms() {
        assert!((0.1..=1.0).contains(&detection.confidence) && detection.rect.area() > 0.0);
    }
}
