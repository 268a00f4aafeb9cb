//! `scan`, `detect` and `check`, on good and bad input.

use std::os::unix::ffi::OsStrExt;

use crate::support::*;

const FIRE_JPEG: &[u8] = include_bytes!("../../models/self-test-fire.jpg");

#[test]
fn scan_times_the_alarm_by_the_video_and_starts_each_file_afresh() {
    let site = Site::new();
    site.ffmpeg(DEMO, "-ss 6 -t 2 -preset ultrafast brief.mp4");
    let events =
        Outcome::of(site.firewatchd("scan --json brief.mp4 brief.mp4").arg(DEMO)).exits(0).json();
    assert_eq!(events.len(), 1, "{events:?}");
    assert_eq!((&events[0]["camera"], &events[0]["file"]), (&"demo".into(), &DEMO.into()));
    assert!((6.0..6.7).contains(&events[0]["offset_s"].as_f64().unwrap()), "{}", events[0]);
    let summary = ["0:00:06.", "fire alarm", "brief.mp4  no alarm", "1 of 2 file(s) raised"];
    Outcome::of(site.firewatchd("scan brief.mp4").arg(DEMO)).exits(0).says(&summary);
}

#[test]
fn scan_names_each_bad_file_and_carries_on() {
    let site = Site::new();
    site.write("empty.mp4", "");
    site.write("text.mp4", "not a video\n".repeat(99));
    site.ffmpeg(DEMO, "-f lavfi -i sine=d=1 -map 1 audio.mp4");
    site.ffmpeg(DEMO, "-t 0.5 a.gif");
    site.ffmpeg(DEMO, "-c copy no-index.mp4");
    site.ffmpeg(DEMO, "-c copy -movflags faststart cut.mp4");
    site.ffmpeg(DEMO, "-c copy cut.mkv");
    for name in ["no-index.mp4", "cut.mp4", "cut.mkv"] {
        let bytes = std::fs::read(site.path(name)).unwrap();
        site.write(name, &bytes[..bytes.len() * 2 / 3]);
    }
    let causes = [
        ("empty.mp4", "is empty"),
        ("text.mp4", "not a video"),
        ("audio.mp4", "no video"),
        ("no-index.mp4", "truncated"),
        ("cut.mp4", "truncated"),
        ("cut.mkv", "truncated"),
        ("missing.mp4", "No such file"),
        ("a.gif", "remux"),
    ];
    let mut command = site.firewatchd("scan --json rtsp://a:hunter2@127.0.0.1/");
    let outcome =
        Outcome::of(command.args(causes.map(|(file, _)| file))).exits(1).says(&["9 of 9"]);
    for (file, cause) in causes {
        let named = |line: &str| line.contains(&format!("{file}: ")) && line.contains(cause);
        assert!(outcome.stderr.lines().any(named), "{file}:\n{}", outcome.stderr);
    }
    // How a file with no index fails depends on a race inside GStreamer.
    let repeated = site.run(&format!("scan {}", "no-index.mp4 ".repeat(20)));
    assert_eq!(repeated.stderr.matches("truncated").count(), 20, "{}", repeated.stderr);
    let alarmed: Vec<_> = outcome.json().iter().map(|event| event["file"].clone()).collect();
    assert_eq!(alarmed, ["cut.mp4", "cut.mkv"], "what comes before the cut still counts");
}

#[test]
fn scan_takes_a_long_sound_track_and_a_name_that_is_not_utf8() {
    let site = Site::new();
    site.ffmpeg(DEMO, "-t 1 -c copy second.mp4");
    site.ffmpeg("second.mp4", "-f lavfi -i sine=d=4 -c:v copy sound.mp4");
    let name = std::ffi::OsStr::from_bytes(b"caf\xe9.mp4");
    std::fs::rename(site.path("sound.mp4"), site.path("").join(name)).unwrap();
    Outcome::of(site.firewatchd("scan").arg(name)).exits(0).says(&["no alarm"]);
}

