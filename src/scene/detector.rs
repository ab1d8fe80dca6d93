//! The slow half of a count: from a picture to a scene's detections.

use std::time::Duration;

use super::{
    Generation, Scene, SceneDetections,
    coverage::{self, Coverage, region_of_interest},
    spaces::SpaceInspector,
};
use crate::{
    CountOptions, Error, Model, Picture, Point, Result, Unknown,
    detect::{Detections, Detector},
    health::{Expectation, Homography, Monitor, Rectifier, Verdict, View},
};

/// Checks each frame and runs the model for a scene. It keeps only caches: pinned exemplars, scores
/// to reuse, and where the view was last found.
pub struct SceneDetector {
    model: Model,
    monitor: Monitor,
    /// Made when a fault or a movement first needs it.
    coverage: Option<Coverage>,
    rectifier: Rectifier,
    reuses: bool,
    detector: Detector,
    spaces: SpaceInspector,
    scene: Scene,
    generation: Generation,
    /// Those that have yet to be reported.
    warnings: Vec<String>,
}

impl SceneDetector {
    /// Runs no inference: the first picture pins the exemplars.
    pub fn new(model: &Model, scene: Scene, options: &CountOptions) -> Result<Self> {
        let detector = Detector::new(model, scene.kinds(), options)?;
        let (generation, warnings) = (Generation::default(), scene.warnings.clone());
        let monitor = Monitor::new(match scene.areas.zones.is_empty() {
            true => Expectation::AnyView,
            false => Expectation::SameView,
        });
        Ok(Self {
            model: model.clone(),
            monitor,
            coverage: None,
            rectifier: Rectifier::default(),
            reuses: options.reuse,
            detector,
            spaces: SpaceInspector::new(model, options),
            scene,
            generation,
            warnings,
        })
    }

    /// A successor with other options, and the same pinned picture.
    pub fn with_options(&self, options: &CountOptions) -> Result<Self> {
        let warnings = self.warnings.clone();
        Ok(Self { warnings, ..self.successor(self.scene.clone(), options, true)? })
    }

    /// A successor for another scene.
    pub fn with_scene(&self, mut scene: Scene, options: &CountOptions) -> Result<Self> {
        scene.inherit_first_picture(&self.scene);
        scene.inherit_choice(&self.scene);
        let same_classes = scene.has_classes_of(&self.scene);
        self.successor(scene, options, same_classes)
    }

    fn successor(&self, scene: Scene, options: &CountOptions, same_classes: bool) -> Result<Self> {
        let generation = Generation {
            classes: self.generation.classes + u64::from(!same_classes),
            settings: self.generation.settings + 1,
        };
        Ok(Self { generation, ..Self::new(&self.model, scene, options)? })
    }

    /// The scene, with the picture and the kind that have been pinned so far.
    pub fn scene(&self) -> &Scene {
        &self.scene
    }

    /// Analyses `picture`, which comes `elapsed` after the last one.
    pub fn detect(&mut self, picture: &Picture, elapsed: Duration) -> Result<SceneDetections> {
        let fitted = self.scene.fit_areas(self.scene.size().unwrap_or(picture.size()));
        self.warnings.extend(fitted.map_err(|cause| Error::invalid("scene key", "points", cause))?);

        // The reference is complete only once pinning has found the objects in it.
        let awaits_pinning = !self.monitor.has_reference() && self.scene.picture().is_some();
        let verdict =
            if awaits_pinning { Ok(View::default()) } else { self.monitor.check(picture)? };
        let mut detections = self.detect_in(picture, verdict, elapsed)?;
        if let Some(reference) = self.scene.picture().filter(|_| !self.monitor.has_reference()) {
            self.monitor.set_reference(reference, self.detector.objects_in(reference));
            let verdict = self.monitor.check(picture)?;
            if !verdict.as_ref().is_ok_and(View::is_undisturbed) {
                detections = self.detect_in(picture, verdict, Duration::ZERO)?;
            }
        }
        self.spaces.inspect(picture, elapsed, &mut detections)?;
        detections.warnings = std::mem::take(&mut self.warnings);
        detections.warnings.append(&mut self.detector.warnings);
        Ok(detections)
    }

