//! One fire gives the same alarm however it was recorded.

use serde_json::Value;

use crate::support::*;

const FAST: &str = "-preset ultrafast -crf 16";

/// A file name, and how ffmpeg makes that file from the clean clip.
fn variants() -> Vec<(&'static str, String)> {
    let x265 = format!("-c:v libx265 -x265-params log-level=none {FAST}");
    let to_709 = "in_color_matrix=bt601:out_color_matrix=bt709 -colorspace bt709";
    vec![
        ("h265.mp4", x265.clone()),
        ("mjpeg.avi", "-c:v mjpeg -q:v 3".into()),
        ("vp9.webm", "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -b:v 3M".into()),
        ("10-bit.mkv", format!("{x265} -pix_fmt yuv420p10le")),
        ("full-range.mp4", format!("{FAST} -pix_fmt yuvj420p")),
        ("854.mp4", format!("{FAST} -vf scale=854:480")),
        ("h265.ts", x265.clone()),
        ("1080p.ts", format!("{FAST} -vf scale=1920:1080:{to_709}")),
        ("anamorphic.mp4", format!("{FAST} -vf scale=320:ih")),
        ("sideways.mp4", format!("{FAST} -vf transpose=clock")),
        ("2-fps.mp4", format!("{FAST} -vf fps=2")),
        ("audio-first.mkv", "-f lavfi -i sine=d=12 -map 1 -map 0:v -c:v copy -c:a aac".into()),
        ("one-keyframe.mp4", format!("{FAST} -g 9999")),
        ("raw.h264", "-c copy".into()),
        ("portrait.mp4", format!("{FAST} -vf pad=iw:iw*16/9:0:(oh-ih)/2:gray")),
    ]
}

fn edges(event: &Value) -> [f64; 4] {
    serde_json::from_value(event["box"].clone()).unwrap()
}

fn every_variant_alarms_alike(clip: &str) {
    let site = Site::new();
    site.ffmpeg(clip, "-t 8 -c copy clean.mp4");
    let mut files = vec!["clean.mp4", "rotated.mp4", "a fire ! 火灾 #1 100%.mp4"];
    std::fs::copy(site.path(files[0]), site.path(files[2])).unwrap();
    for (name, words) in variants() {
        site.ffmpeg("clean.mp4", &format!("{words} {name}"));
        files.push(name);
    }
    site.ffmpeg("sideways.mp4", "-c copy -metadata:s:v rotate=90 rotated.mp4");
    files.retain(|name| *name != "sideways.mp4");
    site.configure(&[camera("turned", "sideways.mp4", "rotate = 270")]);
    let mut command = site.firewatchd("scan --json");
    let outcome = Outcome::of(command.env("RUST_LOG", "firewatchd=debug").args(&files)).exits(0);
    let dozing = outcome.stderr.matches("at 0.00ns, Glance").count();
    assert_eq!(dozing, files.len(), "a keyframe must decode by itself:\n{}", outcome.stderr);
    let mut events = outcome.json();
    events.extend(site.run("scan --json --config site.toml --camera turned sideways.mp4").json());
    files.push("sideways.mp4");

    let alarm = |file: &str| {
        let is_it = |e: &&Value| e["file"] == file && e["type"] == "alarm" && e["class"] == "fire";
        let alarms: Vec<_> = events.iter().filter(is_it).collect();
        assert_eq!(alarms.len(), 1, "{file}: {alarms:?}");
        alarms[0]
    };
    let clean = alarm("clean.mp4");
    for file in files {
        let (alarm, mut expected) = (alarm(file), edges(clean));
        let (mut seconds, mut distance) = (0.7, 0.08);
        if file == "portrait.mp4" {
            // Here the model sees the fire at little over half the size, and is less sure of it.
            (seconds, distance) = (2.0, 0.15);
            let frame = site
                .command("ffprobe", "-v error -of csv=p=0 -show_entries stream=height clean.mp4")
                .output();
            let height: f64 =
                String::from_utf8(frame.unwrap().stdout).unwrap().trim().parse().unwrap();
            for y in [1, 3] {
                expected[y] = 0.5 + (expected[y] - 0.5) * height / (640.0 * 16.0 / 9.0);
            }
        } else {
            assert_eq!(alarm["severity"], clean["severity"], "{file}");
        }
        let late = alarm["offset_s"].as_f64().unwrap() - clean["offset_s"].as_f64().unwrap();
        let moved = edges(alarm).into_iter().zip(expected).map(|(a, b)| (a - b).abs());
        assert!(late.abs() <= seconds && moved.fold(0.0, f64::max) < distance, "{alarm}\n{clean}");
    }
}

#[test]
fn the_demo_fire() {
    every_variant_alarms_alike(DEMO);
}

#[test]
fn a_real_fire() {
    if let Some(clip) = shared("clips/roadside_car_fire.mp4") {
        every_variant_alarms_alike(&clip);
    }
}
