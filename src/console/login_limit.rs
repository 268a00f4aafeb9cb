//! Slows down password guessing: five wrong passwords from an address, then one every 10 seconds.
//!
//! The governor crate does not fit here. Only wrong passwords may count, but the limit must be
//! checked before the password is, and governor can't check a limit without counting.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

const FREE_FAILURES: u32 = 5;
const FAILURE_EXPIRY: Duration = Duration::from_secs(10);
/// Any further clients share one limit, so that a flood of addresses can't fill the memory.
const MAX_CLIENTS: usize = 256;

#[derive(Default)]
pub(super) struct LoginLimit {
    /// When each client's failures will all have expired, one after another. The key `None` stands
    /// for all clients beyond [`MAX_CLIENTS`].
    expires_at: HashMap<Option<IpAddr>, Instant>,
}

impl LoginLimit {
    pub fn is_blocked(&mut self, client: IpAddr, now: Instant) -> bool {
        self.expires_at.retain(|_, expires_at| *expires_at > now);
        let limit = now + FAILURE_EXPIRY * (FREE_FAILURES - 1);
        self.expires_at.get(&self.key(client)).is_some_and(|expires_at| *expires_at > limit)
    }

    pub fn count_failure(&mut self, client: IpAddr, now: Instant) {
        let expires_at = self.expires_at.entry(self.key(client)).or_insert(now);
        *expires_at = now.max(*expires_at) + FAILURE_EXPIRY;
    }

    fn key(&self, client: IpAddr) -> Option<IpAddr> {
        let key = Some(match client.to_canonical() {
            // One computer can use any address in its /64 network, so the network is the client.
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64).into(),
            address => address,
        });
        key.filter(|_| self.expires_at.len() < MAX_CLIENTS || self.expires_at.contains_key(&key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_wrong_passwords_pass_and_then_one_every_ten_seconds() {
        let (mut limit, start) = (LoginLimit::default(), Instant::now());
        let mut guess = |client: &str, seconds| {
            let (client, now) = (client.parse().unwrap(), start + Duration::from_secs(seconds));
            let is_allowed = !limit.is_blocked(client, now);
            if is_allowed {
                limit.count_failure(client, now);
            }
            is_allowed
        };
        assert_eq!([0; 5].map(|seconds| guess("2001:db8::1", seconds)), [true; 5]);
        assert!(guess("2001:db8:1::1", 0));
        let same_network = [0, 9, 10, 10, 99].map(|seconds| guess("2001:db8::2", seconds));
        assert_eq!(same_network, [false, false, true, false, true]);
    }
}
