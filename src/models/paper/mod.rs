//! CoDi as published: a frozen ViT conditions a UNet that denoises the latent of a VAE, which
//! decodes to a map with a dot on each object.

mod canvas;
mod config;
mod files;
mod frozen;
mod info;
#[cfg(test)]
mod loading_tests;
#[cfg(test)]
mod operator_tests;
mod peaks;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod vae_tests;

use std::sync::Arc;

use candle_core::{Result, Tensor};

pub(super) use files::Files;

use super::{
    Canvas, ExemplarUse, Features, Maps, ModelSpec, Network, Peaks, Sampling, Scale, ScoreMap,
    Scorer, Setting, View,
    network::{self, NO_NEGATIVES},
    sampler::{Estimate, Noise, Spread, Step},
    unet::Unet,
    vae::Decoder,
    vit::Vit,
};
use crate::{
    Rect,
    frame::Frame,
    kernels::{Activation, Linear, Reduction, concat, contiguous, reduce},
    layers::{ExemplarTokens, Interpolation, Prompt, ShapeTokens, box_weights, trace},
};

pub(super) const FORMAT: &str = "codi-paper";
const LATENT: usize = 4;
/// Canvas pixels to a side of a latent cell.
const CELL: usize = 8;

pub(super) struct Paper {
    /// The canvas's side, before any doubling.
    side: u32,
    backbone: Vit,
    projection: Linear,
    /// A reference-less model has learnt queries instead.
    shape: Option<ShapeTokens>,
    unet: Unet,
    vae: Decoder,
}

fn spec(description: &config::Description) -> ModelSpec {
    ModelSpec {
        threshold: 0.1,
        steps: 25,
        exemplars: match description.unet.exemplars.queries {
            0 => ExemplarUse::Needed,
            _ => ExemplarUse::Ignored,
        },
        max_exemplars: crate::Boxes::MAX,
        tolerates_i16: false,
        refuses: |setting| match setting {
            Setting::Steps(1) => Some(
                "the paper's model cannot get from pure noise to a map in one step: its schedule \
                 needs a first and a last one. It was published with 25",
            ),
            Setting::NegativeExemplars => Some(NO_NEGATIVES),
            _ => None,
        },
    }
}

impl Network for Paper {
    fn scale(&self, boxes: &[Rect], _: f64) -> Scale {
        canvas::scale(self.side, boxes)
    }

    fn preprocess(&self, frame: &Frame, view: &View) -> crate::Result<Canvas> {
        canvas::draw(self.side, frame, view)
    }

    fn features(&self, canvases: &[Canvas]) -> Result<Vec<Features>> {
        // One patch for each cell of the latent.
        let cells = |canvas: &Canvas| canvas.spans.each_ref().map(|span| span.part.len() / CELL);
        let stretched = |canvas: &Canvas| {
            let sides = cells(canvas).map(|cells| (cells * self.backbone.patch).into());
            Canvas::whole(Interpolation::Bilinear.resize(&canvas.pixels, &sides)?)
        };
        let stretched = canvases.iter().map(stretched).collect::<Result<Vec<_>>>()?;
        let features = |(taps, [rows, columns]): (Vec<Tensor>, [usize; 2])| {
            let taps = concat(&taps, 1)?.reshape((rows, columns, ()))?;
            trace("features", &taps);
            Ok(Features { map: self.projection.forward(&taps)?, taps: Vec::new() })
        };
        let batch = self.backbone.forward(&stretched)?;
        batch.into_iter().zip(canvases.iter().map(cells)).map(features).collect()
    }

    fn scorer(
        self: Arc<Self>,
        Features { map, .. }: &Features,
        [boxes, _]: [&[Rect]; 2],
        sampling: Sampling,
    ) -> Result<(Box<dyn Scorer>, Vec<Tensor>)> {
        let (noise, mut activations) = (Noise::new(sampling), Vec::new());
        let outputs =
            self.outputs(map, &noise, Prompt::Record(self.tokens(map, boxes)?, &mut activations))?;
        Ok((Box::new(PaperScorer { model: self, noise, activations }), outputs))
    }

    fn peaks(&self, Maps { scores, .. }: &Maps, threshold: f32) -> Peaks {
        peaks::find(scores, threshold)
    }

    fn points_per_object(&self, scores: &ScoreMap, threshold: f32, boxes: &[Rect]) -> Option<f64> {
        Some(peaks::per_box(&peaks::cells(scores, threshold), boxes) as f64)
    }
}

struct PaperScorer {
    model: Arc<Paper>,
    noise: Noise,
    /// See [`Prompt`].
    activations: Vec<Tensor>,
}

impl Scorer for PaperScorer {
    fn forward(&self, features: &Features) -> Result<Vec<Tensor>> {
        self.model.outputs(&features.map, &self.noise, Prompt::Replay(&self.activations))
    }
}

impl Paper {
    fn tokens(&self, map: &Tensor, boxes: &[Rect]) -> Result<Option<ExemplarTokens>> {
        let Some(shape) = &self.shape else { return Ok(None) };
        let shapes = shape.forward(&network::sizes(boxes, |side| side, map.device())?)?;
        Ok(Some(ExemplarTokens { shapes, pooling: pooling(map, boxes)? }))
    }

    fn outputs(&self, map: &Tensor, noise: &Noise, mut prompt: Prompt) -> Result<Vec<Tensor>> {
        Ok(vec![map_of(&self.vae.forward(&self.sample(map, noise, &mut prompt)?)?)?])
    }

    fn sample(&self, map: &Tensor, noise: &Noise, prompt: &mut Prompt) -> Result<Tensor> {
        noise.denoise(map, LATENT, |latent, Step { timestep, signal_share }| {
            let output = self.unet.forward(&concat(&[latent, map], 2)?, timestep, prompt)?;
            let [velocity, control] =
                [0, LATENT].map(|first| contiguous(&output.narrow(2, first, LATENT)?));
            let clean =
                ((latent * signal_share.sqrt())? - (velocity? * (1.0 - signal_share).sqrt())?)?;
            Ok(Estimate { clean, spread: Spread::Learnt(control?) })
        })
    }
}

/// (boxes, cells), for boxes in canvas pixels.
fn pooling(map: &Tensor, boxes: &[Rect]) -> Result<Tensor> {
    let per_pixel = 1.0 / CELL as f64;
    let boxes: Vec<_> = boxes.iter().map(|rect| rect.scaled(per_pixel, per_pixel)).collect();
    box_weights(&boxes, map.dim(0)?, map.dim(1)?, map.device())
}

/// From the VAE's three channels to scores in [0, 1].
fn map_of(decoded: &Tensor) -> Result<Tensor> {
    reduce(&Activation::Clamp(-1.0, 1.0).apply(decoded)?, 2, Reduction::Mean)?.affine(0.5, 0.5)
}
