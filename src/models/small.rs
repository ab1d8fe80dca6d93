//! codi-small: DINOv2 features and their similarity to the exemplars condition a small UNet,
//! whose latent is the map of locations itself, 2×2 of its cells to a patch.

use candle_core::{Context, DType, Device, Result, Shape, Tensor};
use image::RgbImage;

use super::{
    ModelOptions, backbone_file,
    head_file::{Description, HeadFile},
    sampler::{Posterior, Sampling, schedule},
    similarity::{self, MAPS_PER_TAP, PROBE_ZOOMS},
    unet::Unet,
    vit::{self, DINOV2_SMALL, Vit},
};
use crate::{
    Rect,
    kernels::{Backend, Linear, Norm, Over},
    layers::{Prompt, Weights, box_weights},
};

const PATCH: usize = DINOV2_SMALL.patch;
const TAPS: usize = DINOV2_SMALL.taps.len();
const LATENT: usize = 4;
const PROJECTED: usize = 64;
const FEATURE_LIMIT: f32 = 6.35;
/// Exemplar sizes are given as logarithms, relative to this many canvas pixels.
const NOMINAL_SIDE: f64 = 36.0;

/// All that the model keeps of the exemplars, so that it needs their picture only once.
pub(crate) struct Prototypes {
    /// (exemplars, 2): height and width.
    sizes: Tensor,
    /// For each tap.
    probes: Vec<Tensor>,
    /// For each step, and in it for each exemplar block.
    appearances: Vec<Tensor>,
}

pub(super) struct Features {
    pub rows: usize,
    pub columns: usize,
    /// Standardised, and (patches, width) each.
    pub taps: Vec<Tensor>,
    directions: Vec<Tensor>,
}

pub(super) type Noise<'a> = &'a mut dyn FnMut(Shape) -> Result<Tensor>;

pub(crate) struct Small {
    pub description: Description,
    device: Device,
    backbone: Vit,
    head: Head,
}

struct Head {
    tap_norms: Vec<Norm>,
    projection: Linear,
    shape: [Linear; 3],
    unet: Unet,
}

impl Head {
    fn new(weights: &Weights, description: &Description) -> Result<Self> {
        let (width, context) = (DINOV2_SMALL.width, description.unet.exemplars.context_width);
        let config = &description.unet;
        if (config.in_channels, config.out_channels)
            != (LATENT + PROJECTED + TAPS * MAPS_PER_TAP + 2, 2 * LATENT)
        {
            candle_core::bail!("its UNet has the wrong number of inputs or outputs");
        }
        // Standardising each channel is the affine part of the tap's norm.
        let gains = weights.get("feature_std", TAPS * width)?.recip()?;
        let offsets = (weights.get("feature_mean", TAPS * width)? * &gains)?.neg()?;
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
            projection: weights.at("projection").linear(TAPS * width, PROJECTED)?,
            shape: [
                weights.at("shape.0").linear(2, context)?,
                weights.at("shape.2").linear(context, context)?,
                weights.at("shape.4").linear(context, context)?,
            ],
            unet: Unet::new(&weights.at("unet"), config)?,
        })
    }
}

impl Small {
    pub(super) fn load(
        options: &ModelOptions,
        device: &Device,
        backend: Backend,
    ) -> crate::Result<Self> {
        // The head comes first: its errors need not wait for a download.
        let file = HeadFile::read(&options.model)?;
        let head = file
            .build(device, |tensors| Head::new(&Weights { tensors, backend }, &file.description))?;
        let backbone = backbone_file::load(options.backbone.as_deref(), device, |tensors| {
            Vit::dinov2(&Weights { tensors, backend }, DINOV2_SMALL)
        })?;
        Ok(Self { description: file.description, device: device.clone(), backbone, head })
    }

    pub(crate) fn patch(&self) -> u32 {
        PATCH as u32
    }

    /// The patches that a canvas's sides must be a multiple of.
    pub(crate) fn patch_multiple(&self) -> u32 {
        1 << (self.description.unet.widths.len() - 1)
    }

    /// The prototypes of `boxes`, in canvas pixels, and the scores of the canvas that they are on.
    pub(crate) fn learn(
        &self,
        canvas: &RgbImage,
        boxes: &[Rect],
        sampling: Sampling,
    ) -> Result<(Prototypes, Tensor)> {
        self.learn_from(
            &self.features(canvas)?,
            boxes,
            sampling.steps,
            &mut sampling.noise(&self.device),
        )
    }

    /// A map over the canvas of the chance that an object's centre is there.
    pub(crate) fn scores(
        &self,
        canvas: &RgbImage,
        prototypes: &Prototypes,
        sampling: Sampling,
    ) -> Result<Tensor> {
        self.scores_from(
            &self.features(canvas)?,
            prototypes,
            sampling.steps,
            &mut sampling.noise(&self.device),
        )
    }

    pub(super) fn run_backbone(&self, patches: usize) -> Result<()> {
        let side = patches * PATCH;
        self.backbone.forward(&Tensor::zeros((side, side, 3), DType::F32, &self.device)?)?;
        self.device.synchronize()
    }

