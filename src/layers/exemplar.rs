//! Exemplar conditioning: every cell attends to prototypes pooled from the block's own input.

use candle_core::{Result, Tensor};

use super::{Attention, Weights};
use crate::kernels::{Linear, Norm, Over};

const MAP_NORM_EPS: f32 = 1e-6;
const TOKEN_NORM_EPS: f32 = 1e-5;

#[derive(Clone, Copy, Debug, serde::Deserialize)]
pub(crate) struct ExemplarConfig {
    pub head_width: usize,
    pub context_width: usize,
    pub feed_forward_ratio: usize,
    /// Whether the cells attend to one another first, as in the paper.
    pub self_attention: bool,
}

/// What the exemplar blocks are told of the exemplars.
pub(crate) struct Prompt<'a> {
    /// (exemplars, context width).
    pub shapes: &'a Tensor,
    /// From a block's (cells, width) to (exemplars, width). Each block calls it once, in order,
    /// so that what one picture gave can be recorded and replayed on another.
    pub pool: &'a mut dyn FnMut(&Tensor) -> Result<Tensor>,
}

pub(crate) struct ExemplarBlock {
    norm: Norm,
    proj_in: Linear,
    appearance: Linear,
    among_cells: Option<(Norm, Attention)>,
    among_prototypes: (Norm, Attention),
    cells_to_prototypes: (Norm, Attention),
    feed_forward: FeedForward,
    proj_out: Linear,
}

impl ExemplarBlock {
    pub(crate) fn new(
        weights: &Weights,
        width: usize,
        over: Over,
        config: ExemplarConfig,
    ) -> Result<Self> {
        let (inner, context) = (weights.at("transformer_blocks.0"), config.context_width);
        let attention = |norm: &str, name: &str, queries: usize, source: usize| -> Result<_> {
            let projections = inner.at(name);
            let attention = Attention {
                backend: weights.backend,
                head_width: config.head_width,
                query: projections.at("to_q").linear_without_bias(queries, width)?,
                key: projections.at("to_k").linear_without_bias(source, width)?,
                value: projections.at("to_v").linear_without_bias(source, width)?,
                out: projections.at("to_out.0").linear(width, queries)?,
            };
            Ok((inner.at(norm).norm(queries, Over::Cell, TOKEN_NORM_EPS)?, attention))
        };
        let among_cells = || attention("norm1", "im_attn", width, width);
        Ok(Self {
            norm: weights.at("norm").norm(width, over, MAP_NORM_EPS)?,
            proj_in: weights.at("proj_in").linear(width, width)?,
            appearance: weights.at("bbox_embed.out").linear(width, context)?,
            among_cells: config.self_attention.then(among_cells).transpose()?,
            among_prototypes: attention("c_norms.0", "ctx_attns.0", context, context)?,
            cells_to_prototypes: attention("norm2", "im_x_ctx_attn", width, context)?,
            feed_forward: FeedForward::new(&inner, width, width * config.feed_forward_ratio)?,
            proj_out: weights.at("proj_out").linear(width, width)?,
        })
    }

    pub(crate) fn forward(&self, x: &Tensor, prompt: &mut Prompt) -> Result<Tensor> {
        let mut cells = self.proj_in.forward(&self.norm.forward(x)?)?.flatten_to(1)?;
        let appearances = self.appearance.forward(&(prompt.pool)(&cells)?)?;
        if let Some((norm, attention)) = &self.among_cells {
            cells = attention.add_self_to(&cells, &norm.forward(&cells)?)?;
        }

        let prototypes = Tensor::cat(&[prompt.shapes, &appearances], 0)?;
        let (norm, attention) = &self.among_prototypes;
        let prototypes = attention.add_self_to(&prototypes, &norm.forward(&prototypes)?)?;

        let (norm, attention) = &self.cells_to_prototypes;
        let cells = attention.add_to(&cells, &norm.forward(&cells)?, &prototypes)?;
        let cells = self.feed_forward.add_to(&cells)?;
        self.proj_out.forward_onto(&cells.reshape(x.shape())?, x)
    }
}

/// Gated by a GELU.
struct FeedForward {
    norm: Norm,
    value: Linear,
    gate: Linear,
    out: Linear,
}

impl FeedForward {
    fn new(weights: &Weights, width: usize, hidden: usize) -> Result<Self> {
        let (weight, bias) = weights.at("ff_im.net.0.proj").matrix_and_bias(width, 2 * hidden)?;
        let half = |first| {
            Linear::new(
                weights.backend,
                weight.narrow(0, first, hidden)?,
                bias.narrow(0, first, hidden)?,
            )
        };
        Ok(Self {
            norm: weights.at("norm3").norm(width, Over::Cell, TOKEN_NORM_EPS)?,
            value: half(0)?,
            gate: half(hidden)?,
            out: weights.at("ff_im.net.2").linear(hidden, width)?,
        })
    }

    fn add_to(&self, cells: &Tensor) -> Result<Tensor> {
        let normed = self.norm.forward(cells)?;
        let hidden = (self.value.forward(&normed)? * self.gate.forward_gelu(&normed)?)?;
        self.out.forward_onto(&hidden, cells)
    }
}
