//! CoDi as published: a frozen ViT conditions a UNet that denoises the latent of a VAE, which
//! decodes to a map with a dot on each object.

mod config;
mod files;
mod frozen;
mod info;
#[cfg(test)]
mod loading_tests;
#[cfg(test)]
mod operator_tests;
#[cfg(test)]
mod tests;

use candle_core::{Result, Tensor};

pub(super) use files::Files;

use super::{
    network::{
        self, Canvas, CanvasRule, ExemplarUse, Features, Network, PeakRule, Prototypes, Recipe,
    },
    sampler::{Estimate, Sampling, Spread, Step},
    unet::Unet,
    vae::Decoder,
    vit::Vit,
};
use crate::{
    Rect,
    kernels::Linear,
    layers::{Boxed, Interpolation, Prompt, ShapeTokens, box_weights, trace},
};

pub(super) const FORMAT: &str = "codi-paper";
const LATENT: usize = 4;
/// Canvas pixels to a side of a latent cell.
const CELL: usize = 8;

pub(super) struct Paper {
    recipe: Recipe,
    backbone: Vit,
    projection: Linear,
    /// A reference-less model has learnt queries instead.
    shape: Option<ShapeTokens>,
    unet: Unet,
    vae: Decoder,
}

fn recipe(description: &config::Description) -> Recipe {
    Recipe {
        canvas: CanvasRule::Square { side: description.image_size },
        peaks: PeakRule::Paper,
        threshold: 0.1,
        steps: 25,
        single_step: false,
        exemplars: match description.unet.exemplars.queries {
            0 => ExemplarUse::Needed,
            _ => ExemplarUse::Ignored,
        },
        most_exemplars: crate::Boxes::MAX,
        takes_negatives: false,
    }
}

impl Network for Paper {
    fn recipe(&self) -> &Recipe {
        &self.recipe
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
            let taps = Tensor::cat(&taps, 1)?.reshape((rows, columns, ()))?;
            trace("features", &taps);
            Ok(Features { map: self.projection.forward(&taps)?, taps: Vec::new() })
        };
        let batch = self.backbone.forward(&stretched)?;
        batch.into_iter().zip(canvases.iter().map(cells)).map(features).collect()
    }

    fn learn(
        &self,
        features: &Features,
        boxes: &[Rect],
        sampling: Sampling,
    ) -> Result<(Prototypes, Tensor)> {
        let (map, mut prototypes) = (&features.map, Prototypes::default());
        let mut prompt = Prompt::Learning(self.boxed(map, boxes)?, &mut prototypes.notes);
        let latent = self.sample(map, &noise(map, sampling)?, &mut prompt, sampling)?;
        Ok((prototypes, map_of(&self.vae.forward(&latent)?)?))
    }

    fn scores(
        &self,
        features: &Features,
        prototypes: &Prototypes,
        sampling: Sampling,
    ) -> Result<Tensor> {
        let inputs = [&features.map, &noise(&features.map, sampling)?];
        let latent = prototypes.graph.run(inputs, |[map, noise]| {
            self.sample(map, noise, &mut Prompt::Pinned(&prototypes.notes), sampling)
        })?;
        map_of(&self.vae.forward(&latent)?)
    }
}

impl Paper {
    fn boxed(&self, map: &Tensor, boxes: &[Rect]) -> Result<Option<Boxed>> {
        let Some(shape) = &self.shape else { return Ok(None) };
        let shapes = shape.forward(&network::sizes(boxes, |side| side, map.device())?)?;
        Ok(Some(Boxed { shapes, pooling: pooling(map, boxes)? }))
    }

    fn sample(
        &self,
        map: &Tensor,
        noise: &Tensor,
        prompt: &mut Prompt,
        sampling: Sampling,
    ) -> Result<Tensor> {
        sampling.run(noise, |latent, Step { timestep, signal_share }| {
            let output = self.unet.forward(&Tensor::cat(&[latent, map], 2)?, timestep, prompt)?;
            let (velocity, control) =
                (output.narrow(2, 0, LATENT)?, output.narrow(2, LATENT, LATENT)?);
            let clean =
                ((latent * signal_share.sqrt())? - (velocity * (1.0 - signal_share).sqrt())?)?;
            Ok(Estimate { clean, spread: Spread::Learnt(control) })
        })
    }
}

fn noise(map: &Tensor, sampling: Sampling) -> Result<Tensor> {
    sampling.noise([map.dim(0)?, map.dim(1)?, LATENT], map.device())
}

/// (boxes, cells), for boxes in canvas pixels.
fn pooling(map: &Tensor, boxes: &[Rect]) -> Result<Tensor> {
    let per_pixel = 1.0 / CELL as f64;
    let boxes: Vec<_> = boxes.iter().map(|rect| rect.scaled(per_pixel, per_pixel)).collect();
    box_weights(&boxes, map.dim(0)?, map.dim(1)?, map.device())
}

/// From the VAE's three channels to scores in [0, 1].
fn map_of(decoded: &Tensor) -> Result<Tensor> {
    decoded.clamp(-1f32, 1f32)?.mean(2)?.affine(0.5, 0.5)
}
