//! Matrix products on one thread, against a right-hand side that is packed once.

use pulp::{Simd, WithSimd};

use super::{
    Isa,
    isa::{Arithmetic, WithArithmetic},
    rows::Rows,
};

/// A tile of the result is this many rows by one panel, and lives in registers.
pub(super) const TILE_ROWS: usize = 6;
/// How many words of the shared dimension one pass covers, so that a panel stays in the cache.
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

/// A matrix as panels of adjacent columns, the last one padded with zeros.
pub(super) struct Packed {
    pub isa: Isa,
    /// In words.
    pub depth: usize,
    pub columns: usize,
    words: Vec<u32>,
    /// Where the first panel begins: on a cache line, since split loads cost double.
    start: usize,
    /// Each column's, as in [`Rows`], and padded like the panels.
    scales: Vec<f32>,
}

/// Where a product goes.
pub(super) struct Target<'a> {
    pub values: &'a mut [f32],
    /// From one row to the next.
    pub stride: usize,
    /// Whether the product is added to the values, or replaces them.
    pub adds: bool,
}

impl Packed {
    /// The matrix whose columns are the rows given.
    pub(super) fn new(columns: Rows) -> Self {
        let (isa, depth, count) = (columns.isa, columns.length, columns.count);
        let width = isa.run(PanelWidth);
        let padded = count.next_multiple_of(width);
        let mut words = vec![0; depth * padded + CACHE_LINE_BYTES / size_of::<u32>()];
        let start = words.as_ptr().addr().wrapping_neg() % CACHE_LINE_BYTES / size_of::<u32>();
        for column in 0..count {
            let slots = &mut words[start + column / width * depth * width + column % width..];
            for (slot, &word) in
                slots.iter_mut().step_by(width).zip(columns.words(column, 0, depth))
            {
                *slot = word;
            }
        }
        let mut scales = columns.scales;
        scales.resize(padded, 0.0);
        Self { isa, depth, columns: count, words, start, scales }
    }

    /// `left × self`, where each row of `left` is read from its word `first` on.
    pub(super) fn multiply(&self, left: &Rows, first: usize, target: Target) {
        self.isa.multiply(Product { right: self, left, first, target });
    }
}

struct Product<'a> {
    right: &'a Packed,
    left: &'a Rows<'a>,
    first: usize,
    target: Target<'a>,
}

impl WithArithmetic for Product<'_> {
    #[inline(always)]
    fn with_arithmetic<S: Simd, A: Arithmetic<S>>(self, simd: S, arithmetic: A) {
        if const { panel_vectors::<S>() == 4 } {
            self.run::<S, A, 4>(simd, arithmetic);
        } else {
            self.run::<S, A, 2>(simd, arithmetic);
        }
    }
}

impl Product<'_> {
    #[inline(always)]
    fn run<S: Simd, A: Arithmetic<S>, const VECTORS: usize>(self, simd: S, arithmetic: A) {
        let Self { right, left, first, target: Target { values, stride, adds } } = self;
        let (panel_rows, _) = S::as_simd_u32s(&right.words[right.start..]).0.as_chunks::<VECTORS>();
        let (panel_scales, _) = S::as_simd_f32s(&right.scales).0.as_chunks::<VECTORS>();
        let width = VECTORS * S::F32_LANES;
        for from in (0..right.depth).step_by(DEPTH_BLOCK) {
            let (length, adds) = (DEPTH_BLOCK.min(right.depth - from), adds || from > 0);
            for (index, scales) in panel_scales.iter().enumerate() {
                let panel = &panel_rows[index * right.depth + from..][..length];
                let columns = width.min(right.columns - index * width);
                for top in (0..left.count).step_by(TILE_ROWS) {
                    let mut words: [&[u32]; TILE_ROWS] = [&[]; TILE_ROWS];
                    for (row, slot) in (top..).zip(&mut words) {
                        // A short last tile repeats its last row, and drops the surplus sums.
                        *slot = left.words(row.min(left.count - 1), first + from, length);
                    }
                    let sums = tile_product(simd, arithmetic, words, panel);
                    for (row, sums) in (top..left.count).zip(&sums) {
                        let mut floats = [simd.splat_f32s(0.0); VECTORS];
                        for ((slot, &sum), &scale) in floats.iter_mut().zip(sums).zip(scales) {
                            *slot = arithmetic.to_floats(sum);
                            if A::PAIRS {
                                let scale = simd.mul_f32s(scale, simd.splat_f32s(left.scales[row]));
                                *slot = simd.mul_f32s(*slot, scale);
                            }
                        }
                        let slots = &mut values[row * stride + index * width..][..columns];
                        store(simd, slots, floats, adds);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn tile_product<S: Simd, const VECTORS: usize>(
    simd: S,
    arithmetic: impl Arithmetic<S>,
    left: [&[u32]; TILE_ROWS],
    panel: &[[S::u32s; VECTORS]],
) -> [[S::u32s; VECTORS]; TILE_ROWS] {
    let mut sums = [[simd.splat_u32s(0); VECTORS]; TILE_ROWS];
    // Four words a turn, or the loop's own instructions would hold the multipliers up.
    let (fours, rest) = panel.as_chunks::<4>();
    let mut left_fours: [&[[u32; 4]]; TILE_ROWS] = [&[]; TILE_ROWS];
    for (slot, words) in left_fours.iter_mut().zip(left) {
        *slot = &words.as_chunks().0[..fours.len()];
    }
    for index in 0..fours.len() {
        for (at, right) in fours[index].iter().enumerate() {
            for (sums, words) in sums.iter_mut().zip(left_fours) {
                add_word(arithmetic, simd.splat_u32s(words[index][at]), right, sums);
            }
        }
    }
    for (index, right) in (4 * fours.len()..).zip(rest) {
        for (sums, words) in sums.iter_mut().zip(left) {
            add_word(arithmetic, simd.splat_u32s(words[index]), right, sums);
        }
    }
    sums
}

#[inline(always)]
fn add_word<S: Simd, const VECTORS: usize>(
    arithmetic: impl Arithmetic<S>,
    word: S::u32s,
    right: &[S::u32s; VECTORS],
    sums: &mut [S::u32s; VECTORS],
) {
    for (sum, &right) in sums.iter_mut().zip(right) {
        *sum = arithmetic.multiply_add(word, right, *sum);
    }
}

/// As much of `sums` as fits in `slots`.
#[inline(always)]
fn store<S: Simd, const VECTORS: usize>(
    simd: S,
    slots: &mut [f32],
    sums: [S::f32s; VECTORS],
    adds: bool,
) {
    if let Ok(whole) = <&mut [_; VECTORS]>::try_from(S::as_mut_simd_f32s(slots).0) {
        for (slot, sum) in whole.iter_mut().zip(sums) {
            *slot = if adds { simd.add_f32s(*slot, sum) } else { sum };
        }
    } else {
        for (slot, sum) in slots.iter_mut().zip(bytemuck::cast_slice::<_, f32>(&sums)) {
            *slot = if adds { *slot + sum } else { *sum };
        }
    }
}
