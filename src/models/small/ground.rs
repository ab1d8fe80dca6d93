//! A linear probe on the backbone's features that tells bare ground from objects.

use candle_core::{DType, Device, Result, Tensor};
use candle_nn::VarBuilder;

use super::{TAPS, backbone_file::Backbone, each_tap};
use crate::{
    layers::Weights,
    models::{Features, ScoreMap, scores::download},
};

/// For features that no head has standardised, so that it serves every head on its backbone.
const BUNDLED: &[u8] = include_bytes!("../../../weights/ground.safetensors");

pub(super) struct GroundProbe {
    /// (1, channels) for each tap.
    weights: Vec<Tensor>,
    bias: f32,
}

impl GroundProbe {
    /// `None` for another backbone than the one that it was fitted on.
    pub(super) fn new(head: &Weights, backbone: &Backbone) -> Result<Option<Self>> {
        if !backbone.is_default() {
            return Ok(None);
        }
        let channels = TAPS * backbone.width;
        let file = VarBuilder::from_slice_safetensors(BUNDLED, DType::F32, &Device::Cpu)?;
        let on_host = |name| head.get(name, (channels,))?.to_device(&Device::Cpu)?.unsqueeze(0);
        let weight = file.get((1, channels), "weight")?;
        let bias =
            (&weight * on_host("feature_mean")?)?.sum_all()? + file.get(1, "bias")?.sum_all()?;
        let weights = (weight * on_host("feature_std")?)?.to_vec2::<f32>()?.concat();
        let weights = weights.chunks(backbone.width);
        let weights = weights.map(|part| Tensor::from_slice(part, (1, part.len()), head.device()));
        Ok(Some(Self { weights: weights.collect::<Result<_>>()?, bias: bias?.to_scalar()? }))
    }

    /// A value for each patch.
    pub(super) fn forward(&self, features: &Features) -> Result<ScoreMap> {
        let (taps, weights) = (each_tap(&features.taps)?, each_tap(&self.weights)?);
        let [first, second, third] = [0, 1, 2].map(|tap| taps[tap].matmul(&weights[tap].t()?));
        let mut map =
            download(&((first? + second?)? + third?)?.reshape((features.map.dim(0)?, ()))?)?;
        map.iter_mut().flatten().for_each(|value| *value += self.bias);
        Ok(map)
    }
}
