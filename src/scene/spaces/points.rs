//! Makes the detections agree with the spaces' states, so that tracks and counts follow from them.

use kurbo::Point;

use super::State;
use crate::{
    analytics::{Candidate, Layout},
    track::Detection,
};

/// A space's detection is drawn towards its centre until it is this near, where the edge is at 1,
const MAX_OFFSET: f64 = 0.7;
/// and any other space is this much farther. Then neither hysteresis nor a neighbour moves it out.
const MIN_LEAD: f64 = 0.6;
const STEPS_TO_CENTRE: u32 = 8;
/// On ACPDS's held-out pictures, a look changed nothing where a detection had this score.
const MIN_SURE_SCORE: f32 = 0.7;

/// Each detection claims the space that it is nearest to.
pub(super) struct Claims<'a> {
    layout: &'a Layout<'a>,
    detections: &'a [Detection],
    /// For each class.
    is_car: &'a [bool],
    /// For each detection, the spaces that it could take, nearest first.
    candidates: Vec<Vec<Candidate>>,
    /// For each zone, its most confident claim. That of another class than cars must be confident.
    best: Vec<Option<usize>>,
}

impl<'a> Claims<'a> {
    /// `detections` are in order of falling confidence.
    pub(super) fn new(layout: &'a Layout, detections: &'a [Detection], is_car: &'a [bool]) -> Self {
        let candidates = layout.spaces_near(detections);
        let mut best = vec![None; layout.areas.zones.len()];
        for (index, (detection, near)) in detections.iter().zip(&candidates).enumerate() {
            if let Some(nearest) = near.first()
                && (is_car[detection.class] || detection.confident)
            {
                best[nearest.space].get_or_insert(index);
            }
        }
        Self { layout, detections, is_car, candidates, best }
    }

    pub(super) fn best(&self, zone: usize) -> Option<&Detection> {
        self.best[zone].map(|index| &self.detections[index])
    }

    /// The score of a car that is so plainly in `zone` that a look would be wasted.
    pub(super) fn sure_score(&self, zone: usize) -> Option<f32> {
        let index = self.best[zone].filter(|_| self.is_open_to_cars(zone))?;
        let Detection { score, confident, .. } = self.detections[index];
        let is_central = self.candidates[index][0].offset <= MAX_OFFSET;
        (confident && is_central && score >= MIN_SURE_SCORE).then_some(score)
    }

    /// Whether `zone` is a single space that can hold a detection at its centre, and that no other
    /// kind of object has.
    pub(super) fn is_open_to_cars(&self, zone: usize) -> bool {
        let areas = self.layout.areas;
        self.layout.is_space(zone)
            && areas.contains(zone, areas.zones[zone].polygon.centroid, 0.0)
            && self.best(zone).is_none_or(|detection| self.is_car[detection.class])
    }

    /// The detections, given the state of each zone that has been looked at. A car that the model
    /// has missed is of `class`.
    pub(super) fn reconcile(&self, states: &[Option<State>], class: usize) -> Vec<Detection> {
        let parked = states.iter().enumerate().filter_map(|(zone, state)| {
            let &Some(State::Taken(score)) = state else { return None };
            Some(Detection { score, confident: true, ..self.parked_in(zone, class) })
        });
        let others = (0..self.detections.len()).filter(|&index| self.stays(index, states));
        let mut all: Vec<_> = parked.chain(others.map(|index| self.detections[index])).collect();
        all.sort_by(|a, b| b.confident.cmp(&a.confident).then(b.score.total_cmp(&a.score)));
        all
    }

    fn parked_in(&self, zone: usize, class: usize) -> Detection {
        let zones = &self.layout.areas.zones;
        let (centre, bounds) = (zones[zone].polygon.centroid, zones[zone].polygon.bounds);
        let Some(index) = self.best[zone] else {
            let size = Some(bounds.size());
            return Detection { class, position: centre, size, score: 0.0, confident: false };
        };
        let is_clearly_in = |&at: &Point| {
            let offset = zones[zone].polygon.offset(at);
            let mut others = self.candidates[index].iter().filter(|other| other.space != zone);
            offset <= MAX_OFFSET
                && others.all(|other| zones[other.space].polygon.offset(at) > offset + MIN_LEAD)
        };
        let detection = self.detections[index];
        let shares = (0..STEPS_TO_CENTRE).map(|step| f64::from(step) / f64::from(STEPS_TO_CENTRE));
        let mut way = shares.map(|share| detection.position.lerp(centre, share));
        Detection { position: way.find(is_clearly_in).unwrap_or(centre), ..detection }
    }

    /// Whether a detection is none of the looks' business: it is not at a space that has had one,
    /// or it passes in front of taken spaces, and so counts in a zone round them.
    fn stays(&self, index: usize, states: &[Option<State>]) -> bool {
        let (detection, near) = (&self.detections[index], &self.candidates[index]);
        let Some(nearest) = near.first().filter(|nearest| states[nearest.space].is_some()) else {
            return true;
        };
        let is_taken = |near: &Candidate| matches!(states[near.space], Some(State::Taken(_)));
        detection.confident
            && self.best[nearest.space] != Some(index)
            && near.iter().all(is_taken)
            && self.layout.open_zone_at(detection.position).is_some()
    }
}
