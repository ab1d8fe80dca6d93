//! Finds, checks and loads the backbone that a codi-small weights file names.

use std::{fs, path::Path};

use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::TAPS;
use crate::{
    Error, Result,
    error::without_backtrace,
    files::{Checksum, HubFile, hex},
    kernels::Backend,
    layers::Weights,
    models::{
        token_layout::Neighbourhood,
        vit::{self, Vit},
    },
};

/// Windows cost a little accuracy, so they begin past the canvases that the model itself asks for.
const NEIGHBOURHOOD: Neighbourhood = Neighbourhood { whole_up_to: 3600, block: 12, window: 3 };
/// The SHA-256 of DINOv2-small, whose outliers have been measured.
const TOLERATES_I8: &str = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1";
const DEFAULT: (&str, [usize; TAPS], usize) = ("facebook/dinov2-small", [2, 5, 8], 384);
const MAX_BYTES: u64 = 2 << 30;
const MAX_WIDTH: usize = 4096;

/// A DINOv2 model on the Hugging Face hub, and how the head reads it.
#[derive(Debug, Deserialize)]
pub(super) struct Backbone {
    pub repository: String,
    revision: String,
    file: String,
    bytes: u64,
    sha256: String,
    pub licence: String,
    heads: usize,
    /// The blocks, counted from 0, whose outputs are the features.
    pub taps: [usize; TAPS],
    patch: usize,
    pub width: usize,
}

impl Backbone {
    pub(super) fn is_in_range(&self) -> bool {
        self.bytes <= MAX_BYTES
            && (1..=MAX_WIDTH).contains(&self.width)
            && self.width.is_multiple_of(self.heads)
            && vit::are_taps(&self.taps)
    }

    /// Whether it gives the features that the ground probe and the space classifier were fitted on.
    pub(super) fn is_default(&self) -> bool {
        (self.repository.as_str(), self.taps, self.width) == DEFAULT
    }

    pub(super) fn tolerates_i8(&self) -> bool {
        self.sha256 == TOLERATES_I8
    }

    pub(super) fn hub_file(&self) -> Result<HubFile, String> {
        let checksum = Checksum { bytes: self.bytes, sha256: self.sha256.clone().into() };
        HubFile::new("backbone", &self.repository, &self.revision, &self.file, Some(checksum))
    }

    /// From `local`, a file or its folder, or else from the Hugging Face cache.
    pub(super) fn load(
        &self,
        hub_file: &HubFile,
        local: Option<&Path>,
        device: &Device,
        backend: Backend,
    ) -> Result<Vit> {
        let path = hub_file.find(local)?;
        // In the cache the name is a link, and it is the file behind it that has to go.
        let path = if local.is_none() { fs::canonicalize(&path).unwrap_or(path) } else { path };
        let refuse = |cause: String| {
            let remedy = match local {
                Some(_) => format!("the backbone is {}", hub_file.url()),
                None => "delete it, and it will be downloaded again".into(),
            };
            Error::weights(&path, format!("{cause}; {remedy}"))
        };

        let length = fs::metadata(&path).map_err(|error| refuse(error.to_string()))?.len();
        if length != self.bytes {
            return Err(refuse(format!("it has {length} bytes instead of {}", self.bytes)));
        }
        let bytes = fs::read(&path).map_err(|error| refuse(error.to_string()))?;
        // The two take about as long, and nothing that was built is used unless the sum is right.
        let (digest, built) =
            rayon::join(|| hex(&Sha256::digest(&bytes)), || self.build(&bytes, device, backend));
        if digest != self.sha256 {
            let expected = &self.sha256;
            return Err(refuse(format!(
                "it is damaged: its SHA-256 is {digest} instead of {expected}"
            )));
        }
        built.map_err(|error| Error::weights(&path, without_backtrace(error)))
    }

    fn build(&self, bytes: &[u8], device: &Device, backend: Backend) -> candle_core::Result<Vit> {
        let tensors = VarBuilder::from_slice_safetensors(bytes, DType::F32, device)?;
        let config =
            vit::Config { heads: self.heads, taps: &self.taps, neighbourhood: NEIGHBOURHOOD };
        let vit = Vit::dinov2(&Weights { tensors, backend }, config)?;
        if (vit.patch, vit.width) != (self.patch, self.width) {
            candle_core::bail!(
                "it has patches of {} pixels and {} channels, and the model needs {} and {}",
                vit.patch,
                vit.width,
                self.patch,
                self.width
            );
        }
        Ok(vit)
    }
}
