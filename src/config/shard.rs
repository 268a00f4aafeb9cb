//! `--shard`: divides one list of cameras among several daemons.

use std::str::FromStr;

use sha2::{Digest, Sha256};

const MAX_SHARDS: u32 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shard {
    /// Counts from 0.
    pub index: u32,
    count: u32,
}

/// A hash that is the same in every version and on every computer, unlike the standard library's.
pub fn stable_hash(text: &str) -> u64 {
    Sha256::digest(text).iter().take(8).fold(0, |hash, byte| hash << 8 | u64::from(*byte))
}

impl Shard {
    /// Whether the camera belongs to this shard, by Lamping and Veach's jump consistent hash.
    /// Adding a shard moves some cameras to the new shard, and none between the others.
    pub fn owns(self, camera: &str) -> bool {
        let (mut key, mut owner, mut next) = (stable_hash(camera), 0, 0);
        while next < u64::from(self.count) {
            owner = next;
            key = key.wrapping_mul(2_862_933_555_777_941_757).wrapping_add(1);
            next = ((owner + 1) << 31) / ((key >> 33) + 1);
        }
        owner == u64::from(self.index)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse().ok();
        match text.split_once('/').and_then(|(index, count)| number(index).zip(number(count))) {
            Some((index, count)) if index < count && count <= MAX_SHARDS => {
                Ok(Self { index, count })
            }
            _ => {
                Err(format!("write I/N, with I from 0 to N-1 and N up to {MAX_SHARDS}, as in 0/3"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owners(count: u32) -> Vec<u32> {
        let owner = |number| {
            let owns =
                |index: &u32| Shard { index: *index, count }.owns(&format!("camera-{number}"));
            let [owner] = Vec::from_iter((0..count).filter(owns))[..] else { panic!("{number}") };
            owner
        };
        (0..2000).map(owner).collect()
    }

    #[test]
    fn a_fourth_shard_takes_a_quarter_and_moves_nothing_else() {
        let moves: Vec<_> = owners(3).into_iter().zip(owners(4)).filter(|(a, b)| a != b).collect();
        assert!((450..550).contains(&moves.len()) && moves.iter().all(|(_, to)| *to == 3));
        assert_eq!(stable_hash("abc"), 0xba78_16bf_8f01_cfea);
        assert!(
            ["3/3", "0/0", "-1/3", "1", "a/b"].iter().all(|text| text.parse::<Shard>().is_err())
        );
    }
}
