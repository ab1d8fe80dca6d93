//! Tells which classes are cars, whatever their names.

use kurbo::Point;

use super::glance;
use crate::{
    Exemplars, Model, Rect, Result,
    models::Parallelogram,
    scene::{Class, Scene},
};

const CAR: &str = "car";
/// Of a class, to bound the cost.
const MAX_EXEMPLARS: usize = 8;
/// The least mean log-odds of a car against another thing. Chosen on the training sets.
const MIN_LOG_ODDS: f32 = 1.0;

/// For each class, the exemplars that were looked at, and whether they are cars.
#[derive(Default)]
pub(super) struct CarClasses(Vec<(Vec<Rect>, bool)>);

impl CarClasses {
    /// For each class, whether it is cars.
    pub(super) fn update(&mut self, model: &Model, scene: &Scene) -> Result<Vec<bool>> {
        self.0.resize(scene.classes.len(), Default::default());
        let is_car = |((boxes, is_car), class): (&mut (Vec<_>, _), &Class)| {
            let exemplars = class.kind.exemplars_in_use();
            if boxes != exemplars.boxes() {
                (*is_car, *boxes) = (are_cars(model, exemplars)?, exemplars.boxes().to_vec());
            }
            Ok(*is_car || exemplars.built_in() == Some(CAR))
        };
        self.0.iter_mut().zip(&scene.classes).map(is_car).collect()
    }
}

fn are_cars(model: &Model, exemplars: &Exemplars) -> Result<bool> {
    let Some(picture) = exemplars.picture() else { return Ok(false) };
    let [boxes, negatives] = [exemplars.boxes(), exemplars.negatives()]
        .map(|boxes| glance(model, picture, boxes.iter().take(MAX_EXEMPLARS).filter_map(shape)));
    let margin: f32 = boxes?.iter().map(|found| found.car - found.other - MIN_LOG_ODDS).sum();
    // A negative that is a car narrows the class in a way that the classifier knows nothing of.
    Ok(margin > 0.0 && negatives?.iter().all(|found| found.car < found.other.max(found.nothing)))
}

fn shape(&Rect { x, y, width, height }: &Rect) -> Option<Parallelogram> {
    let corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)];
    Parallelogram::like(&corners.map(Point::from))
}
