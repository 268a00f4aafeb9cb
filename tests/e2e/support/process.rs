//! A child process whose output can be waited for.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Process {
    child: Child,
    incoming: Receiver<String>,
    /// Both stdout and stderr, as far as they have been waited for.
    pub lines: Vec<String>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let (sender, incoming) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        Self { child, incoming, lines: Vec::new() }
    }

    /// The `count`th line that holds all of `words`.
    #[track_caller]
    pub fn nth_line_with(&mut self, count: usize, words: &[&str]) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let mut found = self.lines.iter().filter(|l| words.iter().all(|word| l.contains(word)));
            if let Some(line) = found.nth(count - 1) {
                return line.clone();
            }
            match self.incoming.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(line) => self.lines.push(line),
                Err(_) => panic!("no line {count} with {words:?} in:\n{}", self.lines.join("\n")),
            }
        }
    }

    #[track_caller]
    pub fn line_with(&mut self, words: &[&str]) -> String {
        self.nth_line_with(1, words)
    }

    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// Waits for the end, and returns all that was printed.
    #[track_caller]
    pub fn exits(&mut self, code: i32) -> String {
        let end = loop {
            match self.incoming.recv_timeout(PATIENCE) {
                Ok(line) => self.lines.push(line),
                Err(end) => break end,
            }
        };
        let output = self.lines.join("\n");
        assert_eq!(end, mpsc::RecvTimeoutError::Disconnected, "still running:\n{output}");
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{output}");
        assert!(!output.contains("hunter2"), "a password in:\n{output}");
        output
    }

    #[track_caller]
    pub fn stop(&mut self) -> String {
        self.signal("TERM");
        self.exits(0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
