//! Matrix products on one thread, against a right-hand side that is packed once.

use pulp::{Simd, WithSimd};

use super::Isa;

/// A tile of the result is this many rows by one panel, and lives in registers.
pub(super) const TILE_ROWS: usize = 6;
/// How much of the shared dimension one pass covers, so that a panel stays in the cache.
const DEPTH_BLOCK: usize = 384;
const CACHE_LINE_BYTES: usize = 64;

const fn panel_vectors<S: Simd>() -> usize {
    if S::REGISTER_COUNT >= 32 { 4 } else { 2 }
}

struct PanelWidth;

impl WithSimd for PanelWidth {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        panel_vectors::<S>() * S::F32_LANES
    }
}

/// A `depth` × `columns` matrix as panels of adjacent columns, the last one padded with zeros.
pub(super) struct Packed {
    isa: Isa,
    depth: usize,
    columns: usize,
    values: Vec<f32>,
    /// Where the first panel begins: on a cache line, since split loads cost double.
    start: usize,
}

impl Packed {
    /// `value` takes a row and a column. Neither size may be zero.
    pub(super) fn new(
        isa: Isa,
        depth: usize,
        columns: usize,
        value: impl Fn(usize, usize) -> f32,
    ) -> Self {
        let width = isa.run(PanelWidth);
        let length = depth * columns.next_multiple_of(width);
        let mut values = vec![0.0; length + CACHE_LINE_BYTES / size_of::<f32>()];
        let start = values.as_ptr().addr().wrapping_neg() % CACHE_LINE_BYTES / size_of::<f32>();
        let panels = values[start..][..length].chunks_exact_mut(depth * width);
        for (panel, first) in panels.zip((0..columns).step_by(width)) {
            for (row, slots) in panel.chunks_exact_mut(width).enumerate() {
                for (slot, column) in slots.iter_mut().zip(first..columns) {
                    *slot = value(row, column);
                }
            }
        }
        Self { isa, depth, columns, values, start }
    }

    pub(super) fn isa(&self) -> Isa {
        self.isa
    }

    pub(super) fn depth(&self) -> usize {
        self.depth
    }

    pub(super) fn columns(&self) -> usize {
        self.columns
    }

    /// Adds `left × self` to `out`, which is dense. The rows of `left` start `stride` apart.
    pub(super) fn add_product(&self, left: &[f32], stride: usize, out: &mut [f32]) {
        self.isa.run(Product { right: self, left, stride, out });
    }
}

struct Product<'a> {
    right: &'a Packed,
    left: &'a [f32],
    stride: usize,
    out: &'a mut [f32],
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match panel_vectors::<S>() {
            4 => self.run::<S, 4>(simd),
            _ => self.run::<S, 2>(simd),
        }
    }
}

impl Product<'_> {
    #[inline(always)]
    fn run<S: Simd, const VECTORS: usize>(self, simd: S) {
        let &Packed { depth, columns, start, .. } = self.right;
        let (vectors, _) = S::as_simd_f32s(&self.right.values[start..]);
        let (panel_rows, _) = vectors.as_chunks::<VECTORS>();
        let width = VECTORS * S::F32_LANES;
        let rows = self.out.len() / columns;
        for from in (0..depth).step_by(DEPTH_BLOCK) {
            let length = DEPTH_BLOCK.min(depth - from);
            for first_column in (0..columns).step_by(width) {
                let panel = &panel_rows[first_column / width * depth + from..][..length];
                for (tile, out) in self.out.chunks_mut(TILE_ROWS * columns).enumerate() {
                    let mut left: [&[f32]; TILE_ROWS] = [&[]; TILE_ROWS];
                    for (offset, slot) in left.iter_mut().enumerate() {
                        // A short last tile repeats its last row, and drops the surplus sums.
                        let row = (tile * TILE_ROWS + offset).min(rows - 1);
                        *slot = &self.left[row * self.stride + from..][..length];
                    }
                    let sums = tile_product(simd, left, panel);
                    for (row, sums) in out.chunks_exact_mut(columns).zip(&sums) {
                        accumulate(simd, &mut row[first_column..], sums);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn tile_product<S: Simd, const VECTORS: usize>(
    simd: S,
    left: [&[f32]; TILE_ROWS],
    panel: &[[S::f32s; VECTORS]],
) -> [[S::f32s; VECTORS]; TILE_ROWS] {
    let mut sums = [[simd.splat_f32s(0.0); VECTORS]; TILE_ROWS];
    for (index, right) in panel.iter().enumerate() {
        for row in 0..TILE_ROWS {
            let factor = simd.splat_f32s(left[row][index]);
            for vector in 0..VECTORS {
                sums[row][vector] = simd.mul_add_e_f32s(factor, right[vector], sums[row][vector]);
            }
        }
    }
    sums
}

/// Adds as much of `sums` as fits to the start of `row`.
#[inline(always)]
fn accumulate<S: Simd, const VECTORS: usize>(simd: S, row: &mut [f32], sums: &[S::f32s; VECTORS]) {
    let (whole, rest) = S::as_mut_simd_f32s(row);
    for (slot, &sum) in whole.iter_mut().zip(sums) {
        *slot = simd.add_f32s(*slot, sum);
    }
    if let Some(&sum) = sums.get(whole.len()) {
        let total = simd.add_f32s(simd.partial_load_f32s(rest), sum);
        simd.partial_store_f32s(rest, total);
    }
}
