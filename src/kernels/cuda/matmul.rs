//! Linear layers and convolutions on cuBLAS.
//!
//! cuBLAS is called directly. candle's TF32 switch is global, and its `f16` products give `f16`.

use std::ffi::c_void;

use candle_core::{
    DType, Device, Result, Tensor, bail,
    cuda::{
        WrapErr,
        cudarc::cublas::{
            result,
            sys::{
                cublasComputeType_t as Compute, cublasGemmAlgo_t as Algorithm,
                cublasOperation_t as Operation, cudaDataType_t as Type,
            },
        },
    },
};

use super::{
    im2col,
    launch::{Grid, address, index, input, launch, output},
};
use crate::kernels::{Activation, contiguous};

/// Values that a convolution unfolds at a time. The VAE's largest map would need 10 GB at once.
const MAX_UNFOLDED: usize = if cfg!(test) { 1 << 16 } else { 1 << 26 };

/// The precision of the factors. Sums and results are always `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    F32,
    Tf32,
    F16,
}

impl Arithmetic {
    /// The fastest that `gpu` has with the range of `f32`.
    pub(crate) fn with_f32_range(gpu: &Device) -> Result<Self> {
        const AMPERE: i32 = 8;
        let (major, _) = gpu.as_cuda_device()?.cuda_stream().context().compute_capability().w()?;
        Ok(if major >= AMPERE { Self::Tf32 } else { Self::F32 })
    }
}

/// A weight matrix and its bias.
pub(in crate::kernels) struct Dense {
    arithmetic: Arithmetic,
    /// (outputs, inputs).
    weight: Tensor,
    bias: Tensor,
}

impl Dense {
    pub(in crate::kernels) fn new(
        arithmetic: Arithmetic,
        weight: &Tensor,
        bias: &Tensor,
    ) -> Result<Self> {
        let dtype = if arithmetic == Arithmetic::F16 { DType::F16 } else { DType::F32 };
        if bias.dims() != [weight.dims2()?.0] {
            bail!("a layer has weights {:?} and a bias {:?}", weight.dims(), bias.dims());
        }
        let weight = contiguous(weight)?.to_dtype(dtype)?;
        Ok(Self { arithmetic, weight, bias: input(bias, DType::F32)? })
    }

    /// `activation(x × weightᵀ + bias) + residual`, for (rows, channels) tensors.
    pub(in crate::kernels) fn linear(
        &self,
        x: &Tensor,
        residual: Option<&Tensor>,
        activation: Activation,
    ) -> Result<Tensor> {
        let x = contiguous(x)?.to_dtype(self.weight.dtype())?;
        let out = output(&x, (x.dim(0)?, self.bias.dim(0)?), DType::F32)?;
        self.multiply(&x, &out)?;
        self.finish(out, residual, activation)
    }

    /// A zero-padded convolution of a (rows, columns, channels) map, whose weights are ordered by
    /// row, column and channel.
    pub(in crate::kernels) fn convolve(
        &self,
        x: &Tensor,
        [side, stride]: [usize; 2],
    ) -> Result<Tensor> {
        let (x, (outputs, inputs)) = (contiguous(x)?, self.weight.dims2()?);
        let (rows, columns) = (x.dim(0)?.div_ceil(stride), x.dim(1)?.div_ceil(stride));
        let out = output(&x, (rows, columns, outputs), DType::F32)?;
        let band = (MAX_UNFOLDED / (columns * inputs).max(1)).max(1);
        for first in (0..rows).step_by(band) {
            let band = first..rows.min(first + band);
            let target = out.narrow(0, first, band.len())?.flatten_to(1)?;
            let windows = im2col(&x, [side, stride], band, self.weight.dtype())?;
            self.multiply(&windows.flatten_to(1)?, &target)?;
        }
        self.finish(out, None, Activation::None)
    }

    fn multiply(&self, x: &Tensor, out: &Tensor) -> Result<()> {
        let ((outputs, inputs), rows) = (self.weight.dims2()?, out.dim(0)?);
        if x.dims() != [rows, inputs] {
            bail!("a layer of {inputs} inputs was given {:?}", x.dims());
        }
        let (factors, compute) = match self.arithmetic {
            Arithmetic::F32 => (Type::CUDA_R_32F, Compute::CUBLAS_COMPUTE_32F),
            Arithmetic::Tf32 => (Type::CUDA_R_32F, Compute::CUBLAS_COMPUTE_32F_FAST_TF32),
            Arithmetic::F16 => (Type::CUDA_R_16F, Compute::CUBLAS_COMPUTE_32F),
        };
        let [m, n, k] = [index(outputs)?, index(rows)?, index(inputs)?].map(|size| size as i32);
        let (blas, one, zero) = (x.device().as_cuda_device()?.cublas_handle(), 1f32, 0f32);
        // SAFETY: the three tensors are dense, of these types, and in cuBLAS's column-major terms
        // (k, m), (k, n) and (m, n). Only the thread that has the GPU's turn uses the handle.
        unsafe {
            result::gemm_ex(
                *blas.handle(),
                Operation::CUBLAS_OP_T,
                Operation::CUBLAS_OP_N,
                m,
                n,
                k,
                (&raw const one).cast(),
                address(&self.weight)? as *const c_void,
                factors,
                k,
                address(x)? as *const c_void,
                factors,
                k,
                (&raw const zero).cast(),
                address(out)? as *mut c_void,
                Type::CUDA_R_32F,
                m,
                compute,
                Algorithm::CUBLAS_GEMM_DEFAULT,
            )
        }
        .w()
    }

    fn finish(
        &self,
        out: Tensor,
        residual: Option<&Tensor>,
        activation: Activation,
    ) -> Result<Tensor> {
        let (count, width) = (out.elem_count(), self.bias.dim(0)?);
        let residual = residual.map(|x| input(x, DType::F32)?.reshape(out.shape())).transpose()?;
        // SAFETY: `out` and the residual have `count` floats, in rows as wide as the bias.
        unsafe {
            launch(
                "bias_activation",
                &out,
                Grid::threads(count),
                &[&out, &self.bias, &residual.as_ref(), &out, &count, &width, &activation],
            )
        }?;
        Ok(out)
    }
}
