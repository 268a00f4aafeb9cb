//! How long to wait before connecting again. There is always another try.

use std::time::Duration;

use super::Error;

const FIRST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(8);
/// After a few wrong passwords, some cameras ban the whole box, recorder included, for 30 minutes.
const FIRST_REFUSED: Duration = Duration::from_secs(30);
const LONGEST_REFUSED: Duration = Duration::from_secs(32 * 60);

#[derive(Default)]
pub struct Backoff {
    failed: Duration,
    refused: Duration,
}

impl Backoff {
    pub fn wait_after(&mut self, error: Option<&Error>) -> Duration {
        if matches!(error, Some(Error::Unauthorized)) {
            self.refused = (self.refused * 4).clamp(FIRST_REFUSED, LONGEST_REFUSED);
            self.refused
        } else {
            self.failed = (self.failed * 2).clamp(FIRST, LONGEST);
            self.failed
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_login_waits_far_longer_than_a_lost_link() {
        let waits = |error: Error| {
            let mut retry = Backoff::default();
            [(); 7].map(|()| retry.wait_after(Some(&error)).as_secs_f32())
        };
        assert_eq!(waits(Error::NoPicture), [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 8.0]);
        assert_eq!(waits(Error::Unauthorized)[..5], [30.0, 120.0, 480.0, 1920.0, 1920.0]);
    }
}
