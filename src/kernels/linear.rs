//! A linear layer, with its bias and what follows it done while the result is in the cache.

use candle_core::{D, DType, Device, Result, Tensor, bail};

use super::{
    Backend,
    gemm::{Packed, Target},
    math::Gelu,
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
    Plain { weight: Tensor, bias: Tensor },
    Cpu { weight: Packed, bias: Vec<f32> },
}

impl Linear {
    /// `weight` is (outputs, inputs).
    pub(crate) fn new(backend: Backend, weight: Tensor, bias: Tensor) -> Result<Self> {
        let (outputs, inputs) = weight.dims2()?;
        if weight.elem_count() == 0 || bias.dims() != [outputs] {
            bail!("a layer has weights {:?} and a bias {:?}", weight.dims(), bias.dims());
        }
        let form = match backend {
            Backend::Plain(dtype) => Form::Plain { weight: weight.to_dtype(dtype)?, bias },
            Backend::Cpu(isa) => {
                let pack = |values: &[f32]| Ok(Packed::new(Rows::dense(isa, values, inputs)));
                Form::Cpu { weight: with_values(&weight, pack)?, bias: bias.to_vec1()? }
            }
        };
        Ok(Self { inputs, outputs, form })
    }

    pub(crate) fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.apply(x, None, false)
    }

    pub(crate) fn forward_gelu(&self, x: &Tensor) -> Result<Tensor> {
        self.apply(x, None, true)
    }

    /// `residual + forward(x)`.
    pub(crate) fn forward_onto(&self, x: &Tensor, residual: &Tensor) -> Result<Tensor> {
        self.apply(x, Some(residual), false)
    }

    fn apply(&self, x: &Tensor, onto: Option<&Tensor>, gelu: bool) -> Result<Tensor> {
        let Self { inputs, outputs, .. } = *self;
        let (shape, rows) = (with_width(x, outputs), x.elem_count() / inputs);
        if x.dim(D::Minus1)? != inputs || onto.is_some_and(|onto| onto.dims() != shape) {
            bail!("a layer from {inputs} to {outputs} channels was given {:?}", x.dims());
        }
        let (weight, bias) = match &self.form {
            Form::Cpu { weight, bias } => (weight, bias),
            Form::Plain { weight, bias } => {
                let x = x.reshape((rows, inputs))?.to_dtype(weight.dtype())?;
                let out = x.matmul(&weight.t()?)?.to_dtype(DType::F32)?;
                let out = out.broadcast_add(bias)?.reshape(shape)?;
                let out = if gelu { out.gelu_erf()? } else { out };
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
                if gelu {
                    weight.isa.run(Gelu(out));
                }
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
