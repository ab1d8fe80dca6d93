//! What the checks say of a frame.

use std::sync::Arc;

use kurbo::{Point, Rect};

use super::{Homography, grid::Grid};
use crate::Unknown;

/// Objects explain an unfamiliar part of the view if they cover this share of it.
const MIN_EXPLAINED_SHARE: f64 = 0.1;
/// An object may pass for a cover from this share of the view, or from so many usual objects' areas.
const MIN_LARGE_AREA: [f64; 2] = [0.02, 3.0];
/// The marks of a cover spread so many times as far as what made them.
const COVER_SPREAD: f64 = 1.2;
/// What large objects leave of an unfamiliar part is their shadow, up to this share of the view.
const MAX_SHADOW_SHARE: f64 = 0.04;

/// An error where no part of the frame can be counted.
pub(crate) type Verdict = Result<View, Unknown>;

/// A detected object, in fractions of the reference's sides.
#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    pub bounds: Rect,
    /// Of an object of its class.
    pub usual_area: f64,
}

impl Footprint {
    fn is_large(&self) -> bool {
        self.bounds.area() >= MIN_LARGE_AREA[0].min(MIN_LARGE_AREA[1] * self.usual_area)
    }
}

/// The grids are over the reference's view, and of one size.
#[derive(Debug)]
pub(super) struct Faults {
    pub certain: Grid<Option<Unknown>>,
    /// Where that fault is only a flat cover, which may turn out to be the side of a near object.
    pub flat: Grid<bool>,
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
    pub(super) fn new(alignment: Homography, Faults { certain, flat, unfamiliar }: Faults) -> Self {
        let unfamiliar = unfamiliar.filter(|mask| mask.count() > 0);
        let has_any = unfamiliar.is_some() || certain.values.iter().any(Option::is_some);
        Self { alignment, faults: has_any.then(|| Faults { certain, flat, unfamiliar }.into()) }
    }

    pub(super) fn at(alignment: Homography) -> Self {
        Self { alignment, faults: None }
    }

    /// Whether the frame shows all that the reference does, and in the same place.
    pub(crate) fn is_undisturbed(&self) -> bool {
        self.alignment == Homography::IDENTITY && self.faults.is_none()
    }

    /// Whether a count may lift some of its faults.
    pub(crate) fn has_flat_cover(&self) -> bool {
        self.faults.as_ref().is_some_and(|faults| faults.flat.count() > 0)
    }

    /// Why an object would not be seen at a point, in fractions of the reference's sides.
    pub(crate) fn fault_at(&self, point: Point) -> Option<Unknown> {
        let is_inside = |Point { x, y }| (0.0..=1.0).contains(&x) && (0.0..=1.0).contains(&y);
        if is_inside(point) && !is_inside(self.alignment.apply(point)) {
            return Some(Unknown::Moved);
        }
        self.faults.as_ref()?.certain.at(point)?
    }

    /// The view once the frame has been counted: a large object is no cover, and what else hides
    /// the background and is no crowd of objects is one. Only `counted` was searched for them.
    pub(crate) fn given(self, objects: &[Footprint], counted: Rect) -> Self {
        let Some(Faults { certain, flat, unfamiliar }) = self.faults.as_deref() else {
            return self;
        };
        let large = objects.iter().filter(|object| object.is_large()).map(|object| {
            Rect::from_center_size(object.bounds.center(), object.bounds.size() * COVER_SPREAD)
        });
        let large: Vec<_> = large.collect();
        let is_object = Grid::from_fn(flat.size(), |at| {
            large.iter().any(|rect| rect.contains(flat.centre(at)))
        });
        let covered = unfamiliar.as_ref().map(|unfamiliar| {
            let rest = unfamiliar.zip(&is_object, |is_hidden, is_object| is_hidden && !is_object);
            unexplained(&rest, objects, counted)
        });
        let certain = Grid::from_fn(certain.size(), |at| {
            let is_covered = covered.as_ref().is_some_and(|covered| covered[at]);
            certain[at]
                .filter(|_| !(flat[at] && is_object[at]))
                .or(is_covered.then_some(Unknown::Blind))
        });
        Self::new(self.alignment, Faults { certain, flat: flat.map(|_| false), unfamiliar: None })
    }
}

/// The parts of `hidden` that have too few objects on them to be a crowd.
fn unexplained(hidden: &Grid<bool>, objects: &[Footprint], counted: Rect) -> Grid<bool> {
    let (mut areas, all) = (hidden.map(|_| 0.0), hidden.values.len() as f64);
    for object in objects {
        if let Some(at) = hidden.cell_at(object.bounds.center()) {
            areas[at] += object.usual_area * all;
        }
    }
    hidden.regions_where(|cells| {
        let searched = cells.iter().filter(|&&at| counted.contains(hidden.centre(at)));
        cells.len() as f64 > MAX_SHADOW_SHARE * all
            && cells.iter().map(|&at| areas[at]).sum::<f64>()
                < MIN_EXPLAINED_SHARE * searched.count() as f64
    })
}
