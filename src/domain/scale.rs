//! Crops and scales a picture, and converts it to upright RGB. Scaling comes before the colour
//! conversion, so that few pixels have to be converted.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::{DynamicImage, RgbImage};
use yuv::YuvPlanarImage;

use crate::domain::geometry::Rect;
use crate::domain::picture::{Colour, Picture, Plane};

#[derive(Debug, thiserror::Error)]
#[error("cannot scale the picture: {0}")]
pub struct ScaleError(String);

/// Keeps its buffers from one picture to the next, to avoid allocating for each frame.
#[derive(Default)]
pub struct Scaler {
    resizer: Resizer,
    /// A copy of one channel of a picture whose channels are interleaved.
    deinterleaved: Vec<u8>,
    planes: [Vec<u8>; 3],
    rgb: RgbImage,
}

impl Scaler {
    /// The picture that [`Self::upright_rgb`] returned last.
    pub fn last(&self) -> &RgbImage {
        &self.rgb
    }

    /// The `window` of the upright picture, scaled to `size`.
    pub fn upright_rgb(
        &mut self,
        picture: &Picture,
        window: Rect,
        size: [u32; 2],
    ) -> Result<&RgbImage, ScaleError> {
        let [width, height] = picture.turned(size);
        let mut rgb = std::mem::take(&mut self.rgb).into_raw();
        rgb.resize(3 * width as usize * height as usize, 0);
        self.convert(picture, picture.stored(window), [width, height], &mut rgb)
            .map_err(|error| ScaleError(error.to_string()))?;
        let mut image =
            DynamicImage::from(RgbImage::from_raw(width, height, rgb).unwrap_or_default());
        image.apply_orientation(picture.orientation);
        self.rgb = image.into_rgb8();
        Ok(&self.rgb)
    }

    fn convert(
        &mut self,
        picture: &Picture,
        window: Rect,
        size: [u32; 2],
        rgb: &mut [u8],
    ) -> anyhow::Result<()> {
        let ([width, height], half) = (size, size.map(|side| side.div_ceil(2)));
        let chroma = if matches!(picture.colour, Colour::Rgb) { size } else { half };
        for (index, size) in [size, chroma, chroma].into_iter().enumerate() {
            let plane = deinterleave(picture.planes[index], &mut self.deinterleaved);
            resize(&mut self.resizer, plane, window, size, &mut self.planes[index])?;
        }
        let [y_plane, u_plane, v_plane] = &self.planes;
        let Colour::Yuv { range, matrix } = picture.colour else {
            let channels = y_plane.iter().zip(u_plane).zip(v_plane);
            for (pixel, ((r, g), b)) in rgb.as_chunks_mut().0.iter_mut().zip(channels) {
                *pixel = [*r, *g, *b];
            }
            return Ok(());
        };
        let (y_stride, u_stride, v_stride) = (width, half[0], half[0]);
        let planes = YuvPlanarImage {
            y_plane,
            y_stride,
            u_plane,
            u_stride,
            v_plane,
            v_stride,
            width,
            height,
        };
        Ok(yuv::yuv420_to_rgb(&planes, rgb, 3 * width, range, matrix)?)
    }
}

/// Copies an interleaved channel into a plane of its own. The resizer is then used for only one
/// pixel format, and each further format would add half a minute to the build.
fn deinterleave<'a>(plane: Plane<'a>, deinterleaved: &'a mut Vec<u8>) -> Plane<'a> {
    if plane.step == 1 {
        return plane;
    }
    deinterleaved.clear();
    for row in plane.bytes.chunks(plane.stride.max(1) as usize).take(plane.height as usize) {
        deinterleaved.extend(row.iter().step_by(plane.step as usize).take(plane.width as usize));
    }
    Plane { bytes: deinterleaved, stride: plane.width, step: 1, ..plane }
}

