//! What the checks say of a frame.

use std::sync::Arc;

use kurbo::Point;

use super::{Homography, grid::Grid};
use crate::Unknown;

/// An error where no part of the frame can be counted.
pub(crate) type Verdict = Result<View, Unknown>;

/// A frame of which some or all can be counted.
#[derive(Clone, Debug)]
pub(crate) struct View {
    /// From the reference to the frame.
    pub alignment: Homography,
    /// Over the reference's view.
    faults: Option<Arc<Grid<Option<Unknown>>>>,
}

impl Default for View {
    fn default() -> Self {
        Self::at(Homography::IDENTITY)
    }
}

impl View {
    pub(super) fn new(alignment: Homography, faults: Grid<Option<Unknown>>) -> Self {
        Self { alignment, faults: faults.values.iter().any(Option::is_some).then(|| faults.into()) }
    }

    pub(super) fn at(alignment: Homography) -> Self {
        Self { alignment, faults: None }
    }

    /// Whether the frame shows all that the reference does, and in the same place.
    pub(crate) fn is_undisturbed(&self) -> bool {
        self.alignment == Homography::IDENTITY && self.faults.is_none()
    }

    /// Why an object would not be seen at a point, in fractions of the reference's sides.
    pub(crate) fn fault_at(&self, point: Point) -> Option<Unknown> {
        let is_inside = |Point { x, y }| (0.0..=1.0).contains(&x) && (0.0..=1.0).contains(&y);
        if is_inside(point) && !is_inside(self.alignment.apply(point)) {
            return Some(Unknown::Moved);
        }
        self.faults.as_ref()?.at(point)?
    }
}
