//! Finds each label the place where it hides the least.

use std::{ops::Range, time::Duration};

use kurbo::{Point, Rect};

use super::view::{View, bounds_of};

/// Cells along [`View::side`].
const CELLS: f64 = 160.0;
/// A label stays for this long after a move, so that traffic does not make it flit about.
const REST: Duration = Duration::from_secs(1);

/// What a label may hide, by what that costs.
#[derive(Clone, Copy)]
pub(super) enum Obstacle {
    /// One with a capacity.
    Zone = 1,
    Space = 2,
    Line = 4,
    Object = 8,
    /// An object's dot or id, or a line's arrow.
    Mark = 32,
    Label = 255,
}

/// Where a label may be.
pub(super) struct Place {
    pub bounds: Rect,
    /// For a space's number. It belongs on its own space, and on another it would mislead.
    pub of_space: Option<Side>,
}

#[derive(Clone, Copy)]
pub(super) enum Side {
    Inside,
    Outside,
}

impl From<Rect> for Place {
    fn from(bounds: Rect) -> Self {
        Self { bounds, of_space: None }
    }
}

/// A coarse grid over the frame, with the costliest obstacle in each cell.
pub(super) struct Clutter {
    cells: Vec<u8>,
    columns: usize,
    rows: usize,
    pub cell_side: f64,
}

impl Clutter {
    pub(super) fn new(view: &View) -> Self {
        let cell_side = (view.side / CELLS).max(1.0);
        let [columns, rows] = [view.frame.width(), view.frame.height()]
            .map(|side| (side / cell_side).ceil() as usize);
        Self { cells: vec![0; columns * rows], columns, rows, cell_side }
    }

    pub(super) fn add(&mut self, bounds: Rect, obstacle: Obstacle) {
        for row in self.under(bounds) {
            self.cells[row].iter_mut().for_each(|cell| *cell = (*cell).max(obstacle as u8));
        }
    }

    /// In each row, all between its leftmost and its rightmost edge.
    pub(super) fn add_polygon(&mut self, corners: &[Point], obstacle: Obstacle) {
        let Rect { y0, y1, .. } = bounds_of(corners);
        for row in self.index(y0, self.rows)..self.index(y1, self.rows) {
            let top = row as f64 * self.cell_side;
            let (y, mut span) = (top + self.cell_side / 2.0, (f64::MAX, f64::MIN));
            for (from, to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
                if (from.y < y) != (to.y < y) {
                    let x = from.x + (to.x - from.x) * (y - from.y) / (to.y - from.y);
                    span = (span.0.min(x), span.1.max(x));
                }
            }
            self.add(Rect::new(span.0, top, span.1, top + self.cell_side), obstacle);
        }
    }

    pub(super) fn has_label(&self, bounds: Rect) -> bool {
        self.under(bounds).any(|row| self.cells[row].contains(&(Obstacle::Label as u8)))
    }

    /// Of what `place` hides.
    fn cost(&self, place: &Place) -> u32 {
        let cost = |&cell: &u8| match place.of_space {
            Some(Side::Outside) if cell == Obstacle::Space as u8 => Obstacle::Mark as u32,
            Some(_) if cell <= Obstacle::Space as u8 => 0,
            _ => cell.into(),
        };
        self.under(place.bounds).flat_map(|row| &self.cells[row]).map(cost).sum()
    }

    /// Of the first cell whose centre is past `at`.
    fn index(&self, at: f64, count: usize) -> usize {
        ((at / self.cell_side + 0.5) as usize).min(count)
    }

    /// The cells whose centres are in `bounds`, row by row.
    fn under(&self, bounds: Rect) -> impl Iterator<Item = Range<usize>> + use<> {
        let (columns, left) = (self.columns, self.index(bounds.x0, self.columns));
        let right = self.index(bounds.x1, columns).max(left);
        (self.index(bounds.y0, self.rows)..self.index(bounds.y1, self.rows))
            .map(move |row| row * columns + left..row * columns + right)
    }
}

/// Which of its possible places a label has. It stays there until something comes under it.
#[derive(Clone, Default)]
pub(super) struct Slot {
    index: usize,
    /// Of its place, when it last looked for a better one. `None` until it has first been placed.
    cost: Option<u32>,
    rests_until: Duration,
}

impl Slot {
    /// `places` are in order of preference.
    pub(super) fn choose(
        &mut self,
        places: &[Place],
        clutter: &Clutter,
        now: Duration,
    ) -> Option<Rect> {
        self.index = self.index.min(places.len().checked_sub(1)?);
        let cost = clutter.cost(&places[self.index]);
        if now >= self.rests_until && self.cost != Some(cost) {
            let is_first = self.cost.replace(cost).is_none();
            let (least, best) = places.iter().map(|place| clutter.cost(place)).zip(0..).min()?;
            if least < cost / 2 {
                (self.index, self.cost) = (best, Some(least));
                self.rests_until = if is_first { now } else { now.saturating_add(REST) };
            }
        }
        Some(places[self.index].bounds)
    }
}
