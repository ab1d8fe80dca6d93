//! Exemplar conditioning: every cell attends to prototypes pooled from the block's own input.

use candle_core::{Context, Result, Tensor};

use super::{Attention, Prompt, Weights, trace};
use crate::kernels::{Backend, Linear, Norm, Over, by_rows};

const MAP_NORM_EPS: f32 = 1e-6;
const TOKEN_NORM_EPS: f32 = 1e-5;

#[derive(Clone, Copy, Debug, serde::Deserialize, serde::Serialize)]
pub(crate) struct ExemplarConfig {
    pub head_width: usize,
    pub context_width: usize,
    pub feed_forward_ratio: usize,
    /// Whether the cells attend to one another first, as in the paper.
    pub self_attention: bool,
    /// How many learnt queries stand in for the exemplars, in a reference-less model.
    #[serde(default)]
    pub queries: usize,
}

/// Where a block's prototypes come from.
enum Origin {
    /// The shape tokens, and this layer on what the boxes hold.
    Boxes(Linear),
    /// Learnt queries that look at the cells.
    Queries(Tensor, Norm, Box<Attention>),
}

pub(crate) struct ExemplarBlock {
    backend: Backend,
    norm: Norm,
    proj_in: Linear,
    origin: Origin,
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
        queries: Option<&Tensor>,
    ) -> Result<Self> {
        let (inner, context) = (weights.at("transformer_blocks.0"), config.context_width);
        let attention = |norm: &str, name: &str, queries: usize, source: usize| -> Result<_> {
            let projections = inner.at(name);
            let projections = [
                projections.at("to_q").linear_without_bias(queries, width)?,
                projections.at("to_k").linear_without_bias(source, width)?,
                projections.at("to_v").linear_without_bias(source, width)?,
                projections.at("to_out.0").linear(width, queries)?,
            ];
            let attention = Attention::new(weights.backend, config.head_width, projections);
            Ok((inner.at(norm).norm(queries, Over::Cell, TOKEN_NORM_EPS)?, attention))
        };
        let among_cells = || attention("norm1", "im_attn", width, width);
        Ok(Self {
            backend: weights.backend,
            norm: weights.at("norm").norm(width, over, MAP_NORM_EPS)?,
            proj_in: weights.at("proj_in").linear(width, width)?,
            origin: match queries {
                Some(queries) => {
                    let (norm, attention) =
                        attention("ctx_x_im_norm", "ctx_x_im_attn", context, width)?;
                    Origin::Queries(queries.clone(), norm, attention.into())
                }
                None => Origin::Boxes(weights.at("bbox_embed.out").linear(width, context)?),
            },
            among_cells: config.self_attention.then(among_cells).transpose()?,
            among_prototypes: attention("c_norms.0", "ctx_attns.0", context, context)?,
            cells_to_prototypes: attention("norm2", "im_x_ctx_attn", width, context)?,
            feed_forward: FeedForward::new(&inner, width, width * config.feed_forward_ratio)?,
            proj_out: weights.at("proj_out").linear(width, width)?,
        })
    }

    pub(crate) fn forward(&self, x: &Tensor, prompt: &mut Prompt) -> Result<Tensor> {
        trace("ec.input", x);
        let projected = self.proj_in.forward(&self.norm.forward(x)?)?.flatten_to(1)?;
        let cells = match &self.among_cells {
            Some((norm, attention)) => {
                attention.add_self_to(&projected, &norm.forward(&projected)?)?
            }
            None => projected.clone(),
        };

        let memory = match &self.origin {
            Origin::Boxes(layer) => prompt.cached(|exemplars| {
                let exemplars = exemplars.context("there are no exemplars")?;
                let appearances = layer.forward(&exemplars.pooling.matmul(&projected)?)?;
                trace("ec.appearance", &appearances);
                self.keys_values(&Tensor::cat(&[&exemplars.shapes, &appearances], 0)?)
            })?,
            Origin::Queries(queries, norm, attention) => {
                let memory = attention.keys_values(&cells)?;
                self.keys_values(&attention.add_to(queries, &norm.forward(queries)?, &memory)?)?
            }
        };

        let (norm, attention) = &self.cells_to_prototypes;
        let inputs = [&cells, &x.flatten_to(1)?];
        let out = by_rows(self.backend, inputs, self.proj_out.outputs, |[cells, x]| {
            let cells = attention.add_to(cells, &norm.forward(cells)?, &memory)?;
            self.proj_out.forward_onto(&self.feed_forward.add_to(&cells)?, x)
        });
        out?.reshape(x.shape())
    }

    /// The keys and values that the cells see, once the prototypes have seen one another.
    fn keys_values(&self, prototypes: &Tensor) -> Result<[Tensor; 2]> {
        let (norm, attention) = &self.among_prototypes;
        let prototypes = attention.add_self_to(prototypes, &norm.forward(prototypes)?)?;
        trace("ec.prototypes", &prototypes);
        self.cells_to_prototypes.1.keys_values(&prototypes)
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
        let [value, gate] = weights.at("ff_im.net.0.proj").linears(width, hidden)?;
        Ok(Self {
            norm: weights.at("norm3").norm(width, Over::Cell, TOKEN_NORM_EPS)?,
            value,
            gate,
            out: weights.at("ff_im.net.2").linear(hidden, width)?,
        })
    }

    fn add_to(&self, cells: &Tensor) -> Result<Tensor> {
        let normed = self.norm.forward(cells)?;
        let hidden = (self.value.forward(&normed)? * self.gate.forward_gelu(&normed)?)?;
        self.out.forward_onto(&hidden, cells)
    }
}
