//! The part of a [`SceneTracker`] that keeps the totals.

use std::time::Duration;

use super::SceneTracker;
use crate::{
    Report,
    analytics::{Counters, Site, Traffic},
    track::Tracker,
};

impl SceneTracker {
    /// Writes the totals into `report`, which has the scene's classes and lines, and hands it the
    /// crossings that no report has had.
    pub fn fill_in_totals(&mut self, report: &mut Report) {
        self.traffic.counters.fill_in(report);
        report.crossings = std::mem::take(&mut self.traffic.crossings);
    }

    /// Whether there are crossings that no report has had.
    pub fn has_crossings(&self) -> bool {
        !self.traffic.crossings.is_empty()
    }

    /// Sets every total to 0. The objects in view are not added again.
    pub fn reset_totals(&mut self) {
        self.traffic.counters.reset();
        self.gaps.restart();
    }

    /// Goes on from the totals of `earlier`, after a gap of `downtime`. They are taken to include
    /// the objects of the first count.
    pub fn restore_totals(&mut self, earlier: &Report, downtime: Duration) {
        let counters = &mut self.traffic.counters;
        *counters = Counters::of(earlier);
        counters.add_gap();
        counters.add_downtime(downtime);
        if !self.gaps.has_begun() {
            self.traffic.credit_all();
        }
    }

    pub(super) fn count_crossings(&mut self) {
        let trusted = !self.hold.awaits_view();
        self.with_traffic(|traffic, tracker, site| traffic.follow(tracker, site, trusted));
    }

    pub(super) fn with_traffic(&mut self, update: impl FnOnce(&mut Traffic, &Tracker, &Site)) {
        let scene = &self.scene;
        let site = Site {
            lines: &scene.lines,
            areas: &scene.areas,
            projection: scene.projection(self.frame_size),
            class_count: scene.classes.len(),
            class_name: &|class| scene.classes.get(class)?.name.as_deref(),
        };
        update(&mut self.traffic, &self.tracker, &site);
    }
}
