//! How one view of a scene lies in another.

use kurbo::{Affine, Point};

/// A projective map, from fractions of one picture's sides to fractions of another's. It is exact
/// for a camera that has turned or zoomed without leaving its place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Homography(pub(super) [[f64; 3]; 3]);

impl Homography {
    pub(crate) const IDENTITY: Self = Self([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);

    pub(crate) fn apply(&self, Point { x, y }: Point) -> Point {
        let [x, y, w] = self.0.map(|row| row[0] * x + row[1] * y + row[2]);
        Point::new(x / w, y / w)
    }

    pub(crate) fn inverse(&self) -> Self {
        let at = |row: usize, column: usize| self.0[row % 3][column % 3];
        // The scale does not matter, so the adjugate serves.
        Self([0, 1, 2].map(|i| {
            [0, 1, 2]
                .map(|j| at(j + 1, i + 1) * at(j + 2, i + 2) - at(j + 1, i + 2) * at(j + 2, i + 1))
        }))
    }

    /// `first`, and then this.
    pub(super) fn after(&self, first: &Self) -> Self {
        Self(self.0.map(|row| [0, 1, 2].map(|j| (0..3).map(|k| row[k] * first.0[k][j]).sum())))
    }

    /// Where the picture's corners go, clockwise from the top left.
    pub(super) fn corners(&self) -> [Point; 4] {
        [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)].map(|corner| self.apply(corner.into()))
    }

    /// How much of the other picture's width and height the picture spans, and at least a quarter.
    pub(super) fn spans(&self) -> [f64; 2] {
        let [top_left, top_right, _, bottom_left] = self.corners();
        [top_right, bottom_left].map(|corner| top_left.distance(corner).max(0.25))
    }

    /// The furthest that the two put a corner apart.
    pub(super) fn distance(&self, other: &Self) -> f64 {
        let corners = self.corners().into_iter().zip(other.corners());
        corners.map(|(a, b)| a.distance(b)).fold(0.0, f64::max)
    }
}

impl From<Affine> for Homography {
    fn from(affine: Affine) -> Self {
        let [a, b, c, d, e, f] = affine.as_coeffs();
        Self([[a, c, e], [b, d, f], [0.0, 0.0, 1.0]])
    }
}
