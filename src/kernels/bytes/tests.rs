//! Seeded property tests: with each of this processor's instructions, against plain floats.

use candle_core::Device;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{layers::rounded, quantise::Matrix, *};
use crate::kernels::{Window, Windows};

/// Relative to the lengths of the two sides, each of which rounds by up to 4 in 177. An overflow
/// would be near 1.
const PRODUCT_ROUNDING: f32 = 0.05;
/// Of what a block adds to a token, relative to its length.
const BLOCK_ROUNDING: f32 = 0.08;
/// Likewise, over all tokens, for what sampling the keys changes.
const SAMPLING_ERROR: f32 = 0.05;
const EPS: f32 = 1e-6;

struct Draw(ChaCha8Rng);

impl Draw {
    fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    fn size(&mut self, max: usize) -> usize {
        (max as f32 + 1.0).powf(self.0.random()) as usize
    }

    fn values(&mut self, count: usize, spread: f32) -> Vec<f32> {
        (0..count).map(|_| self.0.random_range(-spread..spread)).collect()
    }

    fn layer(&mut self, inputs: usize, outputs: usize, gain: f32) -> Affine {
        let weight = self.values(inputs * outputs, gain * (3.0 / inputs as f32).sqrt());
        Affine { weight, bias: self.values(outputs, 0.3) }
    }

    fn norm(&mut self, width: usize) -> Affine {
        let weight = self.values(width, 0.5).iter().map(|gain| gain + 1.0).collect();
        Affine { weight, bias: self.values(width, 0.3) }
    }

    fn block(&mut self, heads: usize, width: usize, hidden: usize) -> ByteWeights {
        ByteWeights {
            heads,
            eps: EPS,
            attention_norm: self.norm(width),
            query: self.layer(width, width, 1.0),
            key: self.layer(width, width, 1.0),
            value: self.layer(width, width, 1.0),
            out: self.layer(width, width, 3.0),
            mlp_norm: self.norm(width),
            expand: self.layer(width, hidden, 1.0),
            contract: self.layer(hidden, width, 1.0),
        }
    }
}

