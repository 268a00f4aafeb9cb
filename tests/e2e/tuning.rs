//! What a site tunes with: zones, latches, `eval` and `scan --annotate`.

use serde_json::{Value, json};

use crate::support::*;

/// Around the demo's bin and all of its flames.
const BIN: &str = "points = [[0.4, 0.05], [0.85, 0.05], [0.85, 0.9], [0.4, 0.9]]";
const STILL: &str =
    "-vf trim=start=9,loop=150:1,setpts=N/15/TB,noise=alls=6:allf=t -t 8 -preset ultrafast";

fn zoned(id: &str, lines: &str) -> String {
    camera(id, DEMO, &format!("[[cameras.zones]]\nname = 'bin'\n{lines}"))
}

fn fire_alarms(outcome: Outcome) -> Vec<Value> {
    let is_one = |event: &Value| event["type"] == "alarm" && event["class"] == "fire";
    outcome.exits(0).json().into_iter().filter(is_one).collect()
}

#[test]
fn zones_mask_slow_and_keep_their_hours() {
    let site = Site::new();
    site.configure(&[
        zoned(
            "outgrown",
            "ignore = 'fire'\npoints = [[0.5, 0.6], [0.8, 0.6], [0.8, 0.9], [0.5, 0.9]]",
        ),
        zoned("slow", &format!("{BIN}\nrules.fire.persist = '5s'")),
        zoned("shift", &format!("{BIN}\nignore = 'fire'\nschedule = 'mon-fri 07:00-17:00'")),
    ]);
    let alarms = |words: &str| {
        let words = format!("scan --json --config site.toml --camera {words}");
        let alarms = fire_alarms(Outcome::of(site.firewatchd(&words).arg(DEMO)));
        let brief =
            |alarm: &Value| (alarm["offset_s"].as_f64().unwrap() as u32, alarm["zone"].clone());
        alarms.iter().map(brief).collect::<Vec<_>>()
    };
    assert_eq!(alarms("outgrown"), [(6, Value::Null)]);
    assert_eq!(alarms("slow"), [(8, json!("bin"))]);
    assert_eq!(alarms("shift --at 2027-01-04T09:00"), []);
    assert_eq!(alarms("shift --at 2027-01-04T16:59:54"), [(9, Value::Null)]);
}

#[test]
fn the_daemon_keeps_schedules_in_local_time() {
    let site = Site::new();
    site.ffmpeg(DEMO, "-ss 6 -t 5 -preset ultrafast short.mp4");
    let hour = jiff::Timestamp::now().as_second() / 3600 + 9;
    let masked = |id, from: i64| {
        let hours = format!("{}:00-{}:00", from % 24, (from + 3) % 24);
        zoned(id, &format!("{BIN}\nignore = 'fire'\nschedule = '{hours}'"))
            .replace(DEMO, "short.mp4")
    };
    site.configure(&[masked("now", hour - 1), masked("later", hour + 2)]);
    let log = Outcome::of(site.firewatchd("--config site.toml").env("TZ", "JST-9")).exits(0).stderr;
    let alarms: Vec<_> = log.lines().filter(|line| line.contains("fire alarm")).collect();
    assert!(alarms.len() == 1 && alarms[0].contains("id=later"), "{log}");
}

