//! Finds the points near a place, in a time that does not grow with the crowd.

use std::ops::RangeInclusive;

use kurbo::{Point, Rect};

/// Bounds the memory for small objects that are far apart.
const MAX_CELLS_PER_POINT: f64 = 8.0;

pub(crate) struct Grid {
    bounds: Rect,
    cell: f64,
    columns: usize,
    /// Where each cell's points start in `points`, row by row, and where the last one's end.
    starts: Vec<usize>,
    /// Each with its index in the order given.
    points: Vec<(usize, Point)>,
}

impl Grid {
    /// `reach` is that of a typical query.
    pub(crate) fn new(points: impl Iterator<Item = Point>, reach: f64) -> Self {
        let given: Vec<_> = points.enumerate().filter(|(_, point)| point.is_finite()).collect();
        let bounds = given.iter().map(|&(_, point)| Rect::from_points(point, point));
        let bounds = bounds.reduce(|all, point| all.union(point)).unwrap_or_default();
        let max_side = (MAX_CELLS_PER_POINT * given.len().max(1) as f64).sqrt();
        let cell = reach.max(bounds.size().max_side() / max_side).max(f64::MIN_POSITIVE);
        let [columns, rows] =
            [bounds.width(), bounds.height()].map(|side| (side / cell) as usize + 1);
        let cell_of = |point: Point| {
            let offset = point - bounds.origin();
            (offset.y / cell) as usize * columns + (offset.x / cell) as usize
        };

        // A counting sort, which fills each cell from its end.
        let mut starts = vec![0; columns * rows + 1];
        given.iter().for_each(|&(_, point)| starts[cell_of(point)] += 1);
        (1..starts.len()).for_each(|cell| starts[cell] += starts[cell - 1]);
        let mut points = given.clone();
        for &entry in given.iter().rev() {
            let start = &mut starts[cell_of(entry.1)];
            *start -= 1;
            points[*start] = entry;
        }
        Self { bounds, cell, columns, starts, points }
    }

    /// The indices of the points within `reach` of `at`.
    pub(crate) fn near(&self, at: Point, reach: f64) -> impl Iterator<Item = usize> {
        let span = |offset: f64, cells: usize| -> RangeInclusive<usize> {
            let cell = |offset: f64| ((offset / self.cell) as usize).min(cells - 1);
            cell(offset - reach)..=cell(offset + reach)
        };
        let offset = at - self.bounds.origin();
        let (left, right) = span(offset.x, self.columns).into_inner();
        let row = move |row: usize| {
            let starts = &self.starts[row * self.columns..];
            self.points.get(starts[left]..starts[right + 1]).unwrap_or_default()
        };
        let rows = span(offset.y, (self.starts.len() - 1) / self.columns).flat_map(row);
        rows.filter(move |(_, point)| point.distance_squared(at) <= reach * reach)
            .map(|&(index, _)| index)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_does() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for (number, height) in [(0, 1.0), (1, 1.0), (50, 1e-9), (400, 300.0)] {
            let mut point = |margin: f64| {
                let [x, y] =
                    [500.0, height].map(|side| random.random_range(-margin..side + margin));
                Point::new(x, y)
            };
            let mut points: Vec<_> = (0..number).map(|_| point(0.0)).collect();
            points.push(Point::new(f64::NAN, 0.0));
            let grid = Grid::new(points.iter().copied(), 10.0);
            for reach in [0.0, 7.0, 40.0, 1e9].repeat(20) {
                let at = point(60.0);
                let mut found: Vec<_> = grid.near(at, reach).collect();
                found.sort_unstable();
                let plain = (0..points.len()).filter(|&index| points[index].distance(at) <= reach);
                assert_eq!(found, plain.collect::<Vec<_>>());
            }
        }
    }
}
