//! All of URM that is trained: from the ResNet's maps and the prototypes to a density.

use candle_core::{Context, Result, Tensor, bail};

use super::{
    CELL,
    cross::{self, Cross},
    prototypes::{self, Extractor},
};
use crate::{
    Rect,
    kernels::{Conv, Linear, Norm},
    layers::{Interpolation, Weights, trace},
    models::resnet,
};

const MATCHING_DEPTH: usize = 4;
const LEAK: f64 = 0.01;
const MAX_WIDTH: usize = 1024;

pub(super) struct Matcher {
    /// The map's side, in cells.
    side: usize,
    /// One for each of the ResNet's maps: resizing and projecting may change places.
    projections: Vec<Linear>,
    places: Tensor,
    pub extractor: Extractor,
    prompt_places: Tensor,
    encoder: (Vec<Cross>, Norm),
    universal: [Tensor; 2],
    gather: Vec<Cross>,
    spread: Vec<Cross>,
    head: (Vec<Conv>, Linear),
}

impl Matcher {
    pub(super) fn new(weights: &Weights, canvas: usize) -> Result<Self> {
        let [_, _, width] = weights.shape_of("vision_prompts")?;
        if width > MAX_WIDTH || !width.is_multiple_of(cross::HEADS) {
            bail!(
                "its width must be a multiple of {} up to {MAX_WIDTH}, and is {width}",
                cross::HEADS
            );
        }
        let tokens = |name: &str, count| weights.get(name, (count, 1, width))?.squeeze(1);
        let prompts = |kind: &str, count| {
            let layer = weights.at(format!("{kind}_prompt_proj")).linear(width, width)?;
            layer.forward(&tokens(&format!("{kind}_prompts"), count)?)
        };
        let universal = Tensor::cat(&[prompts("vision", 1)?, prompts("language", 3)?], 0)?;
        let (encoder, matching) = (weights.at("prompt_encoder"), weights.at("UniversalPromptAttn"));
        let head = weights.at("regression_head.regressor");
        let [first, _, _, _] = head.shape_of("0.layer.0.weight")?;
        if !(4..=MAX_WIDTH).contains(&first) {
            bail!("its head's width must be from 4 to {MAX_WIDTH}, and is {first}");
        }
        let head_widths = [first, first / 2, first / 4];
        let stages = [width].into_iter().chain(head_widths).zip(head_widths).enumerate();
        let stages = stages.map(|(index, (from, to))| head.at(index).at("layer.0").conv(from, to));
        Ok(Self {
            side: canvas / CELL,
            projections: projections(&weights.at("input_proj"), width)?,
            places: cross::grid_code(canvas / CELL, width, weights.device())?,
            extractor: Extractor::new(&weights.at("ope"), width)?,
            prompt_places: tokens("prompt_encoder.prompt_pos_emb", prototypes::TOKENS)?,
            encoder: (
                Cross::stack(&encoder.at("layers"), 1, width)?,
                cross::norm(&encoder.at("norm"), width)?,
            ),
            universal: [universal, tokens("tri_prompts_pos_emb", 4)?],
            gather: Cross::stack(&matching.at("img2prompts_layers"), MATCHING_DEPTH, width)?,
            spread: Cross::stack(&matching.at("prompt2img_layers"), MATCHING_DEPTH, width)?,
            head: (stages.collect::<Result<_>>()?, head.at(3).linear(head_widths[2], 1)?),
        })
    }

    /// (cells, channels).
    pub(super) fn project(&self, maps: &[Tensor]) -> Result<Tensor> {
        let parts = maps
            .iter()
            .zip(&self.projections)
            .map(|(map, layer)| resized(&layer.forward(map)?, self.side));
        parts.reduce(|sum, part| sum? + part?).context("the backbone gave nothing")??.flatten_to(1)
    }

    pub(super) fn prototypes(&self, cells: &Tensor, boxes: &[Rect]) -> Result<Tensor> {
        self.extractor.forward([cells, &self.places], boxes)
    }

    /// Objects for each pixel of the canvas.
    pub(super) fn density(&self, cells: &Tensor, prototypes: &Tensor) -> Result<Tensor> {
        let (layers, norm) = &self.encoder;
        let cells =
            cross::through(layers, [cells, &self.places], [prototypes, &self.prompt_places])?;
        let cells = norm.forward(&cells)?;
        trace("encoded", &cells);
        let image = [&cells, &self.places];
        let universal = cross::through(&self.gather, self.universal.each_ref(), image)?;
        trace("universal", &universal);
        let cells = cross::through(&self.spread, image, [&universal, &self.universal[1]])?;
        trace("matched", &cells);

        let (mut map, (stages, last)) = (cells.reshape((self.side, self.side, ()))?, &self.head);
        for (index, stage) in stages.iter().enumerate() {
            map = leaky(&stage.forward(&resized(&map, self.side << index)?)?)?;
        }
        // The last enlargement comes after the product, where there is only one channel.
        leaky(&resized(&last.forward(&map)?, CELL * self.side)?)?.squeeze(2)
    }
}

fn projections(weights: &Weights, width: usize) -> Result<Vec<Linear>> {
    let (weight, bias) = weights.matrix_and_bias(resnet::WIDTHS.iter().sum(), width)?;
    let (share, mut first) = ((bias / resnet::WIDTHS.len() as f64)?, 0);
    let part = |inputs: usize| {
        first += inputs;
        Linear::new(
            weights.backend,
            weight.narrow(1, first - inputs, inputs)?.contiguous()?,
            share.clone(),
        )
    };
    resnet::WIDTHS.into_iter().map(part).collect()
}

fn resized(map: &Tensor, side: usize) -> Result<Tensor> {
    Interpolation::BilinearAlignCorners.resize(map, &[side.into(), side.into()])
}

fn leaky(x: &Tensor) -> Result<Tensor> {
    x.maximum(&(x * LEAK)?)
}
