use serde_json::Value;

use super::{Outcome, Process, Site, free_port};

/// mosquitto with two listeners: `port`, set up as the test likes, and an open one to observe it.
pub struct Broker {
    pub port: u16,
    open_port: u16,
    pub process: Process,
}

impl Broker {
    pub fn open(site: &Site) -> Self {
        Self::start(site, free_port(), "allow_anonymous true")
    }

    pub fn start(site: &Site, port: u16, settings: &str) -> Self {
        let open_port = free_port();
        // As root it would become a user who can't read the scratch folder.
        let conf = format!(
            "user root\nper_listener_settings true\nlistener {port} 127.0.0.1\n{settings}\n\
             listener {open_port} 127.0.0.1\nallow_anonymous true\n"
        );
        site.write("mosquitto.conf", conf);
        let mut process =
            Process::start(&mut site.command("/usr/sbin/mosquitto", "-c mosquitto.conf"));
        process.line_with(&["running"]);
        Self { port, open_port, process }
    }

    pub fn table(&self) -> String {
        format!("[mqtt]\nurl = 'mqtt://127.0.0.1:{}'", self.port)
    }

    pub fn retain(&self, site: &Site, topic: &str, payload: &str) {
        self.publish(site, topic, payload, "-r");
    }

    pub fn publish(&self, site: &Site, topic: &str, payload: &str, flags: &str) {
        let words =
            format!("-h 127.0.0.1 -p {} -q 1 {flags} -t {topic} -m {payload}", self.open_port);
        Outcome::of(&mut site.command("mosquitto_pub", &words)).exits(0);
    }

    pub fn subscribe(&self, site: &Site) -> Subscriber {
        self.retain(site, "ready", "ready");
        let words = format!(
            "-h 127.0.0.1 -p {} -q 1 -t firewatchd/nvr/# -T +/+/+/snapshot -t ready -F",
            self.open_port
        );
        let mut process =
            Process::start(site.command("mosquitto_sub", &words).arg("%t q%q r%r %p"));
        process.line_with(&["ready"]);
        Subscriber(process)
    }
}

/// Its lines are the topic, `q1` for the QoS, `r1` if retained, and the payload.
pub struct Subscriber(pub Process);

impl Subscriber {
    /// The camera's first event that holds `word` as a value.
    #[track_caller]
    pub fn event(&mut self, camera: &str, word: &str) -> Value {
        let start = format!("firewatchd/nvr/{camera}/event q1 r0 ");
        let line = self.0.line_with(&[&start, &format!(":\"{word}\"")]);
        serde_json::from_str(&line[start.len()..]).unwrap()
    }

    /// The type of each of the camera's events, once the daemon has gone.
    pub fn all_types(&mut self, camera: &str) -> Vec<String> {
        self.0.line_with(&["/status", "offline"]);
        let start = format!("firewatchd/nvr/{camera}/event q1 r0 ");
        let events = self.0.lines.iter().filter_map(|line| line.strip_prefix(&start));
        let kind = |event: Value| event["type"].as_str().unwrap().into();
        events.map(|event| kind(serde_json::from_str(event).unwrap())).collect()
    }
}
