//! The layers that treat each token by itself, on a few panels.

use std::cell::RefCell;

use super::{
    Dot, LANES, Lanes, Vectors,
    quantise::{Matrix, Panel, RUN, TILE_ROWS},
};

/// Hidden channels that the MLP takes at a time, so that they stay in the cache.
const HIDDEN_PART: usize = 3 * RUN;

/// A norm's gains, or a linear layer's (outputs, inputs) matrix; and its bias.
pub(crate) struct Affine {
    pub weight: Vec<f32>,
    pub bias: Vec<f32>,
}

/// Lends memory that holds anything. `work` must not call this again, nor start parallel jobs.
pub(super) fn with_scratch<T>(count: usize, work: impl FnOnce(&mut [Lanes]) -> T) -> T {
    thread_local!(static MEMORY: RefCell<Vec<Lanes>> = const { RefCell::new(Vec::new()) });
    MEMORY.with_borrow_mut(|memory| work(Lanes::within(memory, 0..count)))
}

/// One for each `width` values.
pub(super) fn rounded(dot: Dot, values: &[Lanes], width: usize) -> Vec<Panel> {
    values.chunks_exact(width).map(|panel| Panel::new(dot, panel)).collect()
}

/// To each panel, which is padded like a product's result.
pub(super) fn add_bias(dot: Dot, panels: &mut [Lanes], bias: &[f32]) {
    Vectors::run(
        dot,
        #[inline(always)]
        |vectors| {
            for panel in panels.chunks_exact_mut(bias.len().next_multiple_of(TILE_ROWS)) {
                for (value, &bias) in panel.iter_mut().zip(bias) {
                    *value = (vectors.load(value) + vectors.splat(bias)).lanes();
                }
            }
        },
    );
}

pub(super) struct LayerNorm {
    pub affine: Affine,
    pub eps: f32,
}

impl LayerNorm {
    /// `adjust` may change the result, which has no padding, before it is rounded.
    pub(super) fn forward(
        &self,
        dot: Dot,
        stream: &[Lanes],
        adjust: impl FnOnce(&mut [Lanes]),
    ) -> Vec<Panel> {
        let width = self.affine.bias.len();
        let panels = stream.chunks_exact(width.next_multiple_of(TILE_ROWS));
        with_scratch(panels.len() * width, |normed| {
            for (panel, out) in panels.zip(normed.chunks_exact_mut(width)) {
                Vectors::run(
                    dot,
                    #[inline(always)]
                    |vectors| self.normalise(vectors, &panel[..width], out),
                );
            }
            adjust(normed);
            rounded(dot, normed, width)
        })
    }

    #[inline(always)]
    fn normalise(&self, vectors: Vectors, panel: &[Lanes], out: &mut [Lanes]) {
        let (zero, share) = (vectors.splat(0.0), vectors.splat((panel.len() as f32).recip()));
        let (mut sum, mut squares) = (zero, zero);
        for value in panel {
            let value = vectors.load(value);
            (sum, squares) = (sum + value, value.mul_add(value, squares));
        }
        // One pass is precise enough for what is then rounded to bytes.
        let mean = sum * share;
        let variance = zero.max(squares * share - mean * mean);
        let scale = vectors.splat(1.0) / (variance + vectors.splat(self.eps)).sqrt();
        let affine = self.affine.weight.iter().zip(&self.affine.bias);
        for ((slot, value), (&weight, &bias)) in out.iter_mut().zip(panel).zip(affine) {
            let standard = (vectors.load(value) - mean) * scale;
            *slot = standard.mul_add(vectors.splat(weight), vectors.splat(bias)).lanes();
        }
    }
}

pub(super) struct Mlp {
    norm: LayerNorm,
    /// Both layers' weights, for each [`HIDDEN_PART`].
    parts: Vec<[Matrix; 2]>,
    biases: [Vec<f32>; 2],
    /// The first layer's weights as (inputs, outputs), if the inputs' mean is multiplied apart.
    exact: Option<Vec<f32>>,
}

impl Mlp {
    /// `centres` is for inputs whose mean is many times their spread, and would take all the bits.
    pub(super) fn new(dot: Dot, norm: LayerNorm, layers: [Affine; 2], centres: bool) -> Self {
        let [expand, contract] = layers;
        let (hidden, width) = (expand.bias.len(), contract.bias.len());
        let part = |first: usize| {
            let part = first..hidden.min(first + HIDDEN_PART);
            let columns: Vec<_> =
                contract.weight.chunks(hidden).map(|row| &row[part.clone()]).collect();
            [
                Matrix::new(dot, &expand.weight[part.start * width..part.end * width], width),
                Matrix::new(dot, &columns.concat(), part.len()),
            ]
        };
        let column = |input: usize| expand.weight[input..].iter().step_by(width).copied();
        Self {
            norm,
            parts: (0..hidden).step_by(HIDDEN_PART).map(part).collect(),
            exact: centres.then(|| (0..width).flat_map(column).collect()),
            biases: [expand.bias, contract.bias],
        }
    }

    pub(super) fn add_to(&self, dot: Dot, stream: &mut [Lanes]) {
        let mut bias = self.biases[0].clone();
        let inputs = self.norm.forward(dot, stream, |normed| {
            if let Some(weight) = &self.exact {
                move_mean_to_bias(dot, normed, weight, &mut bias);
            }
        });
        add_bias(dot, stream, &self.biases[1]);
        let mut activations = vec![Panel::default(); inputs.len()];
        for ([expand, contract], bias) in self.parts.iter().zip(bias.chunks(HIDDEN_PART)) {
            with_scratch(inputs.len() * expand.padded_rows(), |hidden| {
                expand.multiply(dot, &inputs, hidden);
                let panels = hidden.chunks_exact_mut(expand.padded_rows());
                for (panel, activation) in panels.zip(&mut activations) {
                    activate(dot, panel, bias);
                    activation.fill(dot, &panel[..bias.len()]);
                }
            });
            contract.multiply_onto(dot, &activations, stream);
        }
    }
}

fn activate(dot: Dot, panel: &mut [Lanes], bias: &[f32]) {
    Vectors::run(
        dot,
        #[inline(always)]
        |vectors| {
            for (value, &bias) in panel.iter_mut().zip(bias) {
                *value = (vectors.load(value) + vectors.splat(bias)).gelu().lanes();
            }
        },
    );
}

/// Centres the panels of a layer's inputs, and changes its bias to give the same outputs.
fn move_mean_to_bias(dot: Dot, panels: &mut [Lanes], weight: &[f32], bias: &mut [f32]) {
    let width = weight.len() / bias.len();
    let count = (panels.len() / width * LANES) as f32;
    Vectors::run(
        dot,
        #[inline(always)]
        |vectors| {
            for (input, column) in weight.chunks_exact(bias.len()).enumerate() {
                let mut sum = vectors.splat(0.0);
                for value in panels[input..].iter().step_by(width) {
                    sum = sum + vectors.load(value);
                }
                let mean = sum.lanes().0.iter().sum::<f32>() / count;
                for value in panels[input..].iter_mut().step_by(width) {
                    *value = (vectors.load(value) - vectors.splat(mean)).lanes();
                }
                for (bias, weight) in bias.iter_mut().zip(column) {
                    *bias += weight * mean;
                }
            }
        },
    );
}