#[test]
fn detect_prints_a_line_a_picture_and_carries_on_past_bad_ones() {
    let site = Site::new();
    site.write("fire.png", FIRE_JPEG);
    site.write("cut.jpg", &FIRE_JPEG[..3000]);
    site.ffmpeg(DEMO, "-frames:v 1 quiet.png");
    let lines = site
        .run("detect cut.jpg fire.png quiet.png")
        .exits(1)
        .says(&["cut.jpg: the picture is truncated"])
        .json();
    assert_eq!(lines[1], serde_json::json!({"file": "quiet.png", "detections": []}));
    let flame = &lines[0]["detections"][0];
    let [left, top, right, bottom]: [f64; 4] =
        serde_json::from_value(flame["box"].clone()).unwrap();
    assert_eq!(flame["class"], "fire");
    assert!((0.5..0.6).contains(&left) && (0.65..0.75).contains(&right), "{flame}");
    assert!((0.2..0.5).contains(&top) && (0.6..0.72).contains(&bottom), "{flame}");
    let strict = site.run("detect --min-confidence 1 fire.png").exits(0).json();
    assert_eq!(strict[0]["detections"], serde_json::json!([]));
}

#[test]
fn a_bad_config_exits_78_from_every_command() {
    let site = Site::new();
    site.configure(&[camera("a", "rtsp://cam", "pasword = 'hunter2'")]);
    for command in ["", "check", "scan a.mp4", "detect a.jpg", "eval a.json"] {
        site.run(&format!("{command} --config site.toml")).exits(78).says(&[
            "site.toml",
            "pasword",
            "`password`",
        ]);
    }
    site.run("--config absent.toml").exits(78).says(&["absent.toml"]);
    site.configure(&[]);
    site.run("--config site.toml").exits(78).says(&["[[cameras]]"]);
    site.configure(&["model.path = 'site.toml'".into(), camera("a", "a.mp4", "")]);
    site.run("check --config site.toml")
        .exits(78)
        .says(&["model.path", "not a working ONNX model"]);
}

#[test]
fn check_connects_to_each_part_and_says_which_fail() {
    let site = Site::new();
    let (server, broker) =
        (RtspCamera::start(&site, "", &[("s", h264(DEMO))]), Broker::open(&site));
    site.configure(&[
        broker.table(),
        camera("up", &server.url("s"), ""),
        camera("down", &server.url("x"), ""),
    ]);
    site.run("check --config site.toml").exits(0).says(&["passed its self-test"]);
    let words = ["ok      camera up", "640×360", "FAILED  camera down", "ok      broker"];
    site.run("check --config site.toml --connect").exits(1).says(&words);
}

#[test]
fn a_missing_or_old_runtime_is_named_with_its_cure() {
    let site = Site::new();
    let old = "const char *v(void) { return \"1.16.3\"; } void *base[] = {0, v};\n\
               void *OrtGetApiBase(void) { return base; }";
    site.write("old.c", old);
    Outcome::of(&mut site.command("cc", "-shared -fPIC old.c -o old.so")).exits(0);
    for (library, cause) in
        [("none.so", "is missing"), ("old.so", "too old (1.16.3)"), ("old.c", "does not load")]
    {
        let outcome = Outcome::of(site.firewatchd("detect a.jpg").env("ORT_DYLIB_PATH", library));
        outcome.exits(1).says(&[library, cause, "deploy/install-deps"]);
    }
}

/// Runs `detect` on a pinned runtime, whatever this machine has installed.
fn detect_on(runtime: &str, provider: &str) -> Outcome {
    let (site, folder) = (Site::new(), format!("{}/{runtime}", env!("CARGO_TARGET_TMPDIR")));
    Outcome::of(site.command(&format!("{ROOT}/deploy/fetch-runtime"), runtime).arg(&folder))
        .exits(0);
    site.write("fire.jpg", FIRE_JPEG);
    site.configure(&[format!("model.provider = '{provider}'")]);
    let mut command = site.firewatchd("detect --config site.toml fire.jpg");
    Outcome::of(command.env("ORT_DYLIB_PATH", format!("{folder}/libonnxruntime.so")))
}

#[test]
fn auto_says_what_it_passed_over_and_a_named_provider_must_work() {
    detect_on("cpu", "auto").exits(0).says(&["(INT8) runs on cpu", "cuda: not in this build"]);
    for provider in ["tensorrt", "cuda", "openvino"] {
        let words = [&format!("provider {provider} does not work"), "model.provider = \"auto\""];
        detect_on("cpu", provider).exits(1).says(&words);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn auto_prefers_openvino_and_it_agrees_with_the_cpu_provider() {
    let [theirs, ours] =
        [("auto", "runs on openvino"), ("cpu", "runs on cpu")].map(|(name, words)| {
            let lines = detect_on("openvino", name).exits(0).says(&[words]).json();
            lines[0]["detections"][0]["confidence"].as_f64().unwrap()
        });
    assert!((theirs - ours).abs() < 0.05, "{theirs} against {ours}");
}
