//! A vision transformer that gives the residual stream after chosen blocks.

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use crate::{
    kernels::{Linear, Norm, Over},
    layers::{Attention, Weights},
};

pub(super) const NORM_EPS: f32 = 1e-6;

pub(super) struct Config {
    pub patch: usize,
    pub width: usize,
    pub head_width: usize,
    pub hidden: usize,
    /// The side of the square that positions were learnt on.
    pub position_grid: usize,
    /// Blocks, counted from 0 and in order. Those after the last are never loaded.
    pub taps: &'static [usize],
    pub pixel_mean: [f32; 3],
    pub pixel_std: [f32; 3],
}

pub(super) const DINOV2_SMALL: Config = Config {
    patch: 14,
    width: 384,
    head_width: 64,
    hidden: 1536,
    position_grid: 37,
    taps: &[2, 5, 8],
    pixel_mean: [0.485, 0.456, 0.406],
    pixel_std: [0.229, 0.224, 0.225],
};

pub(super) struct Vit {
    config: Config,
    patches: Linear,
    prefix: Tensor,
    /// (grid, grid × width).
    positions: Tensor,
    blocks: Vec<Block>,
}

impl Vit {
    /// From tensors named as in Hugging Face's `Dinov2Model`.
    pub(super) fn dinov2(weights: &Weights, config: Config) -> Result<Self> {
        let Config { width, position_grid: grid, .. } = config;
        let embeddings = weights.at("embeddings");
        let positions =
            embeddings.get("position_embeddings", (1, 1 + grid * grid, width))?.get(0)?;
        let class_token = embeddings.get("cls_token", (1, 1, width))?.get(0)?;
        let depth = config.taps.last().map_or(0, |last| last + 1);
        let block = |index| Block::dinov2(&weights.at("encoder.layer").at(index), &config);
        Ok(Self {
            patches: patch_embedding(&embeddings.at("patch_embeddings.projection"), &config)?,
            prefix: (class_token + positions.narrow(0, 0, 1)?)?,
            positions: positions.narrow(0, 1, grid * grid)?.reshape((grid, ()))?,
            blocks: (0..depth).into_par_iter().map(block).collect::<Result<_>>()?,
            config,
        })
    }

    /// From (height, width, 3) in [0, 1] to one (patches, width) tensor for each tap.
    pub(super) fn forward(&self, pixels: &Tensor) -> Result<Vec<Tensor>> {
        let (height, width, _) = pixels.dims3()?;
        let patch = self.config.patch;
        let (rows, columns) = (height / patch, width / patch);
        let patches = pixels.reshape((rows, patch, columns, patch * 3))?.transpose(1, 2)?;
        let patches = patches.reshape((rows * columns, ()))?;
        let patches = self.patches.forward_onto(&patches, &self.positions(rows, columns)?)?;

        let mut tokens = Tensor::cat(&[&self.prefix, &patches], 0)?;
        let mut taps = Vec::new();
        for (index, block) in self.blocks.iter().enumerate() {
            tokens = block.forward(&tokens)?;
            if self.config.taps.contains(&index) {
                taps.push(tokens.narrow(0, self.prefix.dim(0)?, rows * columns)?);
            }
        }
        Ok(taps)
    }

    fn positions(&self, rows: usize, columns: usize) -> Result<Tensor> {
        let grid = self.config.position_grid;
        let matrix = |to| Tensor::from_vec(bicubic(grid, to), (to, grid), self.positions.device());
        let lines = matrix(rows)?.matmul(&self.positions)?.reshape((rows, grid, ()))?;
        matrix(columns)?.broadcast_matmul(&lines)?.flatten_to(1)
    }
}

/// Takes patches in (row, column, channel) order, with the pixels' standardisation folded in.
fn patch_embedding(weights: &Weights, config: &Config) -> Result<Linear> {
    let weight = weights.get("weight", (config.width, 3, config.patch, config.patch))?;
    let mean = Tensor::new(&config.pixel_mean, weights.device())?;
    let std = Tensor::new(&config.pixel_std, weights.device())?;
    let weight = weight.permute((0, 2, 3, 1))?.broadcast_div(&std)?;
    let offset = weight.broadcast_mul(&mean)?.flatten_from(1)?.sum(1)?;
    let bias = (weights.get("bias", config.width)? - offset)?;
    Linear::new(weights.backend, weight.flatten_from(1)?, bias)
}

/// The (to, from) matrix that resamples a line as PyTorch's half-pixel bicubic mode does.
fn bicubic(from: usize, to: usize) -> Vec<f32> {
    const A: f64 = -0.75;
    let mut matrix = vec![0.0; to * from];
    for (index, row) in matrix.chunks_exact_mut(from).enumerate() {
        let centre = (index as f64 + 0.5) * from as f64 / to as f64 - 0.5;
        for tap in [-1.0, 0.0, 1.0, 2.0].map(|offset| centre.floor() + offset) {
            let weight = match (tap - centre).abs() {
                near @ ..=1.0 => ((A + 2.0) * near - (A + 3.0)) * near * near + 1.0,
                far => A * (((far - 5.0) * far + 8.0) * far - 4.0),
            };
            row[(tap.max(0.0) as usize).min(from - 1)] += weight as f32;
        }
    }
    matrix
}

struct Block {
    attention_norm: Norm,
    attention: Attention,
    mlp_norm: Norm,
    expand: Linear,
    contract: Linear,
}

impl Block {
    fn dinov2(weights: &Weights, config: &Config) -> Result<Self> {
        let Config { width, hidden, head_width, .. } = *config;
        // LayerScale is folded into the layer before it.
        let scaled = |layer: &str, inputs: usize, scale: &str| {
            let (weight, bias) = weights.at(layer).matrix_and_bias(inputs, width)?;
            let scale = weights.at(scale).get("lambda1", width)?;
            Linear::new(
                weights.backend,
                weight.broadcast_mul(&scale.unsqueeze(1)?)?,
                (bias * scale)?,
            )
        };
        let projection = |name| weights.at("attention.attention").at(name).linear(width, width);
        Ok(Self {
            attention_norm: weights.at("norm1").norm(width, Over::Cell, NORM_EPS)?,
            attention: Attention {
                backend: weights.backend,
                head_width,
                query: projection("query")?,
                key: projection("key")?,
                value: projection("value")?,
                out: scaled("attention.output.dense", width, "layer_scale1")?,
            },
            mlp_norm: weights.at("norm2").norm(width, Over::Cell, NORM_EPS)?,
            expand: weights.at("mlp.fc1").linear(width, hidden)?,
            contract: scaled("mlp.fc2", hidden, "layer_scale2")?,
        })
    }

    fn forward(&self, tokens: &Tensor) -> Result<Tensor> {
        let tokens = self.attention.add_self_to(tokens, &self.attention_norm.forward(tokens)?)?;
        let hidden = self.expand.forward_gelu(&self.mlp_norm.forward(&tokens)?)?;
        self.contract.forward_onto(&hidden, &tokens)
    }
}
