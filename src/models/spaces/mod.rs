//! The space classifier: what a parking space holds, from the backbone's features of a tile of it.
//!
//! It reads features that no head has standardised, so it serves every head on DINOv2-small.

#[cfg(test)]
mod parity_tests;
mod tile;

use candle_core::{D, DType, Device, Result, Tensor};
use candle_nn::VarBuilder;

pub(crate) use tile::{Look, Parallelogram, Tile};

use super::{
    Canvas, check_scores,
    vit::{NORM_EPS, Vit},
};
use crate::{
    kernels::{Backend, Linear, Norm, Over, concat},
    layers::Weights,
};

const BUNDLED: &[u8] = include_bytes!("../../../weights/spaces.safetensors");
const TAPS: usize = 3;
const WIDTH: usize = 384;

/// Unnormalised log-probabilities of what a space holds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contents {
    pub nothing: f32,
    pub car: f32,
    /// Something else that fills or hides it.
    pub other: f32,
}

impl Contents {
    /// The log-odds of a car against a free space.
    pub(crate) fn taken(self) -> f32 {
        self.car - self.nothing
    }

    /// The log-odds of something else against the likelier of those.
    pub(crate) fn hidden(self) -> f32 {
        self.other - self.car.max(self.nothing)
    }
}

/// One for each [`Look`]. They are too small to be worth a GPU's launches, so they run on the host.
pub(super) struct SpaceHeads {
    norm: Norm,
    heads: [Head; 2],
}

struct Head {
    patch: Linear,
    hidden: Linear,
    out: Linear,
}

impl SpaceHeads {
    pub(super) fn bundled() -> Result<Self> {
        let (backend, host) = (Backend::cpu(false), &Device::Cpu);
        let tensors = VarBuilder::from_slice_safetensors(BUNDLED, DType::F32, host)?;
        let weights = Weights { tensors, backend };
        let head = |name: &str| -> Result<_> {
            let [patch, hidden, out] = ["patch", "hidden", "out"].map(|layer| {
                let weights = weights.at(name).at(layer);
                let [outputs, inputs] = weights.shape_of("weight")?;
                weights.linear(inputs, outputs)
            });
            Ok(Head { patch: patch?, hidden: hidden?, out: out? })
        };
        let [weight, bias] = [1f32, 0.0].map(|value| Tensor::new(&[value; WIDTH], host));
        Ok(Self {
            norm: Norm { backend, over: Over::Cell, weight: weight?, bias: bias?, eps: NORM_EPS },
            heads: [head("glance")?, head("close")?],
        })
    }

    pub(super) fn on<'a>(&'a self, backbone: &'a Vit) -> SpaceClassifier<'a> {
        SpaceClassifier { backbone, heads: self }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct SpaceClassifier<'a> {
    backbone: &'a Vit,
    heads: &'a SpaceHeads,
}

impl SpaceClassifier<'_> {
    /// The tiles, of which there are some, are all cut for `look`. They take one upload and one
    /// download.
    pub(crate) fn classify(
        self,
        look: Look,
        tiles: &[Tile],
        device: &Device,
    ) -> crate::Result<Vec<Contents>> {
        let (count, [width, height]) = (tiles.len(), look.size());
        let bytes = tiles.iter().flat_map(|tile| &tile.pixels).copied().collect::<Vec<_>>();
        let pixels = Tensor::from_vec(bytes, (count, height, width, 3), device)?;
        let canvases = (0..count).map(|index| Canvas::whole(pixels.get(index)?));
        let taps = self.backbone.forward(&canvases.collect::<Result<Vec<_>>>()?)?;
        let taps = concat(&taps.concat(), 0)?.to_device(&Device::Cpu)?;
        let taps = self.heads.norm.forward(&taps)?.reshape((count, TAPS, (), WIDTH))?;
        let features = taps.transpose(1, 2)?.flatten_from(2)?;

        let geometry = tiles.iter().flat_map(|tile| tile.geometry).collect::<Vec<_>>();
        let geometry = Tensor::from_vec(geometry, (count, ()), &Device::Cpu)?;
        let logits = self.heads.heads[look as usize].forward(&features, &geometry)?;
        let logits = logits.flatten_all()?.to_vec1()?;
        check_scores(&logits)?;
        let contents = |&[nothing, car, other]: &[f32; 3]| Contents { nothing, car, other };
        Ok(logits.as_chunks().0.iter().map(contents).collect())
    }
}

impl Head {
    /// Each patch is narrowed by itself, and then all are read together.
    fn forward(&self, features: &Tensor, geometry: &Tensor) -> Result<Tensor> {
        let (tiles, patches, _) = features.dims3()?;
        let on_patches = geometry.unsqueeze(1)?.expand((tiles, patches, geometry.dim(1)?))?;
        let patches =
            self.patch.forward_gelu(&Tensor::cat(&[features, &on_patches], D::Minus1)?)?;
        let all = Tensor::cat(&[&patches.flatten_from(1)?, geometry], 1)?;
        self.out.forward(&self.hidden.forward_gelu(&all)?)
    }
}
