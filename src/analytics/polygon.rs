//! The outline of a zone, or of an area to ignore.

use kurbo::{BezPath, ParamCurveNearest, Point, Rect, Shape, Vec2};

use crate::Picture;

pub(crate) const MAX_CORNERS: usize = 256;
/// So that rounding leaves no gap between zones that touch.
pub(super) const EDGE_TOLERANCE: f64 = 1e-6;

/// As a file gives them: each should be `[x, y]`.
pub(crate) type Corners = Vec<Vec<f64>>;

#[derive(Clone, Debug)]
pub(crate) struct Polygon {
    pub corners: Vec<Point>,
    outline: BezPath,
    pub bounds: Rect,
    pub area: f64,
    pub centroid: Point,
}

impl Polygon {
    /// Fails unless it has an area, and lies at least partly on a picture of `size`.
    pub(crate) fn checked(corners: &Corners, size: Option<[u32; 2]>) -> Result<Self, String> {
        if !(3..=MAX_CORNERS).contains(&corners.len()) {
            let found = corners.len();
            return Err(format!("a polygon has 3 to {MAX_CORNERS} points, and this has {found}"));
        }
        let polygon = Self::new(points(corners)?);
        // It is about zero too for a rectangle whose corners are out of order.
        if polygon.area <= 1.0 {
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

    pub(crate) fn new(corners: Vec<Point>) -> Self {
        let mut outline = BezPath::new();
        if let Some(&last) = corners.last() {
            outline.move_to(last);
            corners.iter().for_each(|&corner| outline.line_to(corner));
        }
        let moment = |(from, to): (Vec2, Vec2)| (from + to) * from.cross(to);
        let (moments, area) = (sides(&corners).map(moment).sum::<Vec2>(), outline.area());
        let centroid = (moments / (6.0 * area)).to_point();
        Self { bounds: outline.bounding_box(), area: area.abs(), centroid, corners, outline }
    }

    pub(crate) fn overlaps_picture(&self, [width, height]: [u32; 2]) -> bool {
        self.bounds.overlaps(Rect::new(0.0, 0.0, width.into(), height.into()))
    }

    /// Whether `at` is in the polygon once that has grown by `margin`, which may be negative.
    pub(crate) fn contains(&self, at: Point, margin: f64) -> bool {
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

    /// How far `at` is from the centroid, where the outline in that direction is at 1.
    pub(crate) fn offset(&self, at: Point) -> f64 {
        let (centre, direction) = (self.centroid.to_vec2(), at - self.centroid);
        let crossing = |(from, to): (Vec2, Vec2)| {
            let (from, to) = (from - centre, to - centre);
            let offset = direction.cross(to - from) / from.cross(to);
            (from.cross(direction) * to.cross(direction) <= 0.0 && offset >= 0.0).then_some(offset)
        };
        let offset = sides(&self.corners).filter_map(crossing).fold(f64::INFINITY, f64::min);
        // Rounding, or an outline that is not convex, may put it on the wrong side of 1.
        if self.contains(at, EDGE_TOLERANCE) {
            offset.min(1.0)
        } else {
            offset.max(1.0_f64.next_up())
        }
    }

    /// The share of its area that `other` covers, measured along evenly spaced rows.
    pub(super) fn share_within(&self, other: &Self) -> f64 {
        const ROWS: u32 = 24;
        if !self.bounds.overlaps(other.bounds) {
            return 0.0;
        }
        let (mut length, mut covered) = (0.0, 0.0);
        for row in 0..ROWS {
            let y =
                self.bounds.y0 + self.bounds.height() * (f64::from(row) + 0.5) / f64::from(ROWS);
            let (inner, outer) = (self.crossings(y), other.crossings(y));
            for span in inner.chunks_exact(2) {
                let overlap = |with: &[f64]| (span[1].min(with[1]) - span[0].max(with[0])).max(0.0);
                length += span[1] - span[0];
                covered += outer.chunks_exact(2).map(overlap).sum::<f64>();
            }
        }
        if length > 0.0 { covered / length } else { 0.0 }
    }

    /// Where its sides cross the row at `y`, from left to right.
    fn crossings(&self, y: f64) -> Vec<f64> {
        let mut crossings: Vec<_> = sides(&self.corners)
            .filter(|(from, to)| (from.y <= y) != (to.y <= y))
            .map(|(from, to)| from.x + (to.x - from.x) * (y - from.y) / (to.y - from.y))
            .collect();
        crossings.sort_by(f64::total_cmp);
        crossings
    }
}

pub(super) fn points(corners: &Corners) -> Result<Vec<Point>, String> {
    const MAX_COORDINATE: f64 = 2.0 * Picture::MAX_SIDE as f64;
    let point = |corner: &Vec<f64>| match corner[..] {
        [x, y] if x.abs() <= MAX_COORDINATE && y.abs() <= MAX_COORDINATE => Ok(Point::new(x, y)),
        _ => Err(format!("{corner:?} is not a point [x, y] in pixels")),
    };
    corners.iter().map(point).collect()
}

fn sides(corners: &[Point]) -> impl Iterator<Item = (Vec2, Vec2)> {
    let corners = corners.iter().map(|corner| corner.to_vec2());
    corners.clone().zip(corners.cycle().skip(1))
}
