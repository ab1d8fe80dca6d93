//! A picture and a region in, detections out: exemplars, canvas and reuse.

mod built_in;
mod changes;
mod check;
mod choice;
mod detections;
mod detector;
mod evidence;
mod exemplars;
mod fault;
mod grouping;
mod kind;
mod level;
mod merging;
mod misreading;
mod options;
mod pass;
mod pinning;
mod proposals;
mod scaling;
mod scoring;
mod snapping;
mod swatch;
mod trial;

pub(crate) use detections::Detections;
pub(crate) use detector::Detector;
pub use exemplars::{ExemplarMode, Exemplars};
pub(crate) use kind::Kind;
pub use options::CountOptions;

use crate::{Model, Picture, Rect, Result, Tally};

/// Counts one kind of object in the pictures of one view.
pub struct Counter(Detector);

impl Counter {
    /// Does no inference yet: the first count pins the exemplars.
    pub fn new(model: &Model, exemplars: Exemplars, options: &CountOptions) -> Result<Self> {
        Detector::new(model, vec![Kind::new(exemplars, None)], options).map(Self)
    }

    /// Without exemplars, drops the kind that the model has chosen: the next picture decides anew.
    pub fn choose_again(&mut self) {
        self.0.choose_again();
    }

    /// Exemplar boxes that the counts so far have left out, corrected or found doubtful. Each is
    /// given once.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.0.warnings)
    }

    /// The objects in `picture`. No earlier picture matters, but for one that gave the exemplars.
    /// Fails if no exemplar box holds an object: without a picture of their own, they are then
    /// tried on the next.
    pub fn count(&mut self, picture: &Picture) -> Result<Tally> {
        let (width, height) = (picture.width() as f32, picture.height() as f32);
        let tally = |Detections { points, points_per_object, .. }| Tally {
            estimate: points_per_object.map(|each| points.len() as f64 / each),
            points: points.iter().map(|at| at.scaled(width, height)).collect(),
        };
        match self.0.find(picture, Rect::WHOLE, None)? {
            Some(mut found) => Ok(found.pop().map(tally).unwrap_or_default()),
            None => self.0.refusal().map_or_else(|| Ok(Tally::default()), Err),
        }
    }
}
