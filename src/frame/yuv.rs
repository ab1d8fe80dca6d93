//! YUV frames, which are resized first and only then turned into RGB.

use image::{GrayImage, RgbImage};

use super::resize::resized_plane;
use crate::{Error, Rect, Result};

/// One component of a [`Yuv`] frame.
#[derive(Clone, Copy, Debug)]
pub struct Plane<'a> {
    /// From its first sample on.
    pub bytes: &'a [u8],
    /// Bytes from one row to the next.
    pub stride: usize,
    /// Bytes from one sample to the next: 2 for the chroma of NV12.
    pub step: usize,
}

/// An 8-bit 4:2:0 frame, such as I420 or NV12.
#[derive(Clone, Copy, Debug)]
pub struct Yuv<'a> {
    /// Y, Cb and Cr.
    pub planes: [Plane<'a>; 3],
    /// The shares of red and of blue in Y: 0.2126 and 0.0722 for BT.709.
    pub luma_shares: [f64; 2],
    /// Whether Y runs from 0 to 255, or from 16 to 235.
    pub full_range: bool,
}

#[derive(PartialEq)]
pub(super) struct Planes {
    pub planes: [GrayImage; 3],
    /// For red, green and blue: the weights of Y, Cb and Cr, and an offset.
    pub matrix: [[f32; 4]; 3],
}

impl Planes {
    pub(super) fn new(width: u32, height: u32, frame: &Yuv) -> Result<Self> {
        let [red, blue] = frame.luma_shares;
        if !(red > 0.0 && blue > 0.0 && red + blue < 1.0) {
            let cause = "they must be above 0, and leave a share for green";
            return Err(Error::invalid("luma shares", format!("{red}, {blue}"), cause));
        }
        let (black, luma, chroma) =
            if frame.full_range { (0.0, 1.0, 1.0) } else { (16.0, 255.0 / 219.0, 255.0 / 224.0) };
        let (cr, cb, green) = (2.0 * (1.0 - red), 2.0 * (1.0 - blue), 1.0 - red - blue);
        let matrix =
            [[0.0, cr], [-cb * blue / green, -cr * red / green], [cb, 0.0]].map(|[u, v]| {
                let offset = -luma * black - 128.0 * chroma * (u + v);
                [luma, u * chroma, v * chroma, offset].map(|weight| weight as f32)
            });
        let [y, u, v] = &frame.planes;
        let half = |plane| copied(plane, width.div_ceil(2), height.div_ceil(2));
        Ok(Self { planes: [copied(y, width, height)?, half(u)?, half(v)?], matrix })
    }

    /// `part` is in pixels.
    pub(super) fn resized(&self, part: Rect, size: [u32; 2]) -> Result<RgbImage> {
        let [y, u, v] = &self.planes;
        let half = |plane| resized_plane(plane, part.scaled(0.5, 0.5), size);
        Ok(self.to_rgb(&[resized_plane(y, part, size)?, half(u)?, half(v)?]))
    }

    /// At full size, each chroma sample standing for its four pixels.
    pub(super) fn whole(&self) -> RgbImage {
        let [luma, u, v] = &self.planes;
        let doubled = |plane: &GrayImage| {
            GrayImage::from_fn(luma.width(), luma.height(), |x, y| plane[(x / 2, y / 2)])
        };
        self.to_rgb(&[luma.clone(), doubled(u), doubled(v)])
    }

    fn to_rgb(&self, [y, u, v]: &[GrayImage; 3]) -> RgbImage {
        let mut rgb = RgbImage::new(y.width(), y.height());
        let samples = y.iter().zip(u.iter()).zip(v.iter());
        for (pixel, ((&y, &u), &v)) in rgb.as_chunks_mut().0.iter_mut().zip(samples) {
            let [y, u, v] = [y, u, v].map(f32::from);
            *pixel =
                self.matrix.map(|row| (row[0] * y + row[1] * u + row[2] * v + row[3] + 0.5) as u8);
        }
        rgb
    }
}

fn copied(&Plane { bytes, stride, step }: &Plane, width: u32, height: u32) -> Result<GrayImage> {
    let length = (width as usize - 1).saturating_mul(step).saturating_add(1);
    let mut samples = Vec::with_capacity(width as usize * height as usize);
    for line in bytes.chunks(stride.max(length)).take(height as usize) {
        match (line.get(..length), step) {
            (Some(line), 1) => samples.extend_from_slice(line),
            (Some(line), 2..) => samples.extend(line.iter().step_by(step)),
            _ => break,
        }
    }
    GrayImage::from_raw(width, height, samples).filter(|_| stride >= length).ok_or_else(|| {
        let cause = format!(
            "{} bytes with a stride of {stride} and a step of {step} do not hold it",
            bytes.len()
        );
        Error::invalid("plane size", format!("{width}×{height}"), cause)
    })
}
