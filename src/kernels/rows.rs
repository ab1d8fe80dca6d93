//! One side of a product, in the numbers that the processor will multiply.

use std::borrow::Cow;

use pulp::{Simd, WithSimd};

use super::Isa;

/// Integer rows are scaled to this Euclidean length. So no value overflows an `i16` and, by
/// Cauchy–Schwarz, no sum of products an `i32`. Each token and each output channel has its own
/// scale, and an outlier costs its row a few of 15 bits.
const LENGTH: f32 = 32_700.0;

/// Rows of 32-bit words: each is an `f32`, or two 16-bit integers.
pub(super) struct Rows<'a> {
    pub isa: Isa,
    pub count: usize,
    /// Words in a row.
    pub length: usize,
    words: Cow<'a, [u32]>,
    stride: usize,
    /// What an integer stands for, in each row. Empty for floats.
    pub scales: Vec<f32>,
}

impl<'a> Rows<'a> {
    /// The first `width` of every `stride` values. Neither may be zero.
    pub(super) fn new(isa: Isa, values: &'a [f32], stride: usize, width: usize) -> Self {
        Self::new_in(Vec::new(), isa, values, stride, width)
    }

    /// With the memory of [`Self::into_memory`], which then needs no clearing.
    pub(super) fn new_in(
        mut words: Vec<u32>,
        isa: Isa,
        values: &'a [f32],
        stride: usize,
        width: usize,
    ) -> Self {
        let count = values.len().div_ceil(stride);
        if !isa.has_pairs() {
            let words = bytemuck::cast_slice(values).into();
            return Self { isa, count, length: width, words, stride, scales: Vec::new() };
        }
        let (length, mut scales) = (width.div_ceil(2), vec![0.0; count]);
        words.resize(count * length, 0);
        let integers = bytemuck::cast_slice_mut(&mut words);
        isa.run(Quantise { values, stride, width, integers, scales: &mut scales });
        Self { isa, count, length, words: words.into(), stride: length, scales }
    }

    /// For rows of the same shape.
    pub(super) fn into_memory(self) -> Vec<u32> {
        if let Cow::Owned(words) = self.words { words } else { Vec::new() }
    }

    pub(super) fn dense(isa: Isa, values: &'a [f32], width: usize) -> Self {
        Self::new(isa, values, width, width)
    }

    #[inline(always)]
    pub(super) fn words(&self, row: usize, first: usize, length: usize) -> &[u32] {
        &self.words[row * self.stride + first..][..length]
    }
}

struct Quantise<'a> {
    values: &'a [f32],
    stride: usize,
    width: usize,
    integers: &'a mut [i16],
    scales: &'a mut [f32],
}

impl WithSimd for Quantise<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // Adding this rounds to a whole number, and leaves it in the lowest bits.
        const ROUNDER: f32 = 12_582_912.0;
        let Self { values, stride, width, integers, scales } = self;
        // A few rows at a time: they stay in the cache, and none waits for its own square root.
        const ROWS: usize = 4;
        let even = width.next_multiple_of(2);
        let groups = values.chunks(ROWS * stride).zip(integers.chunks_mut(ROWS * even));
        for ((values, integers), scales) in groups.zip(scales.chunks_mut(ROWS)) {
            for (row, scale) in values.chunks(stride).zip(&mut *scales) {
                *scale = sum_of_squares(simd, &row[..width]).sqrt() / LENGTH;
            }
            let rows = values.chunks(stride).zip(integers.chunks_exact_mut(even));
            for ((row, integers), &scale) in rows.zip(&*scales) {
                let factor = if scale > 0.0 { scale.recip() } else { 0.0 };
                for (integer, value) in integers.iter_mut().zip(&row[..width]) {
                    *integer = value.mul_add(factor, ROUNDER).to_bits() as i16;
                }
            }
        }
    }
}

#[inline(always)]
fn sum_of_squares<S: Simd>(simd: S, row: &[f32]) -> f32 {
    let (vectors, rest) = S::as_simd_f32s(row);
    let (fours, others) = vectors.as_chunks::<4>();
    let mut sums = [simd.splat_f32s(0.0); 4];
    for four in fours {
        for (sum, &vector) in sums.iter_mut().zip(four) {
            *sum = simd.mul_add_e_f32s(vector, vector, *sum);
        }
    }
    let mut sum = simd.add_f32s(simd.add_f32s(sums[0], sums[1]), simd.add_f32s(sums[2], sums[3]));
    for &vector in others {
        sum = simd.mul_add_e_f32s(vector, vector, sum);
    }
    rest.iter().fold(simd.reduce_sum_f32s(sum), |sum, value| sum + value * value)
}
