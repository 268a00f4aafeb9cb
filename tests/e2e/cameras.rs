//! Live cameras in, alarms out.

use serde_json::json;

use crate::support::*;

const LOGIN: &str = "username = 'viewer'\npassword = 'hunter2'";

#[test]
fn a_burning_camera_alarms_and_a_quiet_one_does_not() {
    let Some(clips) = shared("clips") else { return };
    let site = Site::new();
    let streams = [("burning", "roadside_car_fire"), ("quiet", "avenue_traffic_1")];
    let streams = streams.map(|(name, clip)| (name, h264(&format!("{clips}/{clip}.mp4"))));
    let (server, broker) = (RtspCamera::start(&site, "", &streams), Broker::open(&site));
    let mut subscriber = broker.subscribe(&site);
    let [burning, quiet] = ["burning", "quiet"].map(|id| camera(id, &server.url(id), ""));
    let mut daemon = site.daemon(&[broker.table(), burning, quiet]);

    assert_eq!(subscriber.event("burning", "fire")["type"], "alarm");
    daemon.line_with(&["id=quiet", "video from"]);
    daemon.line_with(&["id=quiet", "ended the stream"]);
    daemon.stop();
    assert_eq!(subscriber.all_types("quiet"), [""; 0]);
}

#[test]
fn each_rtsp_codec_alarms_behind_an_awkward_password() {
    let site = Site::new();
    site.ffmpeg(DEMO, "-c:v libx265 -preset ultrafast -x265-params log-level=none -g 30 h265.mp4");
    site.ffmpeg(DEMO, "-c:v mjpeg -q:v 5 -huffman default -force_duplicated_matrix 1 mjpeg.avi");
    // Live, or the server stalls when nobody asks for the sound.
    let audio = "audiotestsrc is-live=true ! alawenc ! rtppcmapay name=pay0";
    let streams = [
        ("h264", format!("{audio} {}", h264(DEMO).replace("pay0", "pay1"))),
        ("h265", h264("h265.mp4").replace("264", "265")),
        ("mjpeg", "filesrc location=mjpeg.avi ! avidemux ! rtpjpegpay name=pay0".into()),
    ];
    let server = RtspCamera::start(&site, "--login viewer hunter2@/?%#", &streams);
    site.write("secret", "hunter2@/?%#\r\n");
    let mut daemon = site.daemon(&[
        camera("h264", &server.url("h264"), "username = 'viewer'\npassword = 'hunter2@/?%#'"),
        camera("h265", &server.url("h265"), "username = 'viewer'\npassword_file = 'secret'"),
        camera("mjpeg", &server.url("mjpeg").replace("//", "//viewer:hunter2%40%2F%3F%25%23@"), ""),
    ]);
    for (id, _) in streams {
        daemon.line_with(&[&format!("id={id}"), "fire alarm"]);
    }
    daemon.stop();
}

#[test]
fn udp_tls_and_http_cameras_alarm() {
    let site = Site::new();
    site.certificate("site");
    let [pem, key] = ["site.pem", "site.key"].map(|name| std::fs::read(site.path(name)).unwrap());
    let identity = native_tls::Identity::from_pkcs8(&pem, &key).unwrap();
    let https = mjpeg_camera(Some(native_tls::TlsAcceptor::new(identity).unwrap()));
    let udp = RtspCamera::start(&site, "--udp-only", &[("s", h264(DEMO))]);
    let tls = RtspCamera::start(&site, "--tls site.pem site.key", &[("s", h264(DEMO))]);
    let (rtsps, trust) = (tls.url("s").replace("rtsp", "rtsps"), "ca_file = 'site.pem'");
    let mut daemon = site.daemon(&[
        // The HTTP cameras repeat one picture.
        "rules.fire.min_change = 0".into(),
        camera("udp", &udp.url("s"), "transport = 'udp'"),
        camera("rtsps", &rtsps, trust),
        camera("untrusted", &rtsps, ""),
        camera("http", &format!("http://127.0.0.1:{}/video", mjpeg_camera(None)), LOGIN),
        camera("https", &format!("https://127.0.0.1:{https}/video"), &format!("{LOGIN}\n{trust}")),
    ]);
    for id in ["udp", "rtsps", "http", "https"] {
        daemon.line_with(&[&format!("id={id}}}"), "fire alarm"]);
    }
    daemon.line_with(&["id=untrusted", "ca_file"]);
    assert!(!daemon.stop().contains("id=untrusted}: video"));
}

