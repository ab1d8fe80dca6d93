//! Attention that takes every key only where a sample of the keys would not do.
//!
//! One key in each four is a sample, and every query sees those. Where a group of keys gets little
//! weight from a panel's queries, or gets it evenly, its samples stand for the rest.

use std::{ops::Range, slice};

use super::{
    LANES, Lanes, Vectors, Wide,
    keys::{Group, Head, KEYS_PER_SAMPLE, KeySet},
    quantise::Panel,
};

/// Memory that is kept from one panel to the next.
#[derive(Default)]
pub(super) struct Scratch {
    /// Of the keys that are always taken.
    weights: Vec<Lanes>,
    /// Of one further group's.
    further: Vec<Lanes>,
    sums: WeightedSums,
}

#[derive(Default)]
struct WeightedSums {
    weights: Panel,
    /// Each channel's, and then that of the weights themselves.
    sums: Vec<Lanes>,
    has_begun: bool,
}

impl WeightedSums {
    fn add(&mut self, head: &Head, KeySet { values, .. }: &KeySet, weights: &[Lanes]) {
        if weights.is_empty() {
            return;
        }
        self.weights.fill(head.dot, weights);
        let (right, sums) = (
            slice::from_ref(&self.weights),
            Lanes::within(&mut self.sums, 0..values.padded_rows()),
        );
        match self.has_begun {
            true => values.multiply_onto(head.dot, right, sums),
            false => values.multiply(head.dot, right, sums),
        }
        self.has_begun = true;
    }
}

/// A panel's queries, scaled so that a score is the base-2 logarithm of its weight.
pub(super) struct Queries<'a> {
    pub panel: &'a Panel,
    /// Those that are wanted.
    pub tokens: Range<usize>,
    /// Indices of the blocks of keys that they see.
    pub blocks: &'a [usize],
    /// See `Reach::tolerance`.
    pub tolerance: f32,
}

impl Queries<'_> {
    /// Writes the wanted queries' lanes of `out`.
    pub(super) fn attend(&self, head: &Head, scratch: &mut Scratch, out: &mut [Lanes]) {
        Vectors::run(
            head.dot,
            #[inline(always)]
            |vectors| {
                scratch.sums.has_begun = false;
                self.sum(vectors, head, scratch);
                let (lanes, sums) = (self.lanes(), &scratch.sums.sums);
                let share = vectors.splat(1.0) / vectors.load(&sums[head.width]);
                for (slot, sum) in out.iter_mut().zip(sums) {
                    let mean = (vectors.load(sum) * share).lanes();
                    match lanes.len() {
                        LANES => *slot = mean,
                        _ => slot.0[lanes.clone()].copy_from_slice(&mean.0[lanes.clone()]),
                    }
                }
            },
        );
    }

    fn lanes(&self) -> Range<usize> {
        self.tokens.start % LANES..self.tokens.start % LANES + self.tokens.len()
    }

    /// A query often gives most of its weight to its own key, which samples would not show.
    fn are_in(&self, group: &Group) -> bool {
        group.tokens.start < self.tokens.end && self.tokens.start < group.tokens.end
    }

    /// Writes the scores of `set` to `memory` from `first` on, and gives where they end.
    fn score(&self, head: &Head, set: &KeySet, memory: &mut Vec<Lanes>, first: usize) -> usize {
        let scores = Lanes::within(memory, first..first + set.keys.padded_rows());
        set.keys.multiply(head.dot, slice::from_ref(self.panel), scores);
        first + set.keys.rows
    }

    #[inline(always)]
    fn sum(&self, vectors: Vectors, head: &Head, Scratch { weights, further, sums }: &mut Scratch) {
        let blocks = self.blocks.iter().map(|&block| &head.blocks[block]);
        let own = blocks.clone().flat_map(|block| &block.groups).filter(|group| self.are_in(group));
        let whole: Vec<_> = own.map(|group| &group.rest).chain([&head.prefix]).collect();
        let split = whole.iter().fold(0, |at, set| self.score(head, set, weights, at));
        let end =
            blocks.clone().fold(split, |at, block| self.score(head, &block.samples, weights, at));

        let highest = highest(vectors, &weights[..end]);
        let (mut exact, mut sampled) = weights[..end].split_at_mut(split);
        let keys_per_sample = vectors.splat(KEYS_PER_SAMPLE as f32);
        let total = weigh(vectors, sampled, highest)
            .mul_add(keys_per_sample, weigh(vectors, exact, highest));
        let share = keys_per_sample / total;

        for set in whole {
            let weights;
            (weights, exact) = exact.split_at_mut(set.keys.rows);
            sums.add(head, set, weights);
        }
        for block in blocks {
            let samples;
            (samples, sampled) = sampled.split_at_mut(block.samples.keys.rows);
            for group in block.groups.iter().filter(|group| !self.are_in(group)) {
                let samples = &mut samples[group.samples.clone()];
                let variances = (sum_of_squares(vectors, samples) * share * share).lanes();
                let variance: f32 = variances.0[self.lanes()].iter().sum();
                if variance < self.tolerance * self.tokens.len() as f32 {
                    let keys = vectors.splat(group.tokens.len() as f32 / samples.len() as f32);
                    for weight in samples {
                        *weight = (vectors.load(weight) * keys).lanes();
                    }
                } else {
                    let count = self.score(head, &group.rest, further, 0);
                    weigh(vectors, &mut further[..count], highest);
                    sums.add(head, &group.rest, &further[..count]);
                }
            }
            sums.add(head, &block.samples, samples);
        }
    }
}

#[inline(always)]
fn highest(vectors: Vectors, scores: &[Lanes]) -> Wide {
    let mut highest = vectors.splat(f32::MIN);
    for score in scores {
        highest = highest.max(vectors.load(score));
    }
    highest
}

/// Turns scores into weights, and gives their sum.
#[inline(always)]
fn weigh(vectors: Vectors, scores: &mut [Lanes], highest: Wide) -> Wide {
    let mut sum = vectors.splat(0.0);
    for score in scores {
        let weight = (vectors.load(score) - highest).exp2();
        (*score, sum) = (weight.lanes(), sum + weight);
    }
    sum
}

#[inline(always)]
fn sum_of_squares(vectors: Vectors, values: &[Lanes]) -> Wide {
    let mut sum = vectors.splat(0.0);
    for value in values {
        sum = vectors.load(value).mul_add(vectors.load(value), sum);
    }
    sum
}
