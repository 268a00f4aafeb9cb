//! Tests of parsing whole configuration files.

use std::path::Path;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;

use super::camera::Input;
use super::error::Error;
use super::root::Config;
use crate::domain::detection::Class;
use crate::domain::testing::seeded;
use crate::rules::{Rules, Sensitivity};

const EXAMPLE: &str = include_str!("../../config.toml");

fn parse(text: &str) -> Result<Config, Error> {
    Config::parse(text, Path::new("/site/nvr.toml"), |_| None)
}

fn camera(lines: &str) -> String {
    format!("[[cameras]]\nid = 'dock'\n{lines}")
}

fn input(url: &str) -> Result<Input, Error> {
    Ok(parse(&camera(&format!("url = '{url}'")))?.cameras.remove(0).input)
}

fn password(input: &Input) -> &str {
    input.remote().unwrap().login.as_ref().unwrap().password.expose()
}

#[test]
fn the_example_is_valid_and_its_commented_rules_are_the_defaults() {
    assert_eq!(parse(EXAMPLE).unwrap().cameras.len(), 1);
    let rules = &EXAMPLE[EXAMPLE.find("[rules.fire]").unwrap()..EXAMPLE.find("[[cam").unwrap()];
    let is_setting = |line: &&str| line.starts_with('[') || line.contains(" = ");
    let lines: Vec<_> =
        rules.lines().filter(is_setting).map(|l| l.trim_start_matches('#')).collect();
    assert_eq!(lines.len(), 34);
    assert_eq!(parse(&lines.join("\n")).unwrap().policy.rules, Rules::standard());
}

#[test]
fn a_camera_overrides_only_the_rules_it_names() {
    let text =
        camera("url = 'a.mp4'\nrules.fire.persist = '1.5 s'\n[rules.fire]\nclear_after = '2m'");
    let config = parse(&text).unwrap();
    let mut expected = Rules::standard();
    expected[Class::Fire].clear_after = Duration::from_secs(120);
    assert_eq!(config.policy.rules, expected);
    expected[Class::Fire].persist = Duration::from_millis(1500);
    assert_eq!(config.cameras[0].policy.rules, expected);
}

#[test]
fn a_zone_inherits_its_cameras_rules_and_a_key_overrides_the_sensitivity_beside_it() {
    let zone = "[[cameras.zones]]\nname = 'bay'\npoints = [[0, 0], [1, 0], [0.5, 1.0]]\n\
                ignore = 'Smoke'\nrules.fire.latch = true\nschedule = ['sat', 'mon 7:00-9:00']";
    let text =
        camera(&format!("url = 'a'\nsensitivity = 'low'\nrules.fire.persist = '9s'\n{zone}"));
    let policy = parse(&format!("sensitivity = 'high'\n{text}")).unwrap().cameras.remove(0).policy;
    let mut expected = Rules::standard();
    expected.set_sensitivity(Sensitivity::Low);
    expected[Class::Fire].persist = Duration::from_secs(9);
    assert_eq!(policy.rules, expected);
    expected[Class::Fire].latch = true;
    let zone = &policy.zones[0];
    assert_eq!(Class::ALL.map(|class| zone.rules[class]), [Some(expected[Class::Fire]), None]);
    assert_eq!((zone.outline.area(), zone.schedule.len()), (0.5, 2));
}

#[test]
fn a_bad_zone_is_refused_with_the_cameras_name_and_its_own() {
    let good = "points = [[0, 0], [1, 0], [1, 1]]";
    for (lines, key, fix) in [
        ("points = [[0, 0], [1, 1], [1, 0], [0, 1]]".into(), "points", "crosses"),
        ("points = [[0, 0], [640, 0], [640, 360]]".into(), "points", "corner 2 outside"),
        ("points = [0, 0, 1, 0, 1, 1]".into(), "points", "[x, y]"),
        (String::new(), "points", "missing"),
        (format!("{good}\nschedule = ['sun', 'mon 9-5']"), "schedule", "entry 2 has hours"),
        (format!("{good}\nschedule = 'werktags'"), "schedule", "entry 1 has days"),
        (format!("{good}\nschedule = []"), "schedule", "remove it"),
        (format!("{good}\nignore = ['steam']"), "ignore", "[\"fire\"]"),
        (format!("{good}\n[[cameras.zones]]\nname = 'bay'"), "name", "its own"),
    ] {
        let text = camera(&format!("url = 'a'\n[[cameras.zones]]\nname = 'bay'\n{lines}"));
        let error = parse(&text).unwrap_err();
        assert!(error.place.starts_with("zone \"bay\" of camera \"dock\""), "{error}");
        assert!(error.place.ends_with(key) && error.problem.contains(fix), "{error}");
    }
}

