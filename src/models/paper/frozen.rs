//! Finds the parts that are published by others: the backbone and the VAE.

use std::path::{Path, PathBuf};

use super::config::{Family, check_vae};
use crate::{
    Error, Result,
    files::{Archive, Header, HubFile, TorchFile},
    models::vae,
    text,
};

pub(super) const RADIO: HubFile = HubFile {
    setting: "backbone",
    owner: "nvidia",
    repository: "RADIO",
    revision: "main",
    name: "radio-v2.5-l_half.pth.tar",
};
pub(super) const VAE: HubFile = HubFile {
    setting: "vae",
    owner: "stabilityai",
    repository: "sdxl-vae",
    revision: "main",
    name: "diffusion_pytorch_model.safetensors",
};
pub(super) const VAE_CONFIG: HubFile = HubFile { name: "config.json", ..VAE };
/// From the names in NVIDIA's file to those in a checkpoint.
const RADIO_NAMES: [(&str, &str); 2] =
    [("base_model.", "model."), ("_intermediate_feature_normalizer.", "inter_feature_normalizer.")];

pub(super) fn open_backbone(family: Family, local: Option<&Path>) -> Result<Archive> {
    if family == Family::Dinov2 {
        return Header::read(&HubFile { name: "model.safetensors", ..RADIO }.find(local)?)?
            .into_archive();
    }
    let file = TorchFile::open(&RADIO.find(local)?)?;
    let tensors =
        file.dictionary(&["state_dict_ema"]).or_else(|_| file.dictionary(&["state_dict"]))?;
    let renamed = |name: String| {
        let known = RADIO_NAMES
            .iter()
            .find_map(|(theirs, ours)| Some(format!("{ours}{}", name.strip_prefix(theirs)?)));
        known.unwrap_or(name)
    };
    Ok(file.archive.with(tensors.into_iter().map(|(name, stored)| (renamed(name), stored))))
}

pub(super) fn open_vae(local: Option<&Path>) -> Result<(vae::Config, Archive)> {
    let tensors = VAE.find(local)?;
    let archive = Header::read(&tensors)?.into_archive()?;
    let path: PathBuf = match local {
        Some(_) => tensors.with_file_name(VAE_CONFIG.name),
        None => VAE_CONFIG.find(None)?,
    };
    let text = text::read(&path).map_err(|error| Error::weights(&path, error))?;
    let config = serde_json::from_str(&text).map_err(|error| Error::weights(&path, error))?;
    check_vae(&config).map_err(|cause| Error::weights(&path, cause))?;
    Ok((config, archive))
}
