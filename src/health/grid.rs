//! Small two-dimensional arrays, and the filters that the checks share.

use std::ops::{Index, IndexMut};

use kurbo::Point;

/// Never empty. Values are in rows, and indexed by `[x, y]`.
#[derive(Clone, Debug)]
pub(super) struct Grid<T> {
    pub width: usize,
    pub height: usize,
    pub values: Vec<T>,
}

impl<T> Index<[usize; 2]> for Grid<T> {
    type Output = T;

    fn index(&self, [x, y]: [usize; 2]) -> &T {
        &self.values[y * self.width + x]
    }
}

impl<T> IndexMut<[usize; 2]> for Grid<T> {
    fn index_mut(&mut self, [x, y]: [usize; 2]) -> &mut T {
        &mut self.values[y * self.width + x]
    }
}

impl<T: Copy> Grid<T> {
    pub(super) fn filled([width, height]: [usize; 2], value: T) -> Self {
        Self { width, height, values: vec![value; width * height] }
    }

    pub(super) fn from_fn(
        [width, height]: [usize; 2],
        mut value: impl FnMut([usize; 2]) -> T,
    ) -> Self {
        let mut values = Vec::with_capacity(width * height);
        for y in 0..height {
            values.extend((0..width).map(|x| value([x, y])));
        }
        Self { width, height, values }
    }

    pub(super) fn size(&self) -> [usize; 2] {
        [self.width, self.height]
    }

    pub(super) fn row(&self, y: usize) -> &[T] {
        &self.values[y * self.width..][..self.width]
    }

    pub(super) fn positions(&self) -> impl Iterator<Item = [usize; 2]> + use<T> {
        let width = self.width;
        (0..self.height).flat_map(move |y| (0..width).map(move |x| [x, y]))
    }

    pub(super) fn map<U>(&self, function: impl Fn(T) -> U) -> Grid<U> {
        let values = self.values.iter().map(|&value| function(value)).collect();
        Grid { width: self.width, height: self.height, values }
    }

    pub(super) fn zip<U: Copy, V>(&self, other: &Grid<U>, function: impl Fn(T, U) -> V) -> Grid<V> {
        let values = self.values.iter().zip(&other.values).map(|(&a, &b)| function(a, b)).collect();
        Grid { width: self.width, height: self.height, values }
    }

    /// The centre of a cell, in fractions of the sides.
    pub(super) fn centre(&self, [x, y]: [usize; 2]) -> Point {
        Point::new((x as f64 + 0.5) / self.width as f64, (y as f64 + 0.5) / self.height as f64)
    }

    /// The value at a point in fractions of the sides, if that is on the grid.
    pub(super) fn at(&self, point: Point) -> Option<T> {
        Some(self[self.cell_at(point)?])
    }

    pub(super) fn cell_at(&self, point: Point) -> Option<[usize; 2]> {
        let cell = |share: f64, side: usize| {
            (0.0..=1.0).contains(&share).then(|| ((share * side as f64) as usize).min(side - 1))
        };
        Some([cell(point.x, self.width)?, cell(point.y, self.height)?])
    }
}

impl Grid<f32> {
    /// The mean of each square of `side` values. What is left over at the edges is dropped.
    pub(super) fn shrunk(&self, side: usize) -> Self {
        let [across, down] = self.size().map(|length| side.min(length));
        let mut shrunk = Self::filled([self.width / across, self.height / down], 0.0);
        let mut sums = vec![0.0; self.width];
        for (y, row) in shrunk.values.chunks_mut(self.width / across).enumerate() {
            sums.fill(0.0);
            for line in y * down..(y + 1) * down {
                sums.iter_mut().zip(self.row(line)).for_each(|(sum, value)| *sum += value);
            }
            for (mean, sums) in row.iter_mut().zip(sums.chunks_exact(across)) {
                *mean = sums.iter().sum::<f32>() / (across * down) as f32;
            }
        }
        shrunk
    }

