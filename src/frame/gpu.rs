//! A picture's bytes on a GPU. They are resized and converted in the host's order, with its rounding.

use candle_core::{Device, Result, Tensor};

use super::{Picture, Pixels};
use crate::{
    kernels::{cuda, resample},
    layers::{Interpolation, Span},
};

type ColourMatrix = [[f32; 4]; 3];

pub(crate) struct GpuFrame {
    /// Width and height.
    size: [u32; 2],
    planes: Planes,
}

enum Planes {
    Rgb(Tensor),
    Yuv([Tensor; 3], ColourMatrix),
}

impl GpuFrame {
    pub(super) fn upload(picture: &Picture, device: &Device) -> Result<Self> {
        let upload = |bytes: &[u8], height: u32, channels: usize| {
            Tensor::from_slice(bytes, (height as usize, (), channels), device)
        };
        let planes = match &*picture.pixels {
            Pixels::Rgb(image) => Planes::Rgb(upload(image, image.height(), 3)?),
            Pixels::Yuv(frame, _) => {
                let [y, u, v] =
                    frame.planes.each_ref().map(|plane| upload(plane, plane.height(), 1));
                Planes::Yuv([y?, u?, v?], frame.matrix)
            }
        };
        Ok(Self { size: picture.size(), planes })
    }

    /// Uploads `picture` to the same addresses. False if it is of another size or format.
    pub(crate) fn overwrite(&self, picture: &Picture) -> Result<bool> {
        match (&self.planes, &*picture.pixels) {
            _ if self.size != picture.size() => return Ok(false),
            (Planes::Rgb(tensor), Pixels::Rgb(image)) => cuda::overwrite(tensor, image)?,
            (Planes::Yuv(tensors, matrix), Pixels::Yuv(frame, _)) if *matrix == frame.matrix => {
                for (tensor, plane) in tensors.iter().zip(&frame.planes) {
                    cuda::overwrite(tensor, plane)?;
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn rgb(&self) -> Result<Tensor> {
        match &self.planes {
            Planes::Rgb(pixels) => Ok(pixels.clone()),
            Planes::Yuv(planes, matrix) => cuda::yuv_to_rgb(planes, matrix),
        }
    }

    pub(super) fn resized(&self, [rows, columns]: &[Span; 2]) -> Result<Tensor> {
        // A sample spans `pitch` pixels, so the last one of a row may overhang the picture.
        let resized = |plane: &Tensor, pitch: f64| {
            let [width, height] = self.size.map(|pixels| f64::from(pixels) / pitch);
            let axes = [(height, rows), (width, columns)];
            resample(plane, &axes.map(|(from, to)| Interpolation::Antialiased.axis(from, to)))
        };
        match &self.planes {
            Planes::Rgb(pixels) => resized(pixels, 1.0),
            Planes::Yuv([y, u, v], matrix) => {
                cuda::yuv_to_rgb(&[resized(y, 1.0)?, resized(u, 2.0)?, resized(v, 2.0)?], matrix)
            }
        }
    }
}
