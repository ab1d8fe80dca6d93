//! Resizes on a GPU, to which little but the picture's own bytes travels.

use candle_core::{DType, Device, Result, Tensor};

use super::{Picture, Pixels};
use crate::layers::{Span, resampled};

impl Picture {
    /// The rows and columns that `spans` name, as (height, width, 3) in [0, 1].
    pub(crate) fn resized_on(
        &self,
        device: &Device,
        [rows, columns]: &[Span; 2],
    ) -> Result<Tensor> {
        // A sample spans `pitch` pixels, so the last one of a row may overhang the picture.
        let resized = |bytes: &[u8], pitch: u32, channels: usize| {
            let filter = |pixels: u32, to| {
                let extent = f64::from(pixels) / f64::from(pitch);
                filter(extent, to, device)
            };
            let (down, across) = (filter(self.height(), rows)?, filter(self.width(), columns)?);
            let plane = Tensor::from_slice(bytes, (down.dim(1)?, (), channels), device)?;
            resampled(&plane.to_dtype(DType::F32)?, &down, &across)
        };
        let rgb = match &*self.pixels {
            Pixels::Rgb(image) => resized(image, 1, 3)?,
            Pixels::Yuv(frame, _) => {
                let [y, u, v] = &frame.planes;
                let (y, u, v) = (resized(y, 1, 1)?, resized(u, 2, 1)?, resized(v, 2, 1)?);
                let samples = Tensor::cat(&[&y, &u, &v, &y.ones_like()?], 2)?.flatten_to(1)?;
                let matrix = Tensor::new(frame.matrix(), device)?.t()?;
                samples.matmul(&matrix)?.reshape((y.dim(0)?, (), 3))?.clamp(0f32, 255f32)?
            }
        };
        rgb / 255.0
    }
}

/// (part, samples): bilinear weights, of a wider reach where they shrink `extent` samples.
fn filter(extent: f64, Span { whole, part }: &Span, device: &Device) -> Result<Tensor> {
    let step = extent / *whole as f64;
    let centres = Tensor::arange(part.start as f32, part.end as f32, device)?;
    let centres = centres.affine(step, (step - 1.0) / 2.0)?.unsqueeze(1)?;
    let samples = Tensor::arange(0.0, extent.ceil() as f32, device)?;
    let weights = centres.broadcast_sub(&samples)?.abs()?.affine(-step.max(1.0).recip(), 1.0)?;
    let weights = weights.relu()?;
    weights.broadcast_div(&weights.sum_keepdim(1)?)
}
