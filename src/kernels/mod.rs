//! The operations that a count spends its time in, on channels-last `f32` tensors.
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
mod rows;
mod sum;
mod tasks;
#[cfg(test)]
mod tests;
mod windows;
mod winograd;

use candle_core::{DType, Device, Result, Storage, Tensor, bail};

pub(crate) use attention::attention;
pub(crate) use conv::Conv3x3;
pub(crate) use isa::Isa;
pub(crate) use linear::Linear;
pub(crate) use norm::{Norm, Over};
pub(crate) use sum::sum;
pub(crate) use tasks::by_rows;
pub(crate) use windows::{Window, Windows, indices, inverse, key_blocks};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Backend {
    /// Products take this type. All else stays in `f32`, so that sums cannot overflow.
    Plain(DType),
    Cpu(Isa),
}

impl Backend {
    pub(crate) const PLAIN: Self = Self::Plain(DType::F32);

    /// `half` asks for 16-bit products: of integers on the CPU, and of floats elsewhere.
    pub(crate) fn new(device: &Device, half: bool) -> Self {
        match device {
            Device::Cpu => Self::Cpu(if half { Isa::fastest() } else { Isa::floats() }),
            _ => Self::Plain(if half { DType::F16 } else { DType::F32 }),
        }
    }

    /// For layers whose values are beyond the range of `f16`.
    pub(crate) fn wide_ranged(self) -> Self {
        if let Self::Plain(_) = self { Self::PLAIN } else { self }
    }

    /// The numbers that products take.
    pub(crate) fn arithmetic(self) -> &'static str {
        match self {
            Self::Plain(dtype) => dtype.as_str(),
            Self::Cpu(isa) if isa.has_pairs() => "i16",
            Self::Cpu(_) => "f32",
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
