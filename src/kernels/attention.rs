//! Multi-head attention that never holds the whole matrix of scores.

use candle_core::{Device, Result, Tensor, bail};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::{Backend, Isa, gemm::Packed, math::exp, rows_per_task, with_values};

/// Keys that the CPU takes at a time, so that a task's scores stay in the cache.
const KEY_BLOCK: usize = 256;
/// Scores that the plain form holds at a time.
const PLAIN_SCORES: usize = 1 << 26;

/// softmax(QKᵀ/√d)V for (tokens, width) inputs, each head being `head_width` adjacent channels.
pub(crate) fn attention(
    backend: Backend,
    [queries, keys, values]: [&Tensor; 3],
    head_width: usize,
) -> Result<Tensor> {
    let (rows, width) = queries.dims2()?;
    let splits = keys.elem_count() > 0 && width.is_multiple_of(head_width);
    if !splits || keys.dims2()?.1 != width || keys.dims() != values.dims() {
        let shapes = [queries, keys, values].map(Tensor::dims);
        bail!("attention in heads of {head_width} was given {shapes:?}");
    }
    let Backend::Cpu(isa) = backend else {
        return plain([queries, keys, values], head_width);
    };
    let heads = with_values(keys, |keys| {
        with_values(values, |values| {
            let firsts = (0..width).into_par_iter().step_by(head_width);
            let head = |first| Head::new(isa, &keys[first..], &values[first..], width, head_width);
            Ok(firsts.map(head).collect::<Vec<_>>())
        })
    })?;
    let mut out = vec![0.0; rows * width];
    let task = rows_per_task(rows) * width;
    with_values(queries, |queries| {
        let tasks = queries.par_chunks(task).zip(out.par_chunks_mut(task));
        tasks.for_each_init(Scratch::default, |scratch, (queries, out)| {
            for (head, first) in heads.iter().zip((0..).step_by(head_width)) {
                head.attend(&queries[first..], &mut out[first..], scratch);
            }
        });
        Ok(())
    })?;
    Tensor::from_vec(out, (rows, width), &Device::Cpu)
}

fn plain(inputs: [&Tensor; 3], head_width: usize) -> Result<Tensor> {
    let (rows, width) = inputs[0].dims2()?;
    let heads = width / head_width;
    let [queries, keys, values] =
        inputs.map(|x| x.reshape(((), heads, head_width))?.transpose(0, 1)?.contiguous());
    let (queries, keys, values) = ((queries? / (head_width as f64).sqrt())?, keys?, values?);
    let step = (PLAIN_SCORES / (heads * keys.dim(1)?)).max(1);
    let parts = (0..rows).step_by(step).map(|first| {
        let queries = queries.narrow(1, first, step.min(rows - first))?.contiguous()?;
        candle_nn::ops::softmax_last_dim(&queries.matmul(&keys.t()?)?)?.matmul(&values)
    });
    let mixed = Tensor::cat(&parts.collect::<Result<Vec<_>>>()?, 1)?;
    mixed.transpose(0, 1)?.reshape((rows, width))
}

/// One head's scaled, transposed keys and its values, in blocks of `KEY_BLOCK` tokens.
struct Head {
    blocks: Vec<(Packed, Packed)>,
    /// From one token to the next, in every slice that a head is given.
    stride: usize,
    width: usize,
}

#[derive(Default)]
struct Scratch {
    scores: Vec<f32>,
    mixed: Vec<f32>,
    totals: Vec<Total>,
}

/// A query's softmax so far: its highest score, and the sum of the weights relative to that.
#[derive(Clone, Copy)]
struct Total {
    highest: f32,
    weight: f32,
}

impl Head {
    fn new(isa: Isa, keys: &[f32], values: &[f32], stride: usize, width: usize) -> Self {
        let scale = (width as f32).sqrt().recip();
        let blocks = keys.chunks(KEY_BLOCK * stride).zip(values.chunks(KEY_BLOCK * stride));
        let blocks = blocks.map(|(keys, values)| {
            let tokens = keys.len().div_ceil(stride);
            (
                Packed::new(isa, width, tokens, |at, token| keys[token * stride + at] * scale),
                Packed::new(isa, tokens, width, |token, at| values[token * stride + at]),
            )
        });
        Self { blocks: blocks.collect(), stride, width }
    }

    fn attend(&self, queries: &[f32], out: &mut [f32], scratch: &mut Scratch) {
        let rows = queries.len().div_ceil(self.stride);
        let Scratch { scores, mixed, totals } = scratch;
        refill(mixed, rows * self.width, 0.0);
        refill(totals, rows, Total { highest: f32::MIN, weight: 0.0 });
        for (keys, values) in &self.blocks {
            refill(scores, rows * keys.columns(), 0.0);
            keys.add_product(queries, self.stride, scores);
            keys.isa().run(Weigh { scores, mixed, totals });
            values.add_product(scores, keys.columns(), mixed);
        }
        let results = mixed.chunks_exact(self.width).zip(totals);
        for (out, (mixed, total)) in out.chunks_mut(self.stride).zip(results) {
            let share = total.weight.recip();
            for (slot, value) in out.iter_mut().zip(mixed) {
                *slot = value * share;
            }
        }
    }
}

fn refill<T: Copy>(buffer: &mut Vec<T>, length: usize, value: T) {
    buffer.clear();
    buffer.resize(length, value);
}

/// Turns a block's scores into weights, and brings what was mixed so far to their scale.
struct Weigh<'a> {
    scores: &'a mut [f32],
    mixed: &'a mut [f32],
    totals: &'a mut [Total],
}

impl WithSimd for Weigh<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let rows = self.totals.len();
        let (keys, width) = (self.scores.len() / rows, self.mixed.len() / rows);
        let pairs = self.scores.chunks_exact_mut(keys).zip(self.mixed.chunks_exact_mut(width));
        for ((scores, mixed), total) in pairs.zip(self.totals) {
            let (whole, rest) = S::as_mut_simd_f32s(scores);
            let mut highest = simd.splat_f32s(total.highest);
            for &vector in whole.iter() {
                highest = simd.max_f32s(highest, vector);
            }
            let highest = rest.iter().copied().fold(simd.reduce_max_f32s(highest), f32::max);
            if highest > total.highest {
                let fade = (total.highest - highest).max(-60.0).exp();
                *total = Total { highest, weight: total.weight * fade };
                for value in mixed {
                    *value *= fade;
                }
            }

            let (highest, mut sum) = (simd.splat_f32s(highest), simd.splat_f32s(0.0));
            for vector in whole {
                *vector = exp(simd, simd.sub_f32s(*vector, highest));
                sum = simd.add_f32s(sum, *vector);
            }
            if !rest.is_empty() {
                let last = exp(simd, simd.sub_f32s(simd.partial_load_f32s(rest), highest));
                simd.partial_store_f32s(rest, last);
                sum = simd.add_f32s(sum, simd.partial_load_f32s(rest));
            }
            total.weight += simd.reduce_sum_f32s(sum);
        }
    }
}
