//! The residual block of the UNet, where the timestep modulates it, and of the VAE.

use candle_core::{Context, Result, Tensor};

use super::{Prompt, Weights};
use crate::kernels::{Conv, Linear, Norm, Over, double, halve, sum};

const NORM_EPS: f32 = 1e-5;

#[derive(Clone, Copy)]
pub(crate) enum Resample {
    Keep,
    Halve,
    Double,
}

impl Resample {
    pub(crate) fn apply(self, x: &Tensor) -> Result<Tensor> {
        match self {
            Self::Keep => Ok(x.clone()),
            Self::Halve => halve(x),
            Self::Double => double(x),
        }
    }
}

pub(crate) struct Residual {
    in_norm: Norm,
    in_conv: Conv,
    time: Option<Linear>,
    out_norm: Norm,
    out_conv: Conv,
    skip: Option<Linear>,
    resample: Resample,
}

impl Residual {
    /// With the UNet's tensor names.
    pub(crate) fn new(
        weights: &Weights,
        widths: (usize, usize),
        time_width: usize,
        over: Over,
        resample: Resample,
    ) -> Result<Self> {
        let names =
            ["in_layers.0", "in_layers.2", "out_layers.0", "out_layers.3", "skip_connection"];
        let block = Self::named(weights, names, widths, over, NORM_EPS)?;
        let time = Some(weights.at("emb_layers.1").linear(time_width, 2 * widths.1)?);
        Ok(Self { time, resample, ..block })
    }

    /// With the VAE's tensor names.
    pub(crate) fn untimed(
        weights: &Weights,
        widths: (usize, usize),
        over: Over,
        eps: f32,
    ) -> Result<Self> {
        Self::named(
            weights,
            ["norm1", "conv1", "norm2", "conv2", "conv_shortcut"],
            widths,
            over,
            eps,
        )
    }

    fn named(
        weights: &Weights,
        names: [&str; 5],
        (inputs, outputs): (usize, usize),
        over: Over,
        eps: f32,
    ) -> Result<Self> {
        let [in_norm, in_conv, out_norm, out_conv, skip] = names.map(|name| weights.at(name));
        Ok(Self {
            in_norm: in_norm.norm(inputs, over, eps)?,
            in_conv: in_conv.conv(inputs, outputs)?,
            time: None,
            out_norm: out_norm.norm(outputs, over, eps)?,
            out_conv: out_conv.conv(outputs, outputs)?,
            skip: (inputs != outputs).then(|| skip.linear(inputs, outputs)).transpose()?,
            resample: Resample::Keep,
        })
    }

    /// `time` is the timestep's embedding, after its SiLU.
    pub(crate) fn forward_at(
        &self,
        x: &Tensor,
        time: &Tensor,
        prompt: &mut Prompt,
    ) -> Result<Tensor> {
        let (layer, norm) =
            (self.time.as_ref().context("the block takes no time")?, &self.out_norm);
        let [weight, bias] = prompt.cached(|_| {
            let modulation = layer.forward(time)?.reshape((2, ()))?;
            let gain = (modulation.get(0)? + 1.0)?;
            Ok([(&norm.weight * &gain)?, ((&norm.bias * &gain)? + modulation.get(1)?)?])
        })?;
        self.forward_through(x, &Norm { weight, bias, ..*norm })
    }

    pub(crate) fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.forward_through(x, &self.out_norm)
    }

    fn forward_through(&self, x: &Tensor, out_norm: &Norm) -> Result<Tensor> {
        crate::interrupt::check()?;
        // One variable, so that each map is freed as soon as it has been read: the VAE's are 1 GB.
        let mut hidden = self.resample.apply(&self.in_norm.forward_silu(x)?)?;
        hidden = self.in_conv.forward(&hidden)?;
        hidden = out_norm.forward_silu(&hidden)?;
        hidden = self.out_conv.forward(&hidden)?;
        let x = self.resample.apply(x)?;
        match &self.skip {
            Some(skip) => skip.forward_onto(&x, &hidden),
            None => sum(&x, &hidden),
        }
    }
}
