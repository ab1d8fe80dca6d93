//! codi-small: DINOv2 features and their similarity to the exemplars condition a small UNet,
//! whose latent is the map of locations itself, 2×2 of its cells to a patch.

mod backbone_file;
mod head_file;
#[cfg(test)]
mod parity_tests;
mod similarity;

use candle_core::{Context, Device, Result, Tensor};
use image::Rgb32FImage;

use head_file::Description;
pub(super) use head_file::{HeadFile, is_bundled};
use similarity::{MAPS_PER_TAP, PROBE_ZOOMS};

use super::{
    DEFAULT_MODEL, ModelInfo, ModelOptions, Part,
    network::{self, CanvasRule, Features, Network, PeakRule, Prototypes, Recipe},
    sampler::{Estimate, Noise, Sampling, Spread},
    unet::Unet,
    vit::{self, Vit},
};
use crate::{
    Rect,
    files::HubFile,
    kernels::{Backend, Linear, Norm, Over},
    layers::{Pool, Prompt, ShapeTokens, Weights, box_weights, trace},
};

const BACKBONE: vit::Config = vit::Config { heads: 6, taps: &[2, 5, 8] };
const PATCH: usize = 14;
const TAP_WIDTH: usize = 384;
const TAPS: usize = BACKBONE.taps.len();
const LATENT: usize = 4;
const PROJECTED: usize = 64;
const FEATURE_LIMIT: f32 = 6.35;
/// Exemplar sizes are given as logarithms, relative to this many canvas pixels.
const NOMINAL_SIDE: f64 = 36.0;

pub(super) struct Small {
    recipe: Recipe,
    device: Device,
    backbone: Vit,
    head: Head,
}

struct Head {
    tap_norms: Vec<Norm>,
    projection: Linear,
    shape: ShapeTokens,
    unet: Unet,
}

impl Head {
    fn new(weights: &Weights, description: &Description) -> Result<Self> {
        let config = &description.unet;
        if (config.in_channels, config.out_channels)
            != (LATENT + PROJECTED + TAPS * MAPS_PER_TAP + 2, 2 * LATENT)
        {
            candle_core::bail!("its UNet has the wrong number of inputs or outputs");
        }
        // Standardising each channel is the affine part of the tap's norm.
        let gains = weights.get("feature_std", TAPS * TAP_WIDTH)?.recip()?;
        let offsets = (weights.get("feature_mean", TAPS * TAP_WIDTH)? * &gains)?.neg()?;
        let norm = |(weight, bias)| Norm {
            backend: weights.backend,
            over: Over::Cell,
            weight,
            bias,
            eps: vit::NORM_EPS,
        };
        Ok(Self {
            tap_norms: gains
                .chunk(TAPS, 0)?
                .into_iter()
                .zip(offsets.chunk(TAPS, 0)?)
                .map(norm)
                .collect(),
            projection: weights.at("projection").linear(TAPS * TAP_WIDTH, PROJECTED)?,
            shape: ShapeTokens::new(&weights.at("shape"), [config.exemplars.context_width; 3])?,
            unet: Unet::new(&weights.at("unet"), config)?,
        })
    }
}

fn recipe(description: &Description) -> Recipe {
    let multiple = 1 << (description.unet.widths.len() - 1);
    Recipe {
        canvas: CanvasRule::Fitted { limits: description.canvas, patch: PATCH as u32, multiple },
        peaks: PeakRule::Smooth,
        threshold: description.threshold,
        steps: description.steps,
        single_step: true,
        needs_exemplars: true,
    }
}

pub(super) fn downloads(options: &ModelOptions) -> Vec<HubFile> {
    options.backbone.is_none().then_some(backbone_file::DINOV2_SMALL).into_iter().collect()
}

pub(super) fn info(file: &HeadFile, options: &ModelOptions) -> ModelInfo {
    let (source, licence) = match is_bundled(&options.model) {
        true => (
            "built in",
            "MIT OR Apache-2.0. Some training photographs are non-commercial: see the model card",
        ),
        false => (options.model.as_str(), "its publisher's"),
    };
    let name = format!("UNet of widths {:?}", file.description.unet.widths);
    let head = Part { name, source: source.into(), licence: licence.into() };
    let local = options.backbone.as_ref().map(|path| path.display().to_string());
    let source = local.unwrap_or_else(|| backbone_file::DINOV2_SMALL.url());
    let backbone =
        Part { name: "DINOv2-small backbone".into(), source, licence: "Apache-2.0".into() };
    ModelInfo::new(DEFAULT_MODEL.into(), &recipe(&file.description), vec![head, backbone])
}

impl Network for Small {
    fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    fn features(&self, canvas: &Rgb32FImage) -> Result<Features> {
        let taps = self.backbone.forward(&network::pixels(canvas, &self.device)?)?;
        let taps = taps.iter().zip(&self.head.tap_norms);
        let taps = taps.map(|(tap, norm)| norm.forward(tap)?.clamp(-FEATURE_LIMIT, FEATURE_LIMIT));
        let taps = taps.collect::<Result<Vec<_>>>()?;
        let joined = Tensor::cat(&taps, 1)?;
        trace("features", &joined);
        Ok(Features {
            map: self.head.projection.forward(&joined)?.reshape((
                canvas.height() as usize / PATCH,
                (),
                PROJECTED,
            ))?,
            directions: taps.iter().map(similarity::directions).collect::<Result<_>>()?,
        })
    }

