//! Rounds both sides of a product to bytes, so that no sum can overflow 16 bits.
//!
//! Four bytes make a word. Each run of [`RUN`] values has its own scale, at which the first halves
//! of its words, and the second halves, have a Euclidean length of at most [`MAX_LENGTH`]. By
//! Cauchy–Schwarz their products then sum to an `i16`. An outlier costs only its own run.

use std::array;

use super::{Dot, LANES, Lanes, Vectors, Wide, arch::BYTE_OFFSET, lanes::ROUNDER};

pub(super) const RUN: usize = 128;
pub(super) const RUN_WORDS: usize = RUN / 4;
/// Rounding 64 values adds at most 4, and 181² is under 2¹⁵.
const MAX_LENGTH: f32 = 176.9;
const MAX_BYTE: f32 = 126.9;
/// A tile of a product is this many rows by one panel, and lives in registers.
pub(super) const TILE_ROWS: usize = 6;

/// The right side of a product: a column in each lane.
#[derive(Clone, Default)]
pub(super) struct Panel {
    /// Words, whose bytes have [`BYTE_OFFSET`] added; and then what 1 stands for, in each run.
    memory: Vec<Lanes>,
}

impl Panel {
    pub(super) fn new(dot: Dot, values: &[Lanes]) -> Self {
        let mut panel = Self::default();
        panel.fill(dot, values);
        panel
    }

    /// Its `depth` words, and their scales.
    #[inline(always)]
    pub(super) fn parts(&self, depth: usize) -> (&[Lanes], &[Lanes]) {
        self.memory[..depth + depth.div_ceil(RUN_WORDS)].split_at(depth)
    }

    /// Keeps its memory.
    pub(super) fn fill(&mut self, dot: Dot, values: &[Lanes]) {
        self.round::<false>(dot, values, |_| {});
    }

    fn round<const IS_LEFT: bool>(
        &mut self,
        dot: Dot,
        values: &[Lanes],
        mut take_totals: impl FnMut([Lanes; 2]),
    ) {
        let depth = values.len().div_ceil(4);
        let memory = Lanes::within(&mut self.memory, 0..depth + depth.div_ceil(RUN_WORDS));
        let (words, scales) = memory.split_at_mut(depth);
        Vectors::run(
            dot,
            #[inline(always)]
            |vectors| {
                for ((run, words), slot) in
                    values.chunks(RUN).zip(words.chunks_mut(RUN_WORDS)).zip(scales)
                {
                    let (fours, rest) = run.as_chunks();
                    let mut padded = None;
                    if !rest.is_empty() {
                        padded.insert([Lanes::default(); 4])[..rest.len()].copy_from_slice(rest);
                    }
                    let run = [fours, padded.as_slice()];
                    let scale = scale::<IS_LEFT>(vectors, run);
                    let sums = pack::<IS_LEFT>(vectors, run, vectors.splat(1.0) / scale, words);
                    *slot = scale.lanes();
                    take_totals([sums[0].lanes(), sums[1].lanes()]);
                }
            },
        );
    }
}

/// It is not finite if a value is not.
#[inline(always)]
fn scale<const IS_LEFT: bool>(vectors: Vectors, run: [&[[Lanes; 4]]; 2]) -> Wide {
    const MIN_SCALE: f32 = 1e-18;
    let zero = vectors.splat(0.0);
    let (mut squares, mut largest) = ([zero; 2], zero);
    for fours in run {
        for four in fours {
            let mut pairs = [zero; 2];
            for half in 0..2 {
                let (a, b) = (vectors.load(&four[2 * half]), vectors.load(&four[2 * half + 1]));
                pairs[half] = a.mul_add(a, b * b);
                squares[half] = squares[half] + pairs[half];
                if IS_LEFT {
                    // AVX2 adds two products with bytes of up to 255, and must not saturate.
                    pairs[half] = pairs[half].max((a + b) * (a + b));
                }
            }
            largest = largest.max(pairs[0].max(pairs[1]));
        }
    }
    let by_length = squares[0].max(squares[1]) * vectors.splat(MAX_LENGTH.powi(-2));
    let scale = by_length.max(largest * vectors.splat(MAX_BYTE.powi(-2))).sqrt();
    (squares[0] + squares[1]).mul_add(zero, scale.max(vectors.splat(MIN_SCALE)))
}

