//! A vision transformer that gives the residual stream after chosen blocks: DINOv2 or RADIO.

use candle_core::{Result, Tensor, bail};

use super::{
    Canvas,
    token_layout::{Neighbourhood, TokenLayout},
    vit_blocks::{BlockWeights, Blocks},
};
use crate::{
    frame::unit_floats,
    kernels::{Backend, ConstantCache, Linear, by_rows, concat, contiguous},
    layers::{Interpolation, Weights, trace},
};

pub(super) const NORM_EPS: f32 = 1e-6;
const IMAGENET_MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const IMAGENET_STD: [f32; 3] = [0.229, 0.224, 0.225];
const MAX_PATCH: usize = 32;
const MAX_DEPTH: usize = 64;
/// Canvas sizes whose layouts are kept.
const CACHED_LAYOUTS: usize = 32;

/// Whether these can be [`Config::taps`].
pub(super) fn are_taps(taps: &[usize]) -> bool {
    taps.is_sorted_by(|a, b| a < b) && taps.last().is_some_and(|&last| last < MAX_DEPTH)
}

/// What the tensors' shapes do not tell.
#[derive(Clone, Copy)]
pub(super) struct Config<'a> {
    pub heads: usize,
    /// Blocks, counted from 0 and in order. Those after the last are never loaded.
    pub taps: &'a [usize],
    pub neighbourhood: Neighbourhood,
}

pub(super) struct Vit {
    pub patch: usize,
    pub width: usize,
    backend: Backend,
    pub neighbourhood: Neighbourhood,
    patches: Linear,
    prefix: Tensor,
    /// (grid, grid, width).
    positions: Tensor,
    interpolation: Interpolation,
    blocks: Blocks,
    /// A block's index, and what is applied to its output.
    taps: Vec<(usize, Option<Linear>)>,
    layouts: ConstantCache<Vec<[usize; 2]>, TokenLayout, CACHED_LAYOUTS>,
}

impl Vit {
    /// From tensors named as in Hugging Face's `Dinov2Model`.
    pub(super) fn dinov2(weights: &Weights, config: Config) -> Result<Self> {
        let embeddings = weights.at("embeddings");
        let [_, places, width] = embeddings.shape_of("position_embeddings")?;
        let grid = (places - 1).isqrt().max(1);
        let positions =
            embeddings.get("position_embeddings", (1, 1 + grid * grid, width))?.get(0)?;
        let class_token = embeddings.get("cls_token", (1, 1, width))?.get(0)?;

        let projection = embeddings.at("patch_embeddings.projection");
        let [_, _, _, patch] = projection.shape_of("weight")?;
        let [mean, std] =
            [IMAGENET_MEAN, IMAGENET_STD].map(|values| Tensor::new(&values, weights.device()));
        let kernel = projection.get("weight", (width, 3, patch, patch))?;
        let block = |index| BlockWeights::dinov2(&weights.at("encoder.layer").at(index), width);
        Ok(Self {
            patch,
            width,
            backend: weights.backend,
            neighbourhood: config.neighbourhood,
            patches: patch_embedding(
                weights,
                &kernel,
                &projection.get("bias", width)?,
                [mean?, std?],
            )?,
            prefix: (class_token + positions.narrow(0, 0, 1)?)?,
            positions: positions.narrow(0, 1, grid * grid)?.reshape((grid, grid, width))?,
            interpolation: Interpolation::Bicubic,
            blocks: Blocks::new(weights.backend, config, width, block)?,
            layouts: ConstantCache::default(),
            taps: config.taps.iter().map(|&index| (index, None)).collect(),
        })
    }

    /// From tensors named as in a CoDi checkpoint's copy of RADIO.
    pub(super) fn radio(
        weights: &Weights,
        config: Config,
        interpolation: Interpolation,
    ) -> Result<Self> {
        let generator = weights.at("model.patch_generator");
        let [_, places, width] = generator.shape_of("pos_embed")?;
        let [_, inputs] = generator.shape_of("embedder.weight")?;
        let [prefixes, _] = generator.shape_of("cls_token.token")?;
        let (grid, patch) = (places.isqrt(), (inputs / 3).isqrt());

        let kernel = generator.get("embedder.weight", (width, 3 * patch * patch))?;
        let kernel = kernel.reshape((width, 3, patch, patch))?;
        let no_bias = Tensor::zeros(width, kernel.dtype(), weights.device())?;
        let [mean, std] = ["norm_mean", "norm_std"]
            .map(|name| weights.at("input_conditioner").get(name, (3, 1, 1))?.flatten_all());
        let block = |index| BlockWeights::radio(&weights.at("model.blocks").at(index), width);
        let normaliser = weights.at("inter_feature_normalizer");
        let tap = |&index: &usize| {
            let layer = || feature_normaliser(&normaliser, index, width);
            Ok((index, normaliser.has("alphas").then(layer).transpose()?))
        };
        Ok(Self {
            patch,
            width,
            backend: weights.backend,
            neighbourhood: config.neighbourhood,
            patches: patch_embedding(weights, &kernel, &no_bias, [mean?, std?])?,
            prefix: generator.get("cls_token.token", (prefixes, width))?,
            positions: generator
                .get("pos_embed", (1, grid * grid, width))?
                .reshape((grid, grid, width))?,
            interpolation,
            blocks: Blocks::new(weights.backend, config, width, block)?,
            layouts: ConstantCache::default(),
            taps: config.taps.iter().map(tap).collect::<Result<_>>()?,
        })
    }

