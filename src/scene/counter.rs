//! Detection, tracking and analytics in one call.

use std::time::Duration;

use super::{ClassScale, Scene, SceneDetector, SceneTracker};
use crate::{
    CountOptions, Model, Picture, Point, Report, Result,
    track::{FrameTime, LumaFrame, NextFrame},
};

/// Counts each class in each zone, and tracks the objects from one count to the next.
pub struct SceneCounter {
    detector: SceneDetector,
    tracker: SceneTracker,
    /// From the last count.
    classes: Vec<ClassScale>,
    warnings: Vec<String>,
    /// Without its events, to give again during a brief fault.
    last_report: Report,
    /// From the last count to the last picture that was only followed.
    uncounted_for: Duration,
}

impl SceneCounter {
    /// Runs no inference: the first count pins the exemplars.
    pub fn new(model: &Model, scene: Scene, options: &CountOptions) -> Result<Self> {
        let tracker = SceneTracker::new(&scene);
        let detector = SceneDetector::new(model, scene, options)?;
        Ok(Self {
            detector,
            tracker,
            classes: Vec::new(),
            warnings: Vec::new(),
            last_report: Report::default(),
            uncounted_for: Duration::ZERO,
        })
    }

    /// A counter that continues from this one, with the same pinned picture and the same tracks.
    pub fn with_options(&self, options: &CountOptions) -> Result<Self> {
        let detector = self.detector.with_options(options)?;
        Ok(Self {
            detector,
            tracker: self.tracker.clone(),
            classes: self.classes.clone(),
            warnings: self.warnings.clone(),
            last_report: Report::default(),
            uncounted_for: Duration::ZERO,
        })
    }

    /// A counter for another scene, whose ids continue from this one's. The tracks are kept if the
    /// exemplars are.
    pub fn with_scene(&self, scene: Scene, options: &CountOptions) -> Result<Self> {
        let detector = self.detector.with_scene(scene, options)?;
        Ok(Self {
            detector,
            tracker: self.tracker.clone(),
            classes: Vec::new(),
            warnings: Vec::new(),
            last_report: Report::default(),
            uncounted_for: Duration::ZERO,
        })
    }

    /// The scene, with the exemplar image that it was given or has pinned.
    pub fn scene(&self) -> &Scene {
        self.detector.scene()
    }

    /// Counts `picture`, which comes `elapsed` after the last one. The report has no source,
    /// frame number or timestamp yet. For the first five seconds of a fault, such as a corrupt or
    /// black picture, it is the last report again, without arrivals and departures.
    pub fn count(&mut self, picture: &Picture, elapsed: Duration) -> Result<Report> {
        let since_count = std::mem::take(&mut self.uncounted_for).saturating_add(elapsed);
        let detections = self.detector.detect(picture, since_count)?;
        let time = self.predict(picture, elapsed);
        let report = self.tracker.correct(time, &detections);
        self.warnings.extend(detections.warnings);
        let Some(report) = report else { return Ok(self.with_totals(self.last_report.clone())) };
        self.classes = detections.classes;
        self.last_report =
            Report { arrivals: Vec::new(), departures: Vec::new(), ..report.clone() };
        Ok(self.with_totals(report))
    }

    /// Follows the objects into `picture` without counting it, which takes a millisecond or so.
    /// Call this for each frame between counts. It returns the last count's report, with the points
    /// moved, the totals up to date, and no events but new crossings.
    pub fn follow(&mut self, picture: &Picture, elapsed: Duration) -> Report {
        self.predict(picture, elapsed);
        self.uncounted_for = self.uncounted_for.saturating_add(elapsed);
        let moved = self.tracker.carry_forward(&self.last_report);
        self.with_totals(moved.unwrap_or_else(|| self.last_report.clone()))
    }

    fn predict(&mut self, picture: &Picture, elapsed: Duration) -> FrameTime {
        self.tracker.predict(NextFrame { luma: LumaFrame::of_picture(picture), ..elapsed.into() })
    }

    fn with_totals(&mut self, mut report: Report) -> Report {
        self.tracker.fill_in_totals(&mut report);
        report
    }

    /// Sets `total`, the lines' totals and the gaps to 0.
    pub fn reset_totals(&mut self) {
        self.tracker.reset_totals();
    }

    /// What the counts so far have shown to be doubtful in the scene or its exemplars. Each is
    /// given once.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// Without exemplars, drops the kind that the model has chosen, and its tracks. The model
    /// chooses again on the next picture.
    pub fn choose_again(&mut self) {
        self.detector.choose_again();
    }

    /// The exemplars' mean width and height for a point's class, in fractions of the picture's
    /// sides. `None` before the first count.
    pub fn size_of(&self, point: &Point) -> Option<[f64; 2]> {
        Some(self.classes.get(self.scene().class_index(point.class.as_deref())?)?.size)
    }

    /// Lets the next count alone confirm or delete tracks, as after a gap in the video. Objects
    /// that are still there keep their ids.
    pub fn resume(&mut self) {
        self.tracker.mark_gap();
    }

    /// Deletes the tracks, as after a seek. Their ids are not reused.
    pub fn forget(&mut self) {
        self.detector.clear_cache();
        self.tracker.reset();
    }

    /// Starts over as a new counter would, but without pinning or choosing the exemplars again.
    pub fn restart(&mut self) {
        self.detector.clear_cache();
        self.tracker = SceneTracker::new(self.scene());
        self.classes.clear();
    }
}
