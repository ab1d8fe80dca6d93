//! From the features and one kind's exemplars to codi-small's scores.

use std::sync::Arc;

use candle_core::{Context, DType, Result, Tensor};

use super::{
    BOX, LATENT, NOMINAL_SIDE, Small, TAPS, cells_to_map, each_tap,
    negatives::Negatives,
    similarity::{MAPS_PER_TAP, PROBE_ZOOMS, Probes},
};
use crate::{
    Rect,
    kernels::{Reduction, by_rows, concat, contiguous, reduce},
    layers::{ExemplarTokens, Prompt, box_weights},
    models::{
        Features, Maps, ScoreMap, Scorer, network,
        sampler::{Estimate, Noise, Spread},
    },
};

pub(super) struct SmallScorer {
    model: Arc<Small>,
    /// One for each tap.
    probes: Vec<Probes>,
    /// (1, 2).
    mean_size: Tensor,
    /// The mean logarithm of the exemplars' heights and of their widths, in canvas pixels.
    usual_size: [f64; 2],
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
        let mean_log = |side: fn(&Rect) -> f64| {
            boxes[0].iter().map(|rect| side(rect).ln()).sum::<f64>() / boxes[0].len() as f64
        };
        let scorer = Self {
            model,
            usual_size: [mean_log(|rect| rect.height), mean_log(|rect| rect.width)],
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
        scorer.record(features, tokens)
    }

    /// See `Network::kind_scorer`.
    pub(super) fn of_kind(
        model: Arc<Small>,
        features: &Features,
        kind: usize,
        noise: Noise,
    ) -> Result<(Self, Vec<Tensor>)> {
        let learnt = model.head.kinds.get(kind).context("the model has no such kind")?;
        let ((rows, columns, _), device) = (features.map.dims3()?, features.map.device());
        // Nothing is pooled from the picture.
        let pooling = Tensor::zeros((learnt.shapes.dim(0)?, rows * columns), DType::F32, device)?;
        let tokens = ExemplarTokens { shapes: learnt.shapes.clone(), pooling };
        let scorer = Self {
            probes: learnt.probes.clone(),
            model,
            mean_size: Tensor::zeros((1, 2), DType::F32, device)?,
            usual_size: [NOMINAL_SIDE.ln(); 2],
            negatives: None,
            noise,
            activations: Vec::new(),
        };
        scorer.record(features, tokens)
    }

    fn record(self, features: &Features, tokens: ExemplarTokens) -> Result<(Self, Vec<Tensor>)> {
        let mut activations = Vec::new();
        let outputs = self.outputs(features, Prompt::Record(Some(tokens), &mut activations))?;
        Ok((Self { activations, ..self }, outputs))
    }

    fn outputs(&self, features: &Features, mut prompt: Prompt) -> Result<Vec<Tensor>> {
        let maps = self.sample(&self.condition(features)?, &mut prompt)?;
        let cosines = self.negatives.as_ref().map(|negatives| negatives.cosines(features));
        maps.map(Ok).into_iter().chain(cosines).collect()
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

    /// The scores, and (patches, [`BOX`] × [`LATENT`]): the boxes, with sizes relative to the usual.
    fn sample(&self, condition: &Tensor, prompt: &mut Prompt) -> Result<[Tensor; 2]> {
        let (mut heats, mut boxes) = (Vec::new(), Vec::new());
        self.noise.denoise(condition, LATENT, |latent, step| {
            // Zero at pure noise, so that a single step does not depend on the seed.
            let signal = (latent * step.signal_share.sqrt())?;
            let input = concat(&[&signal, condition], 2)?;
            let output = self.model.head.unet.forward(&input, step.timestep, prompt)?;
            let [heat, prior] =
                [0, LATENT].map(|first| contiguous(&output.narrow(2, first, LATENT)?));
            heats.push(candle_nn::ops::sigmoid(&heat?)?.unsqueeze(0)?);
            boxes.push(contiguous(&output.narrow(2, 2 * LATENT, BOX * LATENT)?)?.unsqueeze(0)?);
            // A cell is ±1. The network gives the prior log-odds, and the latent adds its evidence.
            let evidence = (signal / (1.0 - step.signal_share))?;
            let clean = ((prior? / 2.0)? + evidence)?.tanh()?;
            Ok(Estimate { spread: Spread::Variance((1.0 - clean.sqr()?)?), clean })
        })?;
        // The last step alone shows one sample, which is right less often than the mean.
        let mean = |steps: &[Tensor]| reduce(&concat(steps, 0)?, 0, Reduction::Mean);
        Ok([cells_to_map(&mean(&heats)?)?, mean(&boxes)?.flatten_to(1)?])
    }
}

impl Scorer for SmallScorer {
    fn forward(&self, features: &Features) -> Result<Vec<Tensor>> {
        self.outputs(features, Prompt::Replay(&self.activations))
    }

    /// The boxes' sizes become logarithms of cells.
    fn postprocess(&self, scores: ScoreMap, others: &[ScoreMap]) -> Maps {
        let Some((patches, others)) = others.split_first() else {
            return Maps { scores, boxes: Vec::new() };
        };
        let [height, width] =
            self.usual_size.map(|log| (log - (self.model.backbone.patch as f64 / 2.0).ln()) as f32);
        let map = |(part, usual): (usize, f32)| {
            let line = |(y, line): (usize, &Vec<f32>)| {
                let patches = &patches[y / 2 * (line.len() / 2)..];
                let cell = |x: usize| patches[x / 2][part * LATENT + y % 2 * 2 + x % 2] + usual;
                (0..line.len()).map(cell).collect()
            };
            scores.iter().enumerate().map(line).collect()
        };
        let boxes = [height, width, 0.0, 0.0].into_iter().enumerate().map(map).collect();
        match (&self.negatives, others) {
            (Some(negatives), [cosines]) => {
                Maps { scores: negatives.suppress(&scores, cosines), boxes }
            }
            _ => Maps { scores, boxes },
        }
    }
}
