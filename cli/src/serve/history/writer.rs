//! Saves each sample, and keeps trying while the file cannot be written.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use codi::Report;

use super::{
    recorder::Recorder,
    store::Store,
    thinning::{MAX_BYTES, Thinning},
};

/// Seconds between attempts after a failure.
const RETRY_PERIOD: f64 = 5.0;

pub(super) struct Writer {
    path: PathBuf,
    store: Option<Store>,
    recorder: Recorder,
    thinning: Thinning,
    failed_at: Option<f64>,
}

impl Writer {
    pub(super) fn new(path: PathBuf, store: Option<Store>) -> Self {
        let thinning = Thinning::new(MAX_BYTES);
        Self { path, store, recorder: Recorder::default(), thinning, failed_at: None }
    }

    /// `None` if it is too soon to try the file again.
    pub(super) fn sample(&mut self, now: f64, reports: Vec<Arc<Report>>) -> Option<Result<()>> {
        self.recorder.sample(now, reports);
        if self.failed_at.is_some_and(|time| (now - time).abs() < RETRY_PERIOD) {
            return None;
        }
        let outcome = self.save(now).with_context(|| format!("cannot write {:?}", self.path));
        self.failed_at = outcome.is_err().then_some(now);
        Some(outcome)
    }

    fn save(&mut self, now: f64) -> Result<()> {
        // Writes to a file that has been deleted would succeed, and be lost.
        self.store.take_if(|_| !self.path.exists());
        let store = match &mut self.store {
            Some(store) => store,
            closed => {
                let store = Store::open(&self.path)?;
                self.recorder.mark_unsaved();
                closed.insert(store)
            }
        };
        store.save(&self.recorder.changes)?;
        self.recorder.mark_saved();
        self.thinning.advance(&mut store.database, now)?;
        Ok(())
    }

    pub(super) fn close(self) {
        // What stays in the log is read from there at the next start.
        let _ = self.store.map(Store::close);
    }
}
