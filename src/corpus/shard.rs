//! Splits a corpus among machines that do not talk to each other.

use std::fmt;
use std::str::FromStr;

/// Share `index` of `count`, written `I/N`. Shards count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u32,
    count: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("expected I/N with 1 <= I <= N, such as 2/8")]
pub struct ShardError;

impl Shard {
    pub fn index(self) -> u32 {
        self.index
    }

    pub fn count(self) -> u32 {
        self.count
    }

    /// Whether the package called `name` is in this share. That depends on the name alone, so
    /// every machine agrees, and a package stays where it is when others come and go.
    pub fn contains(self, name: &str) -> bool {
        let hash = blake3::hash(name.as_bytes());
        let first_word = u64::from_le_bytes(std::array::from_fn(|position| hash.as_bytes()[position]));
        first_word % u64::from(self.count) == u64::from(self.index - 1)
    }
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err(ShardError),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_is_in_one_shard_and_no_shard_is_starved() {
        let mut sizes = [0; 4];
        for name in (0..400).map(|number| format!("package-{number}")) {
            let owners: Vec<_> = (1..=4).filter(|&index| Shard { index, count: 4 }.contains(&name)).collect();
            assert_eq!(owners.len(), 1);
            sizes[owners[0] as usize - 1] += 1;
        }
        assert!(sizes.iter().all(|&size| size > 70), "{sizes:?}");
    }

    #[test]
    fn only_a_share_that_exists_parses() {
        assert_eq!("2/8".parse::<Shard>().unwrap().to_string(), "2/8");
        for text in ["0/2", "3/2", "0/0", "1", "1/2/3", "-1/2", "a/b", ""] {
            assert!(text.parse::<Shard>().is_err(), "{text}");
        }
    }
}
