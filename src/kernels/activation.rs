//! Activations, which a layer applies while its result is at hand.

use candle_core::{Device, Result, Tensor};

use super::{
    Isa,
    math::{Gelu, Silu},
    with_values,
};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Activation {
    None,
    Gelu,
    Silu,
    /// Gives NaN for what is not finite. candle's `clamp` and `relu` would hide an overflow.
    Clamp(f32, f32),
}

impl Activation {
    pub(crate) const RELU: Self = Self::Clamp(0.0, f32::INFINITY);

    pub(crate) fn apply(self, x: &Tensor) -> Result<Tensor> {
        #[cfg(feature = "cuda")]
        if x.device().is_cuda() {
            return super::cuda::activate(x, self);
        }
        let mut values = with_values(x, |values| Ok(values.to_vec()))?;
        self.in_place(Isa::floats(), &mut values);
        Tensor::from_vec(values, x.shape(), &Device::Cpu)
    }

    pub(super) fn in_place(self, isa: Isa, values: &mut [f32]) {
        match self {
            Self::None => {}
            Self::Gelu => isa.run(Gelu(values)),
            Self::Silu => isa.run(Silu(values)),
            Self::Clamp(low, high) => values.iter_mut().for_each(|x| {
                *x = if x.is_finite() { x.max(low).min(high) } else { f32::NAN };
            }),
        }
    }

    pub(super) fn reference(self, x: Tensor) -> Result<Tensor> {
        match self {
            Self::None => Ok(x),
            Self::Gelu => x.gelu_erf(),
            Self::Silu => x.silu(),
            Self::Clamp(low, high) => x.clamp(low, high)? + x.sub(&x)?,
        }
    }
}
