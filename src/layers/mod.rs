//! The blocks that models are built from. Maps are (rows, columns, channels), with no batch.

mod attention;
mod exemplar;
mod interpolation;
mod pooling;
mod prompt;
mod residual;
mod shape;
mod trace;
mod weights;

pub(crate) use attention::Attention;
pub(crate) use exemplar::{ExemplarBlock, ExemplarConfig};
pub(crate) use interpolation::{Interpolation, Span};
pub(crate) use pooling::box_weights;
pub(crate) use prompt::{ExemplarTokens, Prompt};
pub(crate) use residual::{Resample, Residual};
pub(crate) use shape::ShapeTokens;
pub(crate) use trace::trace;
#[cfg(test)]
pub(crate) use trace::traced;
pub(crate) use weights::Weights;
