//! Reductions along one axis.

use candle_core::{Result, Tensor};

/// So that a row of zeros has a direction of zeros.
const MIN_LENGTH: f32 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Mean,
    Max,
}

/// Removes a short axis.
pub(crate) fn reduce(x: &Tensor, axis: usize, how: Reduction) -> Result<Tensor> {
    match how {
        #[cfg(feature = "cuda")]
        _ if x.device().is_cuda() => super::cuda::reduce_axis(x, axis, how),
        Reduction::Mean => x.mean(axis),
        Reduction::Max => x.max(axis),
    }
}

/// (rows, 1): Euclidean lengths that can be divided by.
pub(crate) fn row_lengths(x: &Tensor) -> Result<Tensor> {
    x.sqr()?.sum_keepdim(1)?.sqrt()?.maximum(MIN_LENGTH)
}

/// (rows, vectors): the product of each row's direction with each of `vectors`.
pub(crate) fn project(x: &Tensor, vectors: &Tensor) -> Result<Tensor> {
    let products = x.matmul(&vectors.t()?)?;
    #[cfg(feature = "cuda")]
    if x.device().is_cuda() {
        return super::cuda::divide_by_length(products, x, MIN_LENGTH);
    }
    products.broadcast_div(&row_lengths(x)?)
}
