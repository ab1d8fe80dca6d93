//! Classifies an INPUT argument as an image, a video or a URI.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::BufReader,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use gst::glib;
use image::{ImageFormat, ImageReader};

use crate::{container::Layout, pipeline};

pub struct Input {
    /// For results and messages: the path as it was typed, or the URI without its secrets.
    pub name: String,
    pub place: Place,
}

pub enum Place {
    Image(PathBuf),
    Video(PathBuf),
    Remote(String),
}

impl Input {
    pub fn new(argument: &OsStr) -> Self {
        let uri = argument.to_str().filter(|text| is_uri(text));
        let path = match uri.map(|uri| (uri, glib::filename_from_uri(uri))) {
            None => PathBuf::from(argument),
            Some((_, Ok((path, _)))) => path,
            Some((uri, Err(_))) => {
                return Self { name: gstcodi::name_for_uri(uri), place: Place::Remote(uri.into()) };
            }
        };
        let name = path.to_string_lossy().into_owned();
        Self { name, place: if is_image(&path) { Place::Image(path) } else { Place::Video(path) } }
    }

    pub fn path(&self) -> Option<&Path> {
        match &self.place {
            Place::Image(path) | Place::Video(path) => Some(path),
            Place::Remote(_) => None,
        }
    }

    /// Whether a single picture is to be expected, wherever it is.
    pub fn is_picture(&self) -> bool {
        match self.place {
            Place::Image(_) => true,
            Place::Video(_) => false,
            Place::Remote(_) => ImageFormat::from_path(&self.name).is_ok(),
        }
    }

    /// Fails on a missing or unfinished file or an unknown scheme, more clearly than GStreamer.
    pub fn uri(&self) -> Result<String> {
        match &self.place {
            Place::Remote(uri) => {
                pipeline::init()?;
                let scheme = uri.split(':').next().unwrap_or_default().to_lowercase();
                let sources = gst::ElementFactory::factories_with_type(
                    gst::ElementFactoryType::ANY,
                    gst::Rank::NONE,
                );
                let reads_it = |factory: &gst::ElementFactory| {
                    factory.uri_type() == gst::URIType::Src
                        && factory.uri_protocols().iter().any(|protocol| *protocol == scheme)
                };
                ensure!(
                    sources.iter().any(reads_it),
                    "no installed GStreamer plugin reads {scheme:?} URIs"
                );
                Ok(uri.clone())
            }
            Place::Image(path) | Place::Video(path) => {
                let metadata = fs::metadata(path).context("cannot open it")?;
                ensure!(!metadata.is_dir(), "it is a folder; name the files in it");
                Layout::of(path).check_playable()?;
                Ok(glib::filename_to_uri(path::absolute(path)?, None)?.into())
            }
        }
    }
}

fn is_uri(text: &str) -> bool {
    let in_scheme = |letter: char| letter.is_ascii_alphanumeric() || "+-.".contains(letter);
    text.split_once("://")
        .is_some_and(|(scheme, _)| !scheme.is_empty() && scheme.chars().all(in_scheme))
}

/// Of a format that can be both read and saved.
pub fn has_image_extension(path: &Path) -> bool {
    ImageFormat::from_path(path).is_ok_and(|format| format.reading_enabled())
}

/// The content decides only if there is no extension, since Motion JPEG starts like a JPEG.
/// Unsupported image formats are included so that they get an error: GStreamer would loop a GIF.
fn is_image(path: &Path) -> bool {
    let content = || {
        ImageReader::new(BufReader::new(File::open(path).ok()?))
            .with_guessed_format()
            .ok()?
            .format()
    };
    let content = path.is_file().then(content).flatten();
    match path.extension().map(OsStr::to_ascii_lowercase) {
        _ if content == Some(ImageFormat::Gif) => true,
        Some(extension) => ImageFormat::from_extension(&extension).is_some() || extension == "heic",
        None => content.is_some(),
    }
}
