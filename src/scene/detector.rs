//! The slow half of a count: from a picture to a scene's detections.

use std::time::Duration;

use super::Scene;
use crate::{
    CountOptions, Error, Model, Picture, Point, Rect, Result, Unknown,
    detect::{Detections, Detector},
    track::Detection,
};

/// Detections of two classes that are closer than this, in sizes of the smaller, are one object.
const MIN_CLASS_DISTANCE: f64 = 0.4;
/// How far past the zones the model looks, in sizes of the largest exemplar.
const CONTEXT_MARGIN: f64 = 1.0;

/// Identifies the configuration behind some detections. The tracker compares it with the last one
/// that it saw, so it notices a change even if results in between were discarded.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Generation {
    /// Changes when different objects are counted: new exemplars, or a newly chosen kind.
    pub(super) classes: u64,
    /// Changes with the options, the thresholds or the zones.
    pub(super) settings: u64,
}

/// How a class's detections relate to objects.
#[derive(Clone, Copy, Debug)]
pub struct ClassScale {
    /// The exemplars' mean width and height, in fractions of the frame's sides.
    pub size: [f64; 2],
    /// How many detections make one object, for a model that estimates the count separately.
    pub points_per_object: Option<f64>,
}

/// The analysis of one frame, as plain values.
#[derive(Clone, Debug)]
pub struct SceneDetections {
    /// The scene, with the picture and the kind that have been pinned so far.
    pub scene: Scene,
    /// The generation of the detector that made them.
    pub generation: Generation,
    /// The frame's width and height.
    pub frame_size: [u32; 2],
    /// One for each of the scene's classes.
    pub classes: Vec<ClassScale>,
    /// The detections, or why the frame has no count although it was analysed.
    pub objects: Result<Vec<Detection>, Unknown>,
}

impl SceneDetections {
    /// Merges the detections of each class. An object that several classes have found goes to the
    /// one with the highest score.
    pub(super) fn new(
        scene: Scene,
        generation: Generation,
        frame_size: [u32; 2],
        by_class: &[Detections],
    ) -> Self {
        let [width, height] = scene.size().unwrap_or(frame_size).map(f64::from);
        let (mut classes, mut objects) = (Vec::new(), Vec::new());
        for (class, found) in by_class.iter().enumerate() {
            classes
                .push(ClassScale { size: found.size, points_per_object: found.points_per_object });
            for (points, confident) in [(&found.points, true), (&found.low_confidence, false)] {
                objects.extend(points.iter().map(|point| {
                    let position = (f64::from(point.x) * width, f64::from(point.y) * height).into();
                    Detection { class, position, score: point.score, confident }
                }));
            }
        }
        let mut merged = Self { scene, generation, frame_size, classes, objects: Ok(Vec::new()) };
        merged.objects = Ok(suppress_across_classes(objects, &merged.object_sizes()));
        merged
    }

    /// The [`ClassScale::size`] of a point's class.
    pub fn size_of(&self, point: &Point) -> Option<[f64; 2]> {
        Some(self.classes.get(self.scene.class_index(point.class.as_deref())?)?.size)
    }

    /// For each class, the side of a square of an object's area, in pixels of the scene's picture.
    pub(super) fn object_sizes(&self) -> Vec<f64> {
        let [width, height] = self.scene.size().unwrap_or(self.frame_size).map(f64::from);
        let side = |class: &ClassScale| (class.size[0] * width * class.size[1] * height).sqrt();
        self.classes.iter().map(side).collect()
    }
}

/// Runs the model for a scene. It keeps only caches: pinned exemplars, and scores to reuse.
pub struct SceneDetector {
    model: Model,
    detector: Detector,
    scene: Scene,
    generation: Generation,
}

impl SceneDetector {
    /// Runs no inference: the first picture pins the exemplars.
    pub fn new(model: &Model, scene: Scene, options: &CountOptions) -> Result<Self> {
        let detector = Detector::new(model, scene.kinds(), options)?;
        Ok(Self { model: model.clone(), detector, scene, generation: Generation::default() })
    }

    /// A successor with other options, and the same pinned picture.
    pub fn with_options(&self, options: &CountOptions) -> Result<Self> {
        self.successor(self.scene.clone(), options, true)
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
        let region = region_of_interest(&self.scene, self.scene.size().unwrap_or(picture.size()))?;
        let by_class = self.detector.find(picture, region, Some(elapsed))?;
        self.copy_kinds_to_scene();
        Ok(SceneDetections::new(self.scene.clone(), self.generation, picture.size(), &by_class))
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

/// Non-maximum suppression between classes. The result is in order of falling confidence.
fn suppress_across_classes(mut detections: Vec<Detection>, sizes: &[f64]) -> Vec<Detection> {
    detections.sort_by(|a, b| b.confident.cmp(&a.confident).then(b.score.total_cmp(&a.score)));
    let mut kept: Vec<Detection> = Vec::new();
    for detection in detections {
        let suppresses = |other: &Detection| {
            other.class != detection.class
                && other.position.distance(detection.position)
                    < MIN_CLASS_DISTANCE * sizes[other.class].min(sizes[detection.class])
        };
        if sizes.len() == 1 || !kept.iter().any(suppresses) {
            kept.push(detection);
        }
    }
    kept
}
