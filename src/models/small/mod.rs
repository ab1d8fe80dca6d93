//! codi-small: DINOv2 features and their similarity to the exemplars condition a small UNet,
//! whose latent is the map of locations itself, 2×2 of its cells to a patch.

mod backbone_file;
mod finder;
mod ground;
mod head_file;
mod kinds;
mod negatives;
#[cfg(test)]
mod parity_tests;
mod peaks;
mod scale;
mod scorer;
mod similarity;

use std::sync::Arc;

use candle_core::{Context, Result, Tensor};

use finder::Finder;
use head_file::Description;
pub(super) use head_file::{HeadFile, is_bundled};
use kinds::LearntExemplars;
use scale::CanvasLimits;
use scorer::SmallScorer;
use similarity::MAPS_PER_TAP;

use super::{
    Canvas, Features, Maps, Network, Peaks, Sampling, Scale, Scorer, Survey, View,
    sampler::Noise,
    spaces::{SpaceClassifier, SpaceHeads},
    unet::Unet,
    vit::{self, Vit},
};
use crate::{
    Rect,
    frame::Frame,
    kernels::{Activation, Backend, Linear, Norm, Over, by_rows, concat, contiguous},
    layers::{ShapeTokens, Weights},
};

const TAPS: usize = 3;
const LATENT: usize = 4;
/// For each cell, its object's box: the logarithms of its height and width, then the way to its
/// centre, down and across, in those.
const BOX: usize = 4;
const PROJECTED: usize = 64;
const FEATURE_LIMIT: f32 = 6.35;
/// Exemplar sizes are given as logarithms, relative to this many canvas pixels.
const NOMINAL_SIDE: f64 = 36.0;

pub(super) struct Small {
    backbone: Vit,
    head: Head,
    spaces: Option<SpaceHeads>,
}

/// All that is trained.
struct Head {
    backend: Backend,
    canvas: CanvasLimits,
    /// The UNet halves its map, so a canvas's sides are multiples of so many patches.
    patches_per_tile: u32,
    tap_norms: Vec<Norm>,
    projection: Linear,
    shape: ShapeTokens,
    unet: Unet,
    kinds: Vec<LearntExemplars>,
    finder: Option<Finder>,
}

impl Head {
    fn new(weights: &Weights, description: &Description) -> Result<Self> {
        let (config, channels) = (&description.unet, TAPS * description.backbone.width);
        if (config.in_channels, config.out_channels)
            != (LATENT + PROJECTED + TAPS * MAPS_PER_TAP + 2, (2 + BOX) * LATENT)
        {
            candle_core::bail!("its UNet has the wrong number of inputs or outputs");
        }
        // Standardising each channel is the affine part of the tap's norm.
        let gains = weights.get("feature_std", channels)?.recip()?;
        let offsets = (weights.get("feature_mean", channels)? * &gains)?.neg()?;
        let affine = gains.chunk(TAPS, 0)?.into_iter().zip(offsets.chunk(TAPS, 0)?);
        let norm = |(weight, bias)| Norm {
            backend: weights.backend,
            over: Over::Cell,
            weight,
            bias,
            eps: vit::NORM_EPS,
        };
        let finder = |config| Finder::new(weights, config, &description.backbone);
        Ok(Self {
            backend: weights.backend,
            canvas: description.canvas,
            patches_per_tile: 1 << (config.widths.len() - 1),
            tap_norms: affine.map(norm).collect(),
            projection: weights.at("projection").linear(channels, PROJECTED)?,
            shape: ShapeTokens::new(&weights.at("shape"), [config.exemplars.context_width; 3])?,
            unet: Unet::new(&weights.at("unet"), config)?,
            kinds: LearntExemplars::all(weights, description)?,
            finder: description.finder.as_ref().map(finder).transpose()?,
        })
    }
}

impl Network for Small {
    fn scale(&self, boxes: &[Rect], pixels: f64) -> Scale {
        self.head.canvas.scale(
            [self.backbone.patch as u32, self.head.patches_per_tile],
            boxes,
            pixels,
        )
    }

    fn preprocess(&self, frame: &Frame, view: &View) -> crate::Result<Canvas> {
        Ok(Canvas { pixels: frame.resized(&view.spans)?, spans: view.spans.clone() })
    }

    fn features(&self, canvases: &[Canvas]) -> Result<Vec<Features>> {
        let clamp = Activation::Clamp(-FEATURE_LIMIT, FEATURE_LIMIT);
        let features = |(taps, canvas): (Vec<Tensor>, &Canvas)| {
            let taps = taps.iter().zip(&self.head.tap_norms);
            let taps = taps.map(|(tap, norm)| norm.forward_with(tap, clamp));
            let taps = taps.collect::<Result<Vec<_>>>()?;
            let map = by_rows(self.head.backend, each_tap(&taps)?, PROJECTED, |taps| {
                self.head.projection.forward(&concat(&taps, 1)?)
            })?;
            let rows = canvas.pixels.dim(0)? / self.backbone.patch;
            Ok(Features { map: map.reshape((rows, (), PROJECTED))?, taps })
        };
        self.backbone.forward(canvases)?.into_iter().zip(canvases).map(features).collect()
    }

    fn scorer(
        self: Arc<Self>,
        features: &Features,
        boxes: [&[Rect]; 2],
        sampling: Sampling,
    ) -> Result<(Box<dyn Scorer>, Vec<Tensor>)> {
        let (scorer, outputs) = SmallScorer::new(self, features, boxes, Noise::new(sampling))?;
        Ok((Box::new(scorer), outputs))
    }

    fn kind_scorer(
        self: Arc<Self>,
        features: &Features,
        kind: usize,
        sampling: Sampling,
    ) -> Result<(Box<dyn Scorer>, Vec<Tensor>)> {
        let (scorer, outputs) = SmallScorer::of_kind(self, features, kind, Noise::new(sampling))?;
        Ok((Box::new(scorer), outputs))
    }

    fn peaks(&self, maps: &Maps, threshold: f32) -> Peaks {
        peaks::find(maps, threshold)
    }

    fn survey(&self, features: &Features) -> Result<Survey> {
        let finder = self.head.finder.as_ref().context("the model has no finder")?;
        finder.survey(features, self.backbone.patch)
    }

    fn space_classifier(&self) -> Option<SpaceClassifier<'_>> {
        self.spaces.as_ref().map(|heads| heads.on(&self.backbone))
    }
}

/// From (rows, columns, 4) to (2 × rows, 2 × columns).
fn cells_to_map(cells: &Tensor) -> Result<Tensor> {
    let (rows, columns, _) = cells.dims3()?;
    let map = contiguous(&cells.reshape((rows, columns, 2, 2))?.transpose(1, 2)?)?;
    map.reshape((2 * rows, 2 * columns))
}

fn each_tap(taps: &[Tensor]) -> Result<[&Tensor; TAPS]> {
    Ok(taps.first_chunk().context("the backbone lacks a tap")?.each_ref())
}
