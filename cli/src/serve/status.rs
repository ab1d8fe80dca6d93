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
pub const REMEMBERED: Duration = Duration::from_secs(3600);
const MOST_CHANGES: usize = 1000;

/// The cameras, in the list's order.
pub type Roster = Arc<Mutex<Vec<Arc<Status>>>>;

pub struct Status {
    pub name: String,
    seen: Mutex<Seen>,
    /// It holds the last frame, with its count.
    sink: WeakRef<gst::Element>,
}

#[derive(Clone, Default)]
pub struct Seen {
    pub report: Option<Arc<Report>>,
    /// Why the camera is not being counted.
    pub problem: Option<String>,
    /// The steady count, from each time that it changed.
    pub changes: VecDeque<(Instant, Option<u32>)>,
}

impl Seen {
    /// The last result, if that has a count.
    pub fn known(&self) -> Option<&Report> {
        self.report.as_deref().filter(|report| report.count.is_some())
    }

    pub fn age(&self) -> Option<Duration> {
        Some(self.known()?.time?.elapsed().unwrap_or_default())
    }
}

impl Status {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), seen: Mutex::default(), sink: WeakRef::new() }
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        lock(&self.seen)
    }

    pub fn note(&self, report: &Arc<Report>) {
        let Seen { report: last, changes, .. } = &mut *self.seen();
        *last = Some(report.clone());
        if changes.back().is_none_or(|&(_, steady)| steady != report.steady) {
            changes.push_back((Instant::now(), report.steady));
        }
        while changes.len() > MOST_CHANGES
            || changes.get(1).is_some_and(|(time, _)| time.elapsed() > REMEMBERED)
        {
            changes.pop_front();
        }
    }

    /// Whether that is a change.
    pub fn set_problem(&self, problem: Option<String>) -> bool {
        std::mem::replace(&mut self.seen().problem, problem.clone()) != problem
    }

    pub fn set_sink(&self, sink: &gst::Element) {
        self.sink.set(Some(sink));
    }

    /// None of a camera whose count is unknown: an old picture would pass for a new one.
    pub fn frame(&self) -> Option<gst::Sample> {
        self.seen().known()?;
        self.sink.upgrade()?.property("last-sample")
    }
}
