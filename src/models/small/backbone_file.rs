//! Finds and checks the weights of codi-small's backbone.

use std::{fs, path::Path};

use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use sha2::{Digest, Sha256};

use crate::{
    Error, Result,
    files::{Checksum, HubFile, hex},
};

pub(super) const DINOV2_SMALL: HubFile = HubFile::constant(
    "backbone",
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "model.safetensors",
    Checksum::constant(BYTES, SHA256),
);
const BYTES: u64 = 88_249_960;
const SHA256: &str = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1";

/// Builds from `local`, a file or its folder, or else from the Hugging Face cache.
pub(super) fn load<T: Send>(
    local: Option<&Path>,
    device: &Device,
    build: impl FnOnce(VarBuilder) -> candle_core::Result<T> + Send,
) -> Result<T> {
    let path = DINOV2_SMALL.find(local)?;
    // In the cache the name is a link, and it is the file behind it that has to go.
    let path = if local.is_none() { fs::canonicalize(&path).unwrap_or(path) } else { path };
    let refuse = |cause: String| {
        let remedy = match local {
            Some(_) => format!("the backbone is {}", DINOV2_SMALL.url()),
            None => "delete it, and it will be downloaded again".into(),
        };
        Error::weights(&path, format!("{cause}; {remedy}"))
    };

    let length = fs::metadata(&path).map_err(|error| refuse(error.to_string()))?.len();
    if length != BYTES {
        return Err(refuse(format!("it has {length} bytes instead of {BYTES}")));
    }
    let bytes = fs::read(&path).map_err(|error| refuse(error.to_string()))?;
    // The two take about as long, and nothing that was built is used unless the sum is right.
    let (digest, built) = rayon::join(
        || hex(&Sha256::digest(&bytes)),
        || VarBuilder::from_slice_safetensors(&bytes, DType::F32, device).and_then(build),
    );
    if digest != SHA256 {
        return Err(refuse(format!("it is damaged: its SHA-256 is {digest} instead of {SHA256}")));
    }
    Ok(built?)
}
