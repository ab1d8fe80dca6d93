//! The canvas for objects of known sizes. Boxes and sides are in fractions of the picture's.

use crate::{Model, Picture, Rect, models::Scale};

/// Objects of this side get the largest canvas that the model takes without need.
pub(super) const FULL_CANVAS_SIDE: f64 = 0.05;
/// A finer canvas is worth its cost from so many times the area.
const MIN_AREA_GAIN: f64 = 1.3;
const MAX_AREA_GAIN: f64 = 4.0;
/// The far objects are this share of all.
const FAR_SHARE: f64 = 0.1;
/// They are seen well down to this share of the exemplars' side.
const MIN_FAR_SIDE: f64 = 0.75;
/// A coarse canvas has this share of the fine one's area, and at least so many tiles.
const COARSE_AREA: f64 = 1.0 / 16.0;
const MIN_COARSE_TILES: f64 = 25.0;

pub(super) fn scale_for(model: &Model, picture: &Picture, boxes: &[Rect]) -> Scale {
    model.network().scale(boxes, picture.area())
}

pub(super) fn scale_for_side(model: &Model, picture: &Picture, side: f64) -> Scale {
    scale_for(model, picture, &[Rect::WHOLE.scaled(side, side)])
}

/// A finer canvas than `current`, if the far ones among `objects` need it.
pub(super) fn for_perspective(
    model: &Model,
    picture: &Picture,
    current: Scale,
    objects: &[Rect],
) -> Option<Scale> {
    let mut sides: Vec<_> = objects.iter().map(|rect| rect.side()).collect();
    sides.sort_by(f64::total_cmp);
    let far = sides.get((FAR_SHARE * sides.len() as f64) as usize)?;
    let wanted = scale_for_side(model, picture, (far / MIN_FAR_SIDE).max(FULL_CANVAS_SIDE));
    finer(current, wanted.with_area(wanted.area().min(MAX_AREA_GAIN * current.area())))
}

/// For objects that are too large for `fine`.
pub(super) fn coarse(fine: Scale) -> Scale {
    fine.with_area((COARSE_AREA * fine.area()).max(MIN_COARSE_TILES))
}

/// `wanted`, if it is enough finer than `current`.
pub(super) fn finer(current: Scale, wanted: Scale) -> Option<Scale> {
    (wanted.area() >= MIN_AREA_GAIN * current.area()).then_some(wanted)
}
