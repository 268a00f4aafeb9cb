//! How long to wait before reconnecting to a camera. The wait grows with each failure, and
//! firewatchd never stops trying.

use std::time::Duration;

use super::error::Error;

const FIRST_WAIT: Duration = Duration::from_millis(250);
/// The wait doubles up to this, which is short enough that a camera is analysed again within
/// seconds of coming back.
const LONGEST_WAIT: Duration = Duration::from_secs(8);
/// The wait after a refused login is far longer. After a few wrong passwords, some cameras block
/// the computer's address for 30 minutes, which also stops the recorder on that computer.
const FIRST_LOGIN_WAIT: Duration = Duration::from_secs(30);
const LONGEST_LOGIN_WAIT: Duration = Duration::from_mins(32);

#[derive(Default)]
pub(super) struct Backoff {
    wait: Duration,
    login_wait: Duration,
}

impl Backoff {
    /// The wait before the next try. `error` is None if the camera ended the stream normally.
    pub fn wait_after(&mut self, error: Option<&Error>) -> Duration {
        if matches!(error, Some(Error::Unauthorized)) {
            self.login_wait = (self.login_wait * 4).clamp(FIRST_LOGIN_WAIT, LONGEST_LOGIN_WAIT);
            self.login_wait
        } else {
            self.wait = (self.wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT);
            self.wait
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_login_waits_far_longer_than_a_lost_link() {
        let waits = |error: Error| {
            let mut backoff = Backoff::default();
            [(); 7].map(|()| backoff.wait_after(Some(&error)).as_secs_f32())
        };
        assert_eq!(waits(Error::NoPicture), [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 8.0]);
        assert_eq!(waits(Error::Unauthorized)[..5], [30.0, 120.0, 480.0, 1920.0, 1920.0]);
    }
}
