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
        let count = values.len().div_ceil(stride);
        if !isa.has_pairs() {
            let words = bytemuck::cast_slice(values).into();
            return Self { isa, count, length: width, words, stride, scales: Vec::new() };
        }
        let length = width.div_ceil(2);
        let (mut words, mut scales) = (vec![0; count * length], vec![0.0; count]);
        let integers = bytemuck::cast_slice_mut(&mut words);
        isa.run(Quantise { values, stride, width, integers, scales: &mut scales });
        Self { isa, count, length, words: words.into(), stride: length, scales }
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
        // Two passes, so that no row waits for its own square root.
        for (row, scale) in values.chunks(stride).zip(&mut *scales) {
            *scale = sum_of_squares(simd, &row[..width]).sqrt() / LENGTH;
        }
        let rows = values.chunks(stride).zip(integers.chunks_exact_mut(width.next_multiple_of(2)));
        for ((row, integers), &scale) in rows.zip(&*scales) {
            let factor = if scale > 0.0 { scale.recip() } else { 0.0 };
            for (integer, value) in integers.iter_mut().zip(&row[..width]) {
                *integer = value.mul_add(factor, ROUNDER).to_bits() as i16;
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
