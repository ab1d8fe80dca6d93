//! The CUDA forms of the operations.
//!
//! Each takes its sizes as kernel arguments, where candle would upload them. So a count uploads
//! only its frame, and all of it can be captured as a graph.

#![allow(unsafe_code)]

mod attention;
mod elementwise;
mod launch;
mod matmul;
mod norm;
mod picture;

pub(super) use attention::{attention, window_table};
pub(super) use elementwise::{activate, concat, gather_rows, im2col, reduce_axis};
pub(crate) use matmul::Arithmetic;
pub(super) use matmul::Dense;
pub(super) use norm::{divide_by_length, group_norm, layer_norm};
pub(super) use picture::resample_axis;
pub(crate) use picture::{overwrite, yuv_to_rgb};
