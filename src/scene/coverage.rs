//! Which zones a fault has spoilt, and which part of a frame the others need.

use kurbo::Point;

use super::Scene;
use crate::{Rect, Unknown, analytics::zones::Zone, health::View};

/// How far past the zones the model looks, in sizes of the largest exemplar.
const CONTEXT_MARGIN: f64 = 1.0;
/// Stands in for an exemplar's length with a built-in kind, as a share of the picture's.
const BUILT_IN_LENGTH: f64 = 0.25;
/// An object's centre is at least this far inside its zone, in its sizes.
const CENTRE_MARGIN: f64 = 0.4;
/// How far towards its corners a single space must be in view.
const SPACE_REACH: f64 = 0.8;
/// An object's side with no exemplars to go by, as a share of the picture's.
const DEFAULT_SIDE: f64 = 0.06;
/// In pixels, of the shorter side of the smallest exemplar.
const MAX_USEFUL_SIDE: f64 = 64.0;
/// Bounds the cost for a large zone of small objects.
const MAX_PLACES_A_SIDE: f64 = 64.0;

/// One for each zone.
pub(super) struct Coverage(Vec<Places>);

/// In fractions of the picture's sides.
struct Places {
    /// Where an object's centre could be.
    centres: Vec<Point>,
    /// In a single space, where the rest of it would be.
    surround: Vec<Point>,
}

impl Coverage {
    pub(super) fn new(scene: &Scene, size: [u32; 2]) -> Self {
        let [width, height] = size.map(f64::from);
        let side = exemplars(scene).map(|rect| (rect.width * rect.height).sqrt()).reduce(f64::min);
        let side = side.unwrap_or(DEFAULT_SIDE * (width * height).sqrt());
        let is_counted =
            |at: &Point| !scene.areas.ignored.iter().any(|area| area.contains(*at, 0.0));
        let relative = |places: Vec<Point>| {
            places
                .into_iter()
                .filter(is_counted)
                .map(|at| Point::new(at.x / width, at.y / height))
                .collect()
        };
        let in_zone = |zone: &Zone| {
            let (centre, corners) = (zone.polygon.bounds.center(), zone.polygon.corners.iter());
            let surround =
                corners.filter(|_| zone.is_space()).map(|corner| centre.lerp(*corner, SPACE_REACH));
            Places { centres: relative(places(zone, side)), surround: relative(surround.collect()) }
        };
        Self(scene.areas.zones.iter().map(in_zone).collect())
    }

    /// A zone is spoilt if an object could be anywhere in it unseen. A car that the frame's edge
    /// cuts is still counted, so a single space has left the frame only with its centre.
    pub(super) fn faults(&self, view: &View) -> Vec<Option<Unknown>> {
        let fault = |Places { centres, surround }: &Places| {
            let beside = || {
                surround
                    .iter()
                    .find_map(|&at| view.fault_at(at).filter(|&fault| fault != Unknown::Moved))
            };
            centres.iter().find_map(|&at| view.fault_at(at)).or_else(beside)
        };
        self.0.iter().map(fault).collect()
    }
}

fn places(zone: &Zone, object_side: f64) -> Vec<Point> {
    let (polygon, bounds) = (&zone.polygon, zone.polygon.bounds);
    if zone.is_space() {
        return vec![bounds.center()];
    }
    let thickness = polygon.area / bounds.size().to_vec2().length();
    let margin = CENTRE_MARGIN * object_side.min(thickness);
    let steps = |start: f64, length: f64| {
        let count = (length / margin).ceil().clamp(1.0, MAX_PLACES_A_SIDE);
        (0..count as u32).map(move |index| start + length * (f64::from(index) + 0.5) / count)
    };
    let grid = steps(bounds.y0, bounds.height())
        .flat_map(|y| steps(bounds.x0, bounds.width()).map(move |x| Point::new(x, y)));
    let inner: Vec<_> = grid.filter(|&at| polygon.contains(at, -margin)).collect();
    if inner.is_empty() { polygon.corners.clone() } else { inner }
}

/// The rectangle round the zones, in fractions of the sides of their picture.
pub(super) fn bounds(scene: &Scene, size: [u32; 2]) -> kurbo::Rect {
    let [width, height] = size.map(f64::from);
    let kurbo::Rect { x0, y0, x1, y1 } = scene.areas.bounds().unwrap_or_default();
    kurbo::Rect::new(x0 / width, y0 / height, x1 / width, y1 / height)
}

/// The part of a picture of this size that the zones need, in fractions of its sides. An object
/// may come to a line from anywhere, so lines need all of it.
pub(super) fn region_of_interest(scene: &Scene, size: [u32; 2]) -> Rect {
    let Some(bounds) = scene.areas.bounds().filter(|_| scene.lines.is_empty()) else {
        return Rect::WHOLE;
    };
    let [width, height] = size.map(f64::from);
    let has_built_in = scene.classes.iter().any(|class| class.kind.exemplars.built_in().is_some());
    let unknown = if has_built_in { BUILT_IN_LENGTH * width.max(height) } else { 0.0 };
    let margin = CONTEXT_MARGIN
        * exemplars(scene).map(|rect| rect.width.max(rect.height)).fold(unknown, f64::max);
    let region =
        bounds.inflate(margin, margin).intersect(kurbo::Rect::new(0.0, 0.0, width, height));
    let region =
        Rect { x: region.x0, y: region.y0, width: region.width(), height: region.height() };
    region.scaled(width.recip(), height.recip())
}

/// The size at which a picture of `size` still has more detail than a model uses.
pub(super) fn useful_size(scene: &Scene, size: [u32; 2]) -> [u32; 2] {
    let side = exemplars(scene).map(|rect| rect.width.min(rect.height)).reduce(f64::min);
    let scale = side.map_or(1.0, |side| (MAX_USEFUL_SIDE / side).min(1.0));
    size.map(|length| (scale * f64::from(length)).ceil() as u32)
}

fn exemplars(scene: &Scene) -> impl Iterator<Item = &Rect> {
    scene.classes.iter().flat_map(|class| class.kind.exemplars_in_use().boxes())
}