#[test]
fn paths_are_relative_to_the_config() {
    for (url, path) in [
        ("clips/a b!.mp4", "/site/clips/a b!.mp4"),
        ("/video/12:30.mp4", "/video/12:30.mp4"),
        ("file:///video/a%20b #1.mp4", "/video/a b #1.mp4"),
    ] {
        assert_eq!(input(url).unwrap(), Input::File { path: path.into(), looped: false });
    }
}

#[test]
fn passwords_in_urls_are_read_as_meant() {
    for (typed, meant) in
        [("p@ss", "p@ss"), ("p%2Fss", "p/ss"), ("50%off", "50%off"), ("a:b", "a:b")]
    {
        let input = input(&format!("RTSP://admin:{typed}@192.0.2.1:554/s?x=1")).unwrap();
        assert_eq!(password(&input), meant);
        assert_eq!(input.remote().unwrap().address.expose().as_str(), "rtsp://192.0.2.1:554/s?x=1");
    }
}

#[test]
fn a_password_file_may_come_from_any_editor() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = format!("url = 'rtsp://admin@cam'\npassword_file = '{}'", file.path().display());
    for saved in ["p w", "p w\n", "\u{feff}p w\r\n\r\n"] {
        std::fs::write(&file, saved).unwrap();
        assert_eq!(password(&parse(&camera(&text)).unwrap().cameras[0].input), "p w");
    }
}

#[test]
fn the_environment_overrides_the_file_and_is_named_in_errors() {
    let with = |url: &'static str| {
        let environment = |name: &str| (name == "FIREWATCHD_MQTT_URL").then(|| url.into());
        Config::parse("mqtt.url = 'mqtt://old'", Path::new("a.toml"), environment)
    };
    assert_eq!(with("mqtts://new").unwrap().mqtt.unwrap().host_and_port(), ("new", 8883));
    assert!(with("new").unwrap_err().to_string().starts_with("FIREWATCHD_MQTT_URL: mqtt.url"));
}