    /// For each canvas, one (patches, width) tensor for each tap. The canvases go through the
    /// blocks as one batch, whatever their sizes.
    pub(super) fn forward(&self, canvases: &[Canvas]) -> Result<Vec<Vec<Tensor>>> {
        if canvases.len() > 1 && !self.blocks.take_batches() {
            let each = canvases.chunks(1).map(|canvas| self.forward(canvas));
            return Ok(each.collect::<Result<Vec<_>>>()?.concat());
        }
        let (prefix, device) = (self.prefix.dim(0)?, self.prefix.device());
        let grid =
            |canvas: &Canvas| canvas.spans.each_ref().map(|span| span.part.len() / self.patch);
        let grids: Vec<_> = canvases.iter().map(grid).collect();
        let layout = self
            .layouts
            .get(grids.clone(), || TokenLayout::new(prefix, &grids, self.neighbourhood, device))?;
        let parts =
            canvases.iter().flat_map(|canvas| [Ok(self.prefix.clone()), self.embed(canvas)]);
        let mut tokens = concat(&parts.collect::<Result<Vec<_>>>()?, 0)?;
        trace("tokens", &tokens);
        if let Some(permutation) = &layout.permutation {
            tokens = permutation.forward.select(&tokens)?;
        }

        let mut outputs = vec![Vec::new(); canvases.len()];
        let mut stream = self.blocks.start(tokens, prefix, &layout.windows)?;
        for (tap, layer) in &self.taps {
            let tokens = stream.after(*tap)?;
            for (canvas, patches) in layout.patches.iter().enumerate() {
                let output = match &layout.permutation {
                    Some(permutation) => permutation.back[canvas].select(&tokens)?,
                    None => tokens.narrow(0, patches.start, patches.len())?,
                };
                outputs[canvas].push(match layer {
                    Some(layer) => layer.forward(&output)?,
                    None => output,
                });
            }
        }
        Ok(outputs)
    }

    /// A part of a canvas gets the positions that it has on the whole.
    fn embed(&self, canvas: &Canvas) -> Result<Tensor> {
        let (patch, spans) = (self.patch, canvas.spans.each_ref().map(|span| span.per(self.patch)));
        let [rows, columns] = spans.each_ref().map(|span| span.part.len());
        let patches = canvas.pixels.reshape((rows, patch, columns, patch * 3))?.transpose(1, 2)?;
        let positions = self.interpolation.resize(&self.positions, &spans)?.flatten_to(1)?;
        let inputs = [&contiguous(&patches)?.reshape((rows * columns, ()))?, &positions];
        by_rows(self.backend, inputs, self.width, |[patches, positions]| {
            self.patches.forward_onto(&unit_floats(patches)?, positions)
        })
    }
}

/// Takes patches in (row, column, channel) order, with the pixels' standardisation folded in.
fn patch_embedding(
    weights: &Weights,
    kernel: &Tensor,
    bias: &Tensor,
    [mean, std]: [Tensor; 2],
) -> Result<Linear> {
    if kernel.dim(3)? > MAX_PATCH {
        bail!("the backbone's patches are wider than {MAX_PATCH} pixels");
    }
    let weight = kernel.permute((0, 2, 3, 1))?.broadcast_div(&std)?;
    let offset = weight.broadcast_mul(&mean)?.flatten_from(1)?.sum(1)?;
    Linear::new(weights.backend, weight.flatten_from(1)?, (bias - offset)?)
}

/// RADIO's `alpha × (x − mean) × rotationᵀ` for one block.
fn feature_normaliser(weights: &Weights, block: usize, width: usize) -> Result<Linear> {
    let alphas = weights.tensors.get_unchecked("alphas")?.flatten_all()?;
    let depth = alphas.dim(0)?;
    if block >= depth {
        bail!("the tensor inter_feature_normalizer.alphas has only {depth} values");
    }
    let mean = weights.get("means", (depth, width))?.get(block)?;
    let shared = weights.get("rotation", (width, width));
    let rotation =
        shared.or_else(|_| weights.get("rotation", (depth, width, width))?.get(block))?;
    let weight = rotation.broadcast_mul(&alphas.get(block)?)?;
    let bias = weight.broadcast_mul(&mean)?.sum(1)?.neg()?;
    Linear::new(weights.backend, weight, bias)
}
