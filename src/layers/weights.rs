//! Makes layers from named tensors.

use candle_core::{Context, DType, Device, Result, Shape, Tensor, bail};
use candle_nn::VarBuilder;

use crate::kernels::{Backend, Conv, Linear, Norm, Over};

/// The tensors under one prefix of a checkpoint, and the backend that will run them.
#[derive(Clone)]
pub(crate) struct Weights<'a> {
    pub tensors: VarBuilder<'a>,
    pub backend: Backend,
}

impl Weights<'_> {
    pub(crate) fn at(&self, name: impl ToString) -> Self {
        Self { tensors: self.tensors.pp(name), backend: self.backend }
    }

    pub(crate) fn device(&self) -> &Device {
        self.tensors.device()
    }

    pub(crate) fn get(&self, name: &str, shape: impl Into<Shape>) -> Result<Tensor> {
        crate::interrupt::check()?;
        self.tensors.get(shape, name)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.tensors.contains_tensor(name)
    }

    /// For sizes that no configuration states. None of them is zero.
    pub(crate) fn shape_of<const RANK: usize>(&self, name: &str) -> Result<[usize; RANK]> {
        let tensor = self.tensors.get_unchecked(name)?;
        match tensor.dims().try_into() {
            Ok(sides) if tensor.elem_count() > 0 => Ok(sides),
            _ => bail!(
                "the tensor {}.{name} is {:?}, and the model needs {RANK} axes",
                self.tensors.prefix(),
                tensor.dims()
            ),
        }
    }

    /// The weight and the bias of a linear layer, which may be stored as a 1×1 convolution.
    pub(crate) fn matrix_and_bias(
        &self,
        inputs: usize,
        outputs: usize,
    ) -> Result<(Tensor, Tensor)> {
        let weight = self.get("weight", (outputs, inputs)).or_else(|error| {
            self.get("weight", (outputs, inputs, 1, 1)).map_err(|_| error)?.flatten_from(1)
        })?;
        Ok((weight, self.get("bias", outputs)?))
    }

    pub(crate) fn linear(&self, inputs: usize, outputs: usize) -> Result<Linear> {
        let (weight, bias) = self.matrix_and_bias(inputs, outputs)?;
        Linear::new(self.backend, weight, bias)
    }

    /// Layers that are stored as one, each with so many `outputs`.
    pub(crate) fn linears<const N: usize>(
        &self,
        inputs: usize,
        outputs: usize,
    ) -> Result<[Linear; N]> {
        let (weight, bias) = self.matrix_and_bias(inputs, N * outputs)?;
        let parts = weight.chunk(N, 0)?.into_iter().zip(bias.chunk(N, 0)?);
        let layers = parts.map(|(weight, bias)| Linear::new(self.backend, weight, bias));
        layers.collect::<Result<Vec<_>>>()?.try_into().ok().context("a layer has no outputs")
    }

    pub(crate) fn linear_without_bias(&self, inputs: usize, outputs: usize) -> Result<Linear> {
        let weight = self.get("weight", (outputs, inputs))?;
        Linear::new(self.backend, weight, Tensor::zeros(outputs, DType::F32, self.device())?)
    }

    pub(crate) fn conv(&self, inputs: usize, outputs: usize) -> Result<Conv> {
        let weight = self.get("weight", (outputs, inputs, 3, 3))?;
        Conv::new(self.backend, weight, self.get("bias", outputs)?, 1)
    }

    pub(crate) fn norm(&self, width: usize, over: Over, eps: f32) -> Result<Norm> {
        let (weight, bias) = (self.get("weight", width)?, self.get("bias", width)?);
        Ok(Norm { backend: self.backend, over, weight, bias, eps })
    }
}
