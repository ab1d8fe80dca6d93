//! Classifies an INPUT argument as an image, a video or a URI.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::BufReader,
    path::{self, Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use gst::glib;
use image::{ImageFormat, ImageReader};

use crate::{container::Layout, pipeline, secrets, source::Findings};

pub struct Input {
    /// For results and messages: the path as it was typed, or the URI without its secrets.
    pub name: String,
    pub place: Place,
    /// The certificates that are trusted for `rtsps` and `https`, in place of the system's.
    pub tls_ca_file: Option<PathBuf>,
    pub findings: Arc<Findings>,
}

pub enum Place {
    Image(PathBuf),
    Video(PathBuf),
    /// It may be mistyped.
    Remote(String),
}

impl Input {
    pub fn new(argument: &OsStr) -> Self {
        let address = argument.to_str().filter(|text| secrets::is_address(text));
        let path =
            match address.map(secrets::unquoted).map(|uri| (uri, glib::filename_from_uri(uri))) {
                None => PathBuf::from(argument),
                Some((_, Ok((path, _)))) => path,
                Some((uri, Err(_))) => {
                    let (name, place) = (gstcodi::name_for_uri(uri), Place::Remote(uri.into()));
                    return Self { name, place, tls_ca_file: None, findings: Arc::default() };
                }
            };
        let name = path.to_string_lossy().into_owned();
        let place = if is_image(&path) { Place::Image(path) } else { Place::Video(path) };
        Self { name, place, tls_ca_file: None, findings: Arc::default() }
    }

    pub fn trusting(self, tls_ca_file: Option<&Path>) -> Self {
        Self { tls_ca_file: tls_ca_file.map(Into::into), ..self }
    }

    pub fn path(&self) -> Option<&Path> {
        match &self.place {
            Place::Image(path) | Place::Video(path) => Some(path),
            Place::Remote(_) => None,
        }
    }

    /// The last part of its name. A URI's parameters go before the extension.
    pub fn file_name(&self) -> PathBuf {
        let last = |path: &Path| PathBuf::from(path.file_name().unwrap_or("stream".as_ref()));
        match (self.path(), self.name.split_once('?')) {
            (None, Some((path, parameters))) => {
                let name = last(path.as_ref());
                let stem = name.file_stem().unwrap_or_default().display();
                PathBuf::from(format!("{stem}-{parameters}"))
                    .with_added_extension(name.extension().unwrap_or_default())
            }
            (path, _) => last(path.unwrap_or(self.name.as_ref())),
        }
    }

    /// Whether a single picture is to be expected, wherever it is.
    pub fn is_picture(&self) -> bool {
        match self.place {
            Place::Image(_) => true,
            Place::Video(_) => false,
            Place::Remote(_) => ImageFormat::from_path(self.file_name()).is_ok(),
        }
    }

    /// Fails on a missing or unfinished file or an unknown scheme, more clearly than GStreamer.
    pub fn uri(&self) -> Result<String> {
        match &self.place {
            Place::Remote(uri) => {
                ensure!(
                    is_uri(uri),
                    "there is no such file, and an address begins with its scheme, such as rtsp://"
                );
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

pub fn is_uri(text: &str) -> bool {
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
