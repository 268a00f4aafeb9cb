//! Draws zones, boxes and tracks on a picture.

use std::convert::Infallible;
use std::time::Duration;

use embedded_graphics::mono_font::MonoTextStyleBuilder;
use embedded_graphics::mono_font::iso_8859_1::FONT_9X18_BOLD as FONT;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Line, PrimitiveStyle, Rectangle};
use embedded_graphics::text::{Baseline, Text};
use image::RgbImage;

use crate::detection::{Class, Detection};
use crate::geometry::Rect;
use crate::rules::{Judge, Track, Weighed, Zone};

const ALARM: Rgb888 = Rgb888::new(255, 70, 70);
const BUILDING: Rgb888 = Rgb888::new(255, 220, 0);
const DISMISSED: Rgb888 = Rgb888::new(200, 200, 200);
const ZONE: Rgb888 = Rgb888::new(60, 200, 255);

struct Canvas<'a> {
    image: &'a mut RgbImage,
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

impl Canvas<'_> {
    fn point(&self, [x, y]: [f32; 2]) -> Point {
        let Size { width, height } = self.size();
        Point::new((x * (width - 1) as f32) as i32, (y * (height - 1) as f32) as i32)
    }

    fn outline(&mut self, corners: impl IntoIterator<Item = [f32; 2]>, colour: Rgb888, width: u32) {
        let points: Vec<_> = corners.into_iter().map(|corner| self.point(corner)).collect();
        // One by one, as the library's thick polylines come out uneven.
        for (start, end) in points.iter().zip(points.iter().skip(1)) {
            let Ok(()) = Line::new(*start, *end)
                .into_styled(PrimitiveStyle::with_stroke(colour, width))
                .draw(self);
        }
    }

    /// Just above `corner`, but within the picture and clear of earlier labels.
    fn label(&mut self, corner: [f32; 2], text: &str, colour: Rgb888) {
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

    fn boxed(&mut self, rect: Rect, text: &str, colour: Rgb888, width: u32) {
        let [left, top, right, bottom] = rect.edges();
        self.outline(
            [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]],
            colour,
            width,
        );
        self.label([left, top], text, colour);
    }
}

/// For a snapshot. Each box is drawn a little wide, so that it hides nothing of a small flame.
pub fn alarm(image: &mut RgbImage, heading: &str, boxes: &[Detection]) {
    let mut canvas = Canvas { image, labels: Vec::new() };
    canvas.label([0.0, 0.0], heading, ALARM);
    for seen in boxes {
        canvas.boxed(
            seen.rect.grown(0.008),
            &format!("{} {:.2}", seen.class, seen.confidence),
            ALARM,
            3,
        );
    }
}

pub(super) fn state(image: &mut RgbImage, at: Duration, judge: &Judge) {
    let mut canvas = Canvas { image, labels: Vec::new() };
    let state = judge.state();
    let (alarms, colour) = match (state.fire, state.smoke) {
        (true, true) => ("FIRE AND SMOKE ALARM", ALARM),
        (true, false) => ("FIRE ALARM", ALARM),
        (false, true) => ("SMOKE ALARM", ALARM),
        (false, false) => ("no alarm", DISMISSED),
    };
    canvas.label([0.0, 0.0], &format!("{:.1} s  {alarms}", at.as_secs_f32()), colour);
    for (zone, applies) in judge.zones() {
        canvas.outline(zone.outline.corners(), ZONE, if applies { 3 } else { 1 });
        let top = zone.outline.corners().min_by(|a, b| a[1].total_cmp(&b[1])).unwrap_or_default();
        canvas.label(top, &describe_zone(zone, applies), ZONE);
    }
    for weighed in judge.boxes().filter(|weighed| !weighed.verdict.counts()) {
        let text = format!("{}: {}", describe_box(weighed), weighed.verdict);
        canvas.boxed(weighed.sighting.seen.rect, &text, DISMISSED, 1);
    }
    for track in judge.tracks().filter(|track| track.burning || track.evidence > 0.0) {
        canvas.boxed(
            track.place,
            &describe_track(track),
            if track.burning { ALARM } else { BUILDING },
            3,
        );
    }
}

fn describe_zone(zone: &Zone, applies: bool) -> String {
    let masked = Class::ALL.into_iter().filter(|class| zone.rules[*class].is_none());
    match Vec::from_iter(masked.map(Class::name)).join(" and ") {
        _ if !applies => format!("{}: outside its schedule", zone.name),
        masked if masked.is_empty() => zone.name.to_string(),
        masked => format!("{}: ignores {masked}", zone.name),
    }
}

fn describe_box(Weighed { sighting, .. }: &Weighed) -> String {
    let change = sighting.change.map_or("?".into(), |change| format!("{change:.2}"));
    let close = if sighting.close { " close" } else { "" };
    format!("{}{close} {:.2}, change {change}", sighting.seen.class, sighting.seen.confidence)
}

fn describe_track(track: &Track) -> String {
    let progress =
        if track.burning { "ALARM".into() } else { format!("{:.0}%", 100.0 * track.evidence) };
    let remark = match track {
        Track { seen_now: false, .. } => ", unseen",
        _ if track.is_travelling() => ", travelling",
        _ => "",
    };
    format!("{}: {progress}{remark}", describe_box(&track.latest))
}
