//! The operations that a count spends its time in, on channels-last `f32` tensors.
//!
//! Each has a reference form in candle's plain operations. Most also have a vectorised form for
//! the CPU and a fused one for CUDA, which the tests compare with the reference.

mod activation;
mod attention;
pub(crate) mod bytes;
mod constants;
mod conv;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod gemm;
mod isa;
mod layout;
mod linear;
mod math;
mod norm;
mod reduce;
mod resample;
mod rows;
mod sum;
mod tasks;
#[cfg(test)]
mod tests;
mod windows;
mod winograd;

use candle_core::{Device, Result, Storage, Tensor, bail};

pub(crate) use activation::Activation;
pub(crate) use attention::attention;
pub(crate) use constants::ConstantCache;
#[cfg(feature = "cuda")]
pub(crate) use constants::{Constant, constants_used_by};
pub(crate) use conv::{Conv, max_pool};
pub(crate) use isa::Isa;
pub(crate) use layout::{RowIndices, concat, contiguous, double, halve};
pub(crate) use linear::Linear;
pub(crate) use norm::{Norm, Over};
pub(crate) use reduce::{Reduction, project, reduce, row_lengths};
pub(crate) use resample::{Axis, Filter, resample};
pub(crate) use sum::sum;
pub(crate) use tasks::by_rows;
pub(crate) use windows::{Window, Windows, key_blocks};

/// Which form of the operations a model's layers use.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Backend {
    Reference,
    Cpu(Isa),
    /// As `Cpu`, but the backbone's blocks are those of [`bytes`].
    Bytes(Isa, bytes::Dot),
    #[cfg(feature = "cuda")]
    Cuda(cuda::Arithmetic),
}

impl Backend {
    /// `half` asks for 16-bit integer products, where the processor is faster with those.
    pub(crate) fn cpu(half: bool) -> Self {
        Self::Cpu(if half { Isa::fastest() } else { Isa::floats() })
    }

    /// With 8-bit products in the backbone, where the processor has those.
    pub(crate) fn bytes() -> Self {
        bytes::Dot::available()
            .pop()
            .map_or(Self::cpu(true), |dot| Self::Bytes(Isa::fastest(), dot))
    }

    /// For layers whose values are beyond the range of `f16`.
    #[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
    pub(crate) fn with_f32_range(self, device: &Device) -> Result<Self> {
        match self {
            #[cfg(feature = "cuda")]
            Self::Cuda(cuda::Arithmetic::F16) => {
                cuda::Arithmetic::with_f32_range(device).map(Self::Cuda)
            }
            other => Ok(other),
        }
    }

    /// The precision of the matrix multiplications.
    pub(crate) fn arithmetic(self) -> &'static str {
        match self {
            Self::Cpu(isa) if isa.has_pairs() => "i16",
            Self::Bytes(..) => "i8",
            #[cfg(feature = "cuda")]
            Self::Cuda(cuda::Arithmetic::F16) => "f16",
            #[cfg(feature = "cuda")]
            Self::Cuda(cuda::Arithmetic::Tf32) => "tf32",
            _ => "f32",
        }
    }
}

/// Lends a CPU tensor's values in row-major order, copying only if it is strided.
pub(crate) fn with_values<T>(tensor: &Tensor, read: impl FnOnce(&[f32]) -> Result<T>) -> Result<T> {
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
