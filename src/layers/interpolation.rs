//! Resamples a map, as one product along each axis.

use candle_core::{Result, Tensor};

/// As PyTorch's `interpolate`, without antialiasing.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Interpolation {
    Bicubic,
    Bilinear,
    /// The first and last samples stay where they are.
    BilinearAlignCorners,
}

impl Interpolation {
    /// `map` is (rows, columns, channels).
    pub(crate) fn resize(self, map: &Tensor, rows: usize, columns: usize) -> Result<Tensor> {
        let (height, width, channels) = map.dims3()?;
        if (height, width) == (rows, columns) {
            return Ok(map.clone());
        }
        let matrix = |from, to| Tensor::from_vec(self.matrix(from, to), (to, from), map.device());
        let lines = matrix(height, rows)?.matmul(&map.flatten_from(1)?)?;
        let lines = lines.reshape((rows, width, channels))?.transpose(0, 1)?.flatten_from(1)?;
        let resized = matrix(width, columns)?.matmul(&lines)?.reshape((columns, rows, channels))?;
        resized.transpose(0, 1)?.contiguous()
    }

    /// (to, from).
    fn matrix(self, from: usize, to: usize) -> Vec<f32> {
        const A: f64 = -0.75;
        let mut matrix = vec![0.0; to * from];
        for (index, row) in matrix.chunks_exact_mut(from).enumerate() {
            let centre = match self {
                Self::BilinearAlignCorners => (index * (from - 1)) as f64 / (to - 1).max(1) as f64,
                _ => (index as f64 + 0.5) * from as f64 / to as f64 - 0.5,
            };
            for tap in [-1.0, 0.0, 1.0, 2.0].map(|offset| centre.floor() + offset) {
                let weight = match (self, (tap - centre).abs()) {
                    (Self::Bicubic, near @ ..=1.0) => {
                        ((A + 2.0) * near - (A + 3.0)) * near * near + 1.0
                    }
                    (Self::Bicubic, far) => A * (((far - 5.0) * far + 8.0) * far - 4.0),
                    (_, distance) => (1.0 - distance).max(0.0),
                };
                row[(tap.max(0.0) as usize).min(from - 1)] += weight as f32;
            }
        }
        matrix
    }
}