/// For a left side, the bytes are signed, and it gives the totals of each half of the words.
#[inline(always)]
fn pack<const IS_LEFT: bool>(
    vectors: Vectors,
    run: [&[[Lanes; 4]]; 2],
    factor: Wide,
    words: &mut [Lanes],
) -> [Wide; 2] {
    // With 128 added no byte is negative, so none borrows from the next.
    let rounder = vectors.splat(ROUNDER + 128.0);
    let to_signed = if IS_LEFT || BYTE_OFFSET == 0 { 0x8080_8080 } else { 0 };
    // What the rounders' own bits add to a word.
    let leftover = ROUNDER.to_bits().wrapping_add(ROUNDER.to_bits() << 8);
    let (mut totals, mut words) = ([vectors.splat(0.0); 2], words.iter_mut());
    for fours in run {
        for (four, slot) in fours.iter().zip(&mut words) {
            let mut word = vectors.splat(f32::from_bits(leftover.wrapping_neg()));
            for (at, value) in four.iter().enumerate() {
                let rounded = vectors.load(value).mul_add(factor, rounder);
                word = word.add_shifted(rounded, 8 * at as u32);
                if IS_LEFT {
                    totals[at / 2] = totals[at / 2] + (rounded - rounder);
                }
            }
            *slot = word.xor(vectors.splat(f32::from_bits(to_signed))).lanes();
        }
    }
    totals
}

/// Rows of a left side, one in each lane, from which a [`Matrix`] takes those that it wants.
#[derive(Default)]
pub(super) struct Rows {
    panel: Panel,
    /// See [`TileRun::starts`].
    starts: Vec<[u32; LANES]>,
}

impl Rows {
    pub(super) fn fill(&mut self, dot: Dot, values: &[Lanes]) {
        self.starts.clear();
        self.panel.round::<true>(dot, values, |[first, second]| {
            let start = |lane: usize| dot.start([first.0[lane] as i32, second.0[lane] as i32]);
            self.starts.push(array::from_fn(start));
        });
    }
}

/// One run of each row of a tile.
#[derive(Clone, Copy, Default)]
pub(super) struct TileRun {
    pub scales: [f32; TILE_ROWS],
    /// What each sum starts at, in the processor's form.
    pub starts: [u32; TILE_ROWS],
}

/// The left side of a product, tile by tile. The last is padded with rows of zeros.
pub(super) struct Matrix {
    pub rows: usize,
    /// In words.
    pub depth: usize,
    pub words: Vec<[u32; TILE_ROWS]>,
    pub runs: Vec<TileRun>,
}

impl Matrix {
    pub(super) fn zeros(rows: usize, columns: usize) -> Self {
        let (tiles, depth) = (rows.div_ceil(TILE_ROWS), columns.div_ceil(4));
        let runs = vec![TileRun::default(); tiles * depth.div_ceil(RUN_WORDS)];
        Self { rows, depth, words: vec![[0; TILE_ROWS]; tiles * depth], runs }
    }

    /// From values in row-major order.
    pub(super) fn new(dot: Dot, values: &[f32], columns: usize) -> Self {
        let (mut matrix, mut turned) =
            (Self::zeros(values.len() / columns, columns), Lanes::zeros(columns));
        let mut rounded = Rows::default();
        for (index, rows) in values.chunks(LANES * columns).enumerate() {
            for (lane, row) in rows.chunks_exact(columns).enumerate() {
                turned.iter_mut().zip(row).for_each(|(slot, &value)| slot.0[lane] = value);
            }
            rounded.fill(dot, &turned);
            for lane in 0..rows.len() / columns {
                matrix.set(index * LANES + lane, &rounded, lane);
            }
        }
        matrix
    }

    /// The rows that a product writes.
    pub(super) fn padded_rows(&self) -> usize {
        self.rows.next_multiple_of(TILE_ROWS)
    }

    #[inline(always)]
    fn tile(&mut self, row: usize) -> (&mut [[u32; TILE_ROWS]], &mut [TileRun]) {
        let (tile, runs) = (row / TILE_ROWS, self.depth.div_ceil(RUN_WORDS));
        (&mut self.words[tile * self.depth..][..self.depth], &mut self.runs[tile * runs..][..runs])
    }

    #[inline]
    pub(super) fn set(&mut self, row: usize, from: &Rows, lane: usize) {
        let (lanes, scales) = from.panel.parts(self.depth);
        let ((words, runs), at, lane) = (self.tile(row), row % TILE_ROWS, lane % LANES);
        for (slot, word) in words.iter_mut().zip(lanes) {
            slot[at] = word.0[lane].to_bits();
        }
        for ((run, scale), starts) in runs.iter_mut().zip(scales).zip(&from.starts) {
            (run.scales[at], run.starts[at]) = (scale.0[lane], starts[lane]);
        }
    }

    /// Makes a row of exact ones.
    pub(super) fn set_ones(&mut self, dot: Dot, row: usize) {
        let ((words, runs), at) = (self.tile(row), row % TILE_ROWS);
        for (words, run) in words.chunks_mut(RUN_WORDS).zip(runs) {
            words.iter_mut().for_each(|slot| slot[at] = u32::from_ne_bytes([1; 4]));
            (run.scales[at], run.starts[at]) = (1.0, dot.start([2 * words.len() as i32; 2]));
        }
    }
}
