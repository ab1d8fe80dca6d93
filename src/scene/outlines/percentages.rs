//! Tells outlines in percent of the picture's sides from small ones in its top left corner.

use kurbo::Affine;

use super::{evidence::Evidence, tangles};
use crate::analytics::{polygon::Polygon, zones::Zone};

/// Drawing tools let a corner overhang a little.
const MAX_PERCENT: f64 = 102.0;
/// On a smaller picture, pixels and percentages are too alike.
const MIN_SIDE: f64 = 200.0;
/// The usual [`Evidence::room`], and one that is too little even for objects that hide each other.
const USUAL_ROOM: f64 = 1.3;
const MIN_ROOM: f64 = 0.35;
/// A space or two may be drawn as small marks, but a row cannot be.
const MIN_CAPACITY: u32 = 3;
/// In areas of the smallest exemplar.
const SPECK: f64 = 0.25;

pub(super) fn is_near_origin(polygon: &Polygon) -> bool {
    polygon.bounds.x1.max(polygon.bounds.y1) <= MAX_PERCENT
}

pub(super) fn has_decimals(polygon: &Polygon) -> bool {
    polygon.corners.iter().any(|corner| corner.round() != *corner)
}

/// From percentages to pixels, unless the picture is too small to tell them apart.
pub(super) fn to_pixels(evidence: &Evidence) -> Option<Affine> {
    let (width, height) = (evidence.picture.width(), evidence.picture.height());
    (width.max(height) >= MIN_SIDE).then(|| Affine::scale_non_uniform(width / 100., height / 100.))
}

/// Whether their capacity can only be meant for percentages.
pub(super) fn are_certain(zones: &[&Zone], evidence: &Evidence, to_pixels: Affine) -> bool {
    let capacity = zones.iter().filter_map(|zone| zone.capacity).fold(0, u32::saturating_add);
    capacity >= MIN_CAPACITY
        && zones.iter().all(|zone| is_near_origin(&zone.polygon))
        && is_crowded(zones, evidence, to_pixels) == Some(true)
}

/// Whether they have too little room as pixels, and more nearly the usual room as percentages.
pub(super) fn is_crowded(zones: &[&Zone], evidence: &Evidence, to_pixels: Affine) -> Option<bool> {
    let room = evidence.room(zones.iter().copied())?;
    Some(room < MIN_ROOM.min(USUAL_ROOM / to_pixels.determinant().sqrt()))
}

/// What the scene's outlines that are certainly in pixels look like.
pub(super) struct Others {
    pub exist: bool,
    pub have_decimals: bool,
}

/// For an outline near the origin that no capacity vouches for.
pub(super) fn is_likely(
    polygon: &Polygon,
    others: &Others,
    evidence: &Evidence,
    to_pixels: Affine,
) -> bool {
    if evidence.count_within(&[polygon], Affine::IDENTITY) > 0 {
        return false;
    }
    let is_speck = |object| tangles::area(&polygon.corners) < SPECK * object;
    let misses_exemplars = evidence.exemplars.is_empty()
        || (!evidence.could_hold_one(polygon) && evidence.count_within(&[polygon], to_pixels) > 0);
    let is_odd = has_decimals(polygon) || evidence.smallest_area().is_some_and(is_speck);
    (is_odd && !others.have_decimals) || (misses_exemplars && !others.exist)
}
