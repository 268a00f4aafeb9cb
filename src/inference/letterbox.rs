//! Letterboxing: scales a picture to fit the model's input, and pads the rest with grey. Sizes and
//! padding are those of Ultralytics, with which the models are trained.

use image::RgbImage;
use ndarray::Array4;

use super::model_info::Shape;
use crate::domain::geometry::Rect;

/// The value of the padding, as in Ultralytics.
const GREY: f32 = 114.0 / 255.0;

/// Where a picture lies in the model's input. Each field is in pixels, as `[x, y]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Letterbox {
    /// The size of the model's input, padding included.
    pub input: [u32; 2],
    /// The size of the scaled picture.
    pub content: [u32; 2],
    /// The top left corner of the scaled picture.
    corner: [u32; 2],
}

impl Letterbox {
    pub fn fit(size: [f64; 2], shape: Shape) -> Self {
        let limit = match shape {
            Shape::Fixed(limit) => limit,
            Shape::Free { side, .. } => [side; 2],
        };
        let scale = (f64::from(limit[0]) / size[0]).min(f64::from(limit[1]) / size[1]);
        let content =
            [0, 1].map(|i| ((size[i] * scale).round_ties_even() as u32).clamp(1, limit[i]));
        let input = match shape {
            Shape::Fixed(limit) => limit,
            Shape::Free { stride, .. } => content.map(|side| side.next_multiple_of(stride)),
        };
        Self { input, content, corner: [0, 1].map(|i| (input[i] - content[i]) / 2) }
    }

    /// Writes `image`, whose size must be `self.content`, into `tensor` as red, green and blue
    /// planes with values from 0 to 1.
    pub fn fill(&self, image: &RgbImage, tensor: &mut Array4<f32>) {
        let [width, height] = self.input.map(|side| side as usize);
        let [left, top] = self.corner.map(|side| side as usize);
        let (mut values, _) = std::mem::take(tensor).into_raw_vec_and_offset();
        values.clear();
        values.resize(3 * width * height, GREY);
        let (red, rest) = values.split_at_mut(width * height);
        let (green, blue) = rest.split_at_mut(width * height);
        for (y, row) in image.chunks_exact(3 * self.content[0] as usize).enumerate() {
            let start = (top + y) * width + left;
            let targets = red[start..].iter_mut().zip(&mut green[start..]).zip(&mut blue[start..]);
            for (((r, g), b), pixel) in targets.zip(row.as_chunks::<3>().0) {
                [*r, *g, *b] = pixel.map(|value| f32::from(value) * (1.0 / 255.0));
            }
        }
        *tensor = Array4::from_shape_vec([1, 3, height, width], values).unwrap_or_default();
    }

    /// Converts a box from the input's pixels to fractions of the picture. None if the box lies
    /// wholly in the padding.
    pub fn to_picture(self, [left, top, right, bottom]: [f32; 4]) -> Option<Rect> {
        let share = |value: f32, i: usize| (value - self.corner[i] as f32) / self.content[i] as f32;
        Rect::new(share(left, 0), share(top, 1), share(right, 0), share(bottom, 1))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::testing::{rect, seeded};

    const FREE: Shape = Shape::Free { side: 640, stride: 32 };

    #[test]
    fn the_input_is_shaped_like_the_camera() {
        assert_eq!(Letterbox::fit([1920.0, 1080.0], FREE).input, [640, 384]);
        assert_eq!(Letterbox::fit([1080.0, 1920.0], FREE).input, [384, 640]);
        assert_eq!(Letterbox::fit([320.0, 240.0], FREE).input, [640, 480]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

        #[test]
        fn the_filled_pixels_are_the_whole_picture(
            size in [1.0..9000.0, 1.0..9000.0],
            shape in prop::sample::select(&[FREE, Shape::Fixed([96, 64])]),
        ) {
            let letterbox = Letterbox::fit(size, shape);
            let [width, height] = letterbox.content;
            let mut tensor = Array4::zeros([1, 3, 5, 5]);
            letterbox.fill(&RgbImage::from_pixel(width, height, [255, 0, 114].into()), &mut tensor);
            let plane = |channel| tensor.slice(ndarray::s![0, channel, .., ..]);
            let red: Vec<_> = plane(0).indexed_iter().filter(|(_, v)| **v == 1.0).map(|(at, _)| at).collect();
            prop_assert_eq!(red.len() as u32, width * height);
            prop_assert!(plane(2).iter().all(|value| (value - GREY).abs() < 1e-6));
            let ((top, left), (bottom, right)) = (red[0], red[red.len() - 1]);
            let edges = [left, top, right + 1usize, bottom + 1usize].map(|edge| edge as f32);
            prop_assert_eq!(letterbox.to_picture(edges), Some(rect(0.0, 0.0, 1.0, 1.0)));
        }
    }
}
