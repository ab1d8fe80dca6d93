//! A picture on the device that runs the model, and the ways to make a tensor of it.

use candle_core::{DType, Device, Tensor};
use image::DynamicImage;

use super::{Picture, resize::resized_floats};
use crate::{Rect, Result, layers::Span};

/// All results are (height, width, 3).
pub(crate) enum Frame {
    Host(Picture),
    #[cfg(feature = "cuda")]
    Gpu(super::gpu::GpuFrame),
}

impl Frame {
    pub(crate) fn new(picture: &Picture, device: &Device) -> Result<Self> {
        Ok(match device {
            #[cfg(feature = "cuda")]
            Device::Cuda(_) => Self::Gpu(super::gpu::GpuFrame::upload(picture, device)?),
            _ => Self::Host(picture.clone()),
        })
    }

    /// Bytes, at the picture's own size.
    pub(crate) fn rgb(&self) -> Result<Tensor> {
        Ok(match self {
            Self::Host(picture) => {
                let shape = (picture.height() as usize, picture.width() as usize, 3);
                Tensor::from_slice(picture.rgb(), shape, &Device::Cpu)?
            }
            #[cfg(feature = "cuda")]
            Self::Gpu(frame) => frame.rgb()?,
        })
    }

    /// Bytes: the rows and columns that `spans` name, antialiased.
    pub(crate) fn resized(&self, spans: &[Span; 2]) -> Result<Tensor> {
        Ok(match self {
            Self::Host(picture) => {
                let [height, width] = spans.each_ref().map(|span| span.part.len());
                let bytes = picture.resized(covered_area(spans), [width as u32, height as u32])?;
                Tensor::from_vec(bytes.into_raw(), (height, width, 3), &Device::Cpu)?
            }
            #[cfg(feature = "cuda")]
            Self::Gpu(frame) => frame.resized(spans)?,
        })
    }

    /// Floats in [0, 1]: the whole picture as a square, antialiased and never rounded.
    pub(crate) fn square(&self, side: u32) -> Result<Tensor> {
        Ok(match self {
            Self::Host(picture) => {
                let floats = DynamicImage::from(picture.pixels().clone()).into_rgb32f();
                let floats = resized_floats(&floats, [side; 2])?.into_raw();
                Tensor::from_vec(floats, (side as usize, side as usize, 3), &Device::Cpu)?
            }
            #[cfg(feature = "cuda")]
            Self::Gpu(frame) => crate::layers::Interpolation::Antialiased
                .resize(&unit_floats(&frame.rgb()?)?, &[side as usize; 2].map(Span::from))?,
        })
    }
}

/// Turns bytes into floats in [0, 1], and leaves floats as they are.
pub(crate) fn unit_floats(pixels: &Tensor) -> candle_core::Result<Tensor> {
    match pixels.dtype() {
        DType::U8 => pixels.to_dtype(DType::F32)? / 255.0,
        _ => Ok(pixels.clone()),
    }
}

/// What spans of rows and columns cover, in fractions of the picture's sides.
pub(crate) fn covered_area(spans: &[Span; 2]) -> Rect {
    let [[y, height], [x, width]] = spans.each_ref().map(|Span { whole, part }| {
        [part.start, part.len()].map(|pixels| pixels as f64 / *whole as f64)
    });
    Rect { x, y, width, height }
}
