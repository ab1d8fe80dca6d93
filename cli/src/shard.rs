//! Splits cameras among processes without coordination.

use std::{fmt, str::FromStr};

use sha2::{Digest, Sha256};

const MAX_SHARDS: u32 = 1024;

/// One of `count` parts, from 0. It parses from `I/N`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Shard {
    pub const ALL: Self = Self { index: 0, count: 1 };

    pub fn index(self) -> u32 {
        self.index
    }

    /// Rendezvous hashing: the shard with the highest hash has the camera, so adding a shard moves
    /// cameras only to it. The hash must not change between releases.
    pub fn has(self, camera: &str) -> bool {
        let hash = |shard: &u32| Sha256::digest(format!("{shard}/{camera}"));
        (0..self.count).max_by_key(hash) == Some(self.index)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('/').map(|(i, n)| (i.trim().parse(), n.trim().parse()));
        match parts {
            Some((Ok(index), Ok(count))) if index < count && count <= MAX_SHARDS => {
                Ok(Self { index, count })
            }
            _ => Err(format!(
                "write I/N, with I from 0 to N - 1 and N up to {MAX_SHARDS}, such as 0/3"
            )),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner(camera: &str, count: u32) -> u32 {
        let owners: Vec<_> =
            (0..count).filter(|&index| Shard { index, count }.has(camera)).collect();
        assert_eq!(owners.len(), 1);
        owners[0]
    }

    #[test]
    fn a_new_shard_takes_its_share_and_nothing_else_moves() {
        for count in 1..8 {
            let cameras = (0..1000).map(|number| format!("camera {number}"));
            let moved: Vec<_> =
                cameras.filter(|camera| owner(camera, count) != owner(camera, count + 1)).collect();
            assert!(moved.iter().all(|camera| owner(camera, count + 1) == count));
            assert!(moved.len().abs_diff(1000 / (count as usize + 1)) < 50, "{}", moved.len());
        }
    }

    #[test]
    fn the_assignment_is_that_of_earlier_releases() {
        assert_eq!(["north", "south", "east", "west"].map(|camera| owner(camera, 5)), [0, 1, 0, 1]);
    }

    #[test]
    fn shards_count_from_zero() {
        assert_eq!(" 2 / 3".parse(), Ok(Shard { index: 2, count: 3 }));
        assert!(
            ["3/3", "0/0", "1", "-1/2", "0/9999"].iter().all(|text| text.parse::<Shard>().is_err())
        );
    }
}
