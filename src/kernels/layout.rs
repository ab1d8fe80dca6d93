//! Copies that rearrange a tensor. On a GPU candle's would each upload their strides.

use candle_core::{Device, Result, Tensor, bail};

use super::{sum, windows::indices};

pub(crate) fn contiguous(x: &Tensor) -> Result<Tensor> {
    #[cfg(feature = "cuda")]
    if x.device().is_cuda() && !x.is_contiguous() {
        return super::cuda::concat(&[x], 0);
    }
    x.contiguous()
}

pub(crate) fn concat(parts: &[impl AsRef<Tensor>], axis: usize) -> Result<Tensor> {
    match parts {
        #[cfg(feature = "cuda")]
        [first, ..] if first.as_ref().device().is_cuda() => {
            super::cuda::concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>(), axis)
        }
        _ => Tensor::cat(parts, axis),
    }
}

/// The mean of each 2×2 cells of a (rows, columns, channels) map.
pub(crate) fn halve(x: &Tensor) -> Result<Tensor> {
    let (rows, columns, width) = x.dims3()?;
    let blocks = x.reshape((rows / 2, 2, columns / 2, 2, width))?;
    if x.device().is_cuda() {
        let mean = |x: &Tensor, axis| super::reduce(x, axis, super::Reduction::Mean);
        return mean(&mean(&blocks, 1)?, 2);
    }
    let pairs = sum(&blocks.get_on_dim(1, 0)?, &blocks.get_on_dim(1, 1)?)?;
    sum(&pairs.get_on_dim(2, 0)?, &pairs.get_on_dim(2, 1)?)? / 4.0
}

/// Repeats each cell of a (rows, columns, channels) map 2×2 times.
pub(crate) fn double(x: &Tensor) -> Result<Tensor> {
    let (rows, columns, width) = x.dims3()?;
    let blocks = if x.device().is_cuda() {
        let cells = x.reshape((rows, 1, columns, 1, width))?;
        contiguous(&cells.expand((rows, 2, columns, 2, width))?)?
    } else {
        let wide = Tensor::cat(&[x, x], 2)?;
        Tensor::cat(&[&wide, &wide], 1)?
    };
    blocks.reshape((2 * rows, 2 * columns, width))
}

/// Selects rows of a (rows, channels) tensor.
pub(crate) struct RowIndices {
    indices: Tensor,
    /// One more than the highest.
    end: usize,
}

impl RowIndices {
    pub(crate) fn new(rows: &[usize], device: &Device) -> Result<Self> {
        let end = rows.iter().max().map_or(0, |last| last + 1);
        Ok(Self { indices: indices(rows.iter().copied(), device)?, end })
    }

    #[cfg_attr(feature = "cuda", allow(unsafe_code))]
    pub(crate) fn select(&self, x: &Tensor) -> Result<Tensor> {
        if x.dim(0)? < self.end {
            bail!("{:?} has fewer than {} rows", x.dims(), self.end);
        }
        #[cfg(feature = "cuda")]
        if x.device().is_cuda() {
            // SAFETY: `x` has a row for the highest index.
            return unsafe { super::cuda::gather_rows(x, &self.indices) };
        }
        x.index_select(&self.indices, 0)
    }
}
