//! Signals, systemd, open files and memory.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sd_notify::NotifyState;
use tokio::signal::unix::{self, SignalKind, signal};

pub(super) struct Signals {
    terminate: unix::Signal,
    interrupt: unix::Signal,
    hang_up: unix::Signal,
}

#[derive(PartialEq)]
pub(super) enum Signal {
    Stop,
    Reload,
}

impl Signals {
    pub fn new() -> std::io::Result<Self> {
        // Handling it turns a file-size limit from a death into a write error.
        let _ = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hang_up: signal(SignalKind::hangup())?,
        })
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.terminate.recv() => Signal::Stop,
            _ = self.interrupt.recv() => Signal::Stop,
            _ = self.hang_up.recv() => Signal::Reload,
        }
    }
}

pub(super) fn notify(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}

/// A camera takes over a dozen descriptors, and GLib aborts when it can't have one.
pub(super) fn allow_many_files() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}

/// glibc keeps what a wake or a lost connection has freed, in an arena for each thread, and so the
/// process would creep up to the sum of their peaks.
pub(super) fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    {
        // SAFETY: this is its signature, and any argument is valid.
        #[expect(unsafe_code)]
        unsafe extern "C" {
            safe fn malloc_trim(keep: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
