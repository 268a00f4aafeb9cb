//! Draws outlines, boxes and labels on a picture.

use std::convert::Infallible;

use embedded_graphics::mono_font::MonoTextStyleBuilder;
use embedded_graphics::mono_font::iso_8859_1::FONT_9X18_BOLD as FONT;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Line, PrimitiveStyle, Rectangle};
use embedded_graphics::text::{Baseline, Text};
use image::RgbImage;

use crate::domain::detection::Detection;
use crate::domain::geometry::Rect;

pub const ALARM: Rgb888 = Rgb888::new(255, 70, 70);

pub struct Canvas<'a> {
    image: &'a mut RgbImage,
    /// Where labels have been drawn so far, so that later ones do not cover them.
    labels: Vec<Rectangle>,
}

impl OriginDimensions for Canvas<'_> {
    fn size(&self) -> Size {
        Size::new(self.image.width(), self.image.height())
    }
}

impl DrawTarget for Canvas<'_> {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        for Pixel(point, colour) in pixels {
            if let Some(pixel) = self.image.get_pixel_mut_checked(point.x as u32, point.y as u32) {
                pixel.0 = [colour.r(), colour.g(), colour.b()];
            }
        }
        Ok(())
    }
}

impl<'a> Canvas<'a> {
    pub fn new(image: &'a mut RgbImage) -> Self {
        Self { image, labels: Vec::new() }
    }

    fn point(&self, [x, y]: [f32; 2]) -> Point {
        let Size { width, height } = self.size();
        Point::new((x * (width - 1) as f32) as i32, (y * (height - 1) as f32) as i32)
    }

    /// Draws lines from each corner to the next. Corners are in fractions of the picture, and
    /// `width` is in pixels.
    pub fn outline(
        &mut self,
        corners: impl IntoIterator<Item = [f32; 2]>,
        colour: Rgb888,
        width: u32,
    ) {
        let points: Vec<_> = corners.into_iter().map(|corner| self.point(corner)).collect();
        // Each line is drawn by itself, because embedded-graphics draws thick polylines unevenly.
        for (start, end) in points.iter().zip(points.iter().skip(1)) {
            let Ok(()) = Line::new(*start, *end)
                .into_styled(PrimitiveStyle::with_stroke(colour, width))
                .draw(self);
        }
    }

    /// Draws `text` just above `corner`, moved as needed to stay in the picture and off earlier
    /// labels.
    pub fn label(&mut self, corner: [f32; 2], text: &str, colour: Rgb888) {
        let style = MonoTextStyleBuilder::new()
            .font(&FONT)
            .text_color(colour)
            .background_color(Rgb888::BLACK);
        let mut label = Text::with_baseline(text, Point::zero(), style.build(), Baseline::Top);
        let size = label.bounding_box().size;
        let line = Point::new(0, size.height as i32);
        let furthest = Point::zero() + self.size().saturating_sub(size);
        label.position =
            (self.point(corner) - line).component_min(furthest).component_max(Point::zero());
        while self.labels.iter().any(|old| !old.intersection(&label.bounding_box()).is_zero_sized())
        {
            label.position += line;
        }
        self.labels.push(label.bounding_box());
        let Ok(_) = label.draw(self);
    }

    /// Draws the outline of `rect`, with `text` above its top left corner.
    pub fn boxed(&mut self, rect: Rect, text: &str, colour: Rgb888, width: u32) {
        let [left, top, right, bottom] = rect.edges();
        self.outline(
            [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]],
            colour,
            width,
        );
        self.label([left, top], text, colour);
    }
}

/// Draws the heading and the detections on an alarm's snapshot. Each box is drawn a little larger
/// than the detection, so that its lines hide no part of a small flame.
pub fn alarm(image: &mut RgbImage, heading: &str, boxes: &[Detection]) {
    let mut canvas = Canvas::new(image);
    canvas.label([0.0, 0.0], heading, ALARM);
    for detection in boxes {
        canvas.boxed(
            detection.rect.grown(0.008),
            &format!("{} {:.2}", detection.class, detection.confidence),
            ALARM,
            3,
        );
    }
}
