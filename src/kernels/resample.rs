//! Resamples a (rows, columns, channels) map, one axis after the other.

use candle_core::{Result, Tensor};

use super::with_values;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Filter {
    /// Linear interpolation at a radius of 1. A larger one antialiases.
    Triangle { radius: f64 },
    /// Keys' kernel with a = -0.75, as in PyTorch.
    Cubic,
}

impl Filter {
    pub(super) fn radius(self) -> f64 {
        match self {
            Self::Triangle { radius } => radius,
            Self::Cubic => 2.0,
        }
    }

    /// Beyond the edge, the cubic repeats the last sample and the triangle has none.
    fn weight(self, distance: f64, is_inside: bool) -> f64 {
        const A: f64 = -0.75;
        match (self, distance) {
            (Self::Cubic, near @ ..=1.0) => ((A + 2.0) * near - (A + 3.0)) * near * near + 1.0,
            (Self::Cubic, far) => A * (((far - 5.0) * far + 8.0) * far - 4.0),
            (Self::Triangle { radius }, _) if is_inside => (1.0 - distance / radius).max(0.0),
            (Self::Triangle { .. }, _) => 0.0,
        }
    }
}

/// `count` new samples, at `first + index × step` in indices of the old ones.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub first: f64,
    pub step: f64,
    pub count: usize,
    pub filter: Filter,
}

impl Axis {
    /// (count, from).
    pub(super) fn matrix(&self, from: usize) -> Vec<f32> {
        let (mut matrix, reach) =
            (vec![0f32; self.count * from], self.filter.radius().ceil() as i64);
        for (index, row) in matrix.chunks_exact_mut(from.max(1)).enumerate() {
            let centre = self.first + index as f64 * self.step;
            let taps = (1 - reach..=reach).map(|offset| {
                let tap = centre.floor() as i64 + offset;
                let nearest = tap.clamp(0, from as i64 - 1);
                (nearest as usize, self.filter.weight((tap as f64 - centre).abs(), tap == nearest))
            });
            let total: f64 = taps.clone().map(|(_, weight)| weight).sum();
            taps.for_each(|(tap, weight)| row[tap] += (weight / total) as f32);
        }
        matrix
    }

    /// Along the middle axis of (any, from, inner) values. Most of the matrix is zeros.
    fn apply(&self, values: &[f32], from: usize, inner: usize) -> Vec<f32> {
        let (matrix, mut out) = (self.matrix(from), Vec::new());
        for samples in values.chunks_exact((from * inner).max(1)) {
            for weights in matrix.chunks_exact(from) {
                let first = out.len();
                out.resize(first + inner, 0.0);
                let taps = weights.iter().zip(samples.chunks_exact(inner));
                for (weight, sample) in taps.filter(|&(&weight, _)| weight != 0.0) {
                    out[first..].iter_mut().zip(sample).for_each(|(slot, x)| *slot += weight * x);
                }
            }
        }
        out
    }
}

/// On a GPU `map` may be bytes, which are rounded after each axis.
pub(crate) fn resample(map: &Tensor, [down, across]: &[Axis; 2]) -> Result<Tensor> {
    #[cfg(feature = "cuda")]
    if map.device().is_cuda() {
        return super::cuda::resample_axis(&super::cuda::resample_axis(map, 0, down)?, 1, across);
    }
    let (height, width, channels) = map.dims3()?;
    let lines = with_values(map, |map| Ok(down.apply(map, height, width * channels)))?;
    let shape = (down.count, across.count, channels);
    Tensor::from_vec(across.apply(&lines, width, channels), shape, map.device())
}
