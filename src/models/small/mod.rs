//! codi-small: DINOv2 features and their similarity to the exemplars condition a small UNet,
//! whose latent is the map of locations itself, 2×2 of its cells to a patch.

mod backbone_file;
mod finder;
mod head_file;
#[cfg(test)]
mod parity_tests;
mod similarity;
mod veto;

use candle_core::{Context, Device, Result, Tensor};

use finder::Finder;
use head_file::Description;
pub(super) use head_file::{HeadFile, is_bundled};
use similarity::{MAPS_PER_TAP, PROBE_ZOOMS};
pub(super) use veto::Veto;

use super::{
    DEFAULT_MODEL, ModelInfo, ModelOptions, Part,
    neighbours::Neighbourhood,
    network::{
        self, Canvas, CanvasRule, ExemplarUse, Features, Network, PeakRule, Proposals, Prototypes,
        Recipe,
    },
    sampler::{Estimate, Sampling, Spread},
    unet::Unet,
    vit::{self, Vit},
};
use crate::{
    Rect,
    files::HubFile,
    kernels::{Backend, Linear, Norm, Over, by_rows},
    layers::{Boxed, Prompt, ShapeTokens, Weights, box_weights},
};

const BACKBONE: vit::Config =
    vit::Config { heads: 6, taps: &[2, 5, 8], neighbourhood: NEIGHBOURHOOD };
/// Windows cost a little accuracy, so they begin past the canvases that the model itself asks for.
const NEIGHBOURHOOD: Neighbourhood = Neighbourhood { whole_up_to: 3600, block: 12, window: 3 };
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
    backend: Backend,
    backbone: Vit,
    head: Head,
}

struct Head {
    tap_norms: Vec<Norm>,
    projection: Linear,
    shape: ShapeTokens,
    unet: Unet,
    finder: Option<Finder>,
}

impl Head {
    fn new(weights: &Weights, description: &Description) -> Result<Self> {
        let config = &description.unet;
        if (config.in_channels, config.out_channels)
            != (LATENT + PROJECTED + TAPS * MAPS_PER_TAP + 2, 2 * LATENT + 2)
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
        let finder = description.finder.as_ref().map(|own| Finder::new(&weights.at("finder"), own));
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
            finder: finder.transpose()?,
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
        exemplars: match description.finder {
            Some(_) => ExemplarUse::Optional,
            None => ExemplarUse::Needed,
        },
        most_exemplars: crate::Boxes::MAX,
        takes_negatives: true,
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
    let head = Part::local(name, source.as_ref(), licence);
    let (local, hub) = (options.backbone.as_deref(), backbone_file::DINOV2_SMALL);
    let backbone = Part::shared("DINOv2-small backbone", local, hub, "Apache-2.0");
    ModelInfo::new(DEFAULT_MODEL.into(), &recipe(&file.description), vec![head, backbone])
}

impl Network for Small {
    fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    fn features(&self, canvases: &[Canvas]) -> Result<Vec<Features>> {
        let features = |(taps, canvas): (Vec<Tensor>, &Canvas)| {
            let taps = taps.into_iter().zip(&self.head.tap_norms).map(|(tap, norm)| {
                by_rows(self.backend, [&tap], TAP_WIDTH, |[tap]| {
                    norm.forward(tap)?.clamp(-FEATURE_LIMIT, FEATURE_LIMIT)
                })
            });
            let taps = taps.collect::<Result<Vec<_>>>()?;
            let map = by_rows(self.backend, each_tap(&taps)?, PROJECTED, |taps| {
                self.head.projection.forward(&Tensor::cat(&taps, 1)?)
            })?;
            let rows = canvas.pixels.dim(0)? / PATCH;
            Ok(Features { map: map.reshape((rows, (), PROJECTED))?, taps })
        };
        self.backbone.forward(canvases)?.into_iter().zip(canvases).map(features).collect()
    }

    fn learn(
        &self,
        features: &Features,
        boxes: &[Rect],
        sampling: Sampling,
    ) -> Result<(Prototypes, Tensor)> {
        self.learn_with(features, boxes, sampling, &noise(features, sampling)?)
    }

    fn scores(
        &self,
        features: &Features,
        prototypes: &Prototypes,
        sampling: Sampling,
    ) -> Result<Tensor> {
        let inputs = [&self.condition(features, &prototypes.probes)?, &noise(features, sampling)?];
        prototypes.graph.run(inputs, |[condition, noise]| {
            self.sample(condition, noise, &mut Prompt::Pinned(&prototypes.notes), sampling)
        })
    }

