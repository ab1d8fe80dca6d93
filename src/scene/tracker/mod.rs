//! The fast half of a count: from a scene's detections to a report.

use std::{sync::Arc, time::Duration};

use super::{Generation, SceneDetections};
use crate::{
    Report,
    analytics::{Analytics, Context, zones::Areas},
    track::Tracker,
};

/// Owns everything that accumulates over a stream: the tracks, and the analytics on them.
#[derive(Clone, Default)]
pub struct SceneTracker {
    tracker: Tracker,
    analytics: Analytics,
    /// Both are from the last detections.
    generation: Generation,
    areas: Arc<Areas>,
}

impl SceneTracker {
    /// Call this on every frame, with the time since the last. Returns the frame's time, for
    /// [`Self::correct`].
    pub fn predict(&mut self, elapsed: Duration) -> Duration {
        self.tracker.predict(elapsed)
    }

    /// Applies the detections of the frame at `time`, however late they are, and reports on that
    /// frame. Detections must come in the order of their frames.
    pub fn correct(&mut self, time: Duration, detections: &SceneDetections) -> Report {
        let SceneDetections { scene, generation, frame_size, classes, objects, .. } = detections;
        if generation.classes != self.generation.classes {
            self.reset();
        } else if generation.settings != self.generation.settings {
            self.analytics.change_zones(&self.areas, &scene.areas);
            self.tracker.mark_gap();
        }
        (self.generation, self.areas) = (*generation, scene.areas.clone());

        let mut report = scene.blank_report(*frame_size);
        match objects {
            Ok(objects) => {
                let sizes = detections.object_sizes();
                self.tracker.correct(time, objects, &sizes);
                let ratios: Vec<_> = classes.iter().map(|class| class.points_per_object).collect();
                let context = Context {
                    areas: &scene.areas,
                    sizes: &sizes,
                    points_per_object: &ratios,
                    to_frame: &|position| scene.to_frame(*frame_size, position),
                };
                self.analytics.update(&self.tracker, &context, &mut report);
            }
            Err(reason) => {
                report.unknown = Some(*reason);
                self.mark_gap();
            }
        }
        report
    }

    /// Keeps the tracks, but lets the next count alone confirm or delete them.
    pub fn mark_gap(&mut self) {
        self.tracker.mark_gap();
        self.analytics.mark_gap();
    }

    /// Deletes every track, with no departures. Ids are not reused.
    pub fn reset(&mut self) {
        self.tracker.clear();
        self.analytics = Analytics::default();
    }
}

#[cfg(test)]
mod tests;
