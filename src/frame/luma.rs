//! A picture's brightness alone.

use std::borrow::Cow;

use image::GrayImage;

use super::{Picture, Pixels, resize::resized_plane};
use crate::{Rect, Result};

pub(crate) struct Luma<'a> {
    /// At the picture's size, and in its own range.
    pub plane: Cow<'a, GrayImage>,
    /// From a sample to a level from 0 to 255.
    gain: f32,
    black: f32,
}

impl Luma<'_> {
    /// Levels from 0 to 255, row by row.
    pub(crate) fn resized(&self, size: [u32; 2]) -> Result<Vec<f32>> {
        let whole = Rect::WHOLE.scaled(self.plane.width().into(), self.plane.height().into());
        let level = |&sample: &u8| ((f32::from(sample) - self.black) * self.gain).clamp(0.0, 255.0);
        Ok(resized_plane(&self.plane, whole, size)?.iter().map(level).collect())
    }
}

impl Picture {
    pub(crate) fn luma(&self) -> Luma<'_> {
        match &*self.pixels {
            Pixels::Rgb(image) => {
                let mut plane = GrayImage::new(image.width(), image.height());
                for (luma, pixel) in plane.iter_mut().zip(image.as_chunks::<3>().0) {
                    let [red, green, blue] = pixel.map(u16::from);
                    *luma = ((77 * red + 150 * green + 29 * blue + 128) >> 8) as u8;
                }
                Luma { plane: Cow::Owned(plane), gain: 1.0, black: 0.0 }
            }
            Pixels::Yuv(frame, _) => {
                let gain = frame.matrix[0][0];
                let black = if gain > 1.0 { 16.0 } else { 0.0 };
                Luma { plane: Cow::Borrowed(&frame.planes[0]), gain, black }
            }
        }
    }

    /// The samples that carry the brightness, with no conversion, and how many a pixel has.
    pub(crate) fn samples(&self) -> (&[u8], usize) {
        match &*self.pixels {
            Pixels::Rgb(image) => (image, 3),
            Pixels::Yuv(frame, _) => (&frame.planes[0], 1),
        }
    }
}