    /// The mean over a square that reaches `radius` to each side. Edge values are repeated.
    pub(super) fn blurred(&self, radius: usize) -> Self {
        let weight = ((2 * radius + 1) as f32).powi(-2);
        let mut blurred = Self::filled(self.size(), 0.0);
        let mut sums = vec![0.0; self.width + 2 * radius];
        for (y, row) in blurred.values.chunks_mut(self.width).enumerate() {
            sums.fill(0.0);
            for line in y..=y + 2 * radius {
                let line = self.row(line.saturating_sub(radius).min(self.height - 1));
                sums[radius..].iter_mut().zip(line).for_each(|(sum, value)| *sum += value);
            }
            let (first, last) = (sums[radius], sums[radius + self.width - 1]);
            sums[..radius].fill(first);
            sums[radius + self.width..].fill(last);
            for offset in 0..=2 * radius {
                row.iter_mut().zip(&sums[offset..]).for_each(|(mean, sum)| *mean += weight * sum);
            }
        }
        blurred
    }

    /// Central differences along x and along y.
    pub(super) fn gradients(&self) -> [Self; 2] {
        self.along_axes(|before, _, after| 0.5 * (after - before))
    }

    /// Second differences along x and along y.
    pub(super) fn curvatures(&self) -> [Self; 2] {
        self.along_axes(|before, value, after| before + after - 2.0 * value)
    }

    /// A function of each value and its two neighbours. It is 0 on the border.
    fn along_axes(&self, function: impl Fn(f32, f32, f32) -> f32) -> [Self; 2] {
        [1, self.width].map(|stride| {
            let mut result = Self::filled(self.size(), 0.0);
            for y in (1..self.height - 1).filter(|_| self.width > 2) {
                let (start, length) = (y * self.width + 1, self.width - 2);
                let [before, values, after] = [start - stride, start, start + stride]
                    .map(|start| &self.values[start..][..length]);
                for (x, out) in result.values[start..][..length].iter_mut().enumerate() {
                    *out = function(before[x], values[x], after[x]);
                }
            }
            result
        })
    }

    /// Bilinear, at a position in cells whose centres are at halves. Edge values are repeated.
    pub(super) fn sample(&self, x: f32, y: f32) -> f32 {
        let neighbours = |at: f32, side: usize| {
            let at = (at - 0.5).max(0.0);
            let first = (at as u32 as usize).min(side - 1);
            (first, (first + 1).min(side - 1), (at - first as f32).min(1.0))
        };
        let ((left, right, across), (top, bottom, down)) =
            (neighbours(x, self.width), neighbours(y, self.height));
        let row = |y| self[[left, y]] + across * (self[[right, y]] - self[[left, y]]);
        row(top) + down * (row(bottom) - row(top))
    }
}

impl Grid<bool> {
    pub(super) fn count(&self) -> usize {
        self.values.iter().filter(|&&is_set| is_set).count()
    }

    pub(super) fn share(&self) -> f32 {
        self.count() as f32 / self.values.len() as f32
    }

    /// The share that is set within `radius` of each cell.
    pub(super) fn density(&self, radius: usize) -> Grid<f32> {
        self.map(f32::from).blurred(radius)
    }

    pub(super) fn dilated(&self, radius: usize) -> Self {
        self.density(radius).map(|share| share > 0.0)
    }

    pub(super) fn eroded(&self, radius: usize) -> Self {
        self.map(|is_set| !is_set).dilated(radius).map(|is_near_gap| !is_near_gap)
    }

    /// Only the groups of touching cells that `keep` accepts.
    pub(super) fn regions_where(&self, keep: impl Fn(&[[usize; 2]]) -> bool) -> Self {
        let (mut unvisited, mut kept) = (self.clone(), Self::filled(self.size(), false));
        for start in self.positions() {
            if !std::mem::take(&mut unvisited[start]) {
                continue;
            }
            let (mut region, mut next) = (vec![start], 0);
            while let Some(&[x, y]) = region.get(next) {
                for at @ [x, y] in
                    [[x.wrapping_sub(1), y], [x + 1, y], [x, y.wrapping_sub(1)], [x, y + 1]]
                {
                    if x < self.width && y < self.height && std::mem::take(&mut unvisited[at]) {
                        region.push(at);
                    }
                }
                next += 1;
            }
            if keep(&region) {
                region.iter().for_each(|&at| kept[at] = true);
            }
        }
        kept
    }
}

/// The value that `share` of `values` lie below, or 0 if there are none.
pub(super) fn quantile(values: impl IntoIterator<Item = f32>, share: f32) -> f32 {
    let mut values: Vec<_> = values.into_iter().collect();
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.select_nth_unstable_by((share * last as f32).round() as usize, f32::total_cmp).1
}
