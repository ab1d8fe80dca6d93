//! Layer and group normalisation, with the activation that follows.

use candle_core::{D, Device, Result, Tensor, bail};
use pulp::{Simd, WithSimd};

use super::{
    Activation, Backend, Isa,
    tasks::{in_bands, rows_per_task},
    with_values,
};

/// The values that share a mean and a variance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Over {
    /// One cell's channels: LayerNorm.
    Cell,
    /// One of so many runs of channels, in every cell: GroupNorm.
    Groups(usize),
}

pub(crate) struct Norm {
    pub backend: Backend,
    pub over: Over,
    pub weight: Tensor,
    pub bias: Tensor,
    pub eps: f32,
}

impl Norm {
    pub(crate) fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.forward_with(x, Activation::None)
    }

    pub(crate) fn forward_silu(&self, x: &Tensor) -> Result<Tensor> {
        self.forward_with(x, Activation::Silu)
    }

    pub(crate) fn forward_with(&self, x: &Tensor, activation: Activation) -> Result<Tensor> {
        match self.backend {
            Backend::Reference => activation.reference(self.reference(x, self.check(x)?)?),
            Backend::Cpu(isa) | Backend::Bytes(isa, _) => {
                self.vectorised(isa, x, self.check(x)?, activation)
            }
            #[cfg(feature = "cuda")]
            Backend::Cuda(_) => match self.over {
                Over::Cell => super::cuda::layer_norm(self, x, activation),
                Over::Groups(groups) => super::cuda::group_norm(self, groups, x, activation),
            },
        }
    }

    /// The width of `x`, if this norm is for it.
    pub(super) fn check(&self, x: &Tensor) -> Result<usize> {
        let width = x.dim(D::Minus1)?;
        let splits = match self.over {
            Over::Cell => true,
            Over::Groups(groups) => width.is_multiple_of(groups),
        };
        if width == 0 || !splits || self.weight.dims() != [width] || self.bias.dims() != [width] {
            bail!(
                "a norm of {:?} over {:?} was given {:?}",
                self.weight.dims(),
                self.over,
                x.dims()
            );
        }
        Ok(width)
    }

    fn reference(&self, x: &Tensor, width: usize) -> Result<Tensor> {
        let Over::Groups(groups) = self.over else {
            return candle_nn::ops::layer_norm(
                &x.contiguous()?,
                &self.weight,
                &self.bias,
                self.eps,
            );
        };
        let (weight, bias) = (self.weight.clone(), self.bias.clone());
        let norm = candle_nn::GroupNorm::new(weight, bias, width, groups, self.eps.into())?;
        let planes = x.reshape(((), width))?.t()?.unsqueeze(0)?.apply(&norm)?;
        planes.squeeze(0)?.t()?.reshape(x.shape())
    }

    fn vectorised(
        &self,
        isa: Isa,
        x: &Tensor,
        width: usize,
        activation: Activation,
    ) -> Result<Tensor> {
        let (mut weight, mut bias) = (self.weight.to_vec1()?, self.bias.to_vec1()?);
        let rows = x.elem_count() / width;
        let out = with_values(x, |x| {
            if let Over::Groups(groups) = self.over {
                fold_group_statistics(x, groups, self.eps, &mut weight, &mut bias);
            }
            let cell_eps = (self.over == Over::Cell).then_some(self.eps);
            in_bands([rows, width], rows_per_task(rows), |band, out| {
                let x = &x[band.start * width..];
                isa.run(Rows { x, out, weight: &weight, bias: &bias, cell_eps });
                activation.in_place(isa, out);
                Ok(())
            })
        })?;
        Tensor::from_vec(out, x.shape(), &Device::Cpu)
    }
}

/// Makes `x × weight + bias` the group norm of `x`. Sums in `f64` make one pass enough.
fn fold_group_statistics(x: &[f32], groups: usize, eps: f32, weight: &mut [f32], bias: &mut [f32]) {
    let width = weight.len();
    let (mut sums, mut squares) = (vec![0.0; width], vec![0.0; width]);
    for cell in x.chunks_exact(width) {
        for ((sum, square), &value) in sums.iter_mut().zip(&mut squares).zip(cell) {
            *sum += f64::from(value);
            *square += f64::from(value).powi(2);
        }
    }
    let (run, count) = (width / groups, (x.len() / groups) as f64);
    for first in (0..width).step_by(run) {
        let [mean, square] =
            [&sums, &squares].map(|s| s[first..][..run].iter().sum::<f64>() / count);
        let scale = ((square - mean * mean).max(0.0) as f32 + eps).sqrt().recip();
        for channel in first..first + run {
            weight[channel] *= scale;
            bias[channel] -= mean as f32 * weight[channel];
        }
    }
}

struct Rows<'a> {
    x: &'a [f32],
    out: &'a mut [f32],
    weight: &'a [f32],
    bias: &'a [f32],
    /// Standardises each row first, if given.
    cell_eps: Option<f32>,
}

impl WithSimd for Rows<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let width = self.weight.len();
        for (x, out) in self.x.chunks_exact(width).zip(self.out.chunks_exact_mut(width)) {
            let (mut mean, mut scale) = (0.0, 1.0);
            if let Some(eps) = self.cell_eps {
                mean = moments(simd, x, 0.0).0;
                scale = (moments(simd, x, mean).1 + eps).sqrt().recip();
            }
            let affine = self.weight.iter().zip(self.bias);
            for ((slot, value), (weight, bias)) in out.iter_mut().zip(x).zip(affine) {
                *slot = (value - mean) * scale * weight + bias;
            }
        }
    }
}

/// The means of `x - centre` and of its square.
#[inline(always)]
fn moments<S: Simd>(simd: S, x: &[f32], centre: f32) -> (f32, f32) {
    let (whole, rest) = S::as_simd_f32s(x);
    let (mut sums, mut squares) = (simd.splat_f32s(0.0), simd.splat_f32s(0.0));
    for &vector in whole {
        let offset = simd.sub_f32s(vector, simd.splat_f32s(centre));
        sums = simd.add_f32s(sums, offset);
        squares = simd.mul_add_e_f32s(offset, offset, squares);
    }
    let (mut sum, mut square) = (simd.reduce_sum_f32s(sums), simd.reduce_sum_f32s(squares));
    for value in rest {
        sum += value - centre;
        square += (value - centre).powi(2);
    }
    (sum / x.len() as f32, square / x.len() as f32)
}
