//! The daemon as systemd sees it.

use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use crate::support::*;

#[test]
fn it_reports_ready_survives_sighup_and_stops_cleanly() {
    let site = Site::new();
    let socket = UnixDatagram::bind(site.path("notify")).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let notice = || {
        let mut bytes = [0; 64];
        let length = socket.recv(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes[..length]).trim().to_owned()
    };
    site.configure(&[camera("a", DEMO, "loop = true")]);
    let mut command = site.firewatchd("--config site.toml");
    let mut daemon = Process::start(command.env("NOTIFY_SOCKET", site.path("notify")));
    assert_eq!(notice(), "READY=1");
    daemon.signal("HUP");
    daemon.line_with(&["reloaded the config"]);
    daemon.stop();
    assert_eq!(notice(), "STOPPING=1");
}

#[test]
fn journal_lines_have_a_priority_and_no_time() {
    let site = Site::new();
    site.configure(&[camera("a", "missing.mp4", "")]);
    let journal = std::fs::File::create(site.path("journal")).unwrap();
    let stream = journal.metadata().map(|file| format!("{}:{}", file.dev(), file.ino())).unwrap();
    let mut command = site.firewatchd("--config site.toml");
    Outcome::of(command.env("JOURNAL_STREAM", stream).stderr(journal)).exits(1);
    let lines = std::fs::read_to_string(site.path("journal")).unwrap();
    assert!(lines.contains("\n<3>camera{id=a}: missing.mp4: No such file"), "{lines}");
    assert!(lines.contains("\n<4>camera{id=a}: fault: no_video"), "{lines}");
}
