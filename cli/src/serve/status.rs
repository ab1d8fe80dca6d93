//! What the pages know of each camera.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, SystemTime},
};

use codi::{Report, Unknown};
use gst::{glib::WeakRef, prelude::*};
use gstcodi::meta::Count;

use super::history::History;
use crate::lock;

/// The cameras, in the list's order.
pub type Statuses = Arc<Mutex<Vec<Arc<Status>>>>;

pub struct Status {
    pub name: String,
    state: Mutex<CameraState>,
    history: Arc<History>,
    counter: WeakRef<gst::Element>,
    started: SystemTime,
}

#[derive(Clone, Default)]
pub struct CameraState {
    pub report: Option<Arc<Report>>,
    /// Why the camera, or a part of its view, is not being counted.
    pub problem: Option<String>,
    /// The problem is with the scene or the model, and not with the camera.
    pub has_counter_failed: bool,
}

/// Worst first.
#[derive(Clone, Copy, PartialEq)]
pub enum Condition {
    Failed,
    PartlyUnknown,
    Starting,
    Counting,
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

    pub fn unknown(&self) -> Option<Unknown> {
        self.report.as_ref().map_or(Some(Unknown::Starting), |report| report.unknown)
    }

    pub fn condition(&self) -> Condition {
        match self.unknown() {
            None => Condition::Counting,
            Some(_) if self.counted().is_some() => Condition::PartlyUnknown,
            Some(Unknown::Starting) if self.problem.is_none() => Condition::Starting,
            Some(_) => Condition::Failed,
        }
    }
}

/// The last result of each camera.
pub fn reports(statuses: &Statuses) -> Vec<Arc<Report>> {
    lock(statuses).iter().filter_map(|camera| camera.state().report.clone()).collect()
}

impl Status {
    pub fn new(name: &str, history: Arc<History>) -> Self {
        let (state, counter) = (Mutex::default(), WeakRef::new());
        Self { name: name.into(), state, history, counter, started: SystemTime::now() }
    }

    pub fn state(&self) -> MutexGuard<'_, CameraState> {
        lock(&self.state)
    }

    pub fn record(&self, report: &Arc<Report>) {
        self.state().report = Some(report.clone());
        self.history.note(report);
    }

    /// Returns whether it differs from the last.
    pub fn set_problem(&self, problem: Option<String>, has_counter_failed: bool) -> bool {
        let mut state = self.state();
        state.has_counter_failed = has_counter_failed;
        std::mem::replace(&mut state.problem, problem.clone()) != problem
    }

    /// When the whole view last had a count, or else when the camera was started.
    pub fn unknown_since(&self) -> SystemTime {
        self.history.earlier(&self.name).last_count.unwrap_or(self.started)
    }

    /// Call it after each start of the camera's `codicount`, before any frame: a start makes the
    /// totals 0, and this makes them go on.
    pub fn attach(&self, counter: &gst::Element) {
        self.counter.set(Some(counter));
        counter.set_property("enable-last-sample", true);
        let totals = self.history.earlier(&self.name).totals;
        if totals.total.is_some() {
            let totals = Count::new(Report::clone(&totals), (1, 1).into());
            counter.emit_by_name::<()>("restore-totals", &[&totals.to_structure()]);
        }
    }

    /// The frame that was counted, with its count. `None` while every count is unknown, so that an
    /// old frame is not mistaken for a new one.
    pub fn frame(&self) -> Option<gst::Sample> {
        self.state().counted()?;
        self.counter.upgrade()?.property("last-sample")
    }

    /// Says why the scene that is on disk is not in use.
    pub fn refused_scene(&self) -> Option<String> {
        if let CameraState { problem: Some(cause), has_counter_failed: true, .. } = &*self.state() {
            return Some(format!(
                "The scene or the model was refused, and nothing is counted: {cause}"
            ));
        }
        let stats = self.counter.upgrade()?.property::<gst::Structure>("stats");
        let cause: &str = stats.get("refused").ok()?;
        Some(format!("A scene was refused, and the earlier one stays: {cause}"))
    }
}
