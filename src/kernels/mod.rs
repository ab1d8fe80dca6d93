//! The four operations that a count spends its time in, on channels-last `f32` tensors.
//!
//! Each has two forms: one in plain candle, which runs on any device, and a vectorised one for
//! the CPU. The tests hold the second to the first.

mod attention;
mod conv;
mod gemm;
mod isa;
mod linear;
mod math;
mod norm;
#[cfg(test)]
mod tests;

use candle_core::{Device, Result, Storage, Tensor, bail};

pub(crate) use attention::attention;
pub(crate) use conv::Conv3x3;
pub(crate) use isa::Isa;
pub(crate) use linear::Linear;
pub(crate) use norm::{Norm, Over};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Backend {
    Plain,
    Cpu(Isa),
}

impl Backend {
    pub(crate) fn best_for(device: &Device) -> Self {
        match device {
            Device::Cpu => Self::Cpu(Isa::detect()),
            _ => Self::Plain,
        }
    }
}

/// Lends a CPU tensor's values in row-major order, copying only if it is strided.
fn with_values<T>(tensor: &Tensor, read: impl FnOnce(&[f32]) -> Result<T>) -> Result<T> {
    let tensor = tensor.contiguous()?;
    let (storage, layout) = tensor.storage_and_layout();
    match (&*storage, layout.contiguous_offsets()) {
        (Storage::Cpu(values), Some((start, end))) => read(&values.as_slice()?[start..end]),
        _ => bail!("a CPU kernel was given a tensor on {:?}", tensor.device()),
    }
}

/// The shape of `x` with its last dimension replaced.
fn with_width(x: &Tensor, width: usize) -> Vec<usize> {
    let leading = x.dims().iter().take(x.rank().saturating_sub(1));
    leading.copied().chain([width]).collect()
}

/// Rows for one task: few enough to stay in the cache and to give every thread an even share.
fn rows_per_task(rows: usize) -> usize {
    const MOST: usize = 144;
    let threads = rayon::current_num_threads();
    let tasks = rows.div_ceil(MOST * threads).max(1) * threads;
    rows.div_ceil(tasks).max(1).next_multiple_of(gemm::TILE_ROWS)
}
