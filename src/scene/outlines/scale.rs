//! Notices zones that were drawn on a smaller or a larger copy of the picture.

use kurbo::{Affine, Rect};

use super::evidence::Evidence;
use crate::analytics::zones::Zone;

/// Copies that are tried: each this much larger than the last, from about a fifth to five times.
const STEP: f64 = 1.03;
const STEPS: std::ops::RangeInclusive<i32> = 5..=55;
/// Of the copy's aspect ratio to the picture's.
const STRETCHES: [f64; 5] = [1.0, 0.75, 0.88, 1.13, 1.33];
/// The share of the picture's sides by which outlines may overhang it.
const OVERHANG: f64 = 0.05;
/// Of the bounds of a zone that was drawn on the picture itself.
const MIN_SHARE_ON_PICTURE: f64 = 0.8;
/// More cost time, and add no evidence.
pub(super) const MAX_EXEMPLARS: usize = 8;

/// A space's bounds, in areas of an exemplar, are seldom outside the first two, or below the third.
const SMALL_SPACE: f64 = 1.2;
const LARGE_SPACE: f64 = 3.5;
const TINY_SPACE: f64 = 0.5;
/// The [`Evidence::overlaps`] of exemplars that stand in their spaces are about this, or more.
const MIN_OVERLAP: f64 = 0.4;
/// On a copy, their mean must be this many times their mean here, and this share of the best here.
const MIN_GAIN: f64 = 1.6;
const MIN_SHARE_OF_BEST: f64 = 0.8;
/// [`Evidence::room`] that is little, and too little for any view.
const LITTLE_ROOM: f64 = 1.0;
const NO_ROOM: f64 = 0.25;

/// The scales to this picture from smaller copies, on which `zones` would still lie on it.
fn enlargements(zones: &[&Zone], evidence: &Evidence) -> Vec<Affine> {
    let bounds = zones.iter().map(|zone| zone.polygon.bounds).reduce(|all, one| all.union(one));
    let limit = evidence.picture.size() * (1.0 + OVERHANG);
    let fits = |scale: &Affine| {
        let scaled = scale.transform_rect_bbox(bounds.unwrap_or_default());
        scaled.x1 <= limit.width && scaled.y1 <= limit.height
    };
    scales().filter(fits).collect()
}

fn scales() -> impl Iterator<Item = Affine> {
    let scale = |step, stretch: f64| {
        let least = STEP.powi(step);
        Affine::scale_non_uniform(least * stretch.max(1.0), least / stretch.min(1.0))
    };
    STEPS.flat_map(move |step| STRETCHES.map(|stretch| scale(step, stretch)))
}

/// "smaller" or "larger", if single spaces seem to be from such a copy.
pub(super) fn of_spaces(spaces: &[&Zone], evidence: &Evidence) -> Option<&'static str> {
    let polygons: Vec<_> = spaces.iter().map(|space| &space.polygon).collect();
    let mut areas: Vec<_> = polygons.iter().map(|polygon| polygon.bounds.area()).collect();
    areas.sort_by(f64::total_cmp);
    let area = *areas.get(areas.len() / 2).filter(|_| areas.len() > 1)?;
    let size = area / evidence.smallest_area()?;
    let mean_of = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let overlaps = evidence.overlaps(&polygons, Affine::IDENTITY);
    let best = overlaps.iter().copied().fold(0.0, f64::max);
    let needed = MIN_OVERLAP.max(MIN_GAIN * mean_of(&overlaps)).max(MIN_SHARE_OF_BEST * best);
    let fits_better = |scale: Affine| mean_of(&evidence.overlaps(&polygons, scale)) >= needed;
    let enlargements = enlargements(spaces, evidence);
    if !enlargements.is_empty() && size < TINY_SPACE && best < MIN_OVERLAP {
        return Some("smaller");
    }
    // Perspective makes the exemplars differ in size, and the spaces with them.
    let mean = mean_of(&evidence.exemplars.iter().map(Rect::area).collect::<Vec<_>>());
    if area < SMALL_SPACE * mean && enlargements.into_iter().any(fits_better) {
        return Some("smaller");
    }
    let is_astray = evidence.count_within(&polygons, Affine::IDENTITY) < evidence.exemplars.len();
    (area > LARGE_SPACE * mean && is_astray && scales().map(Affine::inverse).any(fits_better))
        .then_some("larger")
}

/// The same for zones of several objects.
pub(super) fn of_zones(zones: &[&Zone], evidence: &Evidence) -> Option<&'static str> {
    let polygons: Vec<_> = zones.iter().map(|zone| &zone.polygon).collect();
    let (exemplars, room) = (evidence.exemplars.len(), evidence.room(zones.iter().copied()));
    let within = evidence.count_within(&polygons, Affine::IDENTITY);
    let gains = |scale, wanted| evidence.count_within(&polygons, scale) >= wanted;
    // One that is meant to hold everything overhangs on every side, or not by much.
    let overhangs = polygons.iter().map(|polygon| polygon.bounds).any(|bounds| {
        bounds.x0.min(bounds.y0) >= 0.0
            && bounds.intersect(evidence.picture).area() < MIN_SHARE_ON_PICTURE * bounds.area()
    });
    if overhangs && room.is_some_and(|room| room > LARGE_SPACE) {
        return Some("larger");
    }
    let enlargements = enlargements(zones, evidence);
    let any_gains = |wanted| wanted > within && enlargements.iter().any(|&by| gains(by, wanted));
    let is_smaller = match room {
        Some(room) if room < NO_ROOM => !enlargements.is_empty() && within < exemplars,
        Some(room) => room < LITTLE_ROOM && any_gains(exemplars.min(within + 2)),
        None => {
            exemplars > 1
                && !polygons.iter().any(|polygon| evidence.could_hold_one(polygon))
                && any_gains(exemplars.min(within + 2))
        }
    };
    is_smaller.then_some("smaller")
}