#[test]
fn a_latched_alarm_ends_on_a_reset_and_on_no_other_command() {
    let site = Site::new();
    site.ffmpeg(
        DEMO,
        "-vf reverse,tpad=stop_mode=clone:stop_duration=60 -ss 6 -preset ultrafast out.mp4",
    );
    let broker = Broker::open(&site);
    let (topic, reset) = ("firewatchd/nvr/a/command", r#"{"action":"reset"}"#);
    broker.retain(&site, topic, reset);
    broker.retain(&site, "firewatchd/nvr/b/command", &"x".repeat(20_000));
    let mut subscriber = broker.subscribe(&site);
    let rules = "[cameras.rules.fire]\nlatch = true\npersist = '1s'\nclear_after = '1s'";
    let unlatched = camera("b", "out.mp4", &rules.replace("true", "false"));
    let mut daemon = site.daemon(&[broker.table(), camera("a", "out.mp4", rules), unlatched]);
    daemon.line_with(&["a/command", "retained"]);
    subscriber.event("b", "cleared");
    broker.publish(&site, topic, "reset", "");
    daemon.line_with(&["a/command", "ignored: send"]);
    broker.subscribe(&site).0.line_with(&["a/state q1 r1", r#""fire":true"#]);
    broker.publish(&site, topic, reset, "");
    assert_eq!(
        subscriber.event("a", "cleared")["incident"],
        subscriber.event("a", "alarm")["incident"]
    );
    assert_eq!(daemon.stop().matches("connected to the broker").count(), 1);
}

#[test]
fn a_flame_of_one_percent_of_a_full_hd_picture_alarms_beside_a_masked_one_at_any_rate() {
    let site = Site::new();
    let two =
        "scale=140:80,split[a][b];[a]pad=1920:1080:1500:700:0x504438[c];[c][b]overlay=1100:400";
    site.ffmpeg(DEMO, &format!("-vf fps=5,{two} -preset ultrafast far.mp4"));
    site.ffmpeg("far.mp4", "-vf setpts=8*PTS,fps=0.6 -t 70 -preset ultrafast slow.mp4");
    site.configure(&[zoned(
        "a",
        "ignore = 'fire'\npoints = [[0.5, 0.3], [0.7, 0.3], [0.7, 0.5], [0.5, 0.5]]",
    )]);
    let alarms =
        fire_alarms(site.run("scan --json --config site.toml --camera a far.mp4 slow.mp4"));
    assert_eq!(alarms.len(), 2, "{alarms:?}");
    for alarm in alarms {
        let [left, top, right, bottom]: [f64; 4] =
            serde_json::from_value(alarm["box"].clone()).unwrap();
        assert!(0.815 < left && right < 0.84 && 0.65 < top && bottom < 0.71, "{alarm}");
    }
}

#[test]
fn eval_repeats_short_clips_and_names_each_mistake() {
    let site = Site::new();
    site.ffmpeg(DEMO, "-ss 6 -t 2.6 -preset ultrafast brief.mp4");
    site.ffmpeg(DEMO, &format!("{STILL} poster.mp4"));
    let clips = json!([
        {"file": "brief.mp4", "label": "fire", "onset_s": 0},
        {"file": DEMO, "label": "fire", "onset_s": 9},
        {"file": "poster.mp4", "label": "none"},
        {"file": "lost.mp4", "label": "none"},
    ]);
    site.write("clips.json", format!("\u{feff}{clips}"));
    let score = site
        .run("eval --json clips.json")
        .exits(1)
        .says(&["lost.mp4: ", "1 of 4"])
        .json()
        .remove(0);
    assert_eq!(
        [&score["caught"], &score["quiet"], &score["f1"]],
        [&json!(1), &json!(1), &json!(0.5)]
    );
    assert_eq!((&score["misses"], &score["unreadable"]), (&json!([DEMO]), &json!(["lost.mp4"])));
    assert_eq!(score["false_alarms"][0]["file"], DEMO);

    site.write("clips.json", json!([clips[2]]).to_string());
    site.configure(&[camera("drill", "a.mp4", "rules.fire.min_change = 0")]);
    let words = ["Fires caught    0 of 0", "false alarm     poster.mp4 (fire at 3.0 s)"];
    site.run("eval --config site.toml --camera drill clips.json").exits(0).says(&words);
    site.run("eval site.toml").exits(1).says(&["site.toml", "line 1", "JSON list"]);
}

#[test]
fn annotate_draws_the_zone_and_the_alarm_and_never_replaces_a_recording() {
    let site = Site::new();
    site.configure(&[zoned("a", BIN)]);
    site.ffmpeg(DEMO, "-t 8 -c copy in.mp4");
    site.ffmpeg(DEMO, "-t 1 -c copy second.mp4");
    site.run("scan --annotate out.mp4 second.mp4").exits(0);
    site.run("scan --config site.toml --camera a --annotate out.mp4 in.mp4")
        .exits(0)
        .says(&["in zone bin"]);
    let frame = |second: u32| {
        site.ffmpeg("out.mp4", &format!("-ss {second} -frames:v 1 frame.png"));
        image::open(site.path("frame.png")).unwrap().into_rgb8()
    };
    let (quiet, burning) = (frame(1), frame(7));
    assert_eq!(quiet.dimensions(), (1280, 720));
    let [red, _, blue] = quiet.get_pixel(511, 360).0;
    assert!(red < 130 && blue > 190, "the zone's edge is {red}, {blue}");
    let red_text = |image: &image::RgbImage| {
        let banner = image.enumerate_pixels().filter(|(x, y, _)| *x < 200 && *y < 18);
        banner.filter(|(.., pixel)| pixel[0] > 150 && pixel[1] < 110).count()
    };
    assert!(red_text(&quiet) == 0 && red_text(&burning) > 100);

    let before = std::fs::read(site.path("in.mp4")).unwrap();
    site.run("scan --annotate in.mp4 second.mp4").exits(1).says(&["in.mp4 exists"]);
    assert_eq!(std::fs::read(site.path("in.mp4")).unwrap(), before);
    site.run("scan --annotate no/out.mp4 in.mp4").exits(1).says(&["cannot write no/out.mp4"]);
    site.run("scan --annotate out.mp4 in.mp4 in.mp4").exits(1).says(&["one video"]);
}
