//! The product of a matrix with panels. Its integer sums are the same on every processor.

use std::ptr;

use bytemuck::{cast_mut, cast_ref};
use pulp::Simd;

use super::{
    Dot, Lanes,
    arch::{Isa, prefetch},
    lanes::{Floats, PARTS, Words},
    quantise::{Matrix, Panel, RUN_WORDS, TILE_ROWS, TileRun},
};

/// How far ahead a matrix is fetched into the cache.
const PREFETCH_WORDS: usize = 48;

/// How a processor sums the products of bytes, for one vector of a panel's lanes.
pub(super) trait Sums: Copy {
    type Sum: Copy;

    /// From one of [`TileRun::starts`].
    fn start(self, word: u32) -> Self::Sum;
    fn add(self, sum: Self::Sum, left: u32, right: Words) -> Self::Sum;
    fn finish(self, sum: Self::Sum) -> Floats;
}

pub(super) struct Product<'a> {
    left: &'a Matrix,
    right: &'a [Panel],
    out: &'a mut [Lanes],
    adds: bool,
}

impl Matrix {
    /// `out` has an equal share for each panel, of at least [`Self::padded_rows`].
    pub(super) fn multiply(&self, dot: Dot, panels: &[Panel], out: &mut [Lanes]) {
        dot.multiply(Product { left: self, right: panels, out, adds: false });
    }

    /// Likewise, and adds to `out`.
    pub(super) fn multiply_onto(&self, dot: Dot, panels: &[Panel], out: &mut [Lanes]) {
        dot.multiply(Product { left: self, right: panels, out, adds: true });
    }
}

impl Product<'_> {
    /// Takes so many of a panel's vectors at a time.
    #[inline(always)]
    pub(super) fn run<S: Sums, const VECTORS: usize>(self, isa: Isa, sums: S) {
        let Self { left, right, out, adds } = self;
        let (stride, runs) = (out.len() / right.len(), left.depth.div_ceil(RUN_WORDS));
        let (mut all_words, mut all_runs) = (&left.words[..], &left.runs[..]);
        for top in (0..left.rows).step_by(TILE_ROWS) {
            let (words, tile_runs);
            (words, all_words) = all_words.split_at(left.depth);
            (tile_runs, all_runs) = all_runs.split_at(runs);
            for (index, panel) in right.iter().enumerate() {
                let out = &mut out[index * stride + top..][..TILE_ROWS];
                let (columns, scales) = panel.parts(left.depth);
                let (mut adds, mut sides) = (adds, (words, columns));
                for (run, scale) in tile_runs.iter().zip(scales) {
                    let length = sides.0.len().min(RUN_WORDS);
                    let now = (&sides.0[..length], &sides.1[..length]);
                    for first in (0..PARTS).step_by(VECTORS) {
                        let tile = sum_run::<S, VECTORS>(isa, sums, run, now, first);
                        match adds {
                            true => store::<_, _, true>(isa, sums, tile, run, scale, out, first),
                            false => store::<_, _, false>(isa, sums, tile, run, scale, out, first),
                        }
                    }
                    (adds, sides) = (true, (&sides.0[length..], &sides.1[length..]));
                }
            }
        }
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "plain indices keep the sums in registers")]
fn sum_run<S: Sums, const VECTORS: usize>(
    isa: Isa,
    sums: S,
    run: &TileRun,
    (left, right): (&[[u32; TILE_ROWS]], &[Lanes]),
    first: usize,
) -> [[S::Sum; VECTORS]; TILE_ROWS] {
    let mut tile = [[sums.start(0); VECTORS]; TILE_ROWS];
    for row in 0..TILE_ROWS {
        tile[row] = [sums.start(run.starts[row]); VECTORS];
    }
    for (left, right) in left.iter().zip(right) {
        prefetch(isa, ptr::from_ref(left).wrapping_add(PREFETCH_WORDS));
        let right: &[Words; PARTS] = cast_ref(right);
        for row in 0..TILE_ROWS {
            for at in 0..VECTORS {
                tile[row][at] = sums.add(tile[row][at], left[row], right[first + at]);
            }
        }
    }
    tile
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "plain indices keep the sums in registers")]
fn store<S: Sums, const VECTORS: usize, const ADDS: bool>(
    isa: Isa,
    sums: S,
    tile: [[S::Sum; VECTORS]; TILE_ROWS],
    run: &TileRun,
    scales: &Lanes,
    out: &mut [Lanes],
    first: usize,
) {
    let scales: &[Floats; PARTS] = cast_ref(scales);
    for row in 0..TILE_ROWS {
        let slots: &mut [Floats; PARTS] = cast_mut(&mut out[row]);
        let scale = isa.splat_f32s(run.scales[row]);
        for at in 0..VECTORS {
            let (sum, slot) = (sums.finish(tile[row][at]), &mut slots[first + at]);
            let sum = isa.mul_f32s(sum, scales[first + at]);
            *slot = match ADDS {
                true => isa.mul_add_e_f32s(sum, scale, *slot),
                false => isa.mul_f32s(sum, scale),
            };
        }
    }
}
