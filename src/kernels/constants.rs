//! Tensors that depend only on sizes and settings, so that a count need not upload them again.

use std::{
    any::Any,
    cell::RefCell,
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
};

use candle_core::Result;

pub(crate) type Constant = Arc<dyn Any + Send + Sync>;

thread_local!(static USED: RefCell<Option<Vec<Constant>>> = const { RefCell::new(None) });

/// Keeps the `CAPACITY` values that were used last.
pub(crate) struct ConstantCache<Key, Value, const CAPACITY: usize>(
    Mutex<VecDeque<(Key, Arc<Value>)>>,
);

impl<Key, Value, const CAPACITY: usize> Default for ConstantCache<Key, Value, CAPACITY> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: PartialEq, Value: Any + Send + Sync, const CAPACITY: usize>
    ConstantCache<Key, Value, CAPACITY>
{
    pub(crate) fn get(&self, key: Key, make: impl FnOnce() -> Result<Value>) -> Result<Arc<Value>> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let index = entries.iter().position(|(cached, _)| *cached == key);
        let value = match index.and_then(|index| entries.remove(index)) {
            Some((_, value)) => value,
            None => Arc::new(make()?),
        };
        entries.push_front((key, value.clone()));
        entries.truncate(CAPACITY);
        USED.with_borrow_mut(|used| used.as_mut().map(|used| used.push(value.clone())));
        Ok(value)
    }
}

/// A graph holds on to these, since it reads them after a cache may have let them go.
#[cfg(any(feature = "cuda", test))]
pub(crate) fn constants_used_by<T>(work: impl FnOnce() -> T) -> (T, Vec<Constant>) {
    USED.set(Some(Vec::new()));
    (work(), USED.take().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_goes_unless_a_graph_holds_it() {
        let (cache, made) = (ConstantCache::<u8, u8, 2>::default(), RefCell::new(Vec::new()));
        let get = |key| {
            let make = || {
                made.borrow_mut().push(key);
                Ok(key)
            };
            Arc::downgrade(&cache.get(key, make).unwrap())
        };
        let (held, _graph) = constants_used_by(|| get(0));
        let [dropped, ..] = [1, 2, 3, 2, 4, 2].map(get);
        assert_eq!(*made.borrow(), [0, 1, 2, 3, 4]);
        assert_eq!((held.strong_count(), dropped.strong_count()), (1, 0));
    }
}
