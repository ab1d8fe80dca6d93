//! Describes the model and the terms of its parts.

use super::{
    config::{Description, Family},
    files::Files,
    frozen::{RADIO, VAE},
    spec,
};
use crate::{
    files::Stored,
    models::{ModelInfo, Part},
};

impl Files {
    pub(in crate::models) fn info(&self) -> ModelInfo {
        let Description { unet, image_size, backbone, ema } = &self.description;
        let used = self.unet.used();
        let values: usize =
            used.iter().filter_map(|name| self.unet.tensors.get(name)).map(Stored::values).sum();
        let (millions, kind) = (values as f64 / 1e6, if *ema { "EMA" } else { "raw" });
        let counter = Part::local(
            format!("UNet of widths {:?}, {millions:.1} M {kind} weights", unet.widths),
            &self.unet.path,
            "its publisher's. CoDi's authors state none for their checkpoints",
        );
        let positions = if backbone.align_corners { "corner-aligned" } else { "half-pixel" };
        let (name, licence) = match backbone.family {
            Family::Radio => (
                format!("RADIO v2.5-L backbone, {positions} positions"),
                "NVIDIA Source Code License: research or evaluation use only, a checkpoint's copy too",
            ),
            Family::Dinov2 => ("DINOv2 backbone".into(), "Apache-2.0"),
        };
        let local = self.backbone.as_ref().map(|archive| archive.path.as_path());
        let backbone = Part::shared(&name, local, RADIO, licence);
        let local = self.vae.as_ref().map(|(_, archive)| archive.path.as_path());
        let licence = "its publisher's; MIT for stabilityai/sdxl-vae";
        let vae = Part::shared("VAE decoder", local, VAE, licence);
        let name =
            format!("CoDi as in the paper, on a canvas of {image_size} or {}", 2 * image_size);
        ModelInfo::new(name, &spec(&self.description), vec![counter, backbone, vae])
    }
}