    fn learn(
        &self,
        features: &Features,
        boxes: &[Rect],
        sampling: Sampling,
    ) -> Result<(Prototypes, Tensor)> {
        self.learn_with(features, boxes, sampling, &mut sampling.noise(&self.device))
    }

    fn scores(
        &self,
        features: &Features,
        prototypes: &Prototypes,
        sampling: Sampling,
    ) -> Result<Tensor> {
        self.sample(
            features,
            prototypes,
            &mut prototypes.replay(),
            sampling,
            &mut sampling.noise(&self.device),
        )
    }
}

impl Small {
    pub(super) fn load(
        file: &HeadFile,
        options: &ModelOptions,
        device: &Device,
        backend: Backend,
    ) -> crate::Result<Self> {
        // The head comes first: its errors need not wait for a download.
        let head = file
            .build(device, |tensors| Head::new(&Weights { tensors, backend }, &file.description))?;
        let backbone = backbone_file::load(options.backbone.as_deref(), device, |tensors| {
            Vit::dinov2(&Weights { tensors, backend }, BACKBONE)
        })?;
        Ok(Self { recipe: recipe(&file.description), device: device.clone(), backbone, head })
    }

    fn learn_with(
        &self,
        features: &Features,
        boxes: &[Rect],
        sampling: Sampling,
        noise: Noise,
    ) -> Result<(Prototypes, Tensor)> {
        // Boxes that only pad a list mean nothing to this model.
        let boxes: Vec<Rect> = boxes.iter().copied().filter(|rect| rect.width > 0.0).collect();
        let (per_pixel, (rows, columns, _)) = (1.0 / PATCH as f64, features.map.dims3()?);
        let zoomed =
            |zoom| boxes.iter().map(move |rect| rect.scaled(per_pixel, per_pixel).zoomed(zoom));
        let probes: Vec<Rect> = PROBE_ZOOMS.into_iter().flat_map(zoomed).collect();
        let weights = box_weights(&probes, rows, columns, &self.device)?;
        let probes =
            features.directions.iter().map(|tap| weights.matmul(tap)).collect::<Result<_>>()?;

        let (whole_boxes, mut appearances) = (weights.narrow(0, 0, boxes.len())?, Vec::new());
        let prototypes = Prototypes { boxes, probes, appearances: Vec::new() };
        let scores = self.sample(
            features,
            &prototypes,
            &mut network::record(&whole_boxes, &mut appearances),
            sampling,
            noise,
        )?;
        Ok((Prototypes { appearances, ..prototypes }, scores))
    }

    /// The channels that the UNet reads beside the latent.
    fn condition(
        &self,
        features: &Features,
        prototypes: &Prototypes,
        sizes: &Tensor,
    ) -> Result<Tensor> {
        let (rows, columns, _) = features.map.dims3()?;
        let mut channels = vec![features.map.flatten_to(1)?];
        for (directions, probes) in features.directions.iter().zip(&prototypes.probes) {
            channels.push(similarity::maps(directions, probes)?);
        }
        channels.push(sizes.mean_keepdim(0)?.expand((rows * columns, 2))?.contiguous()?);
        Tensor::cat(&channels, 1)?.reshape((rows, columns, ()))
    }

    fn sample(
        &self,
        features: &Features,
        prototypes: &Prototypes,
        pool: Pool,
        sampling: Sampling,
        noise: Noise,
    ) -> Result<Tensor> {
        let sizes = prototypes.sizes(|side| (side / NOMINAL_SIDE).ln(), &self.device)?;
        let mut prompt = Prompt { shapes: Some(self.head.shape.forward(&sizes)?), pool };
        let condition = self.condition(features, prototypes, &sizes)?;
        trace("condition", &condition);

        let ((rows, columns, _), mut heat) = (condition.dims3()?, None);
        sampling.run((rows, columns, LATENT).into(), noise, |latent, step| {
            // Zero at pure noise, so that a single step does not depend on the seed.
            let signal = (latent * step.signal_share.sqrt())?;
            let input = Tensor::cat(&[&signal, &condition], 2)?;
            let output = self.head.unet.forward(&input, step.timestep, &mut prompt)?;
            heat = Some(output.narrow(2, 0, LATENT)?);
            // A cell is ±1. The network gives the prior log-odds, and the latent adds its own.
            let evidence = (signal / (1.0 - step.signal_share))?;
            let clean = ((output.narrow(2, LATENT, LATENT)? / 2.0)? + evidence)?.tanh()?;
            Ok(Estimate { spread: Spread::Doubt((1.0 - clean.sqr()?)?), clean })
        })?;
        let heat = heat.context("sampling took no step")?.reshape((rows, columns, 2, 2))?;
        candle_nn::ops::sigmoid(&heat.transpose(1, 2)?.reshape((2 * rows, 2 * columns))?)
    }
}