#[test]
fn bad_cameras_are_faults_and_never_stop_a_good_one() {
    let site = Site::new();
    let streams =
        [("s", h264(DEMO)), ("audio", "audiotestsrc ! alawenc ! rtppcmapay name=pay0".into())];
    let server = RtspCamera::start(&site, "--login viewer hunter2", &streams);
    let (broker, http) = (Broker::open(&site), mjpeg_camera(None));
    let mut subscriber = broker.subscribe(&site);
    let wrong = "username = 'viewer'\npassword = 'hunter2x'";
    let mut daemon = site.daemon(&[
        broker.table(),
        camera("down", &format!("rtsp://a:hunter2@127.0.0.1:{}/hunter2", free_port()), ""),
        camera("locked", &server.url("s"), wrong),
        camera("locked-http", &format!("http://127.0.0.1:{http}/video"), wrong),
        camera("lost", &server.url("nowhere?password=hunter2"), LOGIN),
        camera("lost-http", &format!("http://127.0.0.1:{http}/x/hunter2?pwd=hunter2"), ""),
        camera("audio", &server.url("audio"), LOGIN),
        camera("snapshot", &format!("http://127.0.0.1:{http}/snapshot.jpg"), ""),
        camera("file", "missing.mp4", ""),
        camera("good", &server.url("s"), LOGIN),
    ]);
    subscriber.event("good", "alarm");
    for id in ["locked", "locked-http"] {
        assert_eq!(subscriber.event(id, "fault")["reason"], "unauthorized");
        daemon.line_with(&[&format!("id={id}}}"), "`password`", "again in 30s"]);
    }
    for id in ["down", "lost", "lost-http", "audio", "snapshot", "file"] {
        assert_eq!(subscriber.event(id, "fault")["reason"], "no_video");
    }
    daemon.line_with(&["id=audio", "no video in it"]);
    daemon.line_with(&["id=lost}", "404"]);
    assert_eq!(daemon.stop().matches("not an MJPEG stream").count(), 1);
}

#[test]
fn a_camera_that_hangs_in_alarm_stays_in_alarm_and_returns_with_another_codec() {
    let site = Site::new();
    site.ffmpeg(
        DEMO,
        "-ss 4 -s 480x270 -c:v libx265 -preset ultrafast -x265-params log-level=none b.mp4",
    );
    let (server, broker) =
        (RtspCamera::start(&site, "", &[("s", h264(DEMO))]), Broker::open(&site));
    let mut subscriber = broker.subscribe(&site);
    let mut daemon = site.daemon(&[broker.table(), camera("dock", &server.url("s"), "")]);
    subscriber.event("dock", "alarm");

    server.process.signal("STOP");
    subscriber.event("dock", "no_video");
    let state = json!({"fire": true, "smoke": false, "faults": ["no_video"]});
    let line = subscriber.0.line_with(&["dock/state", "no_video"]);
    assert_eq!(serde_json::from_str(&line[line.find('{').unwrap()..]).ok(), Some(state));

    let port = format!("--port {}", server.port);
    drop(server);
    let _server = RtspCamera::start(&site, &port, &[("s", h264("b.mp4").replace("264", "265"))]);
    assert_eq!(subscriber.event("dock", "restored")["reason"], "no_video");
    daemon.line_with(&["decoding with", "265"]);
    daemon.stop();
    let mut types = subscriber.all_types("dock");
    types.retain(|kind| kind != "escalated");
    assert_eq!(types, ["alarm", "fault", "restored"]);
}

#[test]
fn a_new_ssrc_does_not_break_the_connection() {
    let site = Site::new();
    let server = RtspCamera::start(&site, "--new-ssrc-after 2", &[("s", h264(DEMO))]);
    let mut daemon = site.daemon(&[camera("dock", &server.url("s"), "")]);
    daemon.line_with(&["fire alarm"]);
    assert!(!daemon.lines.iter().any(|line| line.contains("Trying again")), "{:#?}", daemon.lines);
}

#[test]
fn cameras_of_every_kind_can_start_at_the_same_moment() {
    let (site, port) = (Site::new(), free_port());
    let schemes = ["rtsp", "rtsps", "http", "https"];
    let cameras = schemes.map(|s| camera(s, &format!("{s}://127.0.0.1:{port}/"), ""));
    // The deadlock that this guards against is a race.
    for _ in 0..20 {
        site.daemon(&cameras).nth_line_with(schemes.len(), &["check the url", "Trying again"]);
    }
}
