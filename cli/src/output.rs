//! Saves files atomically: each is written under a temporary name, then renamed.

use std::{
    fs,
    io::{Cursor, Write},
    path::Path,
};

use anyhow::{Context, Result};
use image::{ImageFormat, RgbImage, codecs::jpeg::JpegEncoder};
use tempfile::TempPath;

pub fn picture_format(path: &Path) -> Result<ImageFormat> {
    let format = ImageFormat::from_path(path).ok().filter(ImageFormat::writing_enabled);
    format.with_context(|| {
        format!("cannot save a picture as {path:?}: use .png, .jpg, .webp, .tiff or .bmp")
    })
}

/// An empty file beside `path`, to be renamed to it.
pub fn draft(path: &Path) -> Result<TempPath> {
    let suffix = format!(".{}", path.extension().unwrap_or_default().display());
    let mut builder = tempfile::Builder::new();
    let builder = builder.prefix("partial-").suffix(&suffix);
    // Made here so that it gets ordinary permissions, not a temporary file's.
    let file = builder.make_in(path.parent().unwrap_or(path), |path| fs::File::create_new(path));
    Ok(file.with_context(|| format!("cannot write {path:?}"))?.into_temp_path())
}

pub fn encoded(picture: &RgbImage, format: ImageFormat) -> Result<Vec<u8>> {
    const JPEG_QUALITY: u8 = 95;
    let mut bytes = Cursor::new(Vec::new());
    match format {
        ImageFormat::Jpeg => {
            picture.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?
        }
        format => picture.write_to(&mut bytes, format)?,
    }
    Ok(bytes.into_inner())
}

pub fn save_picture(picture: &RgbImage, path: &Path) -> Result<()> {
    let bytes = encoded(picture, picture_format(path)?)?;
    save(path, |file| Ok(file.write_all(&bytes)?))
}

pub fn save(path: &Path, write: impl FnOnce(&mut fs::File) -> Result<()>) -> Result<()> {
    let draft = draft(path)?;
    let finish = || {
        let mut file = fs::File::create(&draft)?;
        write(&mut file)?;
        if let Ok(earlier) = fs::metadata(path) {
            file.set_permissions(earlier.permissions())?;
        }
        file.sync_all()?;
        anyhow::Ok(draft.persist(path)?)
    };
    finish().with_context(|| format!("cannot write {path:?}"))
}
