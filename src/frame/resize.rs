//! Resizes on the host: bilinear, and antialiased when it shrinks.

use fast_image_resize::{
    FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer,
    images::{TypedImage, TypedImageRef},
    pixels::{F32x3, U8, U8x3},
};
use image::{GrayImage, ImageBuffer, Pixel, Rgb32FImage, RgbImage};

use crate::{Error, Rect, Result};

type Pixels<P> = ImageBuffer<P, Vec<<P as Pixel>::Subpixel>>;

pub(super) fn resized_plane(source: &GrayImage, part: Rect, size: [u32; 2]) -> Result<GrayImage> {
    resized::<_, U8>(source, part, size)
}

pub(super) fn resized_rgb(source: &RgbImage, part: Rect, size: [u32; 2]) -> Result<RgbImage> {
    resized::<_, U8x3>(source, part, size)
}

pub(super) fn resized_floats(source: &Rgb32FImage, size: [u32; 2]) -> Result<Rgb32FImage> {
    let whole = Rect::WHOLE.scaled(source.width().into(), source.height().into());
    resized::<_, F32x3>(source, whole, size)
}

/// `part` is in pixels. `Same` is the resizer's name for `P`: left to find that out, it is
/// compiled for every kind of pixel, which takes minutes.
fn resized<P: Pixel, Same: PixelTrait>(
    source: &Pixels<P>,
    part: Rect,
    [width, height]: [u32; 2],
) -> Result<Pixels<P>>
where
    P::Subpixel: bytemuck::Pod,
{
    // Rounding may have left the part a hair past the edge, which the resizer refuses.
    let within = |start: f64, length: f64, side: u32| match f64::from(side) - start {
        room if start + length > side.into() => room.next_down(),
        _ => length,
    };
    let options =
        ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear)).crop(
            part.x,
            part.y,
            within(part.x, part.width, source.width()),
            within(part.y, part.height, source.height()),
        );
    let mut target = Pixels::<P>::new(width, height);
    let mut resize = || -> Result<(), Box<dyn std::error::Error>> {
        let (from, to) = (bytemuck::cast_slice(source), bytemuck::cast_slice_mut(&mut target));
        let from = TypedImageRef::<Same>::from_buffer(source.width(), source.height(), from)?;
        let mut to = TypedImage::from_buffer(width, height, to)?;
        Ok(Resizer::new().resize_typed(&from, &mut to, &options)?)
    };
    resize().map_err(|error| Error::invalid("canvas size", format!("{width}×{height}"), error))?;
    Ok(target)
}
