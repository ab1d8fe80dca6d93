//! Adds two maps. candle would do that on threads of its own, past the count's bound.

use candle_core::{Device, Result, Tensor, bail};
use rayon::prelude::*;

use super::with_values;

const TASK_VALUES: usize = 1 << 15;

pub(crate) fn sum(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    if !a.device().is_cpu() {
        return a + b;
    }
    if a.dims() != b.dims() {
        bail!("{:?} and {:?} cannot be added", a.dims(), b.dims());
    }
    let values = with_values(a, |a| {
        with_values(b, |b| {
            Ok(a.par_iter().zip(b).with_min_len(TASK_VALUES).map(|(a, b)| a + b).collect())
        })
    })?;
    Tensor::from_vec(values, a.shape(), &Device::Cpu)
}
