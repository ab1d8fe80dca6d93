//! Multi-head attention that never holds the whole matrix of scores.

use candle_core::{Device, Result, Tensor, bail};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::{
    Backend, Isa, Windows,
    gemm::{Packed, Target},
    math::exp2,
    rows::Rows,
    tasks::in_tasks,
    windows::indices,
    with_values,
};

/// Queries that the CPU takes at a time, so that their scores stay in the cache.
const TASK_QUERIES: usize = 48;

/// softmax(QKᵀ/√d)V for (tokens, width) inputs, each head being `head_width` adjacent channels.
/// Without `windows`, every query sees every key.
#[cfg_attr(feature = "cuda", allow(unsafe_code))]
pub(crate) fn attention(
    backend: Backend,
    [queries, keys, values]: [&Tensor; 3],
    head_width: usize,
    windows: Option<&Windows>,
) -> Result<Tensor> {
    let (rows, width) = queries.dims2()?;
    let whole = Windows::whole(rows, keys.dim(0)?);
    let windows = windows.unwrap_or(&whole);
    let splits = keys.elem_count() > 0 && width.is_multiple_of(head_width);
    let fits = keys.dims2()?.1 == width && keys.dims() == values.dims();
    let inputs = [queries, keys, values];
    if !(splits && fits && windows.fit(rows, keys.dim(0)?)) {
        bail!("attention in heads of {head_width} was given {:?}", inputs.map(Tensor::dims));
    }
    let isa = match backend {
        Backend::Reference => return reference(inputs, head_width, windows),
        Backend::Cpu(isa) | Backend::Bytes(isa, _) => isa,
        #[cfg(feature = "cuda")]
        Backend::Cuda(arithmetic) => {
            // SAFETY: the shapes and the windows have just been checked.
            return unsafe { super::cuda::attention(arithmetic, inputs, head_width, windows) };
        }
    };
    let heads = Heads { isa, stride: width, width: head_width };
    let blocks: Vec<_> = with_values(keys, |keys| {
        with_values(values, |values| {
            let spans = windows.blocks.par_iter().map(|run| run.start * width..run.end * width);
            Ok(spans.map(|span| heads.pack(&keys[span.clone()], &values[span])).collect())
        })
    })?;

    let out = with_values(queries, |queries| {
        let tasks = windows.windows.iter().flat_map(|window| {
            let queries = &queries[window.queries.start * width..window.queries.end * width];
            queries
                .chunks(TASK_QUERIES * width)
                .map(move |queries| ((window, queries), queries.len()))
        });
        in_tasks(tasks, |(window, queries), out| {
            let seen: Vec<_> = window.blocks.iter().map(|&block| &blocks[block][..]).collect();
            heads.attend(queries, &seen, out);
            Ok(())
        })
    })?;
    Tensor::from_vec(out, (rows, width), &Device::Cpu)
}

fn reference(
    [queries, keys, values]: [&Tensor; 3],
    head_width: usize,
    windows: &Windows,
) -> Result<Tensor> {
    let heads = |x: &Tensor, tokens: &Tensor| {
        let x = x.contiguous()?.index_select(tokens, 0)?;
        x.reshape((tokens.dim(0)?, (), head_width))?.transpose(0, 1)?.contiguous()
    };
    let mixed = windows.windows.iter().map(|window| {
        let seen = window.blocks.iter().flat_map(|&block| windows.blocks[block].clone());
        let seen = indices(seen, keys.device())?;
        let queries = heads(queries, &indices(window.queries.clone(), keys.device())?)?;
        let scores = (queries / (head_width as f64).sqrt())?.matmul(&heads(keys, &seen)?.t()?)?;
        let mixed = candle_nn::ops::softmax_last_dim(&scores)?.matmul(&heads(values, &seen)?)?;
        mixed.transpose(0, 1)?.flatten_from(1)
    });
    Tensor::cat(&mixed.collect::<Result<Vec<_>>>()?, 0)
}

struct Heads {
    isa: Isa,
    /// The distance from one token to the next.
    stride: usize,
    width: usize,
}

