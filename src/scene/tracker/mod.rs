//! The fast half of a count: from a scene's detections to a report.

mod gaps;
mod hold;
mod totals;

use gaps::Gaps;
use hold::{Admitted, Hold, View};

use super::{Generation, Scene, SceneDetections};
use crate::{
    Exemplars, Point, Report, Unknown,
    analytics::{Analytics, Context, Layout, Traffic, ZoneFaults},
    track::{Detection, FrameTime, NextFrame, Observation, Track, Tracker, Visibility},
};

/// Owns everything that accumulates over a stream: the tracks, and the analytics on them.
#[derive(Clone)]
pub struct SceneTracker {
    tracker: Tracker,
    analytics: Analytics,
    traffic: Traffic,
    gaps: Gaps,
    hold: Hold,
    /// These three are from the last detections.
    generation: Generation,
    scene: Scene,
    frame_size: [u32; 2],
}

impl Default for SceneTracker {
    fn default() -> Self {
        Self::new(&Exemplars::none().into())
    }
}

impl SceneTracker {
    /// `scene` stands until detections bring another.
    pub fn new(scene: &Scene) -> Self {
        let mut tracker = Tracker::default();
        tracker.traces_back = !scene.lines.is_empty();
        let (analytics, traffic, gaps, hold, generation, frame_size) = Default::default();
        let scene = scene.clone();
        Self { tracker, analytics, traffic, gaps, hold, generation, scene, frame_size }
    }

