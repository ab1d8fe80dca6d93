//! Decodes a picture file as a viewer would show it.

use std::{error::Error, fs, path::Path};

use image::{ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgb, RgbImage};

use super::check_size;

/// Behind what is transparent: both black and white objects show on it.
const BACKDROP: u32 = 128;

pub(super) fn read(path: &Path) -> Result<RgbImage, Box<dyn Error>> {
    let reader = ImageReader::open(path)?.with_guessed_format()?;
    let format = reader.format().filter(ImageFormat::reading_enabled);
    let format = format.ok_or("it is not a JPEG, PNG, WebP, TIFF or BMP file; save it as one")?;
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    check_size(width, height)?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    if format == ImageFormat::Jpeg && !jpeg_ends(&fs::read(path)?) {
        return Err("it is cut short".into());
    }
    image.apply_orientation(orientation);
    Ok(opaque(with_all_its_bits(image)))
}

/// Cameras of 10 to 14 bits store them as the low bits of 16, and so look nearly black.
fn with_all_its_bits(image: DynamicImage) -> DynamicImage {
    if !matches!(image.color(), ColorType::L16 | ColorType::Rgb16) {
        return image;
    }
    let mut image = image.into_rgb16();
    let unused = image.iter().fold(u16::from(u8::MAX), |all, own| all | own).leading_zeros();
    image.iter_mut().for_each(|sample| *sample <<= unused);
    image.into()
}

/// What a transparent pixel hides must not be counted.
fn opaque(image: DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.into_rgb8();
    }
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [colour @ .., alpha] = image[(x, y)].0.map(u32::from);
        Rgb(colour.map(|own| ((own * alpha + BACKDROP * (255 - alpha)) / 255) as u8))
    })
}

/// Whether a JPEG has its end marker. Without one, the decoder fills the rest in with grey.
fn jpeg_ends(bytes: &[u8]) -> bool {
    const END: [u8; 2] = [0xff, 0xd9];
    // The leading segments are skipped, since a thumbnail in one has an end of its own.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, 0xe0..=0xfe, high, low, ..] = *rest {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    rest.windows(2).any(|pair| pair == END)
}
