//! Finds the parts that are published by others: the backbone and the VAE.

use std::path::{Path, PathBuf};

use super::config::{Family, check_vae};
use crate::{
    Error, Result,
    files::{Archive, Checksum, Header, HubFile, TorchFile},
    models::vae,
    text,
};

const VAE_REPOSITORY: &str = "stabilityai/sdxl-vae";
const VAE_REVISION: &str = "6f5909a7e596173e25d4e97b07fd19cdf9611c76";

pub(super) const RADIO: HubFile =
    HubFile::constant("backbone", "nvidia/RADIO", "main", "radio-v2.5-l_half.pth.tar", None);
pub(super) const VAE: HubFile = HubFile::constant(
    "vae",
    VAE_REPOSITORY,
    VAE_REVISION,
    "diffusion_pytorch_model.safetensors",
    Checksum::constant(
        334_643_268,
        "1598f3d24932bcfe6634e8b618ea1e30ab1d57f5aad13a6d2de446d2199f2341",
    ),
);
pub(super) const VAE_CONFIG: HubFile = HubFile::constant(
    "vae",
    VAE_REPOSITORY,
    VAE_REVISION,
    "config.json",
    Checksum::constant(607, "1ab8e39aeac945453e4c4bd1dd4d0953c566cb9eb9291f87cd316e75c61073cf"),
);
/// From the names in NVIDIA's file to those in a checkpoint.
const RADIO_NAMES: [(&str, &str); 2] =
    [("base_model.", "model."), ("_intermediate_feature_normalizer.", "inter_feature_normalizer.")];

pub(super) fn open_backbone(family: Family, local: Option<&Path>) -> Result<Archive> {
    if family == Family::Dinov2 {
        let local =
            local.ok_or_else(|| Error::invalid("backbone", "", "this model needs a local copy"))?;
        let path = if local.is_dir() { local.join("model.safetensors") } else { local.into() };
        return Header::read(&path)?.into_archive();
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
        Some(_) => tensors.with_file_name(VAE_CONFIG.name()),
        None => VAE_CONFIG.find(None)?,
    };
    let text = text::read(&path).map_err(|error| Error::weights(&path, error))?;
    let config = serde_json::from_str(&text).map_err(|error| Error::weights(&path, error))?;
    check_vae(&config).map_err(|cause| Error::weights(&path, cause))?;
    Ok((config, archive))
}
