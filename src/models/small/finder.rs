//! Proposes what people might count: a UNet with learnt queries in place of exemplars.

use candle_core::{Result, Tensor};

use super::{LATENT, NOMINAL_SIDE, PROJECTED, TAP_WIDTH, TAPS, cells_to_map};
use crate::{
    kernels::Linear,
    layers::{Prompt, Weights},
    models::{
        Features, MAX_STEPS,
        network::Proposals,
        unet::{self, Unet},
    },
};

pub(super) struct Finder {
    projection: Linear,
    unet: Unet,
}

impl Finder {
    pub(super) fn new(weights: &Weights, config: &unet::Config) -> Result<Self> {
        if (config.in_channels, config.out_channels) != (PROJECTED, LATENT + 2) {
            candle_core::bail!("its finder has the wrong number of inputs or outputs");
        }
        Ok(Self {
            projection: weights.at("projection").linear(TAPS * TAP_WIDTH, PROJECTED)?,
            unet: Unet::new(&weights.at("unet"), config)?,
        })
    }

    pub(super) fn forward(&self, features: &Features) -> Result<Proposals> {
        let map = self.projection.forward(&Tensor::cat(&features.taps, 1)?)?;
        let (map, pure_noise) = (map.reshape(features.map.shape())?, MAX_STEPS as usize - 1);
        let output =
            self.unet.forward(&map, pure_noise, &mut Prompt::Learning(None, &mut Vec::new()))?;
        Ok(Proposals {
            scores: cells_to_map(&candle_nn::ops::sigmoid(
                &output.narrow(2, 0, LATENT)?.contiguous()?,
            )?)?,
            sizes: (output.narrow(2, LATENT, 2)?.exp()? * NOMINAL_SIDE)?,
        })
    }
}
