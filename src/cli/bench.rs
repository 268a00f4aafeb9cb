//! `firewatchd bench`: times the detector, and estimates how many cameras this computer can handle.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use image::{Rgb, RgbImage, imageops};

use crate::config::{Config, Provider};
use crate::domain::picture::Picture;
use crate::inference::{Detector, Loader};
use crate::pipeline::{Playback, Player};
use crate::rules::Policy;
use crate::video::Mp4;

/// The width, height and kilobits a second of each simulated camera.
const CAMERAS: [(u32, u32, u32); 2] = [(640, 360, 800), (1920, 1080, 4000)];
const FRAME_DURATION: Duration = Duration::from_millis(40);
const KEYFRAME_EVERY: u32 = 50;
const MIN_TIMING: Duration = Duration::from_secs(1);
/// The share of the CPU that the camera count may fill. The rest is left for receiving video, which
/// is not timed, and for cameras that wake.
const SHARE_OF_CPU: f64 = 0.5;

pub(super) fn run(config: &Config) -> anyhow::Result<()> {
    let (loader, mut out) = (Loader::new(config)?, io::stdout());
    let player = Player::for_one_file(config, 1)?;
    let best = player.provider();
    writeln!(out, "{}, on a 640×360 picture, one thread:", loader.name(best))?;
    for provider in Provider::BEST_FIRST {
        match loader.open(provider, 1).and_then(|mut detector| time_model(&mut detector)) {
            Ok(time) => {
                writeln!(out, "  {provider:<10}{:.2} ms a frame", time.as_secs_f64() * 1e3)?
            }
            Err(error) => writeln!(out, "  {provider:<10}unavailable: {}", error.cause())?,
        }
    }
    let (cores, folder) = (crate::domain::cores::available(), tempfile::tempdir()?);
    writeln!(out, "\nH.264 at 25 frames a second, with a keyframe every 2 s, on {}:", best)?;
    writeln!(out, "  {:<12}{:<20}{:<20}Cameras on {cores} core(s)", "Camera", "Dozing", "Awake")?;
    for (width, height, kilobits) in CAMERAS {
        let clip = folder.path().join("clip.mp4");
        encode_clip(&clip, [width, height], kilobits)?;
        let [dozing, awake] = [(false, 60), (true, 8)].map(|(always_awake, seconds)| {
            let policy = Policy { always_awake, ..config.policy.clone() };
            core_share(&clip, policy, Duration::from_secs(seconds), &player)
        });
        let (dozing, awake) = (dozing?, awake?);
        let [size, a, b] = [format!("{width}×{height}"), format_share(dozing), format_share(awake)];
        let each = if config.policy.always_awake { awake } else { dozing };
        writeln!(
            out,
            "  {size:<12}{a:<20}{b:<20}{}",
            (cores as f64 * SHARE_OF_CPU / each).floor()
        )?;
    }
    Ok(writeln!(
        out,
        "\nThe count leaves half of the box for receiving video and for cameras that wake."
    )?)
}

fn format_share(core_share: f64) -> String {
    format!("{:.1}% of a core", 100.0 * core_share)
}

/// A synthetic picture of grey blocks in many sizes, which takes about as long to decode as a
/// street scene.
fn scene([width, height]: [u32; 2]) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| {
        let grey = |size: u32| {
            ((x / size * 7919 + y / size).wrapping_pow(3).wrapping_mul(2_654_435_761) >> 26) as u8
        };
        Rgb([40 + grey(3) / 4 + grey(11) / 2 + grey(47) + grey(130); 3])
    })
}

/// The median time to detect in one picture, including scaling and NMS.
fn time_model(detector: &mut Detector) -> Result<Duration, crate::inference::Error> {
    let (image, began, mut times) = (scene([640, 360]), Instant::now(), Vec::new());
    while times.len() < 9 || began.elapsed() < MIN_TIMING {
        let start = Instant::now();
        detector.detect(&Picture::from_rgb(&image), 0.25)?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2])
}

/// Encodes one keyframe interval of the synthetic scene, with its lower half moving. As on a real
/// camera, the keyframe gets a large share of the bits.
fn encode_clip(path: &Path, size @ [width, height]: [u32; 2], kilobits: u32) -> anyhow::Result<()> {
    let encoder = format!(
        "videoconvert ! video/x-raw,format=I420 ! \
         x264enc speed-preset=superfast bframes=0 bitrate={kilobits} vbv-buf-capacity=1000 \
         option-string=\"zones=0,0,q=21\""
    );
    let (mut mp4, still) = (Mp4::create(path, &encoder)?, scene(size));
    for number in 0..KEYFRAME_EVERY {
        let mut image = still.clone();
        let lower = imageops::crop_imm(&still, number, height / 2, width - number, height / 2);
        imageops::replace(&mut image, &*lower, 0, (height / 2).into());
        mp4.add_image(FRAME_DURATION * number, FRAME_DURATION, image)?;
    }
    mp4.finish()
}

/// The time taken to analyse `length` of the clip, as a share of `length`.
fn core_share(
    clip: &Path,
    policy: Policy,
    length: Duration,
    player: &Player,
) -> anyhow::Result<f64> {
    let playback = Playback { policy, min_length: length, ..Playback::default() };
    let began = Instant::now();
    player.play(clip, &playback, |_| Ok(ControlFlow::Continue(())))?;
    Ok(began.elapsed().div_duration_f64(length))
}
