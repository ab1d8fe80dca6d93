//! Zero-padded convolution and pooling, on a (rows, columns, channels) map.

use candle_core::{Result, Tensor, bail};

use super::{Backend, Linear, winograd::Winograd};

pub(crate) struct Conv {
    /// The kernel's side and the stride.
    geometry: [usize; 2],
    form: Form,
}

enum Form {
    Reference {
        weight: Tensor,
        bias: Tensor,
    },
    Winograd(Winograd),
    /// One product with each output cell's window.
    Unfolded(Linear),
    #[cfg(feature = "cuda")]
    Cuda(super::cuda::Dense),
}

impl Conv {
    /// `weight` is (outputs, inputs, side, side), with an odd side.
    pub(crate) fn new(
        backend: Backend,
        weight: Tensor,
        bias: Tensor,
        stride: usize,
    ) -> Result<Self> {
        let (outputs, _, side, width) = weight.dims4()?;
        let is_centred = side == width && !side.is_multiple_of(2);
        if weight.elem_count() == 0 || !is_centred || stride == 0 || bias.dims() != [outputs] {
            bail!("a convolution has weights {:?} and a bias {:?}", weight.dims(), bias.dims());
        }
        let matrix = || weight.permute((0, 2, 3, 1))?.reshape((outputs, ()));
        let form = match (backend, side, stride) {
            (Backend::Reference, ..) => Form::Reference { weight, bias },
            (Backend::Cpu(isa) | Backend::Bytes(isa, _), 3, 1) => {
                Form::Winograd(Winograd::new(isa, &weight, &bias)?)
            }
            (_, 1, 1) | (Backend::Cpu(_) | Backend::Bytes(..), ..) => {
                Form::Unfolded(Linear::new(backend, matrix()?, bias)?)
            }
            #[cfg(feature = "cuda")]
            (Backend::Cuda(arithmetic), ..) => {
                Form::Cuda(super::cuda::Dense::new(arithmetic, &matrix()?, &bias)?)
            }
        };
        Ok(Self { geometry: [side, stride], form })
    }

    pub(crate) fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let geometry @ [side, stride] = self.geometry;
        match &self.form {
            Form::Reference { weight, bias } => {
                let planes = x.permute((2, 0, 1))?.unsqueeze(0)?.contiguous()?;
                let planes = planes.conv2d(weight, side / 2, stride, 1, 1)?;
                planes.squeeze(0)?.permute((1, 2, 0))?.contiguous()?.broadcast_add(bias)
            }
            Form::Winograd(layer) => layer.forward(x),
            Form::Unfolded(layer) if geometry == [1, 1] => layer.forward(x),
            Form::Unfolded(layer) => {
                let across = Tensor::cat(&shifts(x, 1, geometry)?, 2)?;
                layer.forward(&Tensor::cat(&shifts(&across, 0, geometry)?, 2)?)
            }
            #[cfg(feature = "cuda")]
            Form::Cuda(layer) => layer.convolve(x, geometry),
        }
    }
}

/// The maximum of 3×3 cells at every second one, for a map with nothing below the padding's zeros.
pub(crate) fn max_pool(x: &Tensor) -> Result<Tensor> {
    const GEOMETRY: [usize; 2] = [3, 2];
    #[cfg(feature = "cuda")]
    if x.device().is_cuda() {
        let (rows, _, channels) = x.dims3()?;
        let windows = super::cuda::im2col(x, GEOMETRY, 0..rows.div_ceil(2), x.dtype())?;
        let windows = windows.reshape((windows.dim(0)?, (), 9, channels))?;
        return super::reduce(&windows, 2, super::Reduction::Max);
    }
    [0, 1].into_iter().try_fold(x.clone(), |x, axis| {
        let shifted = shifts(&x, axis, GEOMETRY)?;
        // candle's maximum keeps a NaN only on its left, and each cell is the middle or last one.
        let nans = (shifted[1].sub(&shifted[1])? + shifted[2].sub(&shifted[2])?)?;
        shifted[0].maximum(&shifted[1])?.maximum(&shifted[2])? + nans
    })
}

/// For each place in a window of `side` cells along `axis`, what it covers at every `stride`-th cell.
fn shifts(x: &Tensor, axis: usize, [side, stride]: [usize; 2]) -> Result<Vec<Tensor>> {
    let (length, padded) =
        (x.dim(axis)?, x.pad_with_zeros(axis, side / 2, side / 2)?.contiguous()?);
    let shifted = |shift: usize| {
        let cells =
            Tensor::arange_step(shift as u32, (shift + length) as u32, stride as u32, x.device())?;
        padded.index_select(&cells, axis)
    };
    (0..side).map(shifted).collect()
}
