//! The one kind of transformer layer that URM has: a stream reads from a memory.

use candle_core::{Device, Result, Tensor};

use crate::{
    kernels::{Linear, Norm, Over},
    layers::{Attention, Weights},
};

pub(super) const HEADS: usize = 8;
const MLP_RATIO: usize = 8;
const NORM_EPS: f32 = 1e-5;

/// (tokens, channels), and their position terms.
pub(super) type Placed<'a> = [&'a Tensor; 2];

pub(super) fn norm(weights: &Weights, width: usize) -> Result<Norm> {
    weights.norm(width, Over::Cell, NORM_EPS)
}

/// Attention after a norm, with PyTorch's packed projections.
pub(super) struct Reader {
    norm: Norm,
    attention: Attention,
}

impl Reader {
    pub(super) fn new(
        weights: &Weights,
        [norm_name, name]: [&str; 2],
        width: usize,
    ) -> Result<Self> {
        let projections = weights.at(name);
        let (weight, bias) = (
            projections.get("in_proj_weight", (3 * width, width))?,
            projections.get("in_proj_bias", 3 * width)?,
        );
        let part = |index: usize| {
            let [weight, bias] = [&weight, &bias].map(|all| all.narrow(0, index * width, width));
            Linear::new(weights.backend, weight?, bias?)
        };
        let projections =
            [part(0)?, part(1)?, part(2)?, projections.at("out_proj").linear(width, width)?];
        Ok(Self {
            norm: norm(&weights.at(norm_name), width)?,
            attention: Attention::new(weights.backend, width / HEADS, projections),
        })
    }

    pub(super) fn forward(
        &self,
        [stream, places]: Placed,
        [memory, memory_places]: Placed,
    ) -> Result<Tensor> {
        let keys_values = self.attention.keys_values_apart(&(memory + memory_places)?, memory)?;
        self.attention.add_to(stream, &(self.norm.forward(stream)? + places)?, &keys_values)
    }
}

pub(super) struct Cross {
    reader: Reader,
    norm: Norm,
    mlp: [Linear; 2],
}

impl Cross {
    pub(super) fn new(weights: &Weights, [first, second]: [&str; 2], width: usize) -> Result<Self> {
        let (mlp, hidden) = (weights.at("mlp"), MLP_RATIO * width);
        Ok(Self {
            reader: Reader::new(weights, [first, "enc_dec_attn"], width)?,
            norm: norm(&weights.at(second), width)?,
            mlp: [
                mlp.at("linear1").linear(width, hidden)?,
                mlp.at("linear2").linear(hidden, width)?,
            ],
        })
    }

    pub(super) fn stack(weights: &Weights, depth: usize, width: usize) -> Result<Vec<Self>> {
        (0..depth).map(|index| Self::new(&weights.at(index), ["norm1", "norm2"], width)).collect()
    }

    pub(super) fn forward(&self, stream: Placed, memory: Placed) -> Result<Tensor> {
        let stream = self.reader.forward(stream, memory)?;
        self.mlp[1].forward_onto(&self.mlp[0].forward_gelu(&self.norm.forward(&stream)?)?, &stream)
    }
}

pub(super) fn through(
    layers: &[Cross],
    [stream, places]: Placed,
    memory: Placed,
) -> Result<Tensor> {
    layers.iter().try_fold(stream.clone(), |stream, layer| layer.forward([&stream, places], memory))
}

/// (side², width): waves of the row in one half of the channels, and of the column in the other.
pub(super) fn grid_code(side: usize, width: usize, device: &Device) -> Result<Tensor> {
    let wave = |index: usize, channel: usize| {
        let angle = (index + 1) as f64 / 10_000f64.powf((channel / 2 * 2) as f64 / width as f64);
        (if channel.is_multiple_of(2) { angle.sin() } else { angle.cos() }) as f32
    };
    let indices = (0..side * side).flat_map(|cell| [cell / side, cell % side]);
    let values = indices.flat_map(|index| (0..width / 2).map(move |channel| wave(index, channel)));
    Tensor::from_vec(values.collect(), (side * side, width), device)
}
