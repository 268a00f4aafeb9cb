//! Reads detections out of a model's output tensor, for each kind of YOLO head.

use ndarray::{ArrayView1, ArrayView2, ArrayViewD, Axis, Ix3};

use super::error::Error;
use super::letterbox::Letterbox;
use super::model_info::ModelInfo;
use crate::domain::detection::{Class, Detection};

/// The strides, in pixels, of the grids on which a YOLO head predicts: the standard head, the one
/// with an extra coarse grid (P6), and the one with an extra fine grid (P2).
const STRIDE_SETS: [&[u32]; 3] = [&[8, 16, 32], &[8, 16, 32, 64], &[4, 8, 16, 32]];
/// A quantised model's scores can be one step outside 0 to 1. A score far outside means that the
/// model gives raw logits, which would be misread.
const VALID_SCORES: std::ops::RangeInclusive<f32> = -0.05..=1.05;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    /// YOLOv8 and YOLO11: one column for each grid cell, holding centre, size and class scores.
    Columns,
    /// YOLOv5: three rows for each grid cell, holding centre, size, objectness and class scores.
    Anchored,
    /// A model that does its own NMS: one row for each box, holding corners, score and class index.
    EndToEnd,
}

/// Recognises the layout of an output with these `rows` and `columns`. The shape alone is
/// ambiguous: `[1, N, 6]` is a one-class YOLOv5 or an end-to-end head. So the shape is also checked
/// against the number of classes, and the number of grid cells for this `input` size.
fn layout(rows: usize, columns: usize, model_info: &ModelInfo, input: [u32; 2]) -> Option<Layout> {
    let cells = STRIDE_SETS.map(|strides| {
        strides.iter().map(|s| (input[0].div_ceil(*s) * input[1].div_ceil(*s)) as usize).sum()
    });
    let classes = model_info.classes.len();
    if rows == 4 + classes && cells.contains(&columns) {
        Some(Layout::Columns)
    } else if columns == 5 + classes && cells.iter().any(|cells: &usize| 3 * cells == rows) {
        Some(Layout::Anchored)
    } else {
        (model_info.end_to_end && columns == 6).then_some(Layout::EndToEnd)
    }
}

/// The detections of `min_confidence` or more, before NMS. An output that can't be right is an
/// error, so that a broken model is never taken for "no fire".
pub(super) fn decode(
    output: ArrayViewD<f32>,
    model_info: &ModelInfo,
    letterbox: &Letterbox,
    min_confidence: f32,
) -> Result<Vec<Detection>, Error> {
    let unknown = || {
        Error::Model(format!(
            "unknown model layout: an output of {:?} for {} classes and a {}×{} input; export a \
             YOLOv8, YOLO11 or YOLOv5 detector (not a segmenter or classifier) with format=onnx",
            output.shape(),
            model_info.classes.len(),
            letterbox.input[0],
            letterbox.input[1]
        ))
    };
    let batch = output.view().into_dimensionality::<Ix3>().ok().filter(|batch| batch.dim().0 == 1);
    let table: ArrayView2<f32> = batch.ok_or_else(unknown)?.index_axis_move(Axis(0), 0);
    let layout =
        layout(table.nrows(), table.ncols(), model_info, letterbox.input).ok_or_else(unknown)?;
    if !table.fold(true, |finite, value| finite & value.is_finite()) {
        return Err(Error::Inference("its output holds NaN or infinity".into()));
    }

    if layout != Layout::EndToEnd && table.iter().all(|value| *value == 0.0) {
        return Err(Error::Inference("its boxes and scores are zero".into()));
    }

    let mut detections = Vec::new();
    for row in table.axis_iter(Axis(usize::from(layout == Layout::Columns))) {
        let Some((class, score)) = best_class(row, layout, &model_info.classes) else { continue };
        if !VALID_SCORES.contains(&score) {
            return Err(Error::Inference(format!("it gives a score of {score}, outside 0 to 1")));
        }
        if score > 0.0 && score >= min_confidence {
            let [a, b, c, d] = [0, 1, 2, 3].map(|index| row[index]);
            let edges = match layout {
                Layout::EndToEnd => [a, b, c, d],
                _ => [a - c / 2.0, b - d / 2.0, a + c / 2.0, b + d / 2.0],
            };
            let detection = |rect| Detection { class, confidence: score.min(1.0), rect };
            detections.extend(letterbox.to_picture(edges).map(detection));
        }
    }
    Ok(detections)
}