    pub(super) fn features(&self, canvas: &RgbImage) -> Result<Features> {
        let (height, width) = (canvas.height() as usize, canvas.width() as usize);
        let pixels = Tensor::from_slice(canvas.as_raw(), (height, width, 3), &self.device)?;
        let taps = self.backbone.forward(&(pixels.to_dtype(DType::F32)? / 255.0)?)?;
        let taps = taps.iter().zip(&self.head.tap_norms);
        let taps = taps.map(|(tap, norm)| norm.forward(tap)?.clamp(-FEATURE_LIMIT, FEATURE_LIMIT));
        let taps = taps.collect::<Result<Vec<_>>>()?;
        let directions = taps.iter().map(similarity::directions).collect::<Result<_>>()?;
        Ok(Features { rows: height / PATCH, columns: width / PATCH, taps, directions })
    }

    pub(super) fn learn_from(
        &self,
        features: &Features,
        boxes: &[Rect],
        steps: u32,
        noise: Noise,
    ) -> Result<(Prototypes, Tensor)> {
        let per_pixel = 1.0 / PATCH as f64;
        let zoomed =
            |zoom| boxes.iter().map(move |rect| rect.scaled(per_pixel, per_pixel).zoomed(zoom));
        let probes: Vec<Rect> = PROBE_ZOOMS.into_iter().flat_map(zoomed).collect();
        let weights = box_weights(&probes, features.rows, features.columns, &self.device)?;
        let sizes = boxes.iter().flat_map(|rect| [rect.height, rect.width]);
        let sizes = sizes.map(|side| (side / NOMINAL_SIDE).ln() as f32).collect();
        let mut prototypes = Prototypes {
            sizes: Tensor::from_vec(sizes, (boxes.len(), 2), &self.device)?,
            probes: features
                .directions
                .iter()
                .map(|tap| weights.matmul(tap))
                .collect::<Result<_>>()?,
            appearances: Vec::new(),
        };

        let (whole_boxes, mut appearances) = (weights.narrow(0, 0, boxes.len())?, Vec::new());
        let mut record = |cells: &Tensor| {
            whole_boxes
                .matmul(&cells.contiguous()?)
                .inspect(|tokens| appearances.push(tokens.clone()))
        };
        let scores = self.sample(features, &prototypes, &mut record, steps, noise)?;
        prototypes.appearances = appearances;
        Ok((prototypes, scores))
    }

    pub(super) fn scores_from(
        &self,
        features: &Features,
        prototypes: &Prototypes,
        steps: u32,
        noise: Noise,
    ) -> Result<Tensor> {
        let mut recorded = prototypes.appearances.iter().cloned();
        let mut replay =
            |_: &Tensor| recorded.next().context("the exemplars were pinned with fewer steps");
        self.sample(features, prototypes, &mut replay, steps, noise)
    }

    /// The channels that the UNet reads beside the latent.
    pub(super) fn condition(&self, features: &Features, prototypes: &Prototypes) -> Result<Tensor> {
        let mut channels = vec![self.head.projection.forward(&Tensor::cat(&features.taps, 1)?)?];
        for (directions, probes) in features.directions.iter().zip(&prototypes.probes) {
            channels.push(similarity::maps(directions, probes)?);
        }
        let patches = features.rows * features.columns;
        channels.push(prototypes.sizes.mean_keepdim(0)?.expand((patches, 2))?.contiguous()?);
        Tensor::cat(&channels, 1)?.reshape((features.rows, features.columns, ()))
    }

    fn sample(
        &self,
        features: &Features,
        prototypes: &Prototypes,
        pool: &mut dyn FnMut(&Tensor) -> Result<Tensor>,
        steps: u32,
        noise: Noise,
    ) -> Result<Tensor> {
        let [first, second, third] = &self.head.shape;
        let shapes =
            third.forward(&second.forward(&first.forward(&prototypes.sizes)?.relu()?)?.relu()?)?;
        let mut prompt = Prompt { shapes: &shapes, pool };
        let condition = self.condition(features, prototypes)?;
        let (rows, columns) = (features.rows, features.columns);

        let mut latent = noise((rows, columns, LATENT).into())?;
        let mut schedule = schedule(steps).into_iter();
        let mut step = schedule.next().context("sampling takes at least one step")?;
        let heat = loop {
            // Zero at pure noise, so that a single step does not depend on the seed.
            let signal = (&latent * step.signal_share.sqrt())?;
            let input = Tensor::cat(&[&signal, &condition], 2)?;
            let output = self.head.unet.forward(&input, step.timestep, &mut prompt)?;
            let Some(earlier) = schedule.next() else {
                break output.narrow(2, 0, LATENT)?;
            };
            // A cell is ±1. The network gives the prior log-odds, and the latent adds its own.
            let evidence = (signal / (1.0 - step.signal_share))?;
            let clean = ((output.narrow(2, LATENT, LATENT)? / 2.0)? + evidence)?.tanh()?;
            let (doubt, noise) = ((1.0 - clean.sqr()?)?, noise(latent.shape().clone())?);
            latent = Posterior::between(step, earlier).sample(&latent, &clean, &doubt, &noise)?;
            step = earlier;
        };
        let heat = heat.reshape((rows, columns, 2, 2))?.transpose(1, 2)?;
        candle_nn::ops::sigmoid(&heat.reshape((2 * rows, 2 * columns))?)
    }
}
