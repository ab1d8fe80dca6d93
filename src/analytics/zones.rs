//! Zones, and areas to ignore.

use kurbo::{BezPath, ParamCurveNearest, Point, Rect, Shape};

use crate::Picture;

const MAX_CORNERS: usize = 256;
/// So that rounding leaves no gap between zones that touch.
const EDGE_TOLERANCE: f64 = 1e-6;

/// As a file gives them: each should be `[x, y]`.
pub(crate) type Corners = Vec<Vec<f64>>;

#[derive(Debug)]
pub(crate) struct Polygon {
    pub corners: Vec<Point>,
    outline: BezPath,
    pub bounds: Rect,
}

impl Polygon {
    /// Fails unless it has an area, and lies at least partly on a picture of `size`.
    pub(crate) fn checked(corners: &Corners, size: Option<[u32; 2]>) -> Result<Self, String> {
        const MAX_COORDINATE: f64 = 2.0 * Picture::MAX_SIDE as f64;
        if !(3..=MAX_CORNERS).contains(&corners.len()) {
            let found = corners.len();
            return Err(format!("a polygon has 3 to {MAX_CORNERS} points, and this has {found}"));
        }
        let corner = |corner: &Vec<f64>| match corner[..] {
            [x, y] if x.abs() <= MAX_COORDINATE && y.abs() <= MAX_COORDINATE => {
                Ok(Point::new(x, y))
            }
            _ => Err(format!("{corner:?} is not a point [x, y] in pixels")),
        };
        let polygon = Self::new(corners.iter().map(corner).collect::<Result<_, _>>()?);
        // It is about zero too for a rectangle whose corners are out of order.
        if polygon.outline.area().abs() <= 1.0 {
            return Err(
                "the polygon has no area: give its points in pixels, in order around it".into()
            );
        }
        match size.filter(|&size| !polygon.overlaps_picture(size)) {
            Some([width, height]) => {
                Err(format!("the polygon lies outside the {width}×{height} picture"))
            }
            None => Ok(polygon),
        }
    }

    fn new(corners: Vec<Point>) -> Self {
        let mut outline = BezPath::new();
        if let Some(&last) = corners.last() {
            outline.move_to(last);
            corners.iter().for_each(|&corner| outline.line_to(corner));
        }
        Self { bounds: outline.bounding_box(), corners, outline }
    }

    pub(crate) fn overlaps_picture(&self, [width, height]: [u32; 2]) -> bool {
        self.bounds.overlaps(Rect::new(0.0, 0.0, width.into(), height.into()))
    }

    /// Whether `at` is in the polygon once that has grown by `margin`, which may be negative.
    fn contains(&self, at: Point, margin: f64) -> bool {
        let reach = margin.max(0.0) + 1.0;
        if !self.bounds.inflate(reach, reach).contains(at) {
            return false;
        }
        let near_edge = || {
            self.outline
                .segments()
                .any(|side| side.nearest(at, EDGE_TOLERANCE).distance_sq <= margin * margin)
        };
        match self.outline.contains(at) {
            true => margin >= 0.0 || !near_edge(),
            false => margin >= 0.0 && near_edge(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Zone {
    pub name: String,
    pub capacity: Option<u32>,
    pub polygon: Polygon,
}

/// With no zones, the whole picture is zone 0.
#[derive(Debug, Default)]
pub(crate) struct Areas {
    pub zones: Vec<Zone>,
    pub ignored: Vec<Polygon>,
}

impl Areas {
    /// The first zone that contains `at`, unless `at` is in an ignored area.
    pub(crate) fn zone_at(&self, at: Point) -> Option<usize> {
        (0..self.zones.len().max(1)).find(|&zone| self.contains(zone, at, EDGE_TOLERANCE))
    }

    /// Whether `at` is in `zone`, or has left it by no more than `margin`.
    pub(crate) fn contains(&self, zone: usize, at: Point, margin: f64) -> bool {
        self.zones.get(zone).is_none_or(|zone| zone.polygon.contains(at, margin))
            && !self.ignored.iter().any(|polygon| polygon.contains(at, -margin))
    }

    /// The index here of the zone with the same outline as `zone` in `other`.
    pub(crate) fn same_as(&self, other: &Self, zone: usize) -> Option<usize> {
        match other.zones.get(zone) {
            Some(zone) => self
                .zones
                .iter()
                .position(|candidate| candidate.polygon.corners == zone.polygon.corners),
            None => self.zones.is_empty().then_some(0),
        }
    }

    pub(crate) fn bounds(&self) -> Option<Rect> {
        self.zones.iter().map(|zone| zone.polygon.bounds).reduce(|all, bounds| all.union(bounds))
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    fn polygon(corners: &[(f64, f64)]) -> Polygon {
        Polygon::new(corners.iter().map(|&corner| corner.into()).collect())
    }

    pub(crate) fn zones(outlines: &[&[(f64, f64)]]) -> Areas {
        let zone = |corners: &&[_]| Zone {
            name: String::new(),
            capacity: None,
            polygon: polygon(corners),
        };
        Areas { zones: outlines.iter().map(zone).collect(), ignored: Vec::new() }
    }

    #[test]
    fn every_point_of_a_shared_edge_is_in_the_first_zone() {
        // The second zone has an extra corner on the shared edge.
        let areas = zones(&[
            &[(0., 0.), (70., 30.), (0., 30.)],
            &[(0., 0.), (70., 0.), (70., 30.), (7., 3.)],
        ]);
        for step in 0..=1000 {
            let along = f64::from(step) / 1000.0;
            assert_eq!(areas.zone_at((70.0 * along, 30.0 * along).into()), Some(0));
        }
        assert_eq!([(50., 5.), (50., -0.1)].map(|at| areas.zone_at(at.into())), [Some(1), None]);
    }

    #[test]
    fn an_ignored_area_is_in_no_zone_except_within_the_margin() {
        let areas = Areas {
            zones: Vec::new(),
            ignored: vec![polygon(&[(0., 0.), (20., 0.), (20., 20.), (0., 20.)])],
        };
        assert_eq!([(18., 10.), (21., 10.)].map(|at| areas.zone_at(at.into())), [None, Some(0)]);
        assert_eq!(
            [(18., 10.), (16., 10.)].map(|at| areas.contains(0, at.into(), 3.0)),
            [true, false]
        );
    }
}
