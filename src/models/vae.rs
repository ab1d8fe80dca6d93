//! The decoder of a diffusers `AutoencoderKL`, such as SDXL's.

use candle_core::{Context, Result, Tensor};
use serde::{Deserialize, Serialize};

use crate::{
    kernels::{Conv, Linear, Norm, Over},
    layers::{Attention, Resample, Residual, Weights},
};

const NORM_EPS: f32 = 1e-6;

/// The keys of its `config.json` that matter.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Config {
    pub block_out_channels: Vec<usize>,
    pub layers_per_block: usize,
    pub latent_channels: usize,
    pub norm_num_groups: usize,
    pub scaling_factor: f64,
}

pub(super) struct Decoder {
    scaling_factor: f64,
    latent: Linear,
    input: Conv,
    middle: [Residual; 2],
    attention: (Norm, Attention),
    /// Each level's blocks, and the convolution that follows its enlargement.
    levels: Vec<(Vec<Residual>, Option<Conv>)>,
    out_norm: Norm,
    out: Conv,
}

impl Decoder {
    pub(super) fn new(root: &Weights, config: &Config) -> Result<Self> {
        let (weights, over) = (root.at("decoder"), Over::Groups(config.norm_num_groups));
        let (widths, latent) = (&config.block_out_channels, config.latent_channels);
        let widest = *widths.last().context("the VAE has no level")?;
        let residual = |weights: &Weights, index: usize, widths| {
            Residual::untimed(&weights.at("resnets").at(index), widths, over, NORM_EPS)
        };
        let (middle, attention) = (weights.at("mid_block"), weights.at("mid_block.attentions.0"));
        let [query, key, value, out] = ["to_q", "to_k", "to_v", "to_out.0"]
            .map(|name| attention.at(name).linear(widest, widest));

        let (mut levels, mut width) = (Vec::new(), widest);
        for (level, &outputs) in widths.iter().rev().enumerate() {
            let weights = weights.at("up_blocks").at(level);
            let block = |index| {
                residual(&weights, index, (std::mem::replace(&mut width, outputs), outputs))
            };
            let blocks = (0..=config.layers_per_block).map(block).collect::<Result<_>>()?;
            let enlarge = || weights.at("upsamplers.0.conv").conv(outputs, outputs);
            levels.push((blocks, (level + 1 < widths.len()).then(enlarge).transpose()?));
        }
        Ok(Self {
            scaling_factor: config.scaling_factor,
            latent: root.at("post_quant_conv").linear(latent, latent)?,
            input: weights.at("conv_in").conv(latent, widest)?,
            middle: [
                residual(&middle, 0, (widest, widest))?,
                residual(&middle, 1, (widest, widest))?,
            ],
            attention: (
                attention.at("group_norm").norm(widest, over, NORM_EPS)?,
                Attention::new(weights.backend, widest, [query?, key?, value?, out?]),
            ),
            levels,
            out_norm: weights.at("conv_norm_out").norm(width, over, NORM_EPS)?,
            out: weights.at("conv_out").conv(width, 3)?,
        })
    }

    /// From a latent to (height, width, 3). The convolutions and the attention work in tiles, but
    /// the norms see the whole map, so there are no seams.
    pub(super) fn forward(&self, latent: &Tensor) -> Result<Tensor> {
        let x = self.input.forward(&self.latent.forward(&(latent / self.scaling_factor)?)?)?;
        let x = self.middle[0].forward(&x)?;
        let (norm, attention) = &self.attention;
        let attended =
            attention.add_self_to(&x.flatten_to(1)?, &norm.forward(&x)?.flatten_to(1)?)?;
        let mut x = self.middle[1].forward(&attended.reshape(x.shape())?)?;
        for (blocks, enlarge) in &self.levels {
            for block in blocks {
                x = block.forward(&x)?;
            }
            if let Some(conv) = enlarge {
                x = Resample::Double.apply(&x)?;
                x = conv.forward(&x)?;
            }
        }
        self.out.forward(&self.out_norm.forward_silu(&x)?)
    }
}
