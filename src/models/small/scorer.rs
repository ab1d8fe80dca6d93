//! From the features and one kind's exemplars to codi-small's scores.

use std::sync::Arc;

use candle_core::{Result, Tensor};

use super::{
    LATENT, NOMINAL_SIDE, Small, TAPS, cells_to_map, each_tap,
    negatives::Negatives,
    similarity::{MAPS_PER_TAP, PROBE_ZOOMS, Probes},
};
use crate::{
    Rect,
    kernels::{Reduction, by_rows, concat, contiguous, reduce},
    layers::{ExemplarTokens, Prompt, box_weights},
    models::{
        Features, ScoreMap, Scorer, network,
        sampler::{Estimate, Noise, Spread},
    },
};

pub(super) struct SmallScorer {
    model: Arc<Small>,
    /// One for each tap.
    probes: Vec<Probes>,
    /// (1, 2).
    mean_size: Tensor,
    negatives: Option<Negatives>,
    noise: Noise,
    /// See [`Prompt`].
    activations: Vec<Tensor>,
}

impl SmallScorer {
    /// See `Network::scorer`.
    pub(super) fn new(
        model: Arc<Small>,
        features: &Features,
        boxes: [&[Rect]; 2],
        noise: Noise,
    ) -> Result<(Self, Vec<Tensor>)> {
        // Boxes that only pad a list mean nothing to this model.
        let boxes: [Vec<Rect>; 2] =
            boxes.map(|boxes| boxes.iter().copied().filter(|rect| rect.width > 0.0).collect());
        let per_pixel = 1.0 / model.backbone.patch as f64;
        let [exemplars, negatives]: [Vec<Rect>; 2] = boxes
            .each_ref()
            .map(|boxes| boxes.iter().map(|rect| rect.scaled(per_pixel, per_pixel)).collect());
        let ((rows, columns, _), device) = (features.map.dims3()?, features.map.device());
        let zoomed = |zoom| exemplars.iter().map(move |rect| rect.zoomed(zoom));
        let probes: Vec<Rect> = PROBE_ZOOMS.into_iter().flat_map(zoomed).collect();
        let weights = box_weights(&probes, rows, columns, device)?;
        // Only the part of a probe that is on the canvas counts.
        let weights = weights.broadcast_div(&weights.sum_keepdim(1)?.maximum(1e-12)?)?;
        let sizes = network::sizes(&boxes[0], |side| (side / NOMINAL_SIDE).ln(), device)?;
        let tokens = ExemplarTokens {
            shapes: model.head.shape.forward(&sizes)?,
            pooling: weights.narrow(0, 0, exemplars.len())?,
        };
        let scorer = Self {
            model,
            probes: features
                .taps
                .iter()
                .map(|tap| Probes::new(tap, &weights))
                .collect::<Result<_>>()?,
            mean_size: sizes.mean_keepdim(0)?,
            negatives: Negatives::new(features, &exemplars, &negatives)?,
            noise,
            activations: Vec::new(),
        };
        let mut activations = Vec::new();
        let outputs = scorer.outputs(features, Prompt::Record(Some(tokens), &mut activations))?;
        Ok((Self { activations, ..scorer }, outputs))
    }

    fn outputs(&self, features: &Features, mut prompt: Prompt) -> Result<Vec<Tensor>> {
        let scores = self.sample(&self.condition(features)?, &mut prompt);
        let cosines = self.negatives.as_ref().map(|negatives| negatives.cosines(features));
        [scores].into_iter().chain(cosines).collect()
    }

    /// The channels that the UNet reads beside the latent.
    pub(super) fn condition(&self, features: &Features) -> Result<Tensor> {
        let ((rows, columns, _), backend) = (features.map.dims3()?, self.model.head.backend);
        let maps = by_rows(backend, each_tap(&features.taps)?, TAPS * MAPS_PER_TAP, |taps| {
            let maps = taps.iter().zip(&self.probes).map(|(tap, probes)| probes.maps(tap));
            concat(maps.collect::<Result<Vec<_>>>()?.as_flattened(), 1)
        })?;
        let size = contiguous(&self.mean_size.expand((rows * columns, 2))?)?;
        concat(&[features.map.flatten_to(1)?, maps, size], 1)?.reshape((rows, columns, ()))
    }

    fn sample(&self, condition: &Tensor, prompt: &mut Prompt) -> Result<Tensor> {
        let mut heats = Vec::new();
        self.noise.denoise(condition, LATENT, |latent, step| {
            // Zero at pure noise, so that a single step does not depend on the seed.
            let signal = (latent * step.signal_share.sqrt())?;
            let input = concat(&[&signal, condition], 2)?;
            let output = self.model.head.unet.forward(&input, step.timestep, prompt)?;
            let [heat, prior] =
                [0, LATENT].map(|first| contiguous(&output.narrow(2, first, LATENT)?));
            heats.push(candle_nn::ops::sigmoid(&heat?)?.unsqueeze(0)?);
            // A cell is ±1. The network gives the prior log-odds, and the latent adds its evidence.
            let evidence = (signal / (1.0 - step.signal_share))?;
            let clean = ((prior? / 2.0)? + evidence)?.tanh()?;
            Ok(Estimate { spread: Spread::Variance((1.0 - clean.sqr()?)?), clean })
        })?;
        // The last step alone shows one sample, which is right less often than the mean.
        cells_to_map(&reduce(&concat(&heats, 0)?, 0, Reduction::Mean)?)
    }
}

impl Scorer for SmallScorer {
    fn forward(&self, features: &Features) -> Result<Vec<Tensor>> {
        self.outputs(features, Prompt::Replay(&self.activations))
    }

    fn postprocess(&self, scores: ScoreMap, others: &[ScoreMap]) -> ScoreMap {
        match (&self.negatives, others) {
            (Some(negatives), [cosines]) => negatives.suppress(&scores, cosines),
            _ => scores,
        }
    }
}
