//! A 3×3 convolution with one cell of zero padding, on a (rows, columns, channels) map.

use candle_core::{DType, Result, Tensor, bail};

use super::{Backend, winograd::Winograd};

/// Values that the plain form unfolds at a time. The VAE's largest map would need 10 GB at once.
const PLAIN_WINDOW_VALUES: usize = 1 << 26;

pub(crate) struct Conv3x3(Form);

enum Form {
    Plain { weight: Tensor, bias: Tensor },
    Cpu(Winograd),
}

impl Conv3x3 {
    /// `weight` is (outputs, inputs, 3, 3).
    pub(crate) fn new(backend: Backend, weight: Tensor, bias: Tensor) -> Result<Self> {
        let (outputs, _, height, width) = weight.dims4()?;
        if weight.elem_count() == 0 || (height, width) != (3, 3) || bias.dims() != [outputs] {
            bail!("a convolution has weights {:?} and a bias {:?}", weight.dims(), bias.dims());
        }
        Ok(Self(match backend {
            Backend::Plain(dtype) => {
                let weight = weight.permute((2, 3, 1, 0))?.reshape(((), outputs))?;
                Form::Plain { weight: weight.to_dtype(dtype)?, bias }
            }
            Backend::Cpu(isa) => Form::Cpu(Winograd::new(isa, &weight, &bias)?),
        }))
    }

    pub(crate) fn forward(&self, x: &Tensor) -> Result<Tensor> {
        match &self.0 {
            Form::Plain { weight, bias } => {
                plain(weight, x, PLAIN_WINDOW_VALUES)?.broadcast_add(bias)
            }
            Form::Cpu(layer) => layer.forward(x),
        }
    }
}

/// In bands of rows that unfold to about `most` values each. `weight` is (9 × inputs, outputs).
/// The channels stay last, where candle's own convolution would move them there and back twice.
pub(super) fn plain(weight: &Tensor, x: &Tensor, most: usize) -> Result<Tensor> {
    let (rows, columns, inputs) = x.dims3()?;
    let step = (most / (9 * columns * inputs).max(1)).max(1);
    let padded = x.to_dtype(weight.dtype())?.pad_with_zeros(0, 1, 1)?.pad_with_zeros(1, 1, 1)?;
    let bands = (0..rows).step_by(step).map(|first| {
        let (height, mut x) = (step.min(rows - first), padded.clone());
        x = x.narrow(0, first, height + 2)?;
        for (axis, length) in [(1, columns), (0, height)] {
            let [before, own, after] = [0, 1, 2].map(|shift| x.narrow(axis, shift, length));
            x = Tensor::cat(&[before?.contiguous()?, own?.contiguous()?, after?.contiguous()?], 2)?;
        }
        x.flatten_to(1)?.matmul(weight)?.to_dtype(DType::F32)?.reshape((height, columns, ()))
    });
    Tensor::cat(&bands.collect::<Result<Vec<_>>>()?, 0)
}
