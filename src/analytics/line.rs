//! A line that objects are counted across.

use kurbo::{ParamCurveNearest, Point, Rect, Size};

use super::polygon::{self, Corners, MAX_CORNERS};
use crate::Direction;

/// A line with no longer side than this, in pixels, was given in fractions of the picture's sides.
const MIN_LENGTH: f64 = 2.0;

#[derive(Clone, Debug)]
pub(crate) struct Line {
    pub name: String,
    /// Two or more, and no two in a row are the same.
    pub corners: Vec<Point>,
    bounds: Rect,
}

impl Line {
    pub(crate) fn new(name: String, corners: &Corners) -> Result<Self, String> {
        if !(2..=MAX_CORNERS).contains(&corners.len()) {
            let found = corners.len();
            return Err(format!("a line has 2 to {MAX_CORNERS} points, and this has {found}"));
        }
        let mut corners = polygon::points(corners)?;
        corners.dedup();
        let start = Rect::from_points(corners[0], corners[0]);
        let bounds = corners.iter().fold(start, |bounds, &corner| bounds.union_pt(corner));
        if bounds.size().max_side() < MIN_LENGTH {
            return Err("it has no length: give its points in pixels".into());
        }
        Ok(Self { name, corners, bounds })
    }

    /// Which way a straight move crosses it, if it does on balance. A point on the line is on its
    /// outer side, so that a move that ends there and one that goes on cross it once.
    pub(super) fn crossed_by(&self, from: Point, to: Point) -> Option<Direction> {
        if !self.bounds.overlaps(Rect::from_points(from, to)) {
            return None;
        }
        let is_inside = |start: Point, end: Point, at: Point| (end - start).cross(at - start) > 0.0;
        let inwards = |side: kurbo::Line| {
            let meets = is_inside(from, to, side.p0) != is_inside(from, to, side.p1);
            let [before, after] = [from, to].map(|at| i32::from(is_inside(side.p0, side.p1, at)));
            if meets { after - before } else { 0 }
        };
        match self.sides().map(inwards).sum() {
            0 => None,
            1.. => Some(Direction::In),
            _ => Some(Direction::Out),
        }
    }

    /// How far the centre of an object of `size` is from it, in the object's extent across it.
    pub(super) fn depth(&self, at: Point, size: Size) -> f64 {
        let depth = |side: kurbo::Line| {
            let along = (side.p1 - side.p0).normalize();
            let extent = along.y.abs() * size.width + along.x.abs() * size.height;
            side.nearest(at, 0.0).distance_sq.sqrt() / extent
        };
        self.sides().map(depth).fold(f64::INFINITY, f64::min)
    }

    fn sides(&self) -> impl Iterator<Item = kurbo::Line> {
        self.corners.windows(2).map(|ends| kurbo::Line::new(ends[0], ends[1]))
    }

    /// Fails if nothing on a picture of this size could cross it.
    pub(crate) fn check_on(&self, [width, height]: [u32; 2]) -> Result<(), String> {
        match self.bounds.overlaps(Rect::new(0.0, 0.0, width.into(), height.into())) {
            true => Ok(()),
            false => {
                Err(format!("the line {:?} lies outside the {width}×{height} picture", self.name))
            }
        }
    }
}
