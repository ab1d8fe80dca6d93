//! The blocks that models are built from. Maps are (rows, columns, channels), with no batch.

mod attention;
mod exemplar;
mod pooling;
mod residual;
mod weights;

pub(crate) use attention::Attention;
pub(crate) use exemplar::{ExemplarBlock, ExemplarConfig, Prompt};
pub(crate) use pooling::box_weights;
pub(crate) use residual::{Resample, Residual};
pub(crate) use weights::Weights;
