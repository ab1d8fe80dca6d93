//! Compares outlines with the exemplars, which show how large the objects are and where some stand.

use kurbo::{Affine, Rect};

use super::tangles;
use crate::analytics::{polygon::Polygon, zones::Zone};

/// An outline holds an object if it has this share of the object's width and height.
const MIN_FIT: f64 = 0.7;

pub(super) struct Evidence {
    pub picture: Rect,
    pub exemplars: Vec<Rect>,
}

impl Evidence {
    pub(super) fn smallest_area(&self) -> Option<f64> {
        self.exemplars.iter().map(Rect::area).reduce(f64::min)
    }

    /// The area for each object of their capacity, in areas of the smallest exemplar. It is about
    /// 1 to 3 where they are drawn right.
    pub(super) fn room<'a>(&self, zones: impl IntoIterator<Item = &'a Zone>) -> Option<f64> {
        let (mut area, mut capacity) = (0.0, 0.0);
        for zone in zones {
            if let Some(objects @ 1..) = zone.capacity {
                area += tangles::area(&zone.polygon.corners);
                capacity += f64::from(objects);
            }
        }
        (capacity > 0.0).then_some(area / capacity / self.smallest_area()?)
    }

    /// Whether it is as wide and as high as some exemplar.
    pub(super) fn could_hold_one(&self, polygon: &Polygon) -> bool {
        let (width, height) = (polygon.bounds.width(), polygon.bounds.height());
        let fits =
            |rect: &Rect| width >= MIN_FIT * rect.width() && height >= MIN_FIT * rect.height();
        self.exemplars.iter().any(fits)
    }

    /// How many exemplars would stand in `polygons`, if those were scaled.
    pub(super) fn count_within(&self, polygons: &[&Polygon], scale: Affine) -> usize {
        let centres = self.exemplars.iter().map(|rect| scale.inverse() * rect.center());
        centres.filter(|&at| polygons.iter().any(|polygon| polygon.contains(at, 0.0))).count()
    }

    /// Each exemplar's intersection over union with the nearest of `spaces`, if those were scaled.
    pub(super) fn overlaps(&self, spaces: &[&Polygon], scale: Affine) -> Vec<f64> {
        let best = |exemplar: &Rect| {
            let exemplar = scale.inverse().transform_rect_bbox(*exemplar);
            let overlaps = spaces.iter().map(|space| {
                let shared = space.bounds.intersect(exemplar).area();
                shared / (space.bounds.area() + exemplar.area() - shared)
            });
            overlaps.fold(0.0, f64::max)
        };
        self.exemplars.iter().map(best).collect()
    }
}