fn resize(
    resizer: &mut Resizer,
    plane: Plane,
    window: Rect,
    [width, height]: [u32; 2],
    into: &mut Vec<u8>,
) -> anyhow::Result<()> {
    into.resize(width as usize * height as usize, 0);
    // The resizer has no setting for padded rows. The padding is therefore passed as part of the
    // picture, and the crop leaves it out.
    let source = TypedImageRef::<U8>::from_buffer(plane.stride, plane.height, plane.bytes)?;
    let sides = [plane.width, plane.height].map(f64::from);
    let [left, top, right, bottom] =
        std::array::from_fn(|i| f64::from(window.edges()[i]) * sides[i % 2]);
    // The filter reads this many pixels past the crop's right edge. The crop is narrowed where
    // needed, so that no padding is blended into the picture.
    let overreach = 0.5 * (1.0 - (right - left) / f64::from(width)).abs();
    let right = if plane.stride > plane.width { right.min(sides[0] - overreach) } else { right };
    let options = ResizeOptions::new()
        .crop(left, top, right - left, bottom - top)
        // Convolution averages all source pixels. Sampling only some would keep their full noise,
        // which hides smoke.
        .resize_alg(ResizeAlg::Convolution(FilterType::Bilinear))
        .use_alpha(false);
    let mut target = TypedImage::from_buffer(width, height, into)?;
    Ok(resizer.resize_typed(&source, &mut target, &options)?)
}

#[cfg(test)]
mod tests {
    use image::metadata::Orientation;
    use yuv::{YuvRange, YuvStandardMatrix};

    use super::*;

    /// A square of `side` × `side` copies of `pixel`, with as many zero bytes again after each row.
    fn padded(pixel: &[u8], side: usize) -> Vec<u8> {
        [pixel.repeat(side), vec![0; side * pixel.len()]].concat().repeat(side)
    }

    #[test]
    fn a_window_is_the_same_part_of_the_upright_picture_however_that_is_stored() {
        let stored = RgbImage::from_fn(16, 16, |x, y| [16 * x as u8, 16 * y as u8, 0].into());
        let window = crate::domain::testing::rect(0.125, 0.5, 0.375, 0.875);
        for orientation in (1..=8).filter_map(Orientation::from_exif) {
            let picture = Picture { orientation, ..Picture::from_rgb(&stored) };
            let mut scaler = Scaler::default();
            let whole = scaler.upright_rgb(&picture, Rect::WHOLE, [16, 16]).unwrap();
            let expected = image::imageops::crop_imm(whole, 2, 8, 4, 6).to_image();
            assert_eq!(*scaler.upright_rgb(&picture, window, [4, 6]).unwrap(), expected);
        }
    }

    #[test]
    fn every_layout_range_and_matrix_gives_the_same_orange() {
        let encodings = [
            (YuvRange::Limited, YuvStandardMatrix::Bt601, [146, 53, 193]),
            (YuvRange::Limited, YuvStandardMatrix::Bt709, [141, 59, 189]),
            (YuvRange::Full, YuvStandardMatrix::Bt601, [151, 43, 202]),
        ];
        for (range, matrix, [y, u, v]) in encodings {
            let data = [padded(&[y], 32), padded(&[u], 16), padded(&[v], 16), padded(&[u, v], 16)];
            let plane = |index: usize, side, first: usize, step| {
                let stride = data[index].len() as u32 / side;
                Plane { bytes: &data[index][first..], width: side, height: side, stride, step }
            };
            let layouts = [
                [plane(1, 16, 0, 1), plane(2, 16, 0, 1)],
                [plane(3, 16, 0, 2), plane(3, 16, 1, 2)],
            ];
            for [u, v] in layouts {
                let picture = Picture {
                    planes: [plane(0, 32, 0, 1), u, v],
                    colour: Colour::Yuv { range, matrix },
                    pixel_aspect: 1.0,
                    orientation: Orientation::Rotate90,
                };
                let mut scaler = Scaler::default();
                for size in [[5, 7], [15, 21], [90, 70]] {
                    let image = scaler.upright_rgb(&picture, Rect::WHOLE, size).unwrap();
                    assert_eq!(image.dimensions(), size.into());
                    for pixel in image.pixels() {
                        let near =
                            pixel.0.iter().zip([255, 128, 0]).all(|(a, b)| a.abs_diff(b) <= 2);
                        assert!(near, "{pixel:?}");
                    }
                }
            }
        }
    }
}
