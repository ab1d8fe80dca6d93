//! The UNet's residual block, modulated by the timestep.

use candle_core::{Result, Tensor};

use super::Weights;
use crate::kernels::{Conv3x3, Linear, Norm, Over};

const NORM_EPS: f32 = 1e-5;

#[derive(Clone, Copy)]
pub(crate) enum Resample {
    Keep,
    Halve,
    Double,
}

impl Resample {
    fn apply(self, x: &Tensor) -> Result<Tensor> {
        let (rows, columns, width) = x.dims3()?;
        match self {
            Self::Keep => Ok(x.clone()),
            Self::Halve => {
                let blocks = x.reshape((rows / 2, 2, columns / 2, 2, width))?;
                let pairs = (blocks.get_on_dim(1, 0)? + blocks.get_on_dim(1, 1)?)?;
                (pairs.get_on_dim(2, 0)? + pairs.get_on_dim(2, 1)?)? / 4.0
            }
            Self::Double => {
                let wide = Tensor::cat(&[x, x], 2)?;
                Tensor::cat(&[&wide, &wide], 1)?.reshape((2 * rows, 2 * columns, width))
            }
        }
    }
}

pub(crate) struct Residual {
    in_norm: Norm,
    in_conv: Conv3x3,
    time: Linear,
    out_norm: Norm,
    out_conv: Conv3x3,
    skip: Option<Linear>,
    resample: Resample,
}

impl Residual {
    pub(crate) fn new(
        weights: &Weights,
        (inputs, outputs): (usize, usize),
        time_width: usize,
        over: Over,
        resample: Resample,
    ) -> Result<Self> {
        let skip = || weights.at("skip_connection").linear(inputs, outputs);
        Ok(Self {
            in_norm: weights.at("in_layers.0").norm(inputs, over, NORM_EPS)?,
            in_conv: weights.at("in_layers.2").conv(inputs, outputs)?,
            time: weights.at("emb_layers.1").linear(time_width, 2 * outputs)?,
            out_norm: weights.at("out_layers.0").norm(outputs, over, NORM_EPS)?,
            out_conv: weights.at("out_layers.3").conv(outputs, outputs)?,
            skip: (inputs != outputs).then(skip).transpose()?,
            resample,
        })
    }

    /// `time` is the timestep's embedding, after its SiLU.
    pub(crate) fn forward(&self, x: &Tensor, time: &Tensor) -> Result<Tensor> {
        let hidden = self.resample.apply(&self.in_norm.forward_silu(x)?)?;
        let hidden = self.in_conv.forward(&hidden)?;
        let modulation = self.time.forward(time)?.reshape((2, ()))?;
        let norm = self.out_norm.modulated(&modulation.get(0)?, &modulation.get(1)?)?;
        let hidden = self.out_conv.forward(&norm.forward_silu(&hidden)?)?;
        let x = self.resample.apply(x)?;
        match &self.skip {
            Some(skip) => skip.forward_onto(&x, &hidden),
            None => x + hidden,
        }
    }
}