    /// Call this on every frame. It follows the objects into it, and counts those that cross a
    /// line. Returns the frame's time, for [`Self::correct`].
    pub fn predict<'a>(&mut self, frame: impl Into<NextFrame<'a>>) -> FrameTime {
        let time = self.tracker.predict(&frame.into());
        if !self.scene.lines.is_empty() {
            self.gaps.note_frame(time);
        }
        self.count_crossings();
        time
    }

    /// The last count's `report` with its points where they are in the latest frame, if any has
    /// moved. Those that have left the frame are dropped.
    pub fn carry_forward(&self, report: &Report) -> Option<Report> {
        let moved_to = |point: &Point| self.tracker.find(point.id?)?.motion.moved_to();
        report.points.iter().chain(&report.lingering).find_map(moved_to)?;
        let [width, height] = [report.width, report.height].map(f64::from);
        let carry = |point: &mut Point| {
            let Some(pose) = moved_to(point) else { return true };
            (point.x, point.y) = ((pose.centre.x * width) as f32, (pose.centre.y * height) as f32);
            point.width = point.width.map(|_| (pose.size.width * width) as f32);
            point.height = point.height.map(|_| (pose.size.height * height) as f32);
            pose.is_in_view()
        };
        let mut report = report.clone();
        report.points.retain_mut(carry);
        report.lingering.retain_mut(carry);
        Some(report)
    }

    /// The timestamp of the frame in which a reported point's object was first detected.
    pub fn first_pts(&self, point: &Point) -> Option<u64> {
        self.tracker.find(point.id?)?.first_pts
    }

    /// Applies the detections of the frame at `time`, however late they are, and reports on that
    /// frame. Detections must come in the order of their frames. `None` if the frame has a fault
    /// that is still brief, so that the last report stands.
    pub fn correct(&mut self, time: FrameTime, detections: &SceneDetections) -> Option<Report> {
        let SceneDetections { scene, generation, frame_size, classes, objects, .. } = detections;
        if generation.classes != self.generation.classes {
            self.delete_tracks();
        } else if generation.settings != self.generation.settings {
            self.analytics.change_zones(&self.scene.areas, &scene.areas);
            self.tracker.mark_new_settings();
            self.hold.withdraw();
        }
        if *generation != self.generation {
            self.traffic.change_lines(&self.scene.lines, &scene.lines);
        }
        self.tracker.traces_back = !scene.lines.is_empty();
        (self.generation, self.scene, self.frame_size) = (*generation, scene.clone(), *frame_size);

        let objects = match objects {
            Ok(objects) => objects,
            &Err(reason) => {
                let [width, height] = *frame_size;
                return self.miss(time, reason).then(|| scene.unknown(reason, width, height));
            }
        };
        let faults = ZoneFaults::new(&scene.areas, &detections.zone_faults);
        let Admitted { interval, earlier } = self.admit(time, &View::Zones(faults.clone()))?;
        let sizes = detections.object_sizes();
        let layout = Layout::new(&scene.areas, &sizes);

        let is_spoilt = |zone: Option<usize>| zone.and_then(|zone| faults.of(zone)).is_some();
        self.tracker.freeze(|track| is_spoilt(self.analytics.zone_of(track)));
        let visibility = |detection: &Detection| visibility(detection, &layout, &faults, &earlier);
        self.tracker.correct(&Observation {
            time,
            detections: objects,
            sizes: &classes
                .iter()
                .map(|class| <(f64, f64)>::from(class.size).into())
                .collect::<Vec<_>>(),
            projection: scene.projection(*frame_size),
            interval,
            visibility: &visibility,
        });

        let ratios: Vec<_> = classes.iter().map(|class| class.points_per_object).collect();
        let context = Context {
            time: time.at,
            layout: &layout,
            faults: &faults,
            points_per_object: &ratios,
            // An object may have left the frame.
            to_frame: &|position| {
                let at = scene.to_frame(*frame_size, position);
                [0, 1].map(|axis| at[axis].clamp(0.0, frame_size[axis] as f32))
            },
            size_in_frame: &|size| scene.size_in_frame(*frame_size, size),
        };
        let mut report = scene.blank_report(*frame_size);
        self.analytics.update(self.tracker.tracks(), &context, &mut report);
        let in_zones: Vec<_> = self.analytics.ids_in_zones().collect();
        self.with_traffic(|traffic, tracker, site| {
            traffic.add_new_objects(tracker, &in_zones, site)
        });
        self.count_crossings();
        Some(report)
    }

    /// As [`Hold::admit`], and it notes any gap in the totals.
    fn admit(&mut self, time: FrameTime, view: &View) -> Option<Admitted> {
        let (admitted, counters) = (self.hold.admit(time, view), &mut self.traffic.counters);
        match view {
            _ if admitted.is_none() => self.gaps.hold(time, counters),
            View::Zones(faults) if faults.is_empty() => self.gaps.observe(time, counters),
            // Counting has not begun, as before a camera's first keyframe.
            View::Nothing(_) if !self.gaps.has_begun() => {}
            _ => self.gaps.miss(time, counters),
        }
        admitted
    }

    /// In place of [`Self::correct`], for a frame that cannot be counted. Returns whether the
    /// result is now unknown; if not, the last report stands.
    pub fn miss(&mut self, time: FrameTime, reason: Unknown) -> bool {
        if self.admit(time, &View::Nothing(reason)).is_none() {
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

    /// The next count is the last of its stream, so a fault in it is reported at once.
    pub fn mark_end(&mut self) {
        self.hold.is_ending = true;
    }

    /// The last report no longer stands. This keeps the tracks, but lets the next count alone
    /// confirm or delete them.
    pub fn mark_gap(&mut self) {
        self.tracker.mark_gap();
        self.analytics.mark_gap();
        self.hold.withdraw();
        self.gaps.interrupt();
    }

    /// What follows is unrelated to what came before. This deletes every track, with no
    /// departures. Ids are not reused, and the totals go on after a gap.
    pub fn reset(&mut self) {
        self.delete_tracks();
        self.tracker.forget_frames();
        self.gaps.interrupt();
    }

    fn delete_tracks(&mut self) {
        self.with_traffic(|traffic, tracker, site| traffic.credit_tracks(tracker.tracks(), site));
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
