//! The slow half of a count: from a picture to a scene's detections.

use std::time::Duration;

use super::{Generation, Scene, SceneDetections};
use crate::{CountOptions, Error, Model, Picture, Rect, Result, Unknown, detect::Detector};

/// How far past the zones the model looks, in sizes of the largest exemplar.
const CONTEXT_MARGIN: f64 = 1.0;

/// Runs the model for a scene. It keeps only caches: pinned exemplars, and scores to reuse.
pub struct SceneDetector {
    model: Model,
    detector: Detector,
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
        Ok(Self { model: model.clone(), detector, scene, generation, warnings })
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
        let region = region_of_interest(&self.scene, self.scene.size().unwrap_or(picture.size()))?;
        let by_class = self.detector.find(picture, region, Some(elapsed))?;
        self.copy_kinds_to_scene();
        let (scene, size) = (self.scene.clone(), picture.size());
        let mut detections = match by_class {
            Some(by_class) => SceneDetections::new(scene, self.generation, size, &by_class),
            None => SceneDetections::unknown(scene, self.generation, size, Unknown::Searching),
        };
        detections.warnings = std::mem::take(&mut self.warnings);
        detections.warnings.append(&mut self.detector.warnings);
        Ok(detections)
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
        self.detector.clear_cache();
    }

    fn copy_kinds_to_scene(&mut self) {
        for (class, kind) in self.scene.classes.iter_mut().zip(&self.detector.kinds) {
            class.kind = kind.clone();
        }
    }
}

/// The part of a picture of this size that the zones need, in fractions of its sides.
fn region_of_interest(scene: &Scene, size @ [width, height]: [u32; 2]) -> Result<Rect> {
    let whole = kurbo::Rect::new(0.0, 0.0, width.into(), height.into());
    if let Some(zone) = scene.areas.zones.iter().find(|zone| !zone.polygon.overlaps_picture(size)) {
        let cause = format!("it lies outside the {width}×{height} picture");
        return Err(Error::invalid("zone", &zone.name, cause));
    }
    let Some(bounds) = scene.areas.bounds() else { return Ok(Rect::WHOLE) };
    let boxes = scene.classes.iter().flat_map(|class| class.kind.exemplars_in_use().boxes());
    let margin = CONTEXT_MARGIN * boxes.map(|rect| rect.width.max(rect.height)).fold(0.0, f64::max);
    let region = bounds.inflate(margin, margin).intersect(whole);
    let region =
        Rect { x: region.x0, y: region.y0, width: region.width(), height: region.height() };
    Ok(region.scaled(whole.x1.recip(), whole.y1.recip()))
}
