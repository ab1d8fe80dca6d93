//! Decodes a picture file as a viewer would show it.

use std::{
    error::Error,
    fs::File,
    io::{BufRead, BufReader, Seek},
    path::Path,
};

use image::{
    ColorType, DynamicImage, ImageBuffer, ImageDecoder, ImageFormat, ImageReader, Luma, Rgb,
    RgbImage,
};

use super::check_size;

/// Behind what is transparent: both black and white objects show on it.
const BACKDROP: u32 = 128;
/// One pixel in so many may be stuck at a high value.
const PIXELS_PER_HOT_PIXEL: usize = 100_000;

pub(super) fn read(path: &Path) -> Result<RgbImage, Box<dyn Error>> {
    decode(BufReader::new(File::open(path)?))
}

pub(super) fn decode(mut file: impl BufRead + Seek) -> Result<RgbImage, Box<dyn Error>> {
    let reader = ImageReader::new(&mut file).with_guessed_format()?;
    let format = reader.format().filter(ImageFormat::reading_enabled);
    let format = format.ok_or("it is not a JPEG, PNG, WebP, TIFF or BMP file; save it as one")?;
    let unreadable =
        |error| format!("it is damaged, or not a kind of {format:?} that is read here ({error})");
    let mut decoder = reader.into_decoder().map_err(unreadable)?;
    let (width, height) = decoder.dimensions();
    check_size(width, height)?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    if format == ImageFormat::Jpeg {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
        if !jpeg_ends(&bytes) {
            return Err("it is cut short".into());
        }
    }
    image.apply_orientation(orientation);
    Ok(opaque(stretched_to_16_bits(image)))
}

pub(super) fn from_gray16(image: ImageBuffer<Luma<u16>, Vec<u16>>) -> RgbImage {
    opaque(stretched_to_16_bits(image.into()))
}

/// Cameras of 10 to 14 bits store them as the low bits of 16, and so look nearly black.
fn stretched_to_16_bits(image: DynamicImage) -> DynamicImage {
    use ColorType::{L16, La16, Rgb16, Rgba16};
    if !matches!(image.color(), L16 | La16 | Rgb16 | Rgba16) {
        return image;
    }
    let mut image = image.into_rgba16();
    let brightest = image.pixels().map(|pixel| pixel[0].max(pixel[1]).max(pixel[2]));
    let gain = 1 << (16 - bits_in_use(brightest));
    for sample in image.pixels_mut().flat_map(|pixel| &mut pixel.0[..3]) {
        *sample = sample.saturating_mul(gain);
    }
    image.into()
}

pub(super) fn bits_in_use(levels: impl ExactSizeIterator<Item = u16> + Clone) -> u32 {
    let hot_pixels = levels.len() / PIXELS_PER_HOT_PIXEL;
    let fits =
        |bits: &u32| levels.clone().filter(|level| level >> bits > 0).nth(hot_pixels).is_none();
    [8, 10, 12, 14].into_iter().find(fits).unwrap_or(16)
}

/// What a transparent pixel hides must not be counted.
fn opaque(image: DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.into_rgb8();
    }
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [colour @ .., alpha] = image[(x, y)].0.map(u32::from);
        Rgb(colour.map(|value| ((value * alpha + BACKDROP * (255 - alpha)) / 255) as u8))
    })
}

/// Whether a JPEG has its end marker. Without one, the decoder fills the rest in with grey.
fn jpeg_ends(bytes: &[u8]) -> bool {
    const END: [u8; 2] = [0xff, 0xd9];
    // The segments before the scan are skipped, since a thumbnail or a table may hold those bytes.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, 0xc0..=0xcf | 0xdb..=0xfe, high, low, ..] = *rest {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    rest.windows(2).any(|pair| pair == END)
}
