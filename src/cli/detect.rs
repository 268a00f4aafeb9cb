//! `firewatchd detect`: runs the detector on still pictures, with no rules.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage};
use serde::Serialize;

use super::each_file::each_file;
use super::threads::session_threads;
use crate::config::Config;
use crate::domain::detection::RoundedDetection;
use crate::domain::geometry::rounded;
use crate::domain::picture::Picture;
use crate::inference::{Loader, Verifier};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Leave out boxes less confident than this
    #[arg(long, value_name = "X", default_value_t = 0.25, value_parser = confidence)]
    min_confidence: f32,
    /// Add the verifier's score to each box
    #[arg(long)]
    verify: bool,
    /// JPEG, PNG, WebP or BMP files
    #[arg(required = true, value_name = "IMAGE")]
    images: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Line<'a> {
    file: &'a str,
    detections: Vec<ScoredDetection>,
}

#[derive(Serialize)]
struct ScoredDetection {
    #[serde(flatten)]
    detection: RoundedDetection,
    #[serde(skip_serializing_if = "Option::is_none")]
    verifier_score: Option<f64>,
}

fn confidence(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|x| (0.0..=1.0).contains(x)).ok_or("must be a number from 0 to 1")
}

pub(super) fn run(config: &Config, arguments: &Arguments) -> anyhow::Result<()> {
    let mut detector = Loader::new(config)?.allow_failed_self_test().best(session_threads())?;
    let open_verifier = || Verifier::open(&config.verifier, session_threads());
    let mut verifier = arguments.verify.then(open_verifier).transpose()?;
    each_file(&arguments.images, |path| {
        let image = read_upright(path).map_err(|error| {
            anyhow!("{}; give a whole JPEG, PNG, WebP or BMP file", error.to_string().trim())
        })?;
        let (picture, mut detections) = (Picture::from_rgb(&image), Vec::new());
        for detection in detector.detect(&picture, arguments.min_confidence)? {
            let scores =
                verifier.as_mut().map(|v| v.score(&picture, detection.rect)).transpose()?;
            let verifier_score = scores.map(|scores| rounded(scores[detection.class]));
            detections.push(ScoredDetection { detection: detection.into(), verifier_score });
        }
        let line = serde_json::to_string(&Line { file: &path.to_string_lossy(), detections })?;
        Ok(writeln!(io::stdout(), "{line}")?)
    })
}

fn read_upright(path: &Path) -> anyhow::Result<RgbImage> {
    let reader = ImageReader::open(path)?.with_guessed_format()?;
    let is_jpeg = reader.format() == Some(ImageFormat::Jpeg);
    let mut decoder = reader.into_decoder()?;
    // A damaged header can claim any size, so the picture must fit the default limit of 512 MiB.
    image::Limits::default().reserve(decoder.total_bytes())?;
    ensure!(!is_jpeg || has_jpeg_end_marker(&std::fs::read(path)?), "the picture is truncated");
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image.into_rgb8())
}

/// Whether a JPEG file has its end marker. The decoder fills the missing part of a truncated file
/// with grey, which would be reported as "no fire".
fn has_jpeg_end_marker(bytes: &[u8]) -> bool {
    // Skip the application segments, because a thumbnail in them has an end marker of its own.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, 0xe0..=0xef, high, low, ..] = *rest {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    rest.windows(2).any(|marker| marker == [0xff, 0xd9])
}
