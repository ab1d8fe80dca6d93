//! A linear layer, with its bias and what follows it done while the result is in the cache.

use candle_core::{D, Device, Result, Tensor, bail};

use super::{
    Activation, Backend,
    gemm::{Packed, Target},
    rows::Rows,
    tasks::{in_bands, rows_per_task},
    with_values, with_width,
};

/// Acts on the last dimension, of a tensor of any rank.
pub(crate) struct Linear {
    inputs: usize,
    pub outputs: usize,
    form: Form,
}

enum Form {
    Reference {
        weight: Tensor,
        bias: Tensor,
    },
    Cpu {
        weight: Packed,
        bias: Vec<f32>,
    },
    #[cfg(feature = "cuda")]
    Cuda(super::cuda::Dense),
}

impl Linear {
    /// `weight` is (outputs, inputs).
    pub(crate) fn new(backend: Backend, weight: Tensor, bias: Tensor) -> Result<Self> {
        let (outputs, inputs) = weight.dims2()?;
        if weight.elem_count() == 0 || bias.dims() != [outputs] {
            bail!("a layer has weights {:?} and a bias {:?}", weight.dims(), bias.dims());
        }
        let form = match backend {
            Backend::Reference => Form::Reference { weight, bias },
            #[cfg(feature = "cuda")]
            Backend::Cuda(arithmetic) => {
                Form::Cuda(super::cuda::Dense::new(arithmetic, &weight, &bias)?)
            }
            Backend::Cpu(isa) | Backend::Bytes(isa, _) => {
                let pack = |values: &[f32]| Ok(Packed::new(Rows::dense(isa, values, inputs)));
                Form::Cpu { weight: with_values(&weight, pack)?, bias: bias.to_vec1()? }
            }
        };
        Ok(Self { inputs, outputs, form })
    }

    pub(crate) fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.apply(x, None, Activation::None)
    }

    pub(crate) fn forward_gelu(&self, x: &Tensor) -> Result<Tensor> {
        self.apply(x, None, Activation::Gelu)
    }

    /// `residual + forward(x)`.
    pub(crate) fn forward_onto(&self, x: &Tensor, residual: &Tensor) -> Result<Tensor> {
        self.apply(x, Some(residual), Activation::None)
    }

    /// Takes a residual or an activation, but not both.
    fn apply(&self, x: &Tensor, onto: Option<&Tensor>, activation: Activation) -> Result<Tensor> {
        let Self { inputs, outputs, .. } = *self;
        let (shape, rows) = (with_width(x, outputs), x.elem_count() / inputs);
        if x.dim(D::Minus1)? != inputs || onto.is_some_and(|onto| onto.dims() != shape) {
            bail!("a layer from {inputs} to {outputs} channels was given {:?}", x.dims());
        }
        let (weight, bias) = match &self.form {
            Form::Cpu { weight, bias } => (weight, bias),
            #[cfg(feature = "cuda")]
            Form::Cuda(layer) => {
                let x = super::contiguous(x)?.reshape((rows, inputs))?;
                return layer.linear(&x, onto, activation)?.reshape(shape);
            }
            Form::Reference { weight, bias } => {
                let out = x.reshape((rows, inputs))?.matmul(&weight.t()?)?;
                let out = activation.reference(out.broadcast_add(bias)?.reshape(shape)?)?;
                return onto.map_or(Ok(out.clone()), |onto| out + onto);
            }
        };

        let run = |x: &[f32], onto: Option<&[f32]>| {
            in_bands([rows, outputs], rows_per_task(rows), |band, out| {
                out.chunks_exact_mut(outputs).for_each(|row| row.copy_from_slice(bias));
                if let Some(onto) = onto {
                    let pairs = out.iter_mut().zip(&onto[band.start * outputs..]);
                    pairs.for_each(|(slot, value)| *slot += value);
                }
                let x = Rows::dense(weight.isa, &x[band.start * inputs..band.end * inputs], inputs);
                weight.multiply(&x, 0, Target { values: out, stride: outputs, adds: true });
                activation.in_place(weight.isa, out);
                Ok(())
            })
        };
        let out = with_values(x, |x| match onto {
            Some(onto) => with_values(onto, |onto| run(x, Some(onto))),
            None => run(x, None),
        })?;
        Tensor::from_vec(out, shape, &Device::Cpu)
    }
}