    /// The model runs only if some zone may be seen.
    fn detect_in(
        &mut self,
        picture: &Picture,
        verdict: Verdict,
        elapsed: Duration,
    ) -> Result<SceneDetections> {
        let size = self.scene.size().unwrap_or(picture.size());
        let unknown = |this: &Self, reason| {
            SceneDetections::unknown(this.scene.clone(), this.generation, picture.size(), reason)
        };
        let view = match verdict {
            Ok(view) => view,
            Err(reason) => return Ok(unknown(self, reason)),
        };
        let has_areas = !(self.scene.areas.zones.is_empty() && self.scene.areas.ignored.is_empty());
        self.scene.alignment = if has_areas { view.alignment } else { Homography::IDENTITY };
        let zone_faults = self.zone_faults(&view, size);
        let of_all =
            |faults: &[Option<Unknown>]| faults.first()?.filter(|_| !faults.contains(&None));
        if let Some(reason) = of_all(&zone_faults).filter(|_| !view.has_flat_cover()) {
            return Ok(unknown(self, reason));
        }

        let by_class = self.find(picture, size, elapsed)?;
        self.copy_kinds_to_scene();
        let Some(by_class) = by_class else { return Ok(unknown(self, Unknown::Searching)) };
        let detections =
            SceneDetections::new(self.scene.clone(), self.generation, picture.size(), &by_class);
        if zone_faults.is_empty() {
            return Ok(detections);
        }
        let view = view.given(&detections.footprints(), coverage::bounds(&self.scene, size));
        let zone_faults = self.zone_faults(&view, size);
        Ok(match of_all(&zone_faults) {
            Some(reason) => unknown(self, reason),
            None => SceneDetections { zone_faults, ..detections },
        })
    }

    /// In fractions of the frame's sides. With zones, the model sees a camera that has moved as if
    /// it had not, so that its errors among close objects stay the same too.
    fn find(
        &mut self,
        frame: &Picture,
        size: [u32; 2],
        elapsed: Duration,
    ) -> Result<Option<Vec<Detections>>> {
        let (alignment, region) = (self.scene.alignment, region_of_interest(&self.scene, size));
        let reference = self
            .scene
            .picture()
            .filter(|_| alignment != Homography::IDENTITY && !self.scene.areas.zones.is_empty());
        let Some(reference) = reference else {
            return self.detector.find(frame, region, Some(elapsed));
        };
        if !self.reuses {
            self.rectifier.forget();
        }
        let rectified =
            self.rectifier.rectify(frame, alignment, coverage::useful_size(&self.scene, size))?;
        let pixel_aspect = reference.aspect() / rectified.aspect();
        let mut by_class = self.detector.find(
            &rectified.with_pixel_aspect(pixel_aspect.clamp(0.01, 100.0))?,
            region,
            Some(elapsed),
        )?;
        let to_frame = |point: &mut Point| {
            let at = alignment.apply((f64::from(point.x), f64::from(point.y)).into());
            (point.x, point.y) = (at.x as f32, at.y as f32);
            (0.0..=1.0).contains(&at.x) && (0.0..=1.0).contains(&at.y)
        };
        for found in by_class.iter_mut().flatten() {
            found.points.retain_mut(to_frame);
            found.low_confidence.retain_mut(to_frame);
        }
        Ok(by_class)
    }

    /// Empty if there can be none.
    fn zone_faults(&mut self, view: &View, size: [u32; 2]) -> Vec<Option<Unknown>> {
        match view.is_undisturbed() {
            true => Vec::new(),
            false => {
                self.coverage.get_or_insert_with(|| Coverage::new(&self.scene, size)).faults(view)
            }
        }
    }

    /// Without exemplars, drops the kind that the model has chosen.
    pub fn choose_again(&mut self) {
        if self.detector.choose_again() {
            self.copy_kinds_to_scene();
            self.generation.classes += 1;
            self.clear_cache();
        }
    }

    /// The next picture is analysed whole, with nothing reused.
    pub fn clear_cache(&mut self) {
        self.monitor.forget();
        self.rectifier.forget();
        self.detector.clear_cache();
        self.spaces.clear_cache();
    }

    fn copy_kinds_to_scene(&mut self) {
        for (class, kind) in self.scene.classes.iter_mut().zip(&self.detector.kinds) {
            class.kind = kind.clone();
        }
    }
}
