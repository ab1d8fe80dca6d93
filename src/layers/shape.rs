//! Turns the exemplars' sizes into tokens.

use candle_core::{Result, Tensor};

use super::Weights;
use crate::kernels::{Activation, Linear};

pub(crate) struct ShapeTokens([Linear; 3]);

impl ShapeTokens {
    /// `widths` are the outputs of the three layers.
    pub(crate) fn new(weights: &Weights, [first, second, third]: [usize; 3]) -> Result<Self> {
        Ok(Self([
            weights.at(0).linear(2, first)?,
            weights.at(2).linear(first, second)?,
            weights.at(4).linear(second, third)?,
        ]))
    }

    /// From (exemplars, 2) to (exemplars, context width).
    pub(crate) fn forward(&self, sizes: &Tensor) -> Result<Tensor> {
        let [first, second, third] = &self.0;
        let hidden = Activation::RELU.apply(&first.forward(sizes)?)?;
        third.forward(&Activation::RELU.apply(&second.forward(&hidden)?)?)
    }
}
