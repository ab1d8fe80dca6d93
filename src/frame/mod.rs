//! Pictures, from files and from video frames, on the host or a GPU.

mod file;
#[cfg(feature = "cuda")]
mod gpu;
mod input;
mod luma;
mod resize;
#[cfg(test)]
mod tests;
mod yuv;

use std::{
    fmt,
    io::Cursor,
    path::Path,
    sync::{Arc, OnceLock},
};

use image::{ImageBuffer, RgbImage, imageops};

pub(crate) use input::{Frame, covered_area, unit_floats};
pub(crate) use luma::Luma;
pub use yuv::{Plane, Yuv};

use crate::{Error, Rect, Result};

/// An 8-bit picture. Clones share the pixels.
#[derive(Clone)]
pub struct Picture {
    pixels: Arc<Pixels>,
    pixel_aspect: f64,
}

enum Pixels {
    Rgb(RgbImage),
    /// With its RGB, if that has been asked for.
    Yuv(yuv::Planes, OnceLock<RgbImage>),
}

impl Picture {
    /// The most pixels that a picture has on a side.
    pub const MAX_SIDE: u32 = 8192;

    /// Reads a JPEG, PNG, WebP, TIFF or BMP file, whatever its name, and turns it upright as its
    /// EXIF orientation says. What is transparent becomes grey.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let pixels = file::read(path)
            .map_err(|error| Error::Picture { path: path.to_owned(), cause: error.to_string() })?;
        Ok(Self { pixels: Pixels::Rgb(pixels).into(), pixel_aspect: 1.0 })
    }

    /// As [`Self::open`], for the contents of a file. The error is the cause alone.
    #[doc(hidden)]
    pub fn decode(bytes: &[u8]) -> std::result::Result<Self, String> {
        let pixels = file::decode(Cursor::new(bytes)).map_err(|error| error.to_string())?;
        Ok(Self { pixels: Pixels::Rgb(pixels).into(), pixel_aspect: 1.0 })
    }

    /// Takes 16-bit grey levels, row by row. They are read as 8, 10, 12 or 14 bits if they use no
    /// more, so that the picture of such a camera is not black.
    pub fn from_gray16(width: u32, height: u32, levels: Vec<u16>) -> Result<Self> {
        check_size(width, height)?;
        let image = ImageBuffer::from_raw(width, height, levels).ok_or_else(|| {
            Error::invalid("picture size", format!("{width}×{height}"), "there are too few levels")
        })?;
        Ok(Self { pixels: Pixels::Rgb(file::from_gray16(image)).into(), pixel_aspect: 1.0 })
    }

    /// How many bits [`Self::from_gray16`] takes these levels to have.
    #[doc(hidden)]
    pub fn bits_in_use(levels: &[u16]) -> u32 {
        file::bits_in_use(levels.iter().copied())
    }

    /// Copies rows of red, green and blue bytes that start `stride` bytes apart.
    pub fn from_rgb(width: u32, height: u32, stride: usize, bytes: &[u8]) -> Result<Self> {
        check_size(width, height)?;
        let row = 3 * width as usize;
        let rows = bytes.chunks(stride.max(row)).take(height as usize);
        let tight = rows.filter_map(|line| line.get(..row)).collect::<Vec<_>>().concat();
        let pixels = RgbImage::from_raw(width, height, tight)
            .filter(|_| stride >= row)
            .ok_or_else(|| {
                let cause =
                    format!("{} bytes with a stride of {stride} do not hold it", bytes.len());
                Error::invalid("picture size", format!("{width}×{height}"), cause)
            })?;
        Ok(Self { pixels: Pixels::Rgb(pixels).into(), pixel_aspect: 1.0 })
    }

    /// Copies a video frame. That is quicker to count than the same in RGB.
    pub fn from_yuv(width: u32, height: u32, frame: &Yuv) -> Result<Self> {
        check_size(width, height)?;
        let pixels = Pixels::Yuv(yuv::Planes::new(width, height, frame)?, OnceLock::new());
        Ok(Self { pixels: pixels.into(), pixel_aspect: 1.0 })
    }

    /// Says that a pixel is `ratio` times as wide as it is high.
    pub fn with_pixel_aspect(self, ratio: f64) -> Result<Self> {
        if !(0.01..=100.0).contains(&ratio) {
            return Err(Error::invalid("pixel aspect ratio", ratio, "it must be from 0.01 to 100"));
        }
        Ok(Self { pixel_aspect: ratio, ..self })
    }

    /// The part of this size whose top left corner is at `x`, `y`, as far as it is on the picture.
    pub fn cropped(&self, x: u32, y: u32, width: u32, height: u32) -> Result<Self> {
        let part = imageops::crop_imm(self.pixels(), x, y, width, height).to_image();
        check_size(part.width(), part.height())?;
        Ok(Self { pixels: Pixels::Rgb(part).into(), ..*self })
    }

    /// In pixels.
    pub fn width(&self) -> u32 {
        self.size()[0]
    }

    /// In pixels.
    pub fn height(&self) -> u32 {
        self.size()[1]
    }

    /// Red, green and blue of each pixel, row by row, with no padding.
    pub fn rgb(&self) -> &[u8] {
        self.pixels()
    }

    /// Width over height, as it is displayed.
    pub(crate) fn aspect(&self) -> f64 {
        self.pixel_aspect * f64::from(self.width()) / f64::from(self.height())
    }

    /// In pixels.
    pub(crate) fn area(&self) -> f64 {
        f64::from(self.width()) * f64::from(self.height())
    }

    pub(crate) fn pixels(&self) -> &RgbImage {
        match &*self.pixels {
            Pixels::Rgb(image) => image,
            Pixels::Yuv(frame, rgb) => rgb.get_or_init(|| frame.whole()),
        }
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.pixel_aspect == other.pixel_aspect
            && match (&*self.pixels, &*other.pixels) {
                (Pixels::Rgb(a), Pixels::Rgb(b)) => a == b,
                (Pixels::Yuv(a, _), Pixels::Yuv(b, _)) => a == b,
                _ => false,
            }
    }

    /// `part`, in fractions of the sides, at a new width and height.
    pub(crate) fn resized(&self, part: Rect, size: [u32; 2]) -> Result<RgbImage> {
        let part = part.scaled(self.width().into(), self.height().into());
        match &*self.pixels {
            Pixels::Rgb(image) => resize::resized_rgb(image, part, size),
            Pixels::Yuv(frame, _) => frame.resized(part, size),
        }
    }

    /// The width and the height.
    pub(crate) fn size(&self) -> [u32; 2] {
        match &*self.pixels {
            Pixels::Rgb(image) => image.dimensions().into(),
            Pixels::Yuv(frame, _) => frame.planes[0].dimensions().into(),
        }
    }
}

impl fmt::Debug for Picture {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Picture({}×{})", self.width(), self.height())
    }
}

fn check_size(width: u32, height: u32) -> Result<()> {
    if width.min(height) == 0 || width.max(height) > Picture::MAX_SIDE {
        let cause = format!("each side must be from 1 to {} pixels", Picture::MAX_SIDE);
        return Err(Error::invalid("picture size", format!("{width}×{height}"), cause));
    }
    Ok(())
}