    fn proposals(&self, features: &Features) -> Result<Proposals> {
        self.head.finder.as_ref().context("the model has no finder")?.forward(features)
    }
}

/// From (rows, columns, 4) to (2 × rows, 2 × columns).
fn cells_to_map(cells: &Tensor) -> Result<Tensor> {
    let (rows, columns, _) = cells.dims3()?;
    cells.reshape((rows, columns, 2, 2))?.transpose(1, 2)?.reshape((2 * rows, 2 * columns))
}

fn each_tap(taps: &[Tensor]) -> Result<[&Tensor; TAPS]> {
    Ok(taps.first_chunk().context("the backbone lacks a tap")?.each_ref())
}

fn noise(Features { map, .. }: &Features, sampling: Sampling) -> Result<Tensor> {
    sampling.noise([map.dim(0)?, map.dim(1)?, LATENT], map.device())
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
        Ok(Self { recipe: recipe(&file.description), backend, backbone, head })
    }

    fn learn_with(
        &self,
        features: &Features,
        boxes: &[Rect],
        sampling: Sampling,
        noise: &Tensor,
    ) -> Result<(Prototypes, Tensor)> {
        // Boxes that only pad a list mean nothing to this model.
        let boxes: Vec<Rect> = boxes.iter().copied().filter(|rect| rect.width > 0.0).collect();
        let (per_pixel, (rows, columns, _)) = (1.0 / PATCH as f64, features.map.dims3()?);
        let zoomed =
            |zoom| boxes.iter().map(move |rect| rect.scaled(per_pixel, per_pixel).zoomed(zoom));
        let probes: Vec<Rect> = PROBE_ZOOMS.into_iter().flat_map(zoomed).collect();
        let weights = box_weights(&probes, rows, columns, features.map.device())?;
        // Only the part of a probe that is on the canvas counts.
        let weights = weights.broadcast_div(&weights.sum_keepdim(1)?.maximum(1e-12)?)?;
        let sizes = network::sizes(&boxes, |side| (side / NOMINAL_SIDE).ln(), weights.device())?;
        let probes = features.taps.iter().map(|tap| similarity::probes(tap, &weights));
        let probes = probes.chain([sizes.mean_keepdim(0)]).collect::<Result<_>>()?;

        let mut prototypes = Prototypes { probes, ..Prototypes::default() };
        let shapes = self.head.shape.forward(&sizes)?;
        let boxed = Boxed { shapes, pooling: weights.narrow(0, 0, boxes.len())? };
        let condition = self.condition(features, &prototypes.probes)?;
        let mut prompt = Prompt::Learning(Some(boxed), &mut prototypes.notes);
        let scores = self.sample(&condition, noise, &mut prompt, sampling)?;
        Ok((prototypes, scores))
    }

    /// The channels that the UNet reads beside the latent. `probes` are each tap's, and then the
    /// exemplars' mean size.
    fn condition(&self, features: &Features, probes: &[Tensor]) -> Result<Tensor> {
        let (rows, columns, _) = features.map.dims3()?;
        let (size, probes) = probes.split_last().context("there are no exemplars")?;
        let maps = by_rows(self.backend, each_tap(&features.taps)?, TAPS * MAPS_PER_TAP, |taps| {
            let maps = taps.iter().zip(probes).map(|(tap, probes)| similarity::maps(tap, probes));
            Tensor::cat(&maps.collect::<Result<Vec<_>>>()?, 1)
        })?;
        let size = size.expand((rows * columns, 2))?.contiguous()?;
        Tensor::cat(&[features.map.flatten_to(1)?, maps, size], 1)?.reshape((rows, columns, ()))
    }

    fn sample(
        &self,
        condition: &Tensor,
        noise: &Tensor,
        prompt: &mut Prompt,
        sampling: Sampling,
    ) -> Result<Tensor> {
        let mut heats = Vec::new();
        sampling.run(noise, |latent, step| {
            // Zero at pure noise, so that a single step does not depend on the seed.
            let signal = (latent * step.signal_share.sqrt())?;
            let input = Tensor::cat(&[&signal, condition], 2)?;
            let output = self.head.unet.forward(&input, step.timestep, prompt)?;
            heats.push(candle_nn::ops::sigmoid(&output.narrow(2, 0, LATENT)?.contiguous()?)?);
            // A cell is ±1. The network gives the prior log-odds, and the latent adds its own.
            let evidence = (signal / (1.0 - step.signal_share))?;
            let clean = ((output.narrow(2, LATENT, LATENT)? / 2.0)? + evidence)?.tanh()?;
            Ok(Estimate { spread: Spread::Doubt((1.0 - clean.sqr()?)?), clean })
        })?;
        // The last step alone shows one sample, which is right less often than the mean.
        cells_to_map(&Tensor::stack(&heats, 0)?.mean(0)?)
    }
}
