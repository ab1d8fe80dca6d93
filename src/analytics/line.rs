//! A line that objects are counted across.

use kurbo::{Point, Rect};

use super::polygon::{self, Corners, MAX_CORNERS};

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
