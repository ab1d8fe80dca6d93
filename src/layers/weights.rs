//! Makes layers from named tensors.

use candle_core::{DType, Device, Result, Shape, Tensor};
use candle_nn::VarBuilder;

use crate::kernels::{Backend, Conv3x3, Linear, Norm, Over};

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
        self.tensors.get(shape, name)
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

    pub(crate) fn linear_without_bias(&self, inputs: usize, outputs: usize) -> Result<Linear> {
        let weight = self.get("weight", (outputs, inputs))?;
        Linear::new(self.backend, weight, Tensor::zeros(outputs, DType::F32, self.device())?)
    }

    pub(crate) fn conv(&self, inputs: usize, outputs: usize) -> Result<Conv3x3> {
        let weight = self.get("weight", (outputs, inputs, 3, 3))?;
        Conv3x3::new(self.backend, weight, self.get("bias", outputs)?)
    }

    pub(crate) fn norm(&self, width: usize, over: Over, eps: f32) -> Result<Norm> {
        let (weight, bias) = (self.get("weight", width)?, self.get("bias", width)?);
        Ok(Norm { backend: self.backend, over, weight, bias, eps })
    }
}
