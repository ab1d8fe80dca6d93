//! Matrix products on one thread, against a right-hand side that is packed once.

use std::cell::RefCell;

use pulp::{Simd, WithSimd};

use super::{
    Isa,
    isa::{Arithmetic, WithArithmetic},
    rows::Rows,
};

/// A tile of the result is this many rows by one panel, and lives in registers.
pub(super) const TILE_ROWS: usize = 6;
/// How many words of the shared dimension one pass covers, so that a tile's rows stay in the
/// nearest cache while the panels go by.
const DEPTH_BLOCK: usize = 384;
/// Words of the panels that each tile meets in turn, which stay in the second cache.
const GROUP_WORDS: usize = 49_152;
const UNROLLED: usize = 4;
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
    /// The distance from one row to the next.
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
        thread_local!(static TILE: RefCell<Tile> = const { RefCell::new(Tile::EMPTY) });
        TILE.with_borrow_mut(|tile| {
            self.isa.multiply(Product { right: self, left, first, target, tile });
        });
    }
}

struct Product<'a> {
    right: &'a Packed,
    left: &'a Rows<'a>,
    first: usize,
    target: Target<'a>,
    tile: &'a mut Tile,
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
        let Self { right, left, first, target: Target { values, stride, adds }, tile } = self;
        let (panel_rows, _) = S::as_simd_u32s(&right.words[right.start..]).0.as_chunks::<VECTORS>();
        let (scales, _) = S::as_simd_f32s(&right.scales).0.as_chunks::<VECTORS>();
        let width = VECTORS * S::F32_LANES;
        for from in (0..right.depth).step_by(DEPTH_BLOCK) {
            let (length, adds) = (DEPTH_BLOCK.min(right.depth - from), adds || from > 0);
            let group = GROUP_WORDS / (length * width);
            for start in (0..scales.len()).step_by(group) {
                for top in (0..left.count).step_by(TILE_ROWS) {
                    tile.fill(left, top, first + from, length);
                    for index in start..scales.len().min(start + group) {
                        let panel = &panel_rows[index * right.depth + from..][..length];
                        let sums = tile.times(simd, arithmetic, panel, &scales[index]);
                        let corner = &mut values[top * stride + index * width..];
                        let (rows, columns) = (left.count - top, right.columns - index * width);
                        // The first case has fixed sizes, so that the sums stay in registers.
                        if rows >= TILE_ROWS && columns >= width {
                            for (row, &sums) in sums.iter().enumerate() {
                                store(simd, &mut corner[row * stride..][..width], sums, adds);
                            }
                        } else {
                            for (row, &sums) in sums.iter().enumerate().take(rows) {
                                let slots = &mut corner[row * stride..][..width.min(columns)];
                                store(simd, slots, sums, adds);
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Rows of the left side. They are copied, since one pointer then serves them all.
struct Tile {
    words: [[u32; DEPTH_BLOCK]; TILE_ROWS],
    scales: [f32; TILE_ROWS],
}

impl Tile {
    const EMPTY: Self = Self { words: [[0; DEPTH_BLOCK]; TILE_ROWS], scales: [1.0; TILE_ROWS] };

    /// A short last tile keeps rows from before, whose sums are dropped.
    #[inline(always)]
    fn fill(&mut self, left: &Rows, top: usize, first: usize, length: usize) {
        for (at, row) in (top..left.count).take(TILE_ROWS).enumerate() {
            self.words[at][..length].copy_from_slice(left.words(row, first, length));
            self.scales[at] = left.scales.get(row).copied().unwrap_or(1.0);
        }
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "plain indices keep the sums in registers")]
    fn times<S: Simd, A: Arithmetic<S>, const VECTORS: usize>(
        &self,
        simd: S,
        arithmetic: A,
        panel: &[[S::u32s; VECTORS]],
        scales: &[S::f32s; VECTORS],
    ) -> [[S::f32s; VECTORS]; TILE_ROWS] {
        let mut sums = [[simd.splat_u32s(0); VECTORS]; TILE_ROWS];
        // The float loop is unrolled, since loop overhead matters on a hyperthreaded core. Unrolling
        // the integer loop or a wide tile makes the compiler regroup the sums and spill registers.
        let panel = &panel[..panel.len().min(DEPTH_BLOCK)];
        let (turns, rest) =
            if A::PAIRS || VECTORS > 2 { (&[][..], panel) } else { panel.as_chunks::<UNROLLED>() };
        for (turn, rights) in turns.iter().enumerate() {
            for (at, right) in rights.iter().enumerate() {
                self.add_word(simd, arithmetic, turn * UNROLLED + at, right, &mut sums);
            }
        }
        for (index, right) in rest.iter().enumerate() {
            self.add_word(simd, arithmetic, turns.len() * UNROLLED + index, right, &mut sums);
        }
        let mut floats = [[simd.splat_f32s(0.0); VECTORS]; TILE_ROWS];
        for row in 0..TILE_ROWS {
            for vector in 0..VECTORS {
                let sum = arithmetic.to_floats(sums[row][vector]);
                let scale = simd.mul_f32s(scales[vector], simd.splat_f32s(self.scales[row]));
                floats[row][vector] = if A::PAIRS { simd.mul_f32s(sum, scale) } else { sum };
            }
        }
        floats
    }

    #[inline(always)]
    fn add_word<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        arithmetic: impl Arithmetic<S>,
        index: usize,
        right: &[S::u32s; VECTORS],
        sums: &mut [[S::u32s; VECTORS]; TILE_ROWS],
    ) {
        // Written out: were it a loop that the compiler kept, the sums would live in memory.
        let [a, b, c, d, e, f] = sums;
        add_row(arithmetic, simd.splat_u32s(self.words[0][index]), right, a);
        add_row(arithmetic, simd.splat_u32s(self.words[1][index]), right, b);
        add_row(arithmetic, simd.splat_u32s(self.words[2][index]), right, c);
        add_row(arithmetic, simd.splat_u32s(self.words[3][index]), right, d);
        add_row(arithmetic, simd.splat_u32s(self.words[4][index]), right, e);
        add_row(arithmetic, simd.splat_u32s(self.words[5][index]), right, f);
    }
}

#[inline(always)]
fn add_row<S: Simd, const VECTORS: usize>(
    arithmetic: impl Arithmetic<S>,
    word: S::u32s,
    right: &[S::u32s; VECTORS],
    sums: &mut [S::u32s; VECTORS],
) {
    for vector in 0..VECTORS {
        sums[vector] = arithmetic.multiply_add(word, right[vector], sums[vector]);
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
