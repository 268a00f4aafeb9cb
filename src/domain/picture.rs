//! A picture's pixels, borrowed in the layout in which the decoder stored them.

use image::RgbImage;
use image::metadata::Orientation;
use yuv::{YuvRange, YuvStandardMatrix};

use crate::domain::geometry::Rect;

/// The samples of one colour channel, such as Y, U or red.
#[derive(Clone, Copy)]
pub struct Plane<'a> {
    pub bytes: &'a [u8],
    pub width: u32,
    pub height: u32,
    /// Bytes from one row to the next, which padding can make more than the row holds.
    pub stride: u32,
    /// Bytes from one sample to the next: more than one where channels are interleaved.
    pub step: u32,
}

#[derive(Clone, Copy)]
pub enum Colour {
    Rgb,
    Yuv { range: YuvRange, matrix: YuvStandardMatrix },
}

#[derive(Clone, Copy)]
pub struct Picture<'a> {
    pub planes: [Plane<'a>; 3],
    pub colour: Colour,
    /// A pixel's width over its height.
    pub pixel_aspect: f64,
    /// The rotation or flip that makes the stored picture upright.
    pub orientation: Orientation,
}

impl<'a> Picture<'a> {
    pub fn from_rgb(image: &'a RgbImage) -> Self {
        let (width, height) = image.dimensions();
        let bytes = |first| image.as_raw().get(first..).unwrap_or_default();
        let plane =
            |first| Plane { bytes: bytes(first), width, height, stride: 3 * width, step: 3 };
        Self {
            planes: [0, 1, 2].map(plane),
            colour: Colour::Rgb,
            pixel_aspect: 1.0,
            orientation: Orientation::NoTransforms,
        }
    }

    /// Swaps a width and a height if the picture is stored on its side. This converts a stored size
    /// to an upright one, and also the reverse.
    pub fn turned<T>(&self, [width, height]: [T; 2]) -> [T; 2] {
        use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
        match self.orientation {
            Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH => [height, width],
            _ => [width, height],
        }
    }

    /// Converts a rectangle of the upright picture to the same area of the stored picture.
    pub fn stored(&self, upright: Rect) -> Rect {
        use Orientation::{
            FlipHorizontal, FlipVertical, Rotate90, Rotate180, Rotate270, Rotate270FlipH,
        };
        let [left, top, right, bottom] = upright.edges();
        let [xs, ys] = self.turned([[left, right], [top, bottom]]);
        let mirror = |[low, high]: [f32; 2]| [1.0 - high, 1.0 - low];
        let ([left, right], [top, bottom]) = match self.orientation {
            FlipHorizontal | Rotate270 => (mirror(xs), ys),
            FlipVertical | Rotate90 => (xs, mirror(ys)),
            Rotate180 | Rotate270FlipH => (mirror(xs), mirror(ys)),
            _ => (xs, ys),
        };
        Rect::new(left, top, right, bottom).unwrap_or(Rect::WHOLE)
    }

    /// The upright width and height in pixels, when scaled so that the long side is `longest`.
    pub fn fitted(&self, longest: u32) -> [u32; 2] {
        let [width, height] = self.upright_size();
        [width, height]
            .map(|side| ((side * f64::from(longest) / width.max(height)).round() as u32).max(1))
    }

    /// Width and height as displayed: upright, and corrected for pixels that are not square.
    pub fn upright_size(&self) -> [f64; 2] {
        let Plane { width, height, .. } = self.planes[0];
        self.turned([f64::from(width) * self.pixel_aspect, f64::from(height)])
    }
}
