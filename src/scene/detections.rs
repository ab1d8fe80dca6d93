//! What the slow half of a count hands to the fast half.

use super::Scene;
use crate::{
    Unknown,
    detect::Detections,
    health::Footprint,
    track::{Detection, Grid},
};

/// Detections of two classes that are closer than this, in sizes of the smaller, are one object.
const MIN_CLASS_DISTANCE: f64 = 0.4;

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
    /// For each zone, the fault that has spoilt its part of the view. Empty if there is none.
    pub zone_faults: Vec<Option<Unknown>>,
    /// What the user should know of the scene or its exemplars. Each is given once.
    pub warnings: Vec<String>,
}

impl SceneDetections {
    /// For a frame that has no count.
    pub fn unknown(
        scene: Scene,
        generation: Generation,
        frame_size: [u32; 2],
        reason: Unknown,
    ) -> Self {
        let (classes, zone_faults, warnings) = Default::default();
        Self { scene, generation, frame_size, classes, objects: Err(reason), zone_faults, warnings }
    }

    /// Merges the detections of each class. An object that several classes have found goes to the
    /// one with the highest score.
    pub(super) fn new(
        scene: Scene,
        generation: Generation,
        frame_size: [u32; 2],
        by_class: &[Detections],
    ) -> Self {
        let [width, height] = scene.size().unwrap_or(frame_size).map(f64::from);
        let to_scene = scene.alignment.inverse();
        let (mut classes, mut objects) = (Vec::new(), Vec::new());
        for (class, found) in by_class.iter().enumerate() {
            classes
                .push(ClassScale { size: found.size, points_per_object: found.points_per_object });
            for (points, confident) in [(&found.points, true), (&found.low_confidence, false)] {
                objects.extend(points.iter().map(|point| {
                    let at = to_scene.apply((f64::from(point.x), f64::from(point.y)).into());
                    let position = (at.x * width, at.y * height).into();
                    let size = point.width.zip(point.height).map(|(across, down)| {
                        (f64::from(across) * width, f64::from(down) * height).into()
                    });
                    Detection { class, position, size, score: point.score, confident }
                }));
            }
        }
        let mut merged =
            Self { classes, ..Self::unknown(scene, generation, frame_size, Unknown::Starting) };
        merged.objects = Ok(suppress_across_classes(objects, &merged.object_sizes()));
        merged
    }

    /// Of each confident detection.
    pub(super) fn footprints(&self) -> Vec<Footprint> {
        let [width, height] = self.scene.size().unwrap_or(self.frame_size).map(f64::from);
        let footprint = |&Detection { class, position, size, .. }: &Detection| {
            let bounds = kurbo::Rect::from_center_size(position, size.unwrap_or_default());
            let to_fractions = kurbo::Affine::scale_non_uniform(width.recip(), height.recip());
            let usual_area = self.classes[class].size.iter().product();
            Footprint { bounds: to_fractions.transform_rect_bbox(bounds), usual_area }
        };
        self.objects
            .iter()
            .flatten()
            .filter(|detection| detection.confident)
            .map(footprint)
            .collect()
    }

    /// For each class, the side of a square of an object's area, in pixels of the scene's picture.
    pub(super) fn object_sizes(&self) -> Vec<f64> {
        let [width, height] = self.scene.size().unwrap_or(self.frame_size).map(f64::from);
        let side = |class: &ClassScale| (class.size[0] * width * class.size[1] * height).sqrt();
        self.classes.iter().map(side).collect()
    }
}

/// Non-maximum suppression between classes. The result is in order of falling confidence.
fn suppress_across_classes(mut detections: Vec<Detection>, sizes: &[f64]) -> Vec<Detection> {
    detections.sort_by(|a, b| b.confident.cmp(&a.confident).then(b.score.total_cmp(&a.score)));
    if sizes.len() == 1 {
        return detections;
    }
    let reach = MIN_CLASS_DISTANCE * sizes.iter().copied().fold(f64::INFINITY, f64::min);
    let grid = Grid::new(detections.iter().map(|detection| detection.position), reach);
    let mut is_kept = vec![false; detections.len()];
    for (index, detection) in detections.iter().enumerate() {
        let suppresses = |other: &Detection| {
            other.class != detection.class
                && other.position.distance(detection.position)
                    < MIN_CLASS_DISTANCE * sizes[other.class].min(sizes[detection.class])
        };
        let mut near = grid.near(detection.position, MIN_CLASS_DISTANCE * sizes[detection.class]);
        is_kept[index] = !near.any(|other| is_kept[other] && suppresses(&detections[other]));
    }
    detections.into_iter().zip(is_kept).filter_map(|(found, kept)| kept.then_some(found)).collect()
}
