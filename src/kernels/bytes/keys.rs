//! One head's keys and values, packed as samples and as the rest.

use std::ops::Range;

use rayon::prelude::*;

use super::{
    Dot, LANES, Lanes, Vectors,
    quantise::{Matrix, Rows},
};

pub(super) const KEYS_PER_SAMPLE: usize = 4;
const GROUP_SAMPLES: usize = 32;

/// Keys that are multiplied together, and their values.
pub(super) struct KeySet {
    pub keys: Matrix,
    /// A row for each channel. A last row of ones gives the sum of the weights as they were rounded.
    pub values: Matrix,
}

/// Adjacent keys, which a panel takes either all of or the samples of.
pub(super) struct Group {
    pub tokens: Range<usize>,
    /// Among the block's.
    pub samples: Range<usize>,
    pub rest: KeySet,
}

pub(super) struct Block {
    pub samples: KeySet,
    pub groups: Vec<Group>,
}

pub(super) struct Head {
    pub dot: Dot,
    pub width: usize,
    /// Every query sees all of these.
    pub prefix: KeySet,
    pub blocks: Vec<Block>,
}

impl Head {
    /// `seed` chooses the samples, so that the errors of heads and layers do not add up.
    pub(super) fn new(
        dot: Dot,
        source: Source,
        prefix: usize,
        blocks: &[Range<usize>],
        seed: usize,
    ) -> Self {
        let mean = source.mean_key(dot);
        let packer =
            || Packer { dot, source, mean: &mean, rows: Rows::default(), memory: Vec::new() };
        let block = |tokens: &Range<usize>| {
            packer().block(tokens.start.max(prefix)..tokens.end.max(prefix), seed)
        };
        let mut packer = packer();
        let mut first = packer.values(&Vec::from_iter(0..prefix));
        packer.for_each_key(0..prefix, |token, rows| first.keys.set(token, rows, token % LANES));
        Self {
            dot,
            width: source.width,
            prefix: first,
            blocks: blocks.par_iter().map(block).collect(),
        }
    }
}

/// One head's keys and values, for all tokens.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    /// For each panel, `stride` channels.
    pub channels: &'a [Lanes],
    pub stride: usize,
    pub tokens: usize,
    /// The head's first channel among the keys, and among the values.
    pub firsts: [usize; 2],
    pub width: usize,
}

impl Source<'_> {
    fn keys(&self, panel: usize) -> &[Lanes] {
        &self.channels[panel * self.stride + self.firsts[0]..][..self.width]
    }

    /// Nearly: the last panel is left out if it is padded.
    fn mean_key(self, dot: Dot) -> Vec<f32> {
        let (mut sums, panels) = (Lanes::zeros(self.width), (self.tokens / LANES).max(1));
        Vectors::run(
            dot,
            #[inline(always)]
            |vectors| {
                for panel in 0..panels {
                    for (sum, key) in sums.iter_mut().zip(self.keys(panel)) {
                        *sum = (vectors.load(sum) + vectors.load(key)).lanes();
                    }
                }
            },
        );
        sums.iter().map(|sum| sum.0.iter().sum::<f32>() / (panels * LANES) as f32).collect()
    }
}

struct Packer<'a> {
    dot: Dot,
    source: Source<'a>,
    /// The softmax ignores what all keys share, so that is taken off and takes none of the bits.
    mean: &'a [f32],
    rows: Rows,
    memory: Vec<Lanes>,
}

impl Packer<'_> {
    fn block(&mut self, tokens: Range<usize>, seed: usize) -> Block {
        let count = tokens.len().div_ceil(KEYS_PER_SAMPLE);
        let start = |sample: usize| tokens.end.min(tokens.start + sample * KEYS_PER_SAMPLE);
        let choose = |run: Range<usize>| run.start + hash(run.start, seed) % run.len();
        let chosen: Vec<_> = (0..count).map(|at| choose(start(at)..start(at + 1))).collect();
        let sample_for = |token: usize| (token - tokens.start) / KEYS_PER_SAMPLE;

        let groups = count.div_ceil(GROUP_SAMPLES);
        let group = |index: usize| {
            let samples = index * count / groups..(index + 1) * count / groups;
            let tokens = start(samples.start)..start(samples.end);
            let rest: Vec<_> =
                tokens.clone().filter(|&key| chosen[sample_for(key)] != key).collect();
            Group { tokens, samples, rest: self.values(&rest) }
        };
        let mut block =
            Block { groups: (0..groups).map(group).collect(), samples: self.values(&chosen) };
        let (mut group, mut row) = (0, 0);
        self.for_each_key(tokens.clone(), |token, rows| {
            if token == block.groups[group].tokens.end {
                (group, row) = (group + 1, 0);
            }
            if chosen[sample_for(token)] == token {
                block.samples.keys.set(sample_for(token), rows, token % LANES);
            } else {
                block.groups[group].rest.keys.set(row, rows, token % LANES);
                row += 1;
            }
        });
        block
    }

    /// Lends each token's panel of keys, in order.
    fn for_each_key(&mut self, tokens: Range<usize>, mut visit: impl FnMut(usize, &Rows)) {
        for token in tokens.clone() {
            if token == tokens.start || token.is_multiple_of(LANES) {
                let centred = Lanes::within(&mut self.memory, 0..self.source.width);
                let keys = self.source.keys(token / LANES).iter().zip(self.mean);
                Vectors::run(
                    self.dot,
                    #[inline(always)]
                    |vectors| {
                        for (slot, (key, &mean)) in centred.iter_mut().zip(keys) {
                            *slot = (vectors.load(key) - vectors.splat(mean)).lanes();
                        }
                    },
                );
                self.rows.fill(self.dot, centred);
            }
            visit(token, &self.rows);
        }
    }

    /// A set whose keys are still to be written.
    fn values(&mut self, tokens: &[usize]) -> KeySet {
        let Source { channels, stride, firsts: [_, values], width, .. } = self.source;
        let mut matrix = Matrix::zeros(width + 1, tokens.len());
        let turned = Lanes::within(&mut self.memory, 0..tokens.len());
        for first in (0..width).step_by(LANES) {
            let count = LANES.min(width - first);
            for (slots, &token) in turned.iter_mut().zip(tokens) {
                let channels = &channels[token / LANES * stride + values + first..][..count];
                for (slot, channel) in slots.0.iter_mut().zip(channels) {
                    *slot = channel.0[token % LANES];
                }
            }
            self.rows.fill(self.dot, turned);
            (0..count).for_each(|lane| matrix.set(first + lane, &self.rows, lane));
        }
        matrix.set_ones(self.dot, width);
        KeySet { keys: Matrix::zeros(tokens.len(), width), values: matrix }
    }
}

fn hash(value: usize, seed: usize) -> usize {
    let mixed = (value as u32 ^ (seed as u32).wrapping_mul(0x85eb_ca6b)).wrapping_mul(0x9e37_79b1);
    ((mixed ^ mixed >> 15).wrapping_mul(0xc2b2_ae35) >> 16) as usize
}