/// Whichever of fire and smoke scores higher in `row`, with its score. Other classes are ignored.
fn best_class(
    row: ArrayView1<f32>,
    layout: Layout,
    classes: &[Option<Class>],
) -> Option<(Class, f32)> {
    let (first, objectness) = match layout {
        Layout::Columns => (4, 1.0),
        Layout::Anchored => (5, row[4]),
        Layout::EndToEnd => return Some(((*classes.get(row[5] as usize)?)?, row[4])),
    };
    let scores =
        classes.iter().enumerate().filter_map(|(i, class)| Some(((*class)?, row[first + i])));
    scores.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(class, score)| (class, score * objectness))
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use ndarray::{Array3, ArrayD, arr1, s};
    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::{rect, seeded};
    use crate::inference::model_info::Shape;

    /// The number of grid cells for a 64×64 input, at strides of 8, 16 and 32.
    const CELLS: usize = 64 + 16 + 4;
    const MIXED: [Option<Class>; 3] = [Some(Class::Smoke), None, Some(Class::Fire)];

    fn read(
        output: ArrayD<f32>,
        classes: &[Option<Class>],
        end_to_end: bool,
    ) -> Result<Vec<Detection>, Error> {
        let (shape, classes) = (Shape::Fixed([64, 64]), classes.to_vec());
        let model_info = ModelInfo {
            input_name: String::new(),
            min_score_input: None,
            shape,
            half_precision: false,
            classes,
            end_to_end,
            nms_iou: 0.7,
        };
        decode(output.view(), &model_info, &Letterbox::fit([64.0, 32.0], shape), 0.25)
    }

    fn rows(count: usize, first: &[f32]) -> Array3<f32> {
        let mut output = Array3::zeros([1, count, first.len()]);
        output.slice_mut(s![0, 0, ..]).assign(&arr1(first));
        output
    }

    #[test]
    fn each_layout_gives_the_same_box() {
        let fire =
            [Detection { class: Class::Fire, confidence: 0.5, rect: rect(0.25, 0.25, 0.75, 0.75) }];
        let v8 = rows(CELLS, &[32.0, 32.0, 32.0, 16.0, 0.1, 0.9, 0.5]).permuted_axes([0, 2, 1]);
        assert_eq!(read(v8.into_dyn(), &MIXED, false).unwrap(), fire);
        let v5 = rows(3 * CELLS, &[32.0, 32.0, 32.0, 16.0, 0.5, 1.0]);
        assert_eq!(read(v5.into_dyn(), &[Some(Class::Fire)], false).unwrap(), fire);
        let end_to_end = rows(300, &[16.0, 24.0, 48.0, 40.0, 0.5, 2.0]).into_dyn();
        assert_eq!(read(end_to_end.clone(), &MIXED, true).unwrap(), fire);
        assert_matches!(read(end_to_end, &[Some(Class::Fire)], false), Err(Error::Model(_)));
    }

    #[test]
    fn nan_and_logits_are_errors_and_not_an_empty_picture() {
        for score in [f32::NAN, f32::INFINITY, -7.0] {
            let output = ArrayD::from_elem(vec![1, 7, CELLS], score);
            assert_matches!(read(output, &MIXED, false), Err(Error::Inference(_)));
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_output_gives_valid_boxes_or_an_error(
            shape in prop::collection::vec(prop::sample::select(&[0, 1, 6, 7, 8, CELLS]), 0..3),
            values in prop::collection::vec(prop_oneof![0.0..1.0f32, -99.0..99.0f32], 1..4),
            end_to_end: bool,
        ) {
            let mut values = values.iter().copied().cycle();
            let output = ArrayD::from_shape_simple_fn([&[1], &shape[..]].concat(), || values.next().unwrap());
            for detection in read(output, &MIXED, end_to_end).unwrap_or_default() {
                prop_assert!((0.25..=1.0).contains(&detection.confidence));
            }
        }
    }
}
