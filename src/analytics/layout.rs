//! Which zone each object is in. A single space takes one object, and an object one space.

use kurbo::Point;

use super::{
    auction::{self, Offer},
    polygon::EDGE_TOLERANCE,
    zones::Areas,
};
use crate::track::Detection;

/// Hysteresis: how far past an edge an object must be to change zone, in object sizes.
const ZONE_MARGIN: f64 = 0.1;
/// A zone with a capacity of one is no single space if it has more area than this many objects.
const MAX_SPACE_AREA: f64 = 25.0;
/// How far from a space's centre a point may be, where its edge is at 1. Chosen on ACPDS's
/// training set, as are the overhang and the distance between objects.
const MAX_OFFSET: f64 = 1.2;
/// And how far outside it, in object sizes.
const MAX_OVERHANG: f64 = 0.25;
/// Two points that are nearest to one space, and closer than this in sizes of the object or the
/// space, are on one object.
const MIN_OBJECT_DISTANCE: f64 = 0.5;
/// How much farther than its nearest space an object's space may be.
const MAX_DETOUR: f64 = 0.6;
/// Hysteresis: the space that an object has counts as this much nearer.
const OFFSET_MARGIN: f64 = 0.15;
/// More than any other benefit: a newcomer can push an object to the next space, but not out.
const PARKED_BENEFIT: f64 = 2.0;

/// An object to place.
#[derive(Clone, Copy)]
pub(super) struct Object {
    pub at: Point,
    pub class: usize,
    /// The zone that it has been in.
    pub zone: Option<usize>,
}

/// A space that is near an object.
#[derive(Clone, Copy)]
pub(crate) struct Candidate {
    pub space: usize,
    /// 0 at the space's centre, and 1 at its edge.
    pub offset: f64,
}

/// The zones, for objects of known sizes.
pub(crate) struct Layout<'a> {
    pub areas: &'a Areas,
    /// The side of an object of each class, in pixels of the scene's picture.
    sizes: &'a [f64],
    /// For each zone, whether it holds only one object.
    is_space: Vec<bool>,
    /// The other zones, in order of precedence.
    open: Vec<usize>,
}

impl<'a> Layout<'a> {
    pub(crate) fn new(areas: &'a Areas, sizes: &'a [f64]) -> Self {
        let max_area = MAX_SPACE_AREA * sizes.iter().copied().fold(0.0, f64::max).powi(2);
        let mut is_space: Vec<_> = (areas.zones.iter())
            .map(|zone| zone.is_space() && zone.polygon.area <= max_area)
            .collect();
        for parent in (0..areas.zones.len()).filter_map(|zone| areas.parent(zone)) {
            is_space[parent] = false;
        }
        let open = match areas.zones.is_empty() {
            true => vec![0],
            false => areas.parts_first().iter().copied().filter(|&zone| !is_space[zone]).collect(),
        };
        Self { areas, sizes, is_space, open }
    }

    pub(crate) fn is_space(&self, zone: usize) -> bool {
        self.is_space.get(zone) == Some(&true)
    }

    /// The innermost zone of an object that is alone in the scene.
    pub(crate) fn zone_at(&self, at: Point, class: usize) -> Option<usize> {
        self.place(&[Object { at, class, zone: None }], false).pop().flatten()
    }

    /// The innermost zone that is no single space.
    pub(crate) fn open_zone_at(&self, at: Point) -> Option<usize> {
        self.open.iter().copied().find(|&zone| self.areas.contains(zone, at, EDGE_TOLERANCE))
    }

    /// For each detection, the spaces that it could take, nearest first.
    pub(crate) fn spaces_near(&self, detections: &[Detection]) -> Vec<Vec<Candidate>> {
        let object =
            |found: &Detection| Object { at: found.position, class: found.class, zone: None };
        self.candidates(&detections.iter().map(object).collect::<Vec<_>>())
    }

    /// The innermost zone of each object. A second point on an object in a space is in none.
    /// Spaces always have hysteresis, and the other zones if `steady`.
    pub(super) fn place(&self, objects: &[Object], steady: bool) -> Vec<Option<usize>> {
        let mut candidates = self.candidates(objects);
        let is_double = self.doubles(objects, &candidates);
        for (candidates, _) in candidates.iter_mut().zip(&is_double).filter(|(_, double)| **double)
        {
            candidates.truncate(1);
        }
        let offers =
            objects.iter().zip(&candidates).map(|(object, near)| self.offers(object, near));
        let spaces = auction::assign(&offers.collect::<Vec<_>>(), self.is_space.len());

        let zone = |(index, object): (usize, &Object)| {
            spaces[index].or_else(|| {
                let is_in_taken_space = is_double[index]
                    || candidates[index].first().is_some_and(|nearest| nearest.offset <= 1.0);
                // An object that passes over a taken space is still an object of its own.
                let open_zone = object.zone.filter(|&zone| !self.is_space(zone));
                if is_in_taken_space && open_zone.is_none() {
                    return None;
                }
                let stays = open_zone.filter(|&zone| steady && self.keeps(zone, object));
                stays.or_else(|| self.open_zone_at(object.at))
            })
        };
        objects.iter().enumerate().map(zone).collect()
    }

