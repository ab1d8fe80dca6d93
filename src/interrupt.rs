//! Ends a count early, from another thread.

use std::{
    cell::RefCell,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::{Error, Result};

thread_local!(static WATCHED: RefCell<Option<Interrupt>> = const { RefCell::new(None) });

/// A switch that ends counts between two layers of the model. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// It stays raised.
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`Self::raise`] has been called.
    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Runs `work`, whose counts fail with [`Error::Interrupted`] once this is raised. The
    /// counters stay usable.
    pub fn watch<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = WATCHED.replace(Some(self.clone()));
        let outcome = work();
        WATCHED.set(outer);
        outcome.map_err(|error| if self.is_raised() { Error::Interrupted } else { error })
    }
}

/// The switch that this thread's work is under, to take to another thread.
pub(crate) fn watched() -> Interrupt {
    WATCHED.with_borrow(Option::clone).unwrap_or_default()
}

/// Layers call this before their work.
pub(crate) fn check() -> candle_core::Result<()> {
    if WATCHED.with_borrow(|watched| watched.as_ref().is_some_and(Interrupt::is_raised)) {
        candle_core::bail!("interrupted");
    }
    Ok(())
}
