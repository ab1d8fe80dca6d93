//! Turns samples of the cameras' results into spans, and holds them until they are saved.

use std::{collections::HashMap, sync::Arc};

use codi::Report;

use super::key::{Key, values_of};
use crate::series::Span;

/// Samples that are further apart, in seconds, say nothing of the time between them: the machine
/// has slept, or its clock has been set.
const MAX_PAUSE: f64 = 15.0;
/// While nothing can be saved, later spans are lost, and become gaps.
const MAX_UNSAVED_SPANS: usize = 100_000;

/// The last value of a series.
#[derive(Clone, Copy)]
pub(super) struct Latest {
    pub value: f64,
    /// `None` once it no longer holds.
    pub since: Option<f64>,
}

/// What has not been saved yet.
#[derive(Default)]
pub(super) struct Changes {
    /// Of the last sample.
    pub time: f64,
    pub latest: HashMap<Key, Latest>,
    pub spans: Vec<(Key, Span)>,
}

impl Changes {
    fn close(&mut self, key: Key, Latest { value, since }: Latest) {
        if let Some(start) = since.filter(|&start| start < self.time)
            && self.spans.len() < MAX_UNSAVED_SPANS
        {
            self.spans.push((key.clone(), Span::constant(start, self.time, value)));
        }
        self.latest.insert(key, Latest { value, since: None });
    }
}

struct Camera {
    report: Arc<Report>,
    latest: HashMap<Key, Latest>,
}

#[derive(Default)]
pub(super) struct Recorder {
    cameras: HashMap<String, Camera>,
    pub changes: Changes,
}

impl Recorder {
    /// `reports` has the present result of each camera that runs.
    pub(super) fn sample(&mut self, now: f64, reports: Vec<Arc<Report>>) {
        let mut earlier = std::mem::take(&mut self.cameras);
        if !(0.0..=MAX_PAUSE).contains(&(now - self.changes.time)) {
            earlier.drain().for_each(|(_, camera)| self.close_all(camera.latest));
        }
        self.changes.time = now;
        for report in reports {
            let camera = match earlier.remove(&report.source) {
                Some(camera) if Arc::ptr_eq(&camera.report, &report) => camera,
                camera => {
                    self.update(camera.map(|camera| camera.latest).unwrap_or_default(), report)
                }
            };
            self.cameras.insert(camera.report.source.clone(), camera);
        }
        earlier.into_values().for_each(|camera| self.close_all(camera.latest));
    }

    fn update(&mut self, mut earlier: HashMap<Key, Latest>, report: Arc<Report>) -> Camera {
        let mut latest = HashMap::new();
        for (key, value) in values_of(&report).into_iter().collect::<HashMap<_, _>>() {
            let entry = match earlier.remove_entry(&key) {
                Some((_, same)) if same.value == value => same,
                other => {
                    self.close_all(other);
                    let new = Latest { value, since: Some(self.changes.time) };
                    self.changes.latest.insert(key.clone(), new);
                    new
                }
            };
            latest.insert(key, entry);
        }
        self.close_all(earlier);
        Camera { report, latest }
    }

    fn close_all(&mut self, series: impl IntoIterator<Item = (Key, Latest)>) {
        series.into_iter().for_each(|(key, latest)| self.changes.close(key, latest));
    }

    pub(super) fn mark_saved(&mut self) {
        self.changes = Changes { time: self.changes.time, ..Changes::default() };
    }

    /// For a file that has just been opened, in which no value holds.
    pub(super) fn mark_unsaved(&mut self) {
        let holding = self.cameras.values().flat_map(|camera| camera.latest.clone());
        self.changes.latest.extend(holding);
    }
}
