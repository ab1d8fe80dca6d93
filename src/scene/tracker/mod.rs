//! The fast half of a count: from a scene's detections to a report.

mod hold;

use std::{sync::Arc, time::Duration};

use hold::{Admitted, Hold, View};

use super::{Generation, SceneDetections};
use crate::{
    Report, Unknown,
    analytics::{Analytics, Context, Counters, Layout, ZoneFaults, zones::Areas},
    track::{Detection, FrameTime, Observation, Track, Tracker, Visibility},
};

/// Owns everything that accumulates over a stream: the tracks, and the analytics on them.
#[derive(Clone, Default)]
pub struct SceneTracker {
    tracker: Tracker,
    analytics: Analytics,
    counters: Counters,
    hold: Hold,
    /// Both are from the last detections.
    generation: Generation,
    areas: Arc<Areas>,
}

impl SceneTracker {
    /// Call this on every frame, with the time since the last. Returns the frame's time, for
    /// [`Self::correct`].
    pub fn predict(&mut self, elapsed: Duration) -> FrameTime {
        self.tracker.predict(elapsed)
    }

    /// Applies the detections of the frame at `time`, however late they are, and reports on that
    /// frame. Detections must come in the order of their frames. `None` if the frame has a fault
    /// that is still brief, so that the last report stands.
    pub fn correct(&mut self, time: FrameTime, detections: &SceneDetections) -> Option<Report> {
        let SceneDetections { scene, generation, frame_size, classes, objects, .. } = detections;
        if generation.classes != self.generation.classes {
            self.reset();
        } else if generation.settings != self.generation.settings {
            self.analytics.change_zones(&self.areas, &scene.areas);
            self.tracker.mark_new_settings();
            self.hold.withdraw();
        }
        (self.generation, self.areas) = (*generation, scene.areas.clone());

        let objects = match objects {
            Ok(objects) => objects,
            &Err(reason) => {
                let [width, height] = *frame_size;
                return self.miss(time, reason).then(|| scene.unknown(reason, width, height));
            }
        };
        let faults = ZoneFaults::new(&scene.areas, &detections.zone_faults);
        let Admitted { interval, earlier } = self.hold.admit(time, &View::Zones(faults.clone()))?;
        let sizes = detections.object_sizes();
        let layout = Layout::new(&scene.areas, &sizes);

        let is_spoilt = |zone: Option<usize>| zone.and_then(|zone| faults.of(zone)).is_some();
        self.tracker.freeze(|track| is_spoilt(self.analytics.zone_of(track)));
        let visibility = |detection: &Detection| visibility(detection, &layout, &faults, &earlier);
        self.tracker.correct(&Observation {
            detections: objects,
            sizes: &sizes,
            interval,
            visibility: &visibility,
        });

        let ratios: Vec<_> = classes.iter().map(|class| class.points_per_object).collect();
        let context = Context {
            time: time.at,
            layout: &layout,
            faults: &faults,
            points_per_object: &ratios,
            to_frame: &|position| scene.to_frame(*frame_size, position),
            size_in_frame: &|size| scene.size_in_frame(*frame_size, size),
        };
        let mut report = scene.blank_report(*frame_size);
        self.analytics.update(self.tracker.tracks(), &context, &mut report);
        Some(report)
    }

    /// In place of [`Self::correct`], for a frame that cannot be counted. Returns whether the
    /// result is now unknown; if not, the last report stands.
    pub fn miss(&mut self, time: FrameTime, reason: Unknown) -> bool {
        if self.hold.admit(time, &View::Nothing(reason)).is_none() {
            return false;
        }
        match reason.is_fault() {
            true => self.tracker.freeze(|_| true),
            false => self.tracker.mark_gap(),
        }
        self.analytics.mark_gap();
        true
    }

    /// Whether another count is wanted soon: a fault is being held or hides everything, or an
    /// object has been missing since one did.
    pub fn needs_retry(&self) -> bool {
        self.hold.awaits_view()
            || (self.hold.is_recovering() && self.tracker.tracks().iter().any(Track::is_missed))
    }

    /// The last report no longer stands. This keeps the tracks, but lets the next count alone
    /// confirm or delete them.
    pub fn mark_gap(&mut self) {
        self.tracker.mark_gap();
        self.analytics.mark_gap();
        self.hold.withdraw();
    }

    /// Writes the totals into `report`, which has the scene's classes and lines.
    pub fn fill_in_totals(&self, report: &mut Report) {
        self.counters.fill_in(report);
    }

    /// Sets every total to 0.
    pub fn reset_totals(&mut self) {
        self.counters = Counters::default();
    }

    /// Goes on from the totals of `earlier`, after a gap of `downtime`.
    pub fn restore_totals(&mut self, earlier: &Report, downtime: Duration) {
        self.counters = Counters::of(earlier);
        self.counters.add_gap();
        self.counters.add_downtime(downtime);
    }

    /// Deletes every track, with no departures. Ids are not reused.
    pub fn reset(&mut self) {
        self.tracker.clear();
        self.analytics = Analytics::default();
        self.hold.withdraw();
    }
}

/// Of a detection's place, given the frame's `faults` and the view of the last report.
fn visibility(
    detection: &Detection,
    layout: &Layout,
    faults: &ZoneFaults,
    earlier: &Option<View>,
) -> Visibility {
    let is_in = |faults: &ZoneFaults| {
        let zone = || layout.zone_at(detection.position, detection.class);
        !faults.is_empty() && zone().is_some_and(|zone| faults.of(zone).is_some())
    };
    match earlier {
        _ if is_in(faults) => Visibility::Spoilt,
        Some(View::Zones(faults)) if !is_in(faults) => Visibility::Clear,
        _ => Visibility::Regained,
    }
}

#[cfg(test)]
mod tests;
