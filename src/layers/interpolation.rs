//! Resamples a map, as one product along each axis.

use std::ops::Range;

use candle_core::{Result, Tensor};

/// As PyTorch's `interpolate`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Interpolation {
    Bicubic,
    Bilinear,
    /// The first and last samples stay where they are.
    BilinearAlignCorners,
}

/// Along one axis: the length of the whole result, and the part of it that is wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub whole: usize,
    pub part: Range<usize>,
}

impl From<usize> for Span {
    fn from(whole: usize) -> Self {
        Self { whole, part: 0..whole }
    }
}

impl Span {
    /// In units that are `size` times as long.
    pub(crate) fn per(&self, size: usize) -> Self {
        Self { whole: self.whole / size, part: self.part.start / size..self.part.end / size }
    }
}

impl Interpolation {
    /// `map` is (rows, columns, channels).
    pub(crate) fn resize(self, map: &Tensor, [rows, columns]: &[Span; 2]) -> Result<Tensor> {
        let (height, width, _) = map.dims3()?;
        if (&height.into(), &width.into()) == (rows, columns) {
            return Ok(map.clone());
        }
        let matrix = |from, to: &Span| {
            Tensor::from_vec(self.matrix(from, to), (to.part.len(), from), map.device())
        };
        resampled(map, &matrix(height, rows)?, &matrix(width, columns)?)
    }

    /// (part, from).
    fn matrix(self, from: usize, Span { whole: to, part }: &Span) -> Vec<f32> {
        const A: f64 = -0.75;
        let (mut matrix, step) = (vec![0.0; part.len() * from], from as f64 / *to as f64);
        for (index, row) in part.clone().zip(matrix.chunks_exact_mut(from)) {
            let centre = match self {
                Self::BilinearAlignCorners => (index * (from - 1)) as f64 / (to - 1).max(1) as f64,
                _ => (index as f64 + 0.5) * step - 0.5,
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

/// `down` and `across` are (new samples, old samples).
pub(crate) fn resampled(map: &Tensor, down: &Tensor, across: &Tensor) -> Result<Tensor> {
    let (_, width, channels) = map.dims3()?;
    let lines = down.matmul(&map.flatten_from(1)?)?;
    let lines = lines.reshape(((), width, channels))?.transpose(0, 1)?.contiguous()?;
    let resized = across.matmul(&lines.flatten_from(1)?)?;
    resized.reshape((across.dim(0)?, (), channels))?.transpose(0, 1)?.contiguous()
}
