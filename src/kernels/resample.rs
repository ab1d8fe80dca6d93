//! Resamples a (rows, columns, channels) map, one axis after the other.

use candle_core::{Result, Tensor};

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
    fn matrix(&self, from: usize, like: &Tensor) -> Result<Tensor> {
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
        Tensor::from_vec(matrix, (self.count, from), like.device())
    }
}

/// On a GPU `map` may be bytes, which are rounded after each axis.
pub(crate) fn resample(map: &Tensor, [down, across]: &[Axis; 2]) -> Result<Tensor> {
    #[cfg(feature = "cuda")]
    if map.device().is_cuda() {
        return super::cuda::resample_axis(&super::cuda::resample_axis(map, 0, down)?, 1, across);
    }
    let (height, width, channels) = map.dims3()?;
    let lines = down.matrix(height, map)?.matmul(&map.flatten_from(1)?)?;
    let lines = lines.reshape(((), width, channels))?.transpose(0, 1)?.contiguous()?;
    let resized = across.matrix(width, map)?.matmul(&lines.flatten_from(1)?)?;
    resized.reshape((across.count, (), channels))?.transpose(0, 1)?.contiguous()
}