#[test]
fn each_mistake_names_the_file_the_place_and_the_fix_but_no_password() {
    let rtsp = |more: &str| camera(&format!("url = 'rtsp://cam/1'\n{more}"));
    let mistakes = [
        ("[mqqt]".into(), "mqqt", "did you mean `mqtt`"),
        ("[rules.fire]\npersits = '3s'".into(), "rules.fire.persits", "mean `persist`"),
        ("[rules.fire]\npersist = 3".into(), "rules.fire.persist", "\"3s\""),
        ("[rules.fire]\npersist = '-3s'".into(), "rules.fire.persist", "\"3s\""),
        ("rules.smoke.min_confidence = 40".into(), "min_confidence", "0.01 to 0.99"),
        ("rules.smoke.min_confidence = nan".into(), "min_confidence", "0.01 to 0.99"),
        ("model.provider = 'gpu'".into(), "model.provider", "\"tensorrt\""),
        ("node = 'a/b'".into(), "node", "without /"),
        ("mqtt = 'mqtt://u:hunter2@h'".into(), "mqtt", "[brackets]"),
        ("mqtt.url = 'u:hunter2@h'".into(), "mqtt.url", "mqtt://host:1883"),
        ("[mqtt]\nurl = 'mqtt://h'\nca_file = 'a'".into(), "mqtt.ca_file", "mqtts://"),
        ("[cameras]\nid = 'a'".into(), "cameras", "[[cameras]]"),
        ("cameras = ['rtsp://u:hunter2@h']".into(), "cameras", "[[cameras]]"),
        ("[[cameras]]\nurl = 'a.mp4'".into(), "cameras[0].id", "missing"),
        (camera("ulr = 'a.mp4'"), "\"dock\": cameras[0].ulr", "mean `url`"),
        (rtsp("").repeat(2), "cameras[1].id", "its own"),
        (rtsp("password = hunter2"), "line 4", "key = \"text\""),
        (rtsp("password = “hunter2”"), "line 4", "curly"),
        (rtsp("password = \"hunter2\\q\""), "line 4", "single quotes"),
        (rtsp("password = 'hunter2'"), "username", "needs one"),
        (rtsp("username = 'u'\npassword_file = 'hunter2'"), "password_file", "No such file"),
        ("ignore_faults = ['no_video']".into(), "ignore_faults", "\"too_dark\""),
        ("console.listen = '8780'".into(), "console.listen", "127.0.0.1:8780"),
        ("[console]\nlisten = '[::]:80'\npassword = ''".into(), "console.listen", "`password`"),
        ("console.hosts = ['https://nvr']".into(), "console.hosts", "without a scheme"),
        ("evidence.keep_days = 0".into(), "evidence.keep_days", "above 0"),
        (rtsp("rotate = 45"), "rotate", "90, 180"),
        (rtsp("loop = true"), "loop", "remove"),
        (camera("url = 'rtsp://u:a@h'\npassword = 'hunter2'"), "password", "only one"),
        (camera("url = 'rtsp://u:hunter2/x@h/1'"), "url", "`password`"),
        (camera("url = 'rtsp://u:12#hunter2@h/1'"), "url", "`password`"),
        (camera("url = 'rtsp://u:a@hunter2?x@h/1'"), "url", "`password`"),
        (camera("url = 'rtsp://u:hunter2%41%@h/1'"), "url", "`password`"),
        (camera("url = 'rtsp://u:hunter2'"), "url", "host:port"),
        (camera("url = 'rtsp:/u:hunter2@h/1'"), "url", "rtsp://"),
        (camera("url = 'rtsp//u:hunter2@h/1'"), "url", "rtsp://"),
        (rtsp("password = 99999999999999999999"), "line 4", "key = \"text\""),
        (camera("url = 'cam.local/hunter2/1'"), "url", "rtsp://"),
        (camera("url = 'cam/video?pwd=hunter2'"), "url", "rtsp://"),
    ];
    for (text, place, fix) in mistakes {
        let error = parse(&text).unwrap_err();
        let message = error.to_string();
        assert!(message.starts_with("/site/nvr.toml: "), "{message}");
        assert!(error.place.ends_with(place) && error.problem.contains(fix), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn an_ipv6_broker_has_no_brackets_in_its_host_and_still_resolves() {
    use std::net::{SocketAddr, ToSocketAddrs};

    let mqtt = parse("mqtt.url = 'mqtts://[::1]'").unwrap().mqtt.unwrap();
    let (host, port) = mqtt.host_and_port();
    assert_eq!((host, port), ("::1", 8883));
    // rumqttc joins the host and the port in this way.
    let resolved = Vec::from_iter(format!("{host}:{port}").to_socket_addrs().unwrap());
    assert_eq!(resolved, ["[::1]:8883".parse::<SocketAddr>().unwrap()]);
}

#[test]
fn the_console_and_cameras_take_ipv6_addresses() {
    assert_eq!(
        parse("console.listen = '[::1]:80'").unwrap().console.listen,
        "[::1]:80".parse().ok()
    );
    let input = input("rtsp://u:p@[2001:db8::1]:554/s").unwrap();
    assert_eq!(input.remote().unwrap().address.expose().as_str(), "rtsp://[2001:db8::1]:554/s");
}

#[test]
fn debug_output_holds_no_password() {
    let text = camera("url = 'http://u:hunter2@h/hunter2?pwd=hunter2'");
    let config = parse(&format!("mqtt.url = 'mqtt://u:hunter2@h'\n{text}")).unwrap();
    assert!(!format!("{config:?} {}", config.cameras[0].input).contains("hunter2"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_password_survives_percent_encoding(meant in "[^\\x00]{1,20}") {
        let typed = utf8_percent_encode(&meant, NON_ALPHANUMERIC);
        let input = input(&format!("rtsp://u:{typed}@cam/1")).unwrap();
        prop_assert_eq!(password(&input), meant);
    }

    #[test]
    fn a_raw_password_reaches_the_right_host_or_is_refused(typed in "[a-z0-9@/?#:\\\\ é]{1,10}") {
        for scheme in ["rtsp", "http"] {
            if let Ok(input) = input(&format!("{scheme}://u:{typed}@cam/1")) {
                prop_assert_eq!(input.to_string(), format!("{scheme}://cam"));
                prop_assert_eq!(password(&input), &typed);
            }
        }
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_by_name(at: prop::sample::Index, junk in "\\PC{0,6}") {
        let text = EXAMPLE.replace("\n#", "\n").replace("\n ", "\n# ");
        let mut chars: Vec<char> = text.chars().collect();
        let at = at.index(chars.len());
        chars.splice(at..=at, junk.chars());
        if let Err(error) = parse(&String::from_iter(chars)) {
            prop_assert_eq!(error.origin, "/site/nvr.toml");
            prop_assert!(!error.problem.is_empty());
        }
    }
}
