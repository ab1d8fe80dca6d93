//! What the checks say of a frame.

use std::sync::Arc;

use kurbo::Point;

use super::{Homography, grid::Grid};
use crate::Unknown;

/// Objects explain an unfamiliar part of the view if they cover this share of it.
const MIN_EXPLAINED_SHARE: f64 = 0.1;

/// An error where no part of the frame can be counted.
pub(crate) type Verdict = Result<View, Unknown>;

/// Both grids are over the reference's view, and of one size.
#[derive(Debug)]
pub(super) struct Faults {
    pub certain: Grid<Option<Unknown>>,
    /// Where the background is hidden, which is a fault unless it is by what is counted.
    pub unfamiliar: Option<Grid<bool>>,
}

/// A frame of which some or all can be counted.
#[derive(Clone, Debug)]
pub(crate) struct View {
    /// From the reference to the frame.
    pub alignment: Homography,
    faults: Option<Arc<Faults>>,
}

impl Default for View {
    fn default() -> Self {
        Self::at(Homography::IDENTITY)
    }
}

impl View {
    pub(super) fn new(alignment: Homography, Faults { certain, unfamiliar }: Faults) -> Self {
        let unfamiliar = unfamiliar.filter(|mask| mask.count() > 0);
        let has_any = unfamiliar.is_some() || certain.values.iter().any(Option::is_some);
        Self { alignment, faults: has_any.then(|| Faults { certain, unfamiliar }.into()) }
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
        self.faults.as_ref()?.certain.at(point)?
    }

    /// The view once the frame has been counted: what hides the background and is no object is a
    /// cover. Each object has its centre and its area, in fractions of the reference. Only `counted`
    /// was searched for them.
    pub(crate) fn given(self, objects: &[(Point, f64)], counted: kurbo::Rect) -> Self {
        let Some(Faults { certain, unfamiliar: Some(unfamiliar) }) = self.faults.as_deref() else {
            return self;
        };
        let mut areas = unfamiliar.map(|_| 0.0);
        for (at, area) in
            objects.iter().filter_map(|&(centre, area)| Some((unfamiliar.cell_at(centre)?, area)))
        {
            areas[at] += area * unfamiliar.values.len() as f64;
        }
        let covered = unfamiliar.regions_where(|cells| {
            let searched = cells.iter().filter(|&&at| counted.contains(unfamiliar.centre(at)));
            cells.iter().map(|&at| areas[at]).sum::<f64>()
                < MIN_EXPLAINED_SHARE * searched.count() as f64
        });
        let certain = certain
            .zip(&covered, |fault, is_covered| fault.or(is_covered.then_some(Unknown::Blind)));
        Self::new(self.alignment, Faults { certain, unfamiliar: None })
    }
}
