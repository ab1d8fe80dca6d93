//! A pre-norm transformer block, a few panels at a time.

use std::{f32::consts::LOG2_E, ops::Range};

use rayon::prelude::*;

use super::{
    Affine, Dot, LANES, Lanes, Tokens,
    attention::{Queries, Scratch},
    keys::{Head, Source},
    layers::{LayerNorm, Mlp, add_bias, rounded, with_scratch},
    quantise::{Matrix, Panel},
};
use crate::kernels::{Window, Windows};

/// Enough to be worth the reading of a layer's weights. Results depend on it, so it is the same
/// for any number of threads.
const TASK_PANELS: usize = 4;

/// The caller has checked their shapes.
pub(crate) struct ByteWeights {
    pub heads: usize,
    pub eps: f32,
    pub attention_norm: Affine,
    pub query: Affine,
    pub key: Affine,
    pub value: Affine,
    pub out: Affine,
    pub mlp_norm: Affine,
    pub expand: Affine,
    pub contract: Affine,
}

/// Which keys a token sees.
#[derive(Clone, Copy)]
pub(crate) struct Reach<'a> {
    /// All see the first so many, of which there are some.
    pub prefix: usize,
    pub windows: &'a Windows,
    /// The variance that sampling a group of keys may add to a weighted mean of values whose own
    /// variance is 1. At 0 every key is taken.
    pub tolerance: f32,
}

pub(crate) struct ByteBlock {
    dot: Dot,
    index: usize,
    heads: usize,
    norm: LayerNorm,
    query: (Matrix, Vec<f32>),
    keys_values: Matrix,
    out: (Matrix, Vec<f32>),
    mlp: Mlp,
}

impl ByteBlock {
    /// `index` counts the blocks from 0.
    pub(crate) fn new(dot: Dot, index: usize, weights: ByteWeights) -> Self {
        let ByteWeights { heads, eps, mut query, key, value, mut out, .. } = weights;
        let width = query.bias.len();
        let scale = LOG2_E / ((width / heads) as f32).sqrt();
        query.weight.iter_mut().chain(&mut query.bias).for_each(|value| *value *= scale);
        // The softmax ignores the keys' bias, and passes that of the values on.
        for (bias, row) in out.bias.iter_mut().zip(out.weight.chunks_exact(width)) {
            *bias += row.iter().zip(&value.bias).map(|(a, b)| a * b).sum::<f32>();
        }
        let mlp_norm = LayerNorm { affine: weights.mlp_norm, eps };
        Self {
            dot,
            index,
            heads,
            norm: LayerNorm { affine: weights.attention_norm, eps },
            query: (Matrix::new(dot, &query.weight, width), query.bias),
            keys_values: Matrix::new(dot, &[key.weight, value.weight].concat(), width),
            out: (Matrix::new(dot, &out.weight, width), out.bias),
            // The first block's tokens are much alike, most of all in the dark.
            mlp: Mlp::new(dot, mlp_norm, [weights.expand, weights.contract], index == 0),
        }
    }

    pub(crate) fn forward(&self, tokens: &mut Tokens, reach: Reach) {
        let (queries, heads) = (self.project(tokens), self.pack(tokens, reach));
        let (count, task) = (tokens.count, TASK_PANELS * tokens.stride());
        let tasks = tokens.panels.par_chunks_mut(task).zip(queries).with_max_len(1);
        tasks.enumerate().for_each(|(task, (stream, queries))| {
            let first = task * TASK_PANELS * LANES;
            let tokens = first..count.min(first + TASK_PANELS * LANES);
            let mixed = self.attend(&heads, &queries, tokens, reach);
            add_bias(self.dot, stream, &self.out.1);
            self.out.0.multiply_onto(self.dot, &mixed, stream);
            self.mlp.add_to(self.dot, stream);
        });
    }

    /// Leaves the keys and values in `tokens`, and gives each task's queries by panel and head.
    fn project(&self, tokens: &mut Tokens) -> Vec<Vec<Panel>> {
        let (dot, width, stride) = (self.dot, tokens.width, tokens.stride());
        let (panels, channels) = (tokens.count.div_ceil(LANES), self.keys_values.padded_rows());
        let keys_values = Lanes::within(&mut tokens.keys_values, 0..panels * channels);
        let project = |(stream, keys_values): (&[Lanes], &mut [Lanes])| {
            let inputs = self.norm.forward(dot, stream, |_| {});
            self.keys_values.multiply(dot, &inputs, keys_values);
            with_scratch(stream.len(), |queries| {
                self.query.0.multiply(dot, &inputs, queries);
                add_bias(dot, queries, &self.query.1);
                let heads = |panel: &[Lanes]| rounded(dot, &panel[..width], width / self.heads);
                queries.chunks_exact(stride).flat_map(heads).collect()
            })
        };
        let tasks = tokens.panels.par_chunks(TASK_PANELS * stride);
        let tasks = tasks.zip(keys_values.par_chunks_mut(TASK_PANELS * channels));
        tasks.with_max_len(1).map(project).collect()
    }

    fn pack(&self, tokens: &Tokens, reach: Reach) -> Vec<Head> {
        let width = tokens.width / self.heads;
        let head = |head: usize| {
            let source = Source {
                channels: &tokens.keys_values,
                stride: self.keys_values.padded_rows(),
                tokens: tokens.count,
                firsts: [head * width, tokens.width + head * width],
                width,
            };
            let seed = self.index * self.heads + head;
            Head::new(self.dot, source, reach.prefix, &reach.windows.blocks, seed)
        };
        (0..self.heads).into_par_iter().map(head).collect()
    }

    /// For the tokens of one task.
    fn attend(
        &self,
        heads: &[Head],
        queries: &[Panel],
        tokens: Range<usize>,
        reach: Reach,
    ) -> Vec<Panel> {
        let (width, windows) = (self.out.1.len(), &reach.windows.windows);
        let (head_width, mut scratch) = (width / self.heads, Scratch::default());
        let mut mixed = Lanes::zeros(tokens.len().div_ceil(LANES) * width);
        for (index, head) in heads.iter().enumerate() {
            for (at, mixed) in mixed.chunks_exact_mut(width).enumerate() {
                let first = tokens.start + at * LANES;
                let (end, panel) =
                    (tokens.end.min(first + LANES), &queries[at * self.heads + index]);
                // A panel may straddle windows.
                let from = windows.partition_point(|window| window.queries.end <= first);
                let to = windows.partition_point(|window| window.queries.start < end);
                for Window { queries, blocks } in &windows[from..to] {
                    let tokens = queries.start.max(first)..queries.end.min(end);
                    let queries = Queries { panel, tokens, blocks, tolerance: reach.tolerance };
                    queries.attend(
                        head,
                        &mut scratch,
                        &mut mixed[index * head_width..][..head_width],
                    );
                }
            }
        }
        rounded(self.dot, &mixed, width)
    }
}