/// One head's share of a block of tokens.
struct Block {
    keys: Packed,
    values: Packed,
}

impl Heads {
    fn pack(&self, keys: &[f32], values: &[f32]) -> Vec<Block> {
        let tokens = keys.len() / self.stride;
        let head = |first: usize| {
            let mut channels = vec![0.0; self.width * tokens];
            for (token, values) in values[first..].chunks(self.stride).enumerate() {
                for (channel, &value) in channels.chunks_exact_mut(tokens).zip(values) {
                    channel[token] = value;
                }
            }
            Block {
                keys: Packed::new(Rows::new(self.isa, &keys[first..], self.stride, self.width)),
                values: Packed::new(Rows::dense(self.isa, &channels, tokens)),
            }
        };
        (0..self.stride).into_par_iter().step_by(self.width).map(head).collect()
    }

    /// Adds to `out`. `blocks` has every head of each block.
    fn attend(&self, queries: &[f32], blocks: &[&[Block]], out: &mut [f32]) {
        let Self { isa, stride, width } = *self;
        // Each block's scores begin on a word. The gaps are set to have no weight.
        let per_word = if isa.has_pairs() { 2 } else { 1 };
        let length = per_word * blocks.iter().map(|heads| heads[0].values.depth).sum::<usize>();
        let mut scores = vec![0.0; queries.len() / stride * length];
        let (mut shares, mut memory) = (vec![0.0; queries.len() / stride], Vec::new());
        for (head, first) in (0..stride).step_by(width).enumerate() {
            let (queries, mut at) = (Rows::new(isa, &queries[first..], stride, width), 0);
            for Block { keys, values } in blocks.iter().map(|heads| &heads[head]) {
                let target = Target { values: &mut scores[at..], stride: length, adds: false };
                keys.multiply(&queries, 0, target);
                for gap in at + keys.columns..at + per_word * values.depth {
                    scores[gap..].iter_mut().step_by(length).for_each(|score| *score = f32::MIN);
                }
                at += per_word * values.depth;
            }
            let scale = std::f32::consts::LOG2_E / (width as f32).sqrt();
            isa.run(Weigh { scores: &mut scores, scale, shares: &mut shares });

            let (weights, mut at) = (Rows::new_in(memory, isa, &scores, length, length), 0);
            for Block { values, .. } in blocks.iter().map(|heads| &heads[head]) {
                let target = Target { values: &mut out[first..], stride, adds: true };
                values.multiply(&weights, at, target);
                at += values.depth;
            }
            memory = weights.into_memory();
            for (mixed, share) in out[first..].chunks_mut(stride).zip(&shares) {
                mixed[..width].iter_mut().for_each(|value| *value *= share);
            }
        }
    }
}

/// Turns each row of scores into weights, and gives the share of their sum that a weight of 1 has.
struct Weigh<'a> {
    scores: &'a mut [f32],
    scale: f32,
    shares: &'a mut [f32],
}

impl WithSimd for Weigh<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (length, scale) = (self.scores.len() / self.shares.len(), simd.splat_f32s(self.scale));
        for (scores, share) in self.scores.chunks_exact_mut(length).zip(self.shares) {
            let (whole, rest) = S::as_mut_simd_f32s(scores);
            let mut highest = simd.splat_f32s(f32::MIN);
            for &vector in whole.iter() {
                highest = simd.max_f32s(highest, vector);
            }
            let highest = rest.iter().copied().fold(simd.reduce_max_f32s(highest), f32::max);

            let (offset, mut sum) = (simd.splat_f32s(-highest * self.scale), simd.splat_f32s(0.0));
            for vector in whole {
                *vector = exp2(simd, simd.mul_add_e_f32s(*vector, scale, offset));
                sum = simd.add_f32s(sum, *vector);
            }
            if !rest.is_empty() {
                let last = simd.mul_add_e_f32s(simd.partial_load_f32s(rest), scale, offset);
                simd.partial_store_f32s(rest, exp2(simd, last));
            }
            *share = (simd.reduce_sum_f32s(sum) + rest.iter().sum::<f32>()).recip();
        }
    }
}
