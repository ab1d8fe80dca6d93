//! Reads and checks a codi-small weights file. `docs/models.md` describes the format.

use std::{borrow::Cow, fs, io::Read, path::PathBuf};

use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use safetensors::SafeTensors;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::{
    Error, Result,
    error::without_backtrace,
    files::{Header, hex},
    models::{DEFAULT_MODEL, FittedLimits, MAX_STEPS, signature::Signature, unet},
};

const BUNDLED: &[u8] = include_bytes!("../../../weights/codi-small.safetensors");
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;
const MAX_PATCHES: u32 = 16_384;

#[derive(Debug, Deserialize)]
pub(super) struct Description {
    pub unet: unet::Config,
    /// Without one, the model needs exemplars.
    pub finder: Option<unet::Config>,
    pub canvas: FittedLimits,
    pub threshold: f32,
    pub steps: u32,
    sha256: String,
}

pub(in crate::models) fn is_bundled(model: &str) -> bool {
    model.trim().eq_ignore_ascii_case(DEFAULT_MODEL)
}

pub(in crate::models) struct HeadFile {
    pub(super) description: Description,
    path: PathBuf,
    bytes: Cow<'static, [u8]>,
}

impl HeadFile {
    pub(in crate::models) fn read(model: &str) -> Result<Self> {
        let path = PathBuf::from(model);
        let refuse = |cause| Error::Weights { path: path.clone(), cause };
        let bytes = if is_bundled(model) {
            Cow::Borrowed(BUNDLED)
        } else {
            let mut bytes = Vec::new();
            fs::File::open(&path)
                .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
                .map_err(|error| {
                    refuse(format!(
                        "{error}; give {DEFAULT_MODEL}, a weights file or a checkpoint's .pt file"
                    ))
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
            .map_err(|error| Error::weights(&self.path, without_backtrace(error)))
    }
}

fn describe(bytes: &[u8]) -> Result<Description, String> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_BYTES >> 20));
    }
    Header::check_length(bytes)?;
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(|error| {
        format!("it is cut short, or not a safetensors file or a PyTorch checkpoint ({error})")
    })?;
    let description: Description =
        Signature::read(Header::description_in(&header), DEFAULT_MODEL, VERSION)?;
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
        let patches_fit = (1..=canvas.max_patches).contains(&canvas.min_patches)
            && canvas.max_patches <= MAX_PATCHES;
        // It takes the canvases that are made for the UNet.
        let is_finder = |own: &unet::Config| {
            own.is_in_range() && own.exemplars.queries > 0 && own.widths.len() <= unet.widths.len()
        };
        let checks = [
            ("unet", unet.is_in_range()),
            ("finder", self.finder.as_ref().is_none_or(is_finder)),
            ("canvas", patches_fit && canvas.exemplar_side >= 1.0),
            ("threshold", (0.0..=1.0).contains(&self.threshold)),
            ("steps", (1..=MAX_STEPS).contains(&self.steps)),
        ];
        checks.into_iter().find_map(|(key, fits)| (!fits).then_some(key))
    }
}
