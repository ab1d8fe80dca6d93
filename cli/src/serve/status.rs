//! What the status page knows of each camera.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use codi::Report;
use gst::{glib::WeakRef, prelude::*};

use crate::lock;

/// How far back the plot goes.
pub const HISTORY_LENGTH: Duration = Duration::from_secs(3600);
const MAX_CHANGES: usize = 1000;

/// The cameras, in the list's order.
pub type Statuses = Arc<Mutex<Vec<Arc<Status>>>>;

pub struct Status {
    pub name: String,
    state: Mutex<CameraState>,
    /// Its `last-sample` is the latest frame, with its count.
    sink: WeakRef<gst::Element>,
}

#[derive(Clone, Default)]
pub struct CameraState {
    pub report: Option<Arc<Report>>,
    /// Why the camera, or a part of its view, is not being counted.
    pub problem: Option<String>,
    /// Each change of the steady count, with its time.
    pub changes: VecDeque<(Instant, Option<u32>)>,
}

impl CameraState {
    /// The last result, if that has a count.
    pub fn known(&self) -> Option<&Report> {
        self.report.as_deref().filter(|report| report.count.is_some())
    }

    /// The last result, if that has a count for at least one zone.
    pub fn counted(&self) -> Option<&Report> {
        self.report.as_deref().filter(|report| report.has_counts())
    }

    pub fn age(&self) -> Option<Duration> {
        Some(self.counted()?.time?.elapsed().unwrap_or_default())
    }
}

impl Status {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), state: Mutex::default(), sink: WeakRef::new() }
    }

    pub fn state(&self) -> MutexGuard<'_, CameraState> {
        lock(&self.state)
    }

    pub fn record(&self, report: &Arc<Report>) {
        let CameraState { report: last, changes, .. } = &mut *self.state();
        *last = Some(report.clone());
        if changes.back().is_none_or(|&(_, steady)| steady != report.steady) {
            changes.push_back((Instant::now(), report.steady));
        }
        while changes.len() > MAX_CHANGES
            || changes.get(1).is_some_and(|(time, _)| time.elapsed() > HISTORY_LENGTH)
        {
            changes.pop_front();
        }
    }

    /// Returns whether it differs from the last.
    pub fn set_problem(&self, problem: Option<String>) -> bool {
        std::mem::replace(&mut self.state().problem, problem.clone()) != problem
    }

    pub fn set_sink(&self, sink: &gst::Element) {
        self.sink.set(Some(sink));
    }

    /// `None` while every count is unknown, so that an old frame is not mistaken for a new one.
    pub fn frame(&self) -> Option<gst::Sample> {
        self.state().counted()?;
        self.sink.upgrade()?.property("last-sample")
    }
}
