//! What input a model takes and what its classes mean, read from the model's inputs and from the
//! metadata that Ultralytics writes.

use ort::session::Session;
use ort::value::{TensorElementType, ValueType};

use super::error::Error;
use crate::domain::detection::Class;

/// The longest side of a model's input, in pixels, which bounds the memory for one picture.
const MAX_SIDE: u32 = 4096;
/// The NMS threshold for a model whose metadata states none. This is Ultralytics' default.
const DEFAULT_NMS_IOU: f32 = 0.7;

/// The input sizes that a model accepts, in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    /// Only this width and height.
    Fixed([u32; 2]),
    /// Any width and height that are multiples of `stride`, up to `side`.
    Free { side: u32, stride: u32 },
}

impl Shape {
    /// This shape with its long side limited to `limit`. A fixed shape is unchanged.
    pub fn at_most(self, limit: u32) -> Self {
        match self {
            Self::Free { side, stride } => Self::Free { side: side.min(limit), stride },
            fixed => fixed,
        }
    }
}

#[derive(Debug)]
pub(super) struct ModelInfo {
    pub input_name: String,
    /// The name of the model's optional input for the lowest score wanted. The model may skip the
    /// work for boxes that score less.
    pub min_score_input: Option<String>,
    pub shape: Shape,
    pub half_precision: bool,
    /// Fire, smoke or neither, for each class index of the model.
    pub classes: Vec<Option<Class>>,
    /// The model does its own NMS, or needs none, and outputs a list of boxes.
    pub end_to_end: bool,
    pub nms_iou: f32,
}

impl ModelInfo {
    /// `names` are the class names from the config, which replace those in the model's metadata.
    pub fn read(session: &Session, names: Option<&[String]>) -> Result<Self, Error> {
        let metadata = session.metadata()?;
        let text = |key| metadata.custom(key).unwrap_or_default();
        let unsupported = |found: &dyn std::fmt::Display| {
            Error::Model(format!(
                "unknown model layout: {found}, not one 1×3×height×width float picture; export a \
                 YOLOv8, YOLO11 or YOLOv5 detector with batch=1 and imgsz up to {MAX_SIDE}"
            ))
        };
        let ([input], [_, ..]) = (session.inputs(), session.outputs()) else {
            return Err(unsupported(&format!("it has {} inputs", session.inputs().len())));
        };
        let unsupported_input = || unsupported(&format!("its input is {}", input.dtype()));
        let ValueType::Tensor { ty, shape, .. } = input.dtype() else {
            return Err(unsupported_input());
        };
        let half_precision = *ty == TensorElementType::Float16;
        if !half_precision && *ty != TensorElementType::Float32 {
            return Err(unsupported_input());
        }
        let names = names.map_or_else(|| quoted_names(&text("names")), <[String]>::to_vec);
        let nms_iou = text("nms_iou").parse().ok().filter(|iou| (0.0..=1.0).contains(iou));
        Ok(Self {
            input_name: input.name().into(),
            min_score_input: metadata.custom("floor_input").filter(|name| !name.is_empty()),
            shape: read_shape(shape, &text("imgsz"), &text("stride"))
                .ok_or_else(unsupported_input)?,
            half_precision,
            classes: map_classes(&names)?,
            end_to_end: text("end2end") == "True" || text("args").contains("'nms': True"),
            nms_iou: nms_iou.unwrap_or(DEFAULT_NMS_IOU),
        })
    }
}

/// The shape of an input with these `dimensions`, of which -1 means any size. `imgsz` and `stride`
/// are metadata. None unless the input is one RGB picture of a supported size.
fn read_shape(dimensions: &[i64], imgsz: &str, stride: &str) -> Option<Shape> {
    let &[-1 | 1, -1 | 3, height, width] = dimensions else { return None };
    let largest = |text: &str| text.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse).max();
    let fit = |side: i64| u32::try_from(side).ok().filter(|side| (32..=MAX_SIDE).contains(side));
    if (height, width) != (-1, -1) {
        return Some(Shape::Fixed([fit(width)?, fit(height)?]));
    }
    let stride = fit(largest(stride).unwrap_or(32).max(32))?;
    let side = fit(largest(imgsz).unwrap_or(640))?.next_multiple_of(stride);
    Some(Shape::Free { side, stride })
}

/// The quoted names in a Python or JSON list or dict, in order. A dict's keys are skipped.
fn quoted_names(text: &str) -> Vec<String> {
    let (mut names, mut rest) = (Vec::new(), text);
    while let Some(start) = rest.find(['\'', '"'])
        && let Some((name, after)) = rest[start + 1..].split_once(&rest[start..=start])
    {
        if !after.trim_start().starts_with(':') {
            names.push(name.into());
        }
        rest = after;
    }
    names
}

fn map_classes(names: &[String]) -> Result<Vec<Option<Class>>, Error> {
    let classes: Vec<_> = names.iter().map(|name| Class::named(name)).collect();
    let advice =
        "list its classes in order under model.classes, calling ours \"fire\" and \"smoke\"";
    let missing: Vec<_> = Class::ALL.into_iter().filter(|c| !classes.contains(&Some(*c))).collect();
    match missing[..] {
        [] => {}
        [class] => tracing::warn!("the model has no class named {class}; if it should, {advice}"),
        _ if names.is_empty() => {
            return Err(Error::Model(format!("the model names no classes; {advice}")));
        }
        _ => {
            return Err(Error::Model(format!(
                "the model has neither a fire nor a smoke class (its first are {:?}); use a fire \
                 detector, or {advice}",
                &names[..names.len().min(5)]
            )));
        }
    }
    Ok(classes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::seeded;

    #[test]
    fn classes_are_found_by_name_in_any_order_case_and_notation() {
        for text in [
            r#"{0: 'Smoke', 1: "it's", 2: 'FIRE'}"#,
            "['smoke', 'person', 'fire']",
            r#"{"0": "smoke", "1": "fire engine", "2": "Fire"}"#,
        ] {
            let classes = map_classes(&quoted_names(text)).unwrap();
            assert_eq!(classes, [Some(Class::Smoke), None, Some(Class::Fire)]);
        }
    }

    #[test]
    fn shapes_come_from_the_input_and_then_the_metadata() {
        let free = |side, stride| Some(Shape::Free { side, stride });
        assert_eq!(read_shape(&[1, 3, 384, 640], "[1, 1]", ""), Some(Shape::Fixed([640, 384])));
        assert_eq!(read_shape(&[-1, 3, -1, -1], "[448, 448]", "64"), free(448, 64));
        assert_eq!(read_shape(&[-1, 3, -1, -1], "", ""), free(640, 32));
        for unsupported in [&[8, 3, 640, 640][..], &[1, 640, 640, 3], &[1, 3, 99999, 640], &[1, 10]]
        {
            assert_eq!(read_shape(unsupported, "", ""), None);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_metadata_gives_parts_of_itself_and_a_bounded_shape(text in "['\":,é0-9a ]{0,30}") {
            prop_assert!(quoted_names(&text).iter().all(|name| text.contains(name)));
            if let Some(Shape::Free { side, stride }) = read_shape(&[1, 3, -1, -1], &text, &text) {
                prop_assert!(side % stride == 0 && side < 2 * MAX_SIDE);
            }
        }
    }
}
