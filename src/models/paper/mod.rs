//! CoDi as published: a frozen ViT conditions a UNet that denoises the latent of a VAE, which
//! decodes to a map with a dot on each object.

mod config;
mod files;
#[cfg(test)]
mod loading_tests;
#[cfg(test)]
mod operator_tests;
#[cfg(test)]
mod tests;

use candle_core::{Device, Result, Tensor};
use image::Rgb32FImage;

pub(super) use files::Files;

use super::{
    network::{self, CanvasRule, Features, Network, PeakRule, Prototypes, Recipe},
    sampler::{Estimate, Noise, Sampling, Spread, Step},
    unet::Unet,
    vae::Decoder,
    vit::Vit,
};
use crate::{
    Rect,
    kernels::Linear,
    layers::{Interpolation, Pool, Prompt, ShapeTokens, box_weights, trace},
};

pub(super) const FORMAT: &str = "codi-paper";
const LATENT: usize = 4;
/// Canvas pixels to a side of a latent cell.
const CELL: usize = 8;

pub(super) struct Paper {
    recipe: Recipe,
    device: Device,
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
        needs_exemplars: description.unet.exemplars.queries == 0,
    }
}

impl Network for Paper {
    fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    fn features(&self, canvas: &Rgb32FImage) -> Result<Features> {
        let (rows, columns) = (canvas.height() as usize / CELL, canvas.width() as usize / CELL);
        // One patch for each cell of the latent.
        let (pixels, patch) = (network::pixels(canvas, &self.device)?, self.backbone.patch);
        let pixels = Interpolation::Bilinear.resize(&pixels, rows * patch, columns * patch)?;
        let taps =
            Tensor::cat(&self.backbone.forward(&pixels)?, 1)?.reshape((rows, columns, ()))?;
        trace("features", &taps);
        Ok(Features { map: self.projection.forward(&taps)?, directions: Vec::new() })
    }

    fn learn(
        &self,
        features: &Features,
        boxes: &[Rect],
        sampling: Sampling,
    ) -> Result<(Prototypes, Tensor)> {
        if self.shape.is_none() {
            return Ok((
                Prototypes::default(),
                self.scores(features, &Prototypes::default(), sampling)?,
            ));
        }
        let (weights, mut appearances) = (pooling(&features.map, boxes)?, Vec::new());
        let prototypes = Prototypes { boxes: boxes.into(), ..Prototypes::default() };
        let noise = &mut sampling.noise(&self.device);
        let latent = self.sample(
            features,
            &prototypes,
            &mut network::record(&weights, &mut appearances),
            sampling,
            noise,
        )?;
        Ok((Prototypes { appearances, ..prototypes }, map_of(&self.vae.forward(&latent)?)?))
    }

    fn scores(
        &self,
        features: &Features,
        prototypes: &Prototypes,
        sampling: Sampling,
    ) -> Result<Tensor> {
        let noise = &mut sampling.noise(&self.device);
        let latent =
            self.sample(features, prototypes, &mut prototypes.replay(), sampling, noise)?;
        map_of(&self.vae.forward(&latent)?)
    }
}

impl Paper {
    fn shapes(&self, prototypes: &Prototypes) -> Result<Option<Tensor>> {
        let tokens =
            |shape: &ShapeTokens| shape.forward(&prototypes.sizes(|side| side, &self.device)?);
        self.shape.as_ref().map(tokens).transpose()
    }

    fn sample(
        &self,
        features: &Features,
        prototypes: &Prototypes,
        pool: Pool,
        sampling: Sampling,
        noise: Noise,
    ) -> Result<Tensor> {
        let mut prompt = Prompt { shapes: self.shapes(prototypes)?, pool };
        let (rows, columns, _) = features.map.dims3()?;
        sampling.run(
            (rows, columns, LATENT).into(),
            noise,
            |latent, Step { timestep, signal_share }| {
                let input = Tensor::cat(&[latent, &features.map], 2)?;
                let output = self.unet.forward(&input, timestep, &mut prompt)?;
                let (velocity, control) =
                    (output.narrow(2, 0, LATENT)?, output.narrow(2, LATENT, LATENT)?);
                let clean =
                    ((latent * signal_share.sqrt())? - (velocity * (1.0 - signal_share).sqrt())?)?;
                Ok(Estimate { clean, spread: Spread::Learnt(control) })
            },
        )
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
    decoded.clamp(-1f32, 1f32)?.mean(2)?.affine(0.5, 0.5)
}
