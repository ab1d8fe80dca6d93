//! Resizes on a GPU, to which only the picture's own bytes travel.

use candle_core::{DType, Device, Result, Tensor};

use super::{Picture, Pixels};
use crate::layers::{Interpolation, Span};

impl Picture {
    /// The rows and columns that `spans` name, as (height, width, 3) in [0, 1].
    pub(crate) fn resized_on(&self, device: &Device, spans: &[Span; 2]) -> Result<Tensor> {
        let resized = |bytes: &[u8], (width, height): (u32, u32), channels: usize| {
            let shape = (height as usize, width as usize, channels);
            let floats = Tensor::from_slice(bytes, shape, device)?.to_dtype(DType::F32)?;
            Interpolation::Antialiased.resize(&floats, spans)
        };
        let rgb = match &*self.pixels {
            Pixels::Rgb(image) => resized(image, image.dimensions(), 3)?,
            Pixels::Yuv(frame, _) => {
                let [y, u, v] =
                    frame.planes.each_ref().map(|own| resized(own, own.dimensions(), 1));
                let (y, matrix) = (y?, Tensor::new(frame.matrix(), device)?.t()?);
                let samples = Tensor::cat(&[&y, &u?, &v?, &y.ones_like()?], 2)?.flatten_to(1)?;
                samples.matmul(&matrix)?.reshape((y.dim(0)?, (), 3))?.clamp(0f32, 255f32)?
            }
        };
        rgb / 255.0
    }
}
