//! A linear layer, with its bias and what follows it done while the result is in the cache.

use candle_core::{D, Device, Result, Tensor, bail};
use rayon::prelude::*;

use super::{Backend, gemm::Packed, math::Gelu, rows_per_task, with_values, with_width};

/// Acts on the last dimension, of a tensor of any rank.
pub(crate) struct Linear(Form);

enum Form {
    Plain(candle_nn::Linear),
    Cpu(Affine),
}

/// Packed weights and their bias.
pub(super) struct Affine {
    pub weights: Packed,
    bias: Vec<f32>,
}

impl Affine {
    pub(super) fn new(isa: super::Isa, weight: &Tensor, bias: &Tensor) -> Result<Self> {
        let (outputs, inputs) = weight.dims2()?;
        if weight.elem_count() == 0 || bias.dims() != [outputs] {
            bail!("a layer has weights {:?} and a bias {:?}", weight.dims(), bias.dims());
        }
        let weights = with_values(weight, |values| {
            Ok(Packed::new(isa, inputs, outputs, |row, column| values[column * inputs + row]))
        })?;
        Ok(Self { weights, bias: bias.to_vec1()? })
    }

    /// Adds the layer's result for the dense rows of `x` to those of `out`.
    pub(super) fn add_to(&self, x: &[f32], out: &mut [f32]) {
        for row in out.chunks_exact_mut(self.bias.len()) {
            for (slot, bias) in row.iter_mut().zip(&self.bias) {
                *slot += bias;
            }
        }
        self.weights.add_product(x, self.weights.depth(), out);
    }

    fn apply(&self, x: &Tensor, onto: Option<&Tensor>, gelu: bool) -> Result<Tensor> {
        let (inputs, outputs) = (self.weights.depth(), self.weights.columns());
        let shape = with_width(x, outputs);
        if x.dim(D::Minus1)? != inputs || onto.is_some_and(|onto| onto.dims() != shape) {
            bail!("a layer from {inputs} to {outputs} channels was given {:?}", x.dims());
        }
        let rows = x.elem_count() / inputs;
        let mut out = match onto {
            Some(onto) => with_values(onto, |values| Ok(values.to_vec()))?,
            None => vec![0.0; rows * outputs],
        };
        let task = rows_per_task(rows);
        with_values(x, |x| {
            let tasks = x.par_chunks(task * inputs).zip(out.par_chunks_mut(task * outputs));
            tasks.for_each(|(x, out)| {
                self.add_to(x, out);
                if gelu {
                    self.weights.isa().run(Gelu(out));
                }
            });
            Ok(())
        })?;
        Tensor::from_vec(out, shape, &Device::Cpu)
    }
}

impl Linear {
    /// `weight` is (outputs, inputs).
    pub(crate) fn new(backend: Backend, weight: Tensor, bias: Tensor) -> Result<Self> {
        Ok(Self(match backend {
            Backend::Plain => Form::Plain(candle_nn::Linear::new(weight, Some(bias))),
            Backend::Cpu(isa) => Form::Cpu(Affine::new(isa, &weight, &bias)?),
        }))
    }

    pub(crate) fn forward(&self, x: &Tensor) -> Result<Tensor> {
        match &self.0 {
            Form::Plain(layer) => {
                let rows = x.reshape(((), x.dim(D::Minus1)?))?.apply(layer)?;
                rows.reshape(with_width(x, rows.dim(1)?))
            }
            Form::Cpu(layer) => layer.apply(x, None, false),
        }
    }

    pub(crate) fn forward_gelu(&self, x: &Tensor) -> Result<Tensor> {
        match &self.0 {
            Form::Plain(_) => self.forward(x)?.gelu_erf(),
            Form::Cpu(layer) => layer.apply(x, None, true),
        }
    }

    /// `residual + forward(x)`.
    pub(crate) fn forward_onto(&self, x: &Tensor, residual: &Tensor) -> Result<Tensor> {
        match &self.0 {
            Form::Plain(_) => self.forward(x)? + residual,
            Form::Cpu(layer) => layer.apply(x, Some(residual), false),
        }
    }
}