    /// Whether `object` has neither clearly left `zone` nor clearly entered one that precedes it.
    fn keeps(&self, zone: usize, object: &Object) -> bool {
        let margin = ZONE_MARGIN * self.sizes[object.class];
        let mut preceding = self.open.iter().take_while(|&&other| other != zone);
        self.areas.contains(zone, object.at, margin)
            && !preceding.any(|&other| self.areas.zones[other].polygon.contains(object.at, -margin))
    }

    /// For each object, the spaces that it could take, nearest first.
    fn candidates(&self, objects: &[Object]) -> Vec<Vec<Candidate>> {
        let mut by_x: Vec<_> = objects.iter().enumerate().collect();
        by_x.sort_by(|(_, a), (_, b)| a.at.x.total_cmp(&b.at.x));
        let reach = (MAX_OVERHANG + ZONE_MARGIN) * self.sizes.iter().copied().fold(0.0, f64::max);

        let mut candidates = vec![Vec::new(); objects.len()];
        for space in (0..self.is_space.len()).filter(|&zone| self.is_space[zone]) {
            let bounds = self.areas.zones[space].polygon.bounds.inflate(reach, reach);
            let start = by_x.partition_point(|(_, object)| object.at.x < bounds.x0);
            let band = by_x[start..].iter().take_while(|(_, object)| object.at.x <= bounds.x1);
            for &(index, object) in band.filter(|(_, object)| bounds.contains(object.at)) {
                candidates[index].extend(self.candidate(space, object));
            }
        }
        for near in &mut candidates {
            near.sort_by(|a: &Candidate, b| a.offset.total_cmp(&b.offset));
            let nearest = near.first().map_or(0.0, |nearest| nearest.offset);
            near.retain(|candidate| candidate.offset <= nearest + MAX_DETOUR);
        }
        candidates
    }

    fn candidate(&self, space: usize, object: &Object) -> Option<Candidate> {
        let (polygon, size) = (&self.areas.zones[space].polygon, self.sizes[object.class]);
        let (margin, offset_margin) = match object.zone == Some(space) {
            true => (ZONE_MARGIN * size, OFFSET_MARGIN),
            false => (EDGE_TOLERANCE, 0.0),
        };
        let offset = polygon.offset(object.at) - offset_margin;
        let is_near = offset < MAX_OFFSET
            && polygon.contains(object.at, MAX_OVERHANG * size + margin)
            && !self.areas.ignores(object.at, margin);
        is_near.then_some(Candidate { space, offset })
    }

    /// For each point, whether it is one of several on the object that best fits its nearest space.
    fn doubles(&self, objects: &[Object], candidates: &[Vec<Candidate>]) -> Vec<bool> {
        let mut best_fits: Vec<Option<usize>> = vec![None; self.is_space.len()];
        for (index, near) in candidates.iter().enumerate() {
            let Some(nearest) = near.first() else { continue };
            let best = &mut best_fits[nearest.space];
            if best.is_none_or(|best| nearest.offset < candidates[best][0].offset) {
                *best = Some(index);
            }
        }
        let mut is_double = vec![false; objects.len()];
        for (index, (object, near)) in objects.iter().zip(candidates).enumerate() {
            let Some(&Candidate { space, .. }) = near.first() else { continue };
            let Some(best) = best_fits[space].filter(|&best| best != index) else { continue };
            let size = self.sizes[object.class].min(self.areas.zones[space].polygon.area.sqrt());
            if object.at.distance(objects[best].at) < MIN_OBJECT_DISTANCE * size {
                (is_double[index], is_double[best]) = (true, true);
            }
        }
        is_double
    }

    fn offers(&self, object: &Object, candidates: &[Candidate]) -> Vec<Offer> {
        let is_parked = candidates.iter().any(|candidate| object.zone == Some(candidate.space));
        let at_centre = MAX_OFFSET + if is_parked { PARKED_BENEFIT } else { 0.0 };
        candidates.iter().map(|candidate| (candidate.space, at_centre - candidate.offset)).collect()
    }
}
