//! A look at each single space, which decides whether it has a car's detection.

mod cars;
mod points;
mod space;

use std::time::Duration;

use cars::CarClasses;
use kurbo::{Affine, Point};
use space::Space;

use super::{Scene, SceneDetections};
use crate::{
    CountOptions, Model, Picture, Result, Unknown,
    analytics::Layout,
    models::{Contents, Look, Parallelogram},
};

/// What a detection's score adds to the log-odds of its space, from the lowest score to 1. The
/// model misses far and hidden cars, so the lack of one says little.
const DETECTION_LOG_ODDS: [f32; 2] = [-1.0, 2.5];
/// Bounds the cost: a count takes a close look at one space in so many, the least certain first.
const SPACES_PER_CLOSE_LOOK: usize = 4;
const MIN_CLOSE_LOOKS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Free,
    /// With the score of its detection.
    Taken(f32),
    /// By something that is no car.
    Hidden,
}

/// It keeps only caches.
pub(super) struct SpaceInspector {
    model: Model,
    /// The options', for a class that has none of its own.
    threshold: Option<f32>,
    /// `None` if nothing is reused.
    refresh_period: Option<Duration>,
    cars: CarClasses,
    /// By zone.
    spaces: Vec<Option<Space>>,
}

impl SpaceInspector {
    pub(super) fn new(model: &Model, options: &CountOptions) -> Self {
        Self {
            model: model.clone(),
            threshold: options.threshold,
            refresh_period: options.reuse.then_some(options.refresh_period),
            cars: CarClasses::default(),
            spaces: Vec::new(),
        }
    }

    pub(super) fn clear_cache(&mut self) {
        self.spaces.clear();
    }

    /// Leaves one detection in each space that has a car and none in the others, and gives a fault
    /// to those that are hidden. `frame` comes `elapsed` after the last one.
    pub(super) fn inspect(
        &mut self,
        frame: &Picture,
        elapsed: Duration,
        found: &mut SceneDetections,
    ) -> Result<()> {
        let sizes = found.object_sizes();
        let SceneDetections { scene, objects: Ok(objects), zone_faults, .. } = found else {
            return Ok(());
        };
        let zones = &scene.areas.zones;
        if !(self.model.classifies_spaces() && zones.iter().any(|zone| zone.is_space())) {
            return Ok(());
        }
        let is_car = self.cars.update(&self.model, scene)?;
        let Some(first_class) = is_car.iter().position(|&is_car| is_car) else { return Ok(()) };
        let layout = Layout::new(&scene.areas, &sizes);
        let claims = points::Claims::new(&layout, objects, &is_car);

        // Taken, so that a count that fails leaves nothing half updated.
        let mut earlier = std::mem::take(&mut self.spaces).into_iter();
        let space = |zone: usize| {
            let earlier = earlier.next().flatten();
            let is_spoilt = zone_faults.get(zone).is_some_and(Option::is_some);
            if is_spoilt || !claims.is_open_to_cars(zone) || claims.sure_score(zone).is_some() {
                return None;
            }
            let polygon = &zones[zone].polygon;
            let to_frame = to_frame(scene, frame, polygon.centroid);
            let score = claims.best(zone).map_or(0.0, |detection| detection.score);
            let [none, full] = DETECTION_LOG_ODDS;
            let space = Space::new(frame, polygon, to_frame, none + score * (full - none))?;
            Some(match earlier.zip(self.refresh_period) {
                Some((earlier, max_age)) => space.after(earlier, elapsed, max_age),
                None => space,
            })
        };
        let mut spaces: Vec<_> = (0..zones.len()).map(space).collect();
        self.look(frame, &mut spaces)?;
        self.look_at_reference(scene, &mut spaces)?;

        let state = |(zone, space): (usize, &mut Option<Space>)| {
            let best = claims.best(zone);
            let class = &scene.classes[best.map_or(first_class, |detection| detection.class)];
            let (kind, model) = (&class.kind, self.model.description());
            let thresholds =
                [kind.default_threshold(model), kind.threshold_in_use(self.threshold, model)];
            let is_detected = best.is_some_and(|detection| detection.confident);
            let looked_at = space.as_mut().map(|space| space.decide(thresholds, is_detected));
            looked_at.or_else(|| claims.sure_score(zone).map(State::Taken))
        };
        let states: Vec<_> = spaces.iter_mut().enumerate().map(state).collect();
        *objects = claims.reconcile(&states, first_class);
        for zone in (0..zones.len()).filter(|&zone| states[zone] == Some(State::Hidden)) {
            zone_faults.resize(zones.len(), None);
            zone_faults[zone] = Some(Unknown::Blind);
        }
        self.spaces = spaces;
        Ok(())
    }

    /// A glance at each space that has changed, and a close look where that leaves doubt.
    fn look(&self, frame: &Picture, spaces: &mut [Option<Space>]) -> Result<()> {
        let mut spaces: Vec<_> = spaces.iter_mut().flatten().collect();
        let max_close = MIN_CLOSE_LOOKS.max(spaces.len() / SPACES_PER_CLOSE_LOOK);
        for (look, max) in [(Look::Glance, usize::MAX), (Look::Close, max_close)] {
            spaces.sort_by(|a, b| a.certainty().total_cmp(&b.certainty()));
            let wanted = spaces.iter_mut().filter(|space| space.needs(look)).take(max);
            let wanted: Vec<_> = wanted.collect();
            let places: Vec<_> = wanted.iter().map(|space| (space.shape, space.to_frame)).collect();
            let contents = self.model.classify_spaces(frame, &places, look)?;
            wanted.into_iter().zip(contents).for_each(|(space, found)| space.record(look, found));
        }
        Ok(())
    }

    /// Ground that the classifier does not know seems to hide its space in the scene's picture too.
    fn look_at_reference(&self, scene: &Scene, spaces: &mut [Option<Space>]) -> Result<()> {
        let Some(reference) = scene.picture() else { return Ok(()) };
        let wanted = spaces.iter_mut().flatten().filter(|space| space.needs_reference());
        let wanted: Vec<_> = wanted.collect();
        let contents = glance(&self.model, reference, wanted.iter().map(|space| space.shape))?;
        wanted.into_iter().zip(contents).for_each(|(space, found)| space.reference = Some(found));
        Ok(())
    }
}

/// At shapes in pixels of `picture`.
fn glance(
    model: &Model,
    picture: &Picture,
    shapes: impl Iterator<Item = Parallelogram>,
) -> Result<Vec<Contents>> {
    let places: Vec<_> = shapes.map(|shape| (shape, Affine::IDENTITY)).collect();
    model.classify_spaces(picture, &places, Look::Glance)
}

/// From pixels of the scene's picture to those of `frame`, as it is near `at`.
fn to_frame(scene: &Scene, frame: &Picture, at: Point) -> Affine {
    let [from, to] = [scene.size().unwrap_or(frame.size()), frame.size()]
        .map(|[width, height]| Affine::scale_non_uniform(width.into(), height.into()));
    let [origin, right, down] = [(0.0, 0.0), (1.0, 0.0), (0.0, 1.0)]
        .map(|step| to * scene.alignment.apply(from.inverse() * (at + step)));
    let [right, down] = [right - origin, down - origin];
    Affine::new([right.x, right.y, down.x, down.y, origin.x, origin.y]).pre_translate(-at.to_vec2())
}
