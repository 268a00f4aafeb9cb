//! Delivery over MQTT.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::support::*;

/// A camera that alarms within a second and ends after two.
fn short_fire(site: &Site, id: &str) -> String {
    site.ffmpeg(DEMO, "-ss 6 -t 2 -preset ultrafast short.mp4");
    camera(id, "short.mp4", "rules.fire.persist = '0.5s'")
}

#[test]
fn an_incident_runs_from_alarm_to_cleared_with_every_field() {
    let site = Site::new();
    site.ffmpeg(DEMO, "-vf reverse -preset ultrafast out.mp4");
    let broker = Broker::open(&site);
    let mut subscriber = broker.subscribe(&site);
    let rules = "[cameras.rules.fire]\nclear_after = '1s'\nhigh_after = '5s'";
    site.daemon(&[broker.table(), camera("大门 1", "out.mp4", rules)]).exits(0);

    assert_eq!(subscriber.all_types("大门 1"), ["alarm", "escalated", "cleared"]);
    let [alarm, escalated, cleared] =
        ["alarm", "escalated", "cleared"].map(|t| subscriber.event("大门 1", t));
    let keys: Vec<_> = alarm.as_object().unwrap().keys().cloned().collect();
    let expected = "area_ratio box camera class confidence duration_s id incident node severity test time type zone";
    assert_eq!(keys.join(" "), expected);
    assert_eq!((&alarm["node"], &alarm["camera"]), (&"nvr".into(), &"大门 1".into()));
    assert_eq!((&alarm["severity"], &escalated["severity"]), (&"medium".into(), &"high".into()));
    assert!(alarm["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert!(alarm["incident"] == cleared["incident"] && alarm["id"] != cleared["id"]);
    subscriber.0.line_with(&["/state q1", r#""fire":true"#]);

    let mut latecomer = broker.subscribe(&site);
    latecomer.0.line_with(&["/status q1 r1 offline"]);
    latecomer.0.line_with(&[r#"/state q1 r1 {"fire":false,"smoke":false,"faults":[]}"#]);
}

#[test]
fn status_is_online_while_the_daemon_lives_and_then_its_will() {
    let site = Site::new();
    let broker = Broker::open(&site);
    let mut subscriber = broker.subscribe(&site);
    let daemon = site.daemon(&[broker.table(), camera("a", "missing.mp4", "loop = true")]);
    subscriber.0.line_with(&["/status q1", "online"]);
    broker.retain(&site, "firewatchd/nvr/status", "offline");
    subscriber.0.nth_line_with(2, &["/status", "online"]);
    daemon.signal("KILL");
    subscriber.0.nth_line_with(2, &["/status", "offline"]);
    broker.subscribe(&site).0.line_with(&["/status q1 r1 offline"]);
}

#[test]
fn an_alarm_waits_for_a_broker_that_is_down() {
    let (site, port) = (Site::new(), free_port());
    let mqtt = format!("[mqtt]\nurl = 'mqtt://127.0.0.1:{port}'");
    let mut daemon = site.daemon(&[mqtt, short_fire(&site, "a")]);
    daemon.line_with(&["file has ended"]);
    daemon.signal("STOP");
    let broker = Broker::start(&site, port, "allow_anonymous true");
    let mut subscriber = broker.subscribe(&site);
    daemon.signal("CONT");
    daemon.exits(0);
    assert_eq!(subscriber.all_types("a"), ["alarm"]);
}

#[test]
fn a_restarted_broker_gets_the_retained_state_again() {
    let site = Site::new();
    let broker = Broker::open(&site);
    let _daemon = site.daemon(&[broker.table(), short_fire(&site, "a") + "\nloop = true"]);
    broker.subscribe(&site).0.line_with(&["a/state", r#""fire":true"#]);
    let port = broker.port;
    drop(broker);
    let broker = Broker::start(&site, port, "allow_anonymous true");
    let mut subscriber = broker.subscribe(&site);
    subscriber.0.line_with(&["a/state", r#""fire":true"#]);
    subscriber.0.line_with(&["/status", "online"]);
}

#[test]
fn an_alarm_that_the_acl_refuses_is_kept_and_holds_up_no_other() {
    let site = Site::new();
    site.write("acl", "topic firewatchd/#\ntopic deny firewatchd/nvr/a/event\n");
    let broker = Broker::start(&site, free_port(), "allow_anonymous true\nacl_file acl");
    let mut subscriber = broker.subscribe(&site);
    let later = short_fire(&site, "b").replace("0.5s", "1.2s");
    let mut daemon = site.daemon(&[broker.table(), short_fire(&site, "a"), later]);
    daemon.line_with(&["refused firewatchd/nvr/a/event", "ACL"]);
    subscriber.event("b", "alarm");
    site.write("acl", "topic firewatchd/#\n");
    broker.process.signal("HUP");
    subscriber.event("a", "alarm");
    daemon.exits(0);
}

#[test]
fn tls_and_passwords_are_enforced() {
    let (site, port) = (Site::new(), free_port());
    site.certificate("site");
    site.certificate("other");
    Outcome::of(&mut site.command("mosquitto_passwd", "-b -c users nvr hunter2")).exits(0);
    let broker =
        Broker::start(&site, port, "password_file users\ncertfile site.pem\nkeyfile site.key");
    let mut subscriber = broker.subscribe(&site);
    let fire = short_fire(&site, "a");
    let tables = |password: &str, ca: &str| {
        let url = format!("mqtts://nvr:{password}@localhost:{port}");
        [format!("[mqtt]\nurl = '{url}'\nca_file = '{ca}.pem'"), fire.clone()]
    };
    for (password, ca, code, words) in [
        ("hunter2", "site", 0, "went through and back"),
        ("hunter2x", "site", 1, "refused the login"),
        ("hunter2", "other", 1, "mqtt.ca_file"),
    ] {
        site.configure(&tables(password, ca));
        site.run("check --config site.toml --connect").exits(code).says(&[words]);
    }
    site.daemon(&tables("hunter2", "site")).exits(0);
    assert_eq!(subscriber.all_types("a"), ["alarm"]);
}

/// A front for `port` that answers MQTT 5 as a broker from before it does.
fn without_mqtt_5(port: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let front = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut connect = [0; 512];
            let length = client.read(&mut connect).unwrap();
            if connect.windows(5).any(|bytes| bytes == b"MQTT\x05") {
                client.write_all(&[0x20, 2, 0, 1]).unwrap();
                continue;
            }
            let mut broker = TcpStream::connect(("127.0.0.1", port)).unwrap();
            broker.write_all(&connect[..length]).unwrap();
            for (from, to) in [(&client, &broker), (&broker, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    front
}

#[test]
fn a_broker_without_mqtt_5_gets_the_alarm_over_3_1_1() {
    let site = Site::new();
    let broker = Broker::open(&site);
    let mut subscriber = broker.subscribe(&site);
    let mqtt = format!("[mqtt]\nurl = 'mqtt://127.0.0.1:{}'", without_mqtt_5(broker.port));
    assert!(site.daemon(&[mqtt, short_fire(&site, "a")]).exits(0).contains("MQTT 3.1.1"));
    assert_eq!(subscriber.all_types("a"), ["alarm"]);
}

#[test]
fn check_fails_on_a_broker_that_the_daemon_could_not_use() {
    let site = Site::new();
    let broker = Broker::start(&site, free_port(), "allow_anonymous true\nretain_available false");
    site.configure(&[broker.table(), camera("a", DEMO, "")]);
    site.run("check --config site.toml --connect").exits(1).says(&["RetainNotSupported"]);
}
