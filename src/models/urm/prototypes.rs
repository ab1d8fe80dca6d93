//! The exemplars as 27 tokens, or those that a zero-shot model has learnt, adapted to a picture.

use candle_core::{Result, Tensor, bail};

use super::{
    CELL, EXEMPLARS,
    cross::{self, Cross, Placed, Reader},
};
use crate::{
    Rect,
    kernels::Norm,
    layers::{ShapeTokens, Weights, box_weights},
};

/// An exemplar is pooled to so many bins a side.
const BINS: usize = 3;
const DEPTH: usize = 3;
pub(super) const TOKENS: usize = EXEMPLARS * BINS * BINS;

pub(super) struct Extractor {
    start: Start,
    places: Tensor,
    layers: Vec<Cross>,
    norm: Norm,
}

enum Start {
    /// With each layer's look at the exemplars' appearance.
    Boxes(Box<ShapeTokens>, Vec<Reader>),
    Learnt(Tensor),
}

impl Extractor {
    pub(super) fn new(weights: &Weights, width: usize) -> Result<Self> {
        const START: &str = "shape_or_objectness";
        let adaptation = weights.at("iterative_adaptation");
        let layers = (0..DEPTH).map(|index| adaptation.at("layers").at(index));
        let start = if weights.has(START) {
            Start::Learnt(weights.get(START, (EXEMPLARS, BINS * BINS, width))?.flatten_to(1)?)
        } else {
            let readers =
                layers.clone().map(|layer| Reader::new(&layer, ["norm1", "self_attn"], width));
            let shapes = ShapeTokens::new(&weights.at(START), [64, width, BINS * BINS * width])?;
            Start::Boxes(shapes.into(), readers.collect::<Result<_>>()?)
        };
        Ok(Self {
            start,
            places: cross::grid_code(BINS, width, weights.device())?.repeat((EXEMPLARS, 1))?,
            layers: layers
                .map(|layer| Cross::new(&layer, ["norm2", "norm3"], width))
                .collect::<Result<_>>()?,
            norm: cross::norm(&adaptation.at("norm"), width)?,
        })
    }

    pub(super) fn needs_boxes(&self) -> bool {
        matches!(self.start, Start::Boxes(..))
    }

    /// `boxes` are in canvas pixels, and `image` is a square map.
    pub(super) fn forward(&self, image: Placed, boxes: &[Rect]) -> Result<Tensor> {
        let (mut tokens, looks) = match &self.start {
            Start::Learnt(tokens) => (tokens.clone(), None),
            Start::Boxes(shapes, readers) => {
                // The model has places for exactly three.
                let boxes = boxes.iter().filter(|rect| rect.width > 0.0).cycle().take(EXEMPLARS);
                let boxes: Vec<Rect> = boxes.copied().collect();
                if boxes.is_empty() {
                    bail!("there are no exemplars");
                }
                let sizes = boxes.iter().flat_map(|rect| [rect.width as f32, rect.height as f32]);
                let sizes = Tensor::from_vec(sizes.collect(), (EXEMPLARS, 2), image[0].device())?;
                (
                    shapes.forward(&sizes)?.reshape((TOKENS, ()))?,
                    Some((readers, pooled(image[0], &boxes)?)),
                )
            }
        };
        for (index, layer) in self.layers.iter().enumerate() {
            if let Some((readers, appearance)) = &looks {
                tokens =
                    readers[index].forward([&tokens, &self.places], [appearance, &self.places])?;
            }
            tokens = layer.forward([&tokens, &self.places], image)?;
        }
        self.norm.forward(&tokens)
    }
}

/// RoIAlign, with each bin as a separate box.
fn pooled(cells: &Tensor, boxes: &[Rect]) -> Result<Tensor> {
    let bins = boxes.iter().flat_map(|rect| {
        let Rect { x, y, width, height } = rect.scaled(1.0 / CELL as f64, 1.0 / CELL as f64);
        let (width, height) = (width / BINS as f64, height / BINS as f64);
        (0..BINS * BINS).map(move |bin| Rect {
            x: x + (bin % BINS) as f64 * width,
            y: y + (bin / BINS) as f64 * height,
            width,
            height,
        })
    });
    let side = cells.dim(0)?.isqrt();
    box_weights(&bins.collect::<Vec<_>>(), side, side, cells.device())?.matmul(cells)
}
