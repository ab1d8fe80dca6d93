//! A picture and a region in, detections out: exemplars, canvas and reuse.

mod changes;
mod choice;
mod detector;
mod exemplars;
mod grouping;
mod kind;
mod options;
mod pass;
mod proposals;

pub(crate) use detector::Detector;
pub use exemplars::{ExemplarMode, Exemplars};
pub(crate) use kind::Kind;
pub use options::CountOptions;
pub(crate) use pass::Detections;

use crate::{Model, Picture, Point, Rect, Result, Tally};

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

    /// The objects in `picture`. No earlier picture matters, but for one that gave the exemplars.
    pub fn count(&mut self, picture: &Picture) -> Result<Tally> {
        let (width, height) = (picture.width() as f32, picture.height() as f32);
        let tally = |Detections { points, points_per_object, .. }| Tally {
            estimate: points_per_object.map(|each| points.len() as f64 / each),
            points: points
                .iter()
                .map(|at| Point::new(at.x * width, at.y * height, at.score))
                .collect(),
        };
        Ok(self
            .0
            .find(picture, Rect::WHOLE, None)?
            .unwrap_or_default()
            .pop()
            .map(tally)
            .unwrap_or_default())
    }
}
