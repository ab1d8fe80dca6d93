//! Counts a scene, picture after picture.

use std::time::Duration;

use super::{
    Scene,
    summary::Summary,
    tracker::{Sighting, Tracker},
};
use crate::{
    CountOptions, Error, Model, Picture, Rect, Report, Result,
    detect::{Detections, Detector},
};

/// Points of two classes this near, in sizes of the smaller, are on one object.
const SAME_OBJECT: f64 = 0.4;
/// How far past the zones the model looks, in sizes of the largest exemplar.
const CONTEXT: f64 = 1.0;

/// Counts each class in each zone, and follows the objects from one count to the next.
pub struct SceneCounter {
    model: Model,
    search: Detector,
    memory: Memory,
}

/// All that comes after the model.
#[derive(Clone)]
struct Memory {
    scene: Scene,
    tracker: Tracker,
    summary: Summary,
    /// For each class, in fractions of the picture's sides.
    sizes: Vec<[f64; 2]>,
}

impl SceneCounter {
    /// Does no inference yet: the first count pins the exemplars.
    pub fn new(model: &Model, scene: Scene, options: &CountOptions) -> Result<Self> {
        Ok(Self {
            model: model.clone(),
            search: Detector::new(model, scene.kinds(), options)?,
            memory: Memory::new(scene),
        })
    }

    /// A counter that goes on from this one, with the same pinned picture and the same objects.
    pub fn with_options(&self, options: &CountOptions) -> Result<Self> {
        let mut counter = Self {
            memory: self.memory.clone(),
            ..Self::new(&self.model, self.scene().clone(), options)?
        };
        counter.resume();
        Ok(counter)
    }

    /// A counter of another scene, whose ids go on from this one's. The objects are kept if the
    /// exemplars are.
    pub fn with_scene(&self, mut scene: Scene, options: &CountOptions) -> Result<Self> {
        scene.inherit_first_picture(self.scene());
        scene.inherit_choice(self.scene());
        let mut counter = Self::new(&self.model, scene, options)?;
        counter.memory.tracker = self.memory.tracker.clone();
        if counter.scene().has_classes_of(self.scene()) {
            let (old, new) = (&self.scene().areas, &counter.memory.scene.areas);
            for track in &mut counter.memory.tracker.tracks {
                track.zone = track.zone.and_then(|zone| new.same_as(old, zone));
            }
            counter.resume();
        } else {
            counter.forget();
        }
        Ok(counter)
    }

    /// The scene, on the picture that it was given or has taken.
    pub fn scene(&self) -> &Scene {
        &self.memory.scene
    }

    /// Counts `picture`, which comes `elapsed` after the last one. The report has no source,
    /// frame number or timestamp yet.
    pub fn count(&mut self, picture: &Picture, elapsed: Duration) -> Result<Report> {
        let (scene, frame) = (&self.memory.scene, picture.size());
        let window = window(scene, scene.size().unwrap_or(frame))?;
        let found = self.search.find(picture, window, Some(elapsed))?;
        self.note_kinds();
        Ok(self.memory.update(&found, frame, elapsed))
    }

    /// Without exemplars, drops the kind that the model has chosen, and its objects: the next
    /// picture decides anew.
    pub fn choose_again(&mut self) {
        if self.search.choose_again() {
            self.note_kinds();
            self.forget();
        }
    }

    fn note_kinds(&mut self) {
        for (class, kind) in self.memory.scene.classes.iter_mut().zip(&self.search.kinds) {
            class.kind = kind.clone();
        }
    }

    /// The exemplars' mean width and height for a point's class, in fractions of the picture's
    /// sides. `None` before the first count.
    pub fn size_of(&self, point: &crate::Point) -> Option<[f64; 2]> {
        let class = self.scene().classes.iter().position(|class| class.name == point.class)?;
        self.memory.sizes.get(class).copied()
    }

    /// Believes the next count at once, as after a gap in the video. Objects that are still there
    /// keep their ids.
    pub fn resume(&mut self) {
        self.memory.tracker.outdate();
        self.memory.summary = Summary::default();
    }

    /// Forgets the objects, as after a seek. Their ids are not used again.
    pub fn forget(&mut self) {
        self.search.forget();
        self.memory.tracker.forget();
        self.memory.summary = Summary::default();
    }

    /// Begins again as a new counter would, but without pinning or choosing the exemplars again.
    pub fn restart(&mut self) {
        self.search.forget();
        self.memory = Memory::new(self.scene().clone());
    }
}

/// The part of a picture of this size that the zones need, in fractions of its sides.
fn window(scene: &Scene, [width, height]: [u32; 2]) -> Result<Rect> {
    let whole = kurbo::Rect::new(0.0, 0.0, width.into(), height.into());
    if let Some(zone) = scene.areas.zones.iter().find(|zone| !zone.polygon.is_on([width, height])) {
        return Err(Error::invalid(
            "zone",
            &zone.name,
            format!("it lies outside the {width}×{height} picture"),
        ));
    }
    let Some(bounds) = scene.areas.bounds() else { return Ok(Rect::WHOLE) };
    let boxes = scene.classes.iter().flat_map(|class| class.kind.exemplars_in_use().boxes());
    let margin = CONTEXT * boxes.map(|rect| rect.width.max(rect.height)).fold(0.0, f64::max);
    let part = bounds.inflate(margin, margin).intersect(whole);
    let part = Rect { x: part.x0, y: part.y0, width: part.width(), height: part.height() };
    Ok(part.scaled(whole.x1.recip(), whole.y1.recip()))
}

impl Memory {
    fn new(scene: Scene) -> Self {
        Self { scene, tracker: Tracker::default(), summary: Summary::default(), sizes: Vec::new() }
    }

    fn update(&mut self, found: &[Detections], frame: [u32; 2], elapsed: Duration) -> Report {
        let [width, height] = self.scene.size().unwrap_or(frame).map(f64::from);
        self.sizes = found.iter().map(|found| found.size).collect();
        let sides: Vec<_> = self
            .sizes
            .iter()
            .map(|[across, down]| (across * width * down * height).sqrt())
            .collect();
        let mut sightings = Vec::new();
        for (class, found) in found.iter().enumerate() {
            for (points, sure) in [(&found.points, true), (&found.low_confidence, false)] {
                sightings.extend(points.iter().map(|point| {
                    let at =
                        kurbo::Point::new(f64::from(point.x) * width, f64::from(point.y) * height);
                    Sighting { class, at, score: point.score, sure }
                }));
            }
        }
        let events = self.tracker.update(
            &one_class_each(sightings, &sides),
            &sides,
            &self.scene.areas,
            elapsed,
        );
        let points_per_object: Vec<_> = found.iter().map(|found| found.points_per_object).collect();
        self.summary.report(&self.scene, frame, (&self.tracker.tracks, events), &points_per_object)
    }
}

/// An object that several classes have found goes to the surest.
fn one_class_each(mut sightings: Vec<Sighting>, sides: &[f64]) -> Vec<Sighting> {
    sightings.sort_by(|a, b| b.sure.cmp(&a.sure).then(b.score.total_cmp(&a.score)));
    let mut kept: Vec<Sighting> = Vec::new();
    for sighting in sightings {
        let is_rival = |other: &Sighting| {
            other.class != sighting.class
                && other.at.distance(sighting.at)
                    < SAME_OBJECT * sides[other.class].min(sides[sighting.class])
        };
        if sides.len() == 1 || !kept.iter().any(is_rival) {
            kept.push(sighting);
        }
    }
    kept
}

#[cfg(test)]
mod tests;
