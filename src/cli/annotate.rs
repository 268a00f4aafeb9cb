//! `scan --annotate`: writes a video of each analysed frame with its zones, detections and tracks.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use anyhow::ensure;
use embedded_graphics::pixelcolor::Rgb888;
use image::RgbImage;

use crate::domain::detection::{Candidate, Class, Origin};
use crate::domain::drawing::{ALARM, Canvas};
use crate::domain::picture::Picture;
use crate::pipeline::Camera;
use crate::rules::{Track, Zone};
use crate::video::Mp4;

const BUILDING: Rgb888 = Rgb888::new(255, 220, 0);
const REJECTED: Rgb888 = Rgb888::new(200, 200, 200);
/// A track that the verifier has rejected.
const UNRECOGNISED: Rgb888 = Rgb888::new(200, 120, 255);
const ZONE: Rgb888 = Rgb888::new(60, 200, 255);
/// A tag in each annotated video. Only a file with this tag is overwritten, so that a mistyped
/// command can't destroy a recording.
const OUTPUT_TAG: &str = "annotated by firewatchd";

pub(super) struct Annotator(Mp4);

impl Annotator {
    pub fn new(path: &Path) -> anyhow::Result<Self> {
        let name = path.display();
        ensure!(may_replace(path), "{name} exists, and is not from --annotate; name a new file");
        Mp4::of_pictures(path, OUTPUT_TAG).map(Self)
    }

    /// Adds a frame to the video, with the current state of the camera's rules drawn on it.
    pub fn add(&mut self, at: Duration, picture: &Picture, camera: &Camera) -> anyhow::Result<()> {
        self.0.add_picture(at, picture, |image| draw_rules(image, at, camera))
    }

    pub fn finish(self) -> anyhow::Result<()> {
        self.0.finish()
    }
}

fn may_replace(path: &Path) -> bool {
    let is_ours = || {
        let (mut file, mut tail) = (File::open(path)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(4096)))?;
        file.read_to_end(&mut tail)?;
        std::io::Result::Ok(tail.is_empty() || String::from_utf8_lossy(&tail).contains(OUTPUT_TAG))
    };
    !path.exists() || path.is_file() && is_ours().unwrap_or(false)
}

fn draw_rules(image: &mut RgbImage, at: Duration, camera: &Camera) {
    let (mut canvas, rules) = (Canvas::new(image), camera.rules());
    let state = rules.alarm_state();
    let (alarms, colour) = match (state.fire, state.smoke) {
        (true, true) => ("FIRE AND SMOKE ALARM", ALARM),
        (true, false) => ("FIRE ALARM", ALARM),
        (false, true) => ("SMOKE ALARM", ALARM),
        (false, false) => ("no alarm", REJECTED),
    };
    canvas.label([0.0, 0.0], &format!("{:.1} s  {alarms}", at.as_secs_f32()), colour);
    for zone in &camera.settings().policy.zones {
        let applies = rules.applies(zone);
        canvas.outline(zone.outline.corners(), ZONE, if applies { 3 } else { 1 });
        let top = zone.outline.corners().min_by(|a, b| a[1].total_cmp(&b[1])).unwrap_or_default();
        canvas.label(top, &describe_zone(zone, applies), ZONE);
    }
    for rejected in rules.assessments().filter(|assessment| !assessment.verdict.counts()) {
        let text = format!("{}: {}", describe_candidate(&rejected.candidate), rejected.verdict);
        canvas.boxed(rejected.candidate.detection.rect, &text, REJECTED, 1);
    }
    for track in rules.tracks().filter(|track| track.in_alarm || track.evidence > 0.0) {
        let (progress, colour) = match track {
            Track { in_alarm: true, .. } => ("ALARM".into(), ALARM),
            _ if track.is_rejected(&camera.settings().policy) => ("rejected".into(), UNRECOGNISED),
            _ => (format!("{:.0}%", 100.0 * track.evidence), BUILDING),
        };
        canvas.boxed(track.rect, &describe_track(track, &progress), colour, 3);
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

fn describe_candidate(Candidate { detection, change, origin, .. }: &Candidate) -> String {
    let change = change.map_or("?".into(), |change| format!("{change:.2}"));
    let source = match origin {
        Origin::Detector => format!("{:.2}", detection.confidence),
        Origin::CloseLook => format!("close {:.2}", detection.confidence),
        Origin::Flicker => "flicker".into(),
    };
    format!("{} {source}, change {change}", detection.class)
}

fn describe_track(track: &Track, progress: &str) -> String {
    let score = track.recognition.as_ref().map(|known| format!(", verifier {:.2}", known.score));
    let remark = match track {
        Track { in_latest_frame: false, .. } => ", unseen",
        _ if track.is_travelling() => ", travelling",
        _ => "",
    };
    format!(
        "#{} {}: {progress}{}{remark}",
        track.id,
        describe_candidate(&track.latest.candidate),
        score.unwrap_or_default()
    )
}
