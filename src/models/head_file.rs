//! Reads and checks a codi-small weights file. `docs/models.md` describes the format.

use std::{borrow::Cow, fs, io::Read, path::PathBuf};

use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use safetensors::SafeTensors;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{DEFAULT_MODEL, MAX_STEPS, backbone_file::hex, unet};
use crate::{Error, Result};

const BUNDLED: &[u8] = include_bytes!("../../weights/codi-small.safetensors");
const METADATA_KEY: &str = "codi";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;
const MAX_LEVELS: usize = 4;
const MAX_CHANNELS: usize = 4096;
const MAX_PATCHES: u32 = 16_384;

/// How large a canvas a picture is drawn on.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct CanvasRule {
    /// The mean side, in canvas pixels, that the exemplars should have.
    pub exemplar_side: f64,
    pub min_patches: u32,
    pub max_patches: u32,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Description {
    pub(super) unet: unet::Config,
    pub canvas: CanvasRule,
    pub threshold: f32,
    pub steps: u32,
    sha256: String,
}

/// The part of a description that every version has.
#[derive(Deserialize)]
struct Signature {
    format: String,
    version: u32,
}

pub(super) struct HeadFile {
    pub description: Description,
    path: PathBuf,
    bytes: Cow<'static, [u8]>,
}

impl HeadFile {
    pub(super) fn read(model: &str) -> Result<Self> {
        let path = PathBuf::from(model);
        let refuse = |cause| Error::Weights { path: path.clone(), cause };
        let bytes = if model.trim().eq_ignore_ascii_case(DEFAULT_MODEL) {
            Cow::Borrowed(BUNDLED)
        } else {
            let mut bytes = Vec::new();
            fs::File::open(&path)
                .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
                .map_err(|error| {
                    refuse(format!("{error}; give {DEFAULT_MODEL} or a weights file"))
                })?;
            Cow::Owned(bytes)
        };
        let description = describe(&bytes).map_err(refuse)?;
        Ok(Self { description, path, bytes })
    }

    pub(super) fn build<T>(
        &self,
        device: &Device,
        build: impl FnOnce(VarBuilder) -> candle_core::Result<T>,
    ) -> Result<T> {
        VarBuilder::from_slice_safetensors(&self.bytes, DType::F32, device)
            .and_then(build)
            .map_err(|error| Error::Weights { path: self.path.clone(), cause: error.to_string() })
    }
}

fn describe(bytes: &[u8]) -> Result<Description, String> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_BYTES >> 20));
    }
    let (_, header) = SafeTensors::read_metadata(bytes)
        .map_err(|error| format!("it is cut short, or not a safetensors file ({error})"))?;
    let text = header.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY));
    let text = text.ok_or_else(|| {
        format!("it has no \"{METADATA_KEY}\" metadata, so it is not a {DEFAULT_MODEL} file")
    })?;
    let damaged = |error| format!("its description is damaged ({error})");

    let Signature { format, version } = serde_json::from_str(text).map_err(damaged)?;
    if (format.as_str(), version) != (DEFAULT_MODEL, VERSION) {
        return Err(format!(
            "it is {format:?} version {version}, and this release reads {DEFAULT_MODEL:?} version {VERSION}"
        ));
    }
    let description: Description = serde_json::from_str(text).map_err(damaged)?;
    if let Some(key) = description.key_out_of_range() {
        return Err(format!("\"{key}\" in its description is out of range"));
    }
    let tensors = &bytes[bytes.len() - header.data_len()..];
    if hex(&Sha256::digest(tensors)) != description.sha256 {
        return Err("it is damaged: its tensors do not match their checksum".into());
    }
    Ok(description)
}

impl Description {
    fn key_out_of_range(&self) -> Option<&'static str> {
        let Self { unet, canvas, .. } = self;
        let blocks = unet.exemplars;
        let sizes =
            [blocks.head_width, blocks.context_width, blocks.feed_forward_ratio, unet.res_blocks];
        let sizes_fit =
            sizes.iter().chain(&unet.widths).all(|size| (1..=MAX_CHANNELS).contains(size));
        let patches_fit = (1..=canvas.max_patches).contains(&canvas.min_patches)
            && canvas.max_patches <= MAX_PATCHES;
        let checks = [
            ("unet", sizes_fit && (1..=MAX_LEVELS).contains(&unet.widths.len())),
            ("canvas", patches_fit && canvas.exemplar_side >= 1.0),
            ("threshold", (0.0..=1.0).contains(&self.threshold)),
            ("steps", (1..=MAX_STEPS).contains(&self.steps)),
        ];
        checks.into_iter().find_map(|(key, fits)| (!fits).then_some(key))
    }
}
