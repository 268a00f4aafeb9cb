mod cameras;
mod mosquitto;
mod process;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub use self::cameras::{RtspCamera, h264, mjpeg_camera};
pub use self::mosquitto::Broker;
pub use self::process::Process;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// A bin catches fire at 3 s, and burns until the end at 12 s.
pub const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/demo/demo.mp4");

/// A file of the labelled footage, which is not in the repository.
pub fn shared(path: &str) -> Option<String> {
    let path = format!("{ROOT}/../shared/{path}");
    if Path::new(&path).exists() {
        return Some(path);
    }
    assert!(std::env::var_os("CI").is_none(), "{path} must be there in CI");
    // Past the test runner's capture, so that it shows.
    let test = std::thread::current();
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: it needs ../shared", test.name().unwrap());
    None
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, words: &[&str]) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(words.iter().all(|word| all.contains(word)), "{words:?} not in:\n{all}");
        assert!(!all.contains("hunter2"), "a password in:\n{all}");
        self
    }

    pub fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// A scratch folder in which commands run.
pub struct Site(TempDir);

impl Site {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// `words` are split at spaces.
    pub fn command(&self, program: &str, words: &str) -> Command {
        let mut command = Command::new(program);
        command.args(words.split_whitespace()).current_dir(&self.0);
        command
    }

    pub fn firewatchd(&self, words: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_firewatchd"), words);
        // Any misuse of GStreamer fails the test.
        command.env("G_DEBUG", "fatal-criticals");
        command
            .env("FIREWATCHD_STATE_DIR", self.path("state"))
            .env("FIREWATCHD_CONSOLE_LISTEN", "off");
        command
    }

    pub fn run(&self, words: &str) -> Outcome {
        Outcome::of(&mut self.firewatchd(words))
    }

    /// Writes `site.toml`, for the node `nvr`.
    pub fn configure(&self, tables: &[String]) {
        self.write("site.toml", format!("node = 'nvr'\n{}", tables.join("\n")));
    }

    pub fn daemon(&self, tables: &[String]) -> Process {
        self.configure(tables);
        Process::start(&mut self.firewatchd("--config site.toml"))
    }

    pub fn ffmpeg(&self, input: &str, words: &str) {
        let mut command = self.command("ffmpeg", "-v error -y -i");
        Outcome::of(command.arg(input).args(words.split_whitespace())).exits(0);
    }

    /// Writes `NAME.pem` and `NAME.key`, self-signed for localhost.
    pub fn certificate(&self, name: &str) {
        let words = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
             -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        );
        Outcome::of(&mut self.command("openssl", &words)).exits(0);
    }
}

pub fn camera(id: &str, url: &str, more: &str) -> String {
    format!("[[cameras]]\nid = '{id}'\nurl = '{url}'\n{more}")
}
