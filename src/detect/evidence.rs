//! Whether a box holds an object, by what pinning has shown.

use std::sync::Arc;

use crate::{
    Point, Rect,
    models::{Scale, ScoreMap, Survey, cells_under},
};

/// The middle of a box, where its object's point is.
const CENTRE_ZOOM: f64 = 0.5;
/// A logistic regression on the training sets' objects, empty spaces and backgrounds.
const BIAS: f32 = 2.2;
const OBJECTNESS_WEIGHT: f32 = 0.6;
const SCORE_WEIGHT: f32 = 1.05;
const GROUND_WEIGHT: f32 = -6.5;
/// No object of the training sets is both so like the ground of a bare view and so unlikely.
const MIN_VACANT_GROUND: f32 = 0.45;
const MAX_VACANT_OBJECTNESS: f32 = 0.3;
/// The same for a box of plain pixels, in any view.
const MIN_PLAIN_GROUND: f32 = 0.25;
const MAX_PLAIN_OBJECTNESS: f32 = 0.02;
/// Keeps a score's logit within about ±5.
const LOGIT_MARGIN: f32 = 0.005;

/// What pinning one kind has shown of its picture.
pub(super) struct Evidence {
    pub survey: Arc<Survey>,
    /// The pinned kind's.
    pub scores: ScoreMap,
    /// Its confident detections.
    pub objects: Vec<Point>,
    pub scale: Scale,
}

impl Evidence {
    /// The log-odds that `rect`, in fractions of the picture's sides, holds an object. No one sign
    /// will do: the finder misses kinds that it has never seen, and the head finds whatever it is
    /// shown.
    pub(super) fn log_odds(&self, rect: Rect) -> f32 {
        let logit = |map: &ScoreMap| {
            let top = highest_in(map, rect);
            ((top + LOGIT_MARGIN) / (1.0 - top + LOGIT_MARGIN)).ln()
        };
        BIAS + OBJECTNESS_WEIGHT * logit(&self.survey.objectness)
            + SCORE_WEIGHT * logit(&self.scores)
            + GROUND_WEIGHT * self.survey.ground_in(rect)
    }

    /// Whether `rect` is on plain ground, or on that of a view that shows little else. The log-odds miss that:
    /// where there are no cars, both networks make what they can of the empty spaces.
    pub(super) fn is_vacant(&self, rect: Rect, is_plain: bool) -> bool {
        let (ground, objectness) =
            (self.survey.ground_in(rect), highest_in(&self.survey.objectness, rect));
        (is_plain && ground >= MIN_PLAIN_GROUND && objectness < MAX_PLAIN_OBJECTNESS)
            || (ground >= MIN_VACANT_GROUND
                && objectness < MAX_VACANT_OBJECTNESS
                && self.survey.is_bare())
    }
}

fn highest_in(map: &ScoreMap, rect: Rect) -> f32 {
    let cells = cells_under(map, rect.zoomed(CENTRE_ZOOM));
    cells.map(|(score, _)| score).fold(0.0, f32::max).min(1.0)
}
