//! A cache of what recent frames have used.

use std::{collections::HashMap, hash::Hash, mem};

use super::Result;

/// When the entries that have been used weigh more, the others are dropped.
const MAX_BYTES: usize = 8 << 20;
/// What an entry weighs beside its value.
const ENTRY_BYTES: usize = 256;

/// Each value is kept with its weight.
pub(super) struct Cache<K, V> {
    recent: HashMap<K, (V, usize)>,
    older: HashMap<K, (V, usize)>,
    recent_bytes: usize,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self { recent: HashMap::new(), older: HashMap::new(), recent_bytes: 0 }
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    /// `make` gives a missing value and its bytes.
    pub(super) fn get(&mut self, key: K, make: impl FnOnce(&K) -> Result<(V, usize)>) -> Result<V> {
        if let Some((value, _)) = self.recent.get(&key) {
            return Ok(value.clone());
        }
        let (value, bytes) = self.older.remove(&key).map_or_else(|| make(&key), Ok)?;
        self.recent_bytes += bytes + ENTRY_BYTES;
        self.recent.insert(key, (value.clone(), bytes));
        Ok(value)
    }

    /// To be called between frames. What the last frame used is always kept.
    pub(super) fn evict(&mut self) {
        if self.recent_bytes > MAX_BYTES {
            (self.older, self.recent_bytes) = (mem::take(&mut self.recent), 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_every_frame_uses_is_made_once_and_the_rest_is_bounded() {
        let (mut cache, mut made) = (Cache::default(), 0);
        for frame in 1..1000 {
            for key in [0, frame] {
                let make = |&key: &i32| {
                    made += 1;
                    Ok((key, MAX_BYTES / 10))
                };
                assert_eq!(cache.get(key, make).unwrap(), key);
            }
            cache.evict();
            assert!(cache.recent.len() + cache.older.len() <= 22);
        }
        assert_eq!(made, 1000);
    }
}