fn inner(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn distance(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt()
}

fn plain_gelu(x: f32) -> f32 {
    const STEPS: usize = 100;
    let density = |step: usize| (-(x * (step as f32 + 0.5) / STEPS as f32).powi(2) / 2.0).exp();
    let area = (0..STEPS).map(density).sum::<f32>() * x / STEPS as f32;
    x * (0.5 + area / std::f32::consts::TAU.sqrt())
}

fn plain_block(weights: &ByteWeights, tokens: &[f32], reach: Reach) -> Vec<f32> {
    let width = weights.query.bias.len();
    let linear = |layer: &Affine, x: &[f32]| -> Vec<f32> {
        layer
            .weight
            .chunks(x.len())
            .zip(&layer.bias)
            .map(|(row, bias)| inner(row, x) + bias)
            .collect()
    };
    let norm = |norm: &Affine, x: &[f32]| -> Vec<f32> {
        let mean = x.iter().sum::<f32>() / width as f32;
        let spread = (distance(x, &vec![mean; width]).powi(2) / width as f32 + EPS).sqrt();
        (0..width).map(|at| (x[at] - mean) / spread * norm.weight[at] + norm.bias[at]).collect()
    };
    let plus =
        |a: &[f32], b: Vec<f32>| -> Vec<f32> { a.iter().zip(b).map(|(a, b)| a + b).collect() };
    let [queries, keys, values] = [&weights.query, &weights.key, &weights.value].map(|layer| {
        Vec::from_iter(
            tokens.chunks(width).map(|x| linear(layer, &norm(&weights.attention_norm, x))),
        )
    });
    let (head_width, mut out) = (width / weights.heads, Vec::new());
    for window in &reach.windows.windows {
        let seen = window.blocks.iter().flat_map(|&block| reach.windows.blocks[block].clone());
        let seen: Vec<_> =
            (0..reach.prefix).chain(seen.filter(|&key| key >= reach.prefix)).collect();
        for token in window.queries.clone() {
            let mut mixed = vec![0.0; width];
            for head in (0..width).step_by(head_width).map(|first| first..first + head_width) {
                let score =
                    |key: usize| inner(&queries[token][head.clone()], &keys[key][head.clone()]);
                let shares: Vec<_> = seen
                    .iter()
                    .map(|&key| (score(key) / (head_width as f32).sqrt()).exp())
                    .collect();
                let total: f32 = shares.iter().sum();
                for (&key, share) in seen.iter().zip(shares) {
                    head.clone().for_each(|at| mixed[at] += share / total * values[key][at]);
                }
            }
            let x = plus(&tokens[token * width..][..width], linear(&weights.out, &mixed));
            let hidden = linear(&weights.expand, &norm(&weights.mlp_norm, &x));
            let hidden: Vec<_> = hidden.into_iter().map(plain_gelu).collect();
            out.extend(plus(&x, linear(&weights.contract, &hidden)));
        }
    }
    out
}

fn through(dot: Dot, index: usize, weights: ByteWeights, rows: &[f32], reach: Reach) -> Vec<f32> {
    let mut tokens = Tokens::new(rows, weights.query.bias.len());
    ByteBlock::new(dot, index, weights).forward(&mut tokens, reach);
    tokens.to_rows()
}

/// Each row meets itself and its negative, where Cauchy–Schwarz leaves no room.
#[test]
fn products_never_overflow_and_are_the_same_with_all_instructions() {
    for seed in 0..60 {
        let mut draw = Draw::new(seed);
        let columns = if seed < 8 { 128 } else { draw.size(500) };
        let mut rows = Vec::new();
        for _ in 0..=draw.size(20) {
            let (mut row, size) =
                (draw.values(columns, 1.0), 10f32.powf(draw.0.random_range(-6.0..6.0)));
            let spike = draw.0.random_range(0..columns);
            match draw.0.random_range(0..6) {
                0 => row.fill(1.0),
                1 => row.iter_mut().for_each(|value| *value = value.signum()),
                2 => row.iter_mut().skip(spike).take(draw.size(4)).for_each(|value| *value = 1e3),
                3 => row.fill(0.0),
                _ => {}
            }
            rows.extend(
                [size, -size].iter().flat_map(|size| row.iter().map(move |value| value * size)),
            );
        }
        let tokens = Tokens::new(&rows, columns);
        let product = |dot| {
            let panels = tokens.panels.chunks(tokens.stride());
            let panels: Vec<_> =
                panels.flat_map(|panel| rounded(dot, &panel[..columns], columns)).collect();
            let matrix = Matrix::new(dot, &rows, columns);
            let mut out = Tokens::new(&vec![f32::NAN; tokens.count.pow(2)], tokens.count);
            matrix.multiply(dot, &panels, &mut out.panels);
            matrix.multiply_onto(dot, &panels, &mut out.panels);
            out.to_rows()
        };
        let products: Vec<_> = Dot::available().into_iter().map(product).collect();
        for product in &products {
            assert_eq!(product, &products[0], "seed {seed}");
            let pairs =
                rows.chunks(columns).flat_map(|a| rows.chunks(columns).map(move |b| (a, b)));
            for ((a, b), twice) in pairs.zip(product) {
                let allowed = PRODUCT_ROUNDING * inner(a, a).sqrt() * inner(b, b).sqrt();
                assert!((twice / 2.0 - inner(a, b)).abs() <= allowed, "seed {seed}: {twice}");
            }
        }
    }
}

#[test]
fn the_exponential_and_gelu_are_accurate_over_their_whole_range() {
    let Some(dot) = Dot::available().pop() else { return };
    let apply = |function: fn(Wide) -> Wide, x| {
        Vectors::run(dot, |vectors| function(vectors.splat(x)).lanes().0[LANES - 1])
    };
    for x in (-1200..1200).map(|step| step as f32 / 101.0) {
        assert!((apply(Wide::gelu, x) - plain_gelu(x)).abs() < 0.002, "{x}");
        assert!((apply(Wide::exp2, 4.5 * x) / (4.5 * x).exp2() - 1.0).abs() < 0.002, "{x}");
    }
    let [low, high] = [-1e9, 1e9].map(|x| apply(Wide::exp2, x).log2().round());
    assert_eq!([low, high], [-55.0, 55.0]);
}

#[test]
fn a_block_in_windows_of_any_size() {
    for seed in 0..24 {
        let mut draw = Draw::new(seed);
        let (heads, hidden) = (draw.size(3), draw.size(500));
        let width = heads * (15 + draw.size(50));
        let (mut blocks, mut count) = (Vec::new(), 0);
        for _ in 0..draw.size(5) {
            let size = draw.size(200);
            blocks.push(count..count + size);
            count += size;
        }
        let window = |queries: &std::ops::Range<usize>| Window {
            queries: queries.clone(),
            blocks: (draw.size(blocks.len()) - 1..blocks.len()).step_by(draw.size(3)).collect(),
        };
        let windows = blocks.iter().map(window).collect();
        let windows = Windows::new(blocks, windows, &Device::Cpu).unwrap();
        let reach = Reach { prefix: draw.size(count.min(4)), windows: &windows, tolerance: 0.0 };
        let (tokens, weights) =
            (draw.values(count * width, 2.0), || Draw::new(!seed).block(heads, width, hidden));
        let expected = plain_block(&weights(), &tokens, reach);
        for dot in Dot::available() {
            let actual = through(dot, seed as usize % 2, weights(), &tokens, reach);
            let rows = actual.chunks(width).zip(expected.chunks(width)).zip(tokens.chunks(width));
            for ((actual, expected), before) in rows {
                let error = distance(actual, expected) / distance(expected, before);
                assert!(error < BLOCK_ROUNDING, "seed {seed} with {dot:?}: {error}");
            }
        }
    }
}

/// Keys are their queries, and tokens come in runs that are alike, one of which recurs far away.
#[test]
fn sampling_keeps_the_keys_that_matter_however_far() {
    const WIDTH: usize = 32;
    let mut draw = Draw::new(0);
    let runs: Vec<_> = (0..60).map(|_| draw.values(WIDTH, 1.0)).collect();
    let runs = runs.iter().chain(&runs[..1]).flat_map(|run| run.repeat(LANES));
    let tokens: Vec<_> = runs.map(|value| value + draw.0.random_range(-0.5..0.5)).collect();
    let weights = || {
        let key = || Draw::new(1).layer(WIDTH, WIDTH, 1.3);
        ByteWeights { query: key(), key: key(), ..Draw::new(2).block(1, WIDTH, WIDTH) }
    };
    let windows = Windows::whole(tokens.len() / WIDTH, tokens.len() / WIDTH);
    for dot in Dot::available() {
        let [all, sampled, blind] = [0.0, 3e-4, f32::MAX].map(|tolerance| {
            through(dot, 1, weights(), &tokens, Reach { prefix: 1, windows: &windows, tolerance })
        });
        let error = |other: &[f32], end: usize| {
            distance(&other[..end], &all[..end]) / distance(&all[..end], &tokens[..end])
        };
        assert!(sampled != all && error(&sampled, all.len()) < SAMPLING_ERROR);
        assert!(3.0 * error(&sampled, LANES * WIDTH) < error(&blind, LANES * WIDTH));
    }
}

#[test]
fn an_overflow_never_becomes_a_number() {
    let windows = Windows::whole(40, 40);
    for (dot, bad) in
        Dot::available().into_iter().flat_map(|dot| [(dot, f32::NAN), (dot, f32::INFINITY)])
    {
        let mut tokens = Draw::new(0).values(40 * 8, 1.0);
        tokens[100] = bad;
        let reach = Reach { prefix: 1, windows: &windows, tolerance: 3e-4 };
        let out = through(dot, 1, Draw::new(1).block(2, 8, 8), &tokens, reach);
        assert!(out.iter().all(|value| value.is_nan()), "{dot:?}");
    }
}
