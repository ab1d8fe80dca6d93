//! Resizes a map, as PyTorch's `interpolate` does.

use std::ops::Range;

use candle_core::{Result, Tensor};

use crate::kernels::{Axis, Filter, resample};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Interpolation {
    Bicubic,
    Bilinear,
    /// The first and last samples stay where they are.
    BilinearAlignCorners,
    /// Bilinear, with a wider filter where it shrinks.
    #[cfg(feature = "cuda")]
    Antialiased,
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
        resample(map, &[self.axis(height as f64, rows), self.axis(width as f64, columns)])
    }

    /// For an axis that is `from` samples long.
    pub(crate) fn axis(self, from: f64, Span { whole, part }: &Span) -> Axis {
        let (step, offset) = match (self, from / *whole as f64) {
            (Self::BilinearAlignCorners, _) => ((from - 1.0) / (*whole as f64 - 1.0).max(1.0), 0.0),
            (_, step) => (step, (step - 1.0) / 2.0),
        };
        let filter = match self {
            Self::Bicubic => Filter::Cubic,
            Self::Bilinear | Self::BilinearAlignCorners => Filter::Triangle { radius: 1.0 },
            #[cfg(feature = "cuda")]
            Self::Antialiased => Filter::Triangle { radius: step.max(1.0) },
        };
        Axis { first: offset + part.start as f64 * step, step, count: part.len(), filter }
    }
}
