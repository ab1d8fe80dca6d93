//! Gathers the model's parts from a checkpoint and its companions, or from one converted file.

use std::{io::Write, path::Path};

use candle_core::Device;
use serde::{Deserialize, Serialize};

use super::{
    FORMAT, LATENT, Paper,
    config::{Description, Family, check_vae},
    frozen::{RADIO, VAE, VAE_CONFIG, open_backbone, open_vae},
    spec,
};
use crate::{
    Error, Result,
    files::{Archive, Header, HubFile, Reading, Stored, TorchFile, write_safetensors},
    kernels::Backend,
    layers::{Interpolation, ShapeTokens, Weights},
    models::{
        ModelOptions,
        signature::Signature,
        token_layout::Neighbourhood,
        unet::Unet,
        vae,
        vit::{self, Vit},
    },
    text,
};

const VERSION: u32 = 1;
/// The authors' UNet stores these without ever running them.
const UNUSED: [&str; 2] = [".ff_ctx.", ".bbox_embed."];

/// The description in a converted file.
#[derive(Deserialize, Serialize)]
struct Converted {
    #[serde(flatten)]
    signature: Signature,
    #[serde(flatten)]
    description: Description,
    vae: vae::Config,
}

pub(crate) struct Files {
    pub(super) description: Description,
    pub(super) unet: Archive,
    pub(super) conditioner: Archive,
    /// `None` until it is fetched.
    pub(super) backbone: Option<Archive>,
    pub(super) vae: Option<(vae::Config, Archive)>,
}

impl Files {
    pub(in crate::models) fn of_checkpoint(options: &ModelOptions) -> Result<Self> {
        let path = Path::new(&options.model);
        let file = TorchFile::open(path)?;
        let (mut unet, conditioner) =
            (file.dictionary(&["model"])?, file.dictionary(&["conditioner"])?);
        if options.ema {
            average(&file, &mut unet)?;
        }
        let config = path.with_file_name("config.yaml");
        let text = text::read(&config).map_err(|error| {
            Error::weights(path, format!("a checkpoint needs its {config:?}: {error}"))
        })?;
        let description =
            Description::from_yaml(&text).map_err(|cause| Error::weights(&config, cause))?;

        let conditioner = file.archive.with(conditioner);
        let backbone = conditioner.under("embedders.0.backbone.");
        // The authors' loader takes these two from NVIDIA's file, so a checkpoint may lack them.
        let whole = ["pos_embed", "embedder.weight"]
            .iter()
            .all(|name| backbone.tensors.contains_key(&format!("model.patch_generator.{name}")));
        let files = Self {
            description: Description { ema: options.ema, ..description },
            unet: file.archive.with(unet),
            conditioner,
            backbone: whole.then_some(backbone),
            vae: None,
        };
        files.with_options(options)
    }

    pub(in crate::models) fn of_converted(header: Header, options: &ModelOptions) -> Result<Self> {
        let refuse = |cause: String| Error::weights(&options.model, cause);
        let Converted { description, vae, .. } =
            Signature::read(header.description(), FORMAT, VERSION).map_err(refuse)?;
        if let Some(key) = description.key_out_of_range() {
            return Err(refuse(format!("\"{key}\" in its description is out of range")));
        }
        if options.ema && !description.ema {
            return Err(refuse(
                "it holds the raw weights only; convert the checkpoint with `ema`".into(),
            ));
        }
        check_vae(&vae).map_err(refuse)?;
        let file = header.into_archive()?;
        let files = Self {
            description,
            unet: file.under("unet."),
            conditioner: file.under("conditioner."),
            backbone: Some(file.under("backbone.")),
            vae: Some((vae, file.under("vae."))),
        };
        files.with_options(options)
    }

    fn with_options(mut self, options: &ModelOptions) -> Result<Self> {
        self.description.backbone.align_corners |= options.align_corners;
        if let Some(local) = &options.backbone {
            self.backbone = Some(open_backbone(self.description.backbone.family, Some(local))?);
        }
        if let Some(local) = &options.vae {
            self.vae = Some(open_vae(Some(local))?);
        }
        // Before any download, and before gigabytes are read.
        self.unet(Reading::Shapes, Backend::Reference)?;
        Ok(self)
    }

    /// What would have to come from the hub.
    pub(in crate::models) fn hub_files(&self) -> Vec<HubFile> {
        let backbone = self.backbone.is_none().then_some(RADIO);
        backbone
            .into_iter()
            .chain(self.vae.is_none().then_some([VAE_CONFIG, VAE]).into_iter().flatten())
            .collect()
    }

    pub(in crate::models) fn load(&mut self, device: &Device, backend: Backend) -> Result<Paper> {
        self.check()?;
        self.build(Reading::Values(device), backend)
    }

    /// Fetches what is missing, and checks the name and shape of every tensor.
    pub(in crate::models) fn check(&mut self) -> Result<()> {
        self.build(Reading::Shapes, Backend::Reference).map(drop)
    }

    fn build(&mut self, reading: Reading, backend: Backend) -> Result<Paper> {
        let unet = self.unet(reading, backend)?;
        let Self { description, conditioner, .. } = self;
        let family = description.backbone.family;
        let backbone = match &mut self.backbone {
            Some(archive) => archive,
            missing => missing.insert(open_backbone(family, None)?),
        };
        let config = vit::Config {
            heads: description.backbone.heads,
            taps: &description.backbone.taps,
            neighbourhood: Neighbourhood::WHOLE,
        };
        let backbone = backbone.build(reading, |tensors| {
            let weights = Weights { tensors, backend };
            match (family, description.backbone.align_corners) {
                (Family::Dinov2, _) => Vit::dinov2(&weights, config),
                (Family::Radio, false) => Vit::radio(&weights, config, Interpolation::Bilinear),
                (Family::Radio, true) => {
                    Vit::radio(&weights, config, Interpolation::BilinearAlignCorners)
                }
            }
        })?;

        let spec = spec(description);
        let (projection, shape) = conditioner.build(reading, |tensors| {
            let weights = Weights { tensors, backend };
            let (taps, outputs) =
                (config.taps.len() * backbone.width, description.unet.in_channels - LATENT);
            let widths = [64, 256, description.unet.exemplars.context_width];
            let shape = || ShapeTokens::new(&weights.at("embedders.2.objectness"), widths);
            let shape =
                (spec.exemplars == crate::models::ExemplarUse::Needed).then(shape).transpose()?;
            Ok((weights.at("embedders.0.out").linear(taps, outputs)?, shape))
        })?;

        let (config, vae) = match &mut self.vae {
            Some(vae) => vae,
            missing => missing.insert(open_vae(None)?),
        };
        let vae = vae.build(reading, |tensors| {
            let backend = backend.with_f32_range(tensors.device())?;
            vae::Decoder::new(&Weights { tensors, backend }, config)
        })?;
        Ok(Paper { side: description.image_size, backbone, projection, shape, unet, vae })
    }

    fn unet(&self, reading: Reading, backend: Backend) -> Result<Unet> {
        let config = &self.description.unet;
        let unet =
            self.unet.build(reading, |tensors| Unet::new(&Weights { tensors, backend }, config))?;
        let used = self.unet.used();
        let is_stray = |name: &&String| {
            !used.contains(*name) && !UNUSED.iter().any(|part| name.contains(part))
        };
        match self.unet.tensors.keys().find(is_stray) {
            Some(name) => Err(self
                .unet
                .refuse(format!("its configuration has no place for the tensor {name}"))),
            None => Ok(unet),
        }
    }

    pub(in crate::models) fn convert(mut self, out: impl Write) -> Result<()> {
        self.check()?;
        let (Some(backbone), Some((vae, vae_tensors))) = (self.backbone, self.vae) else {
            return Err(self.unet.refuse("a part of the model is missing"));
        };
        let signature = Signature { format: FORMAT.into(), version: VERSION };
        let text =
            serde_json::to_string(&Converted { signature, description: self.description, vae });
        let text = text.map_err(|error| Error::Write { cause: error.to_string() })?;
        let parts = [
            ("unet.", &self.unet),
            ("conditioner.", &self.conditioner),
            ("backbone.", &backbone),
            ("vae.", &vae_tensors),
        ];
        write_safetensors(&parts, text, out)
    }
}

/// Swaps each tensor for its moving average, which has the same place in a list.
fn average(file: &TorchFile, unet: &mut [(String, Stored)]) -> Result<()> {
    if file.int(&["ema", "num_updates"])? == 0 {
        let cause =
            "its \"ema.num_updates\" is 0, so its EMA weights are untrained; leave `ema` off";
        return Err(file.archive.refuse(cause));
    }
    let averages = file.list(&["ema", "shadow_params"])?;
    if averages.len() != unet.len() {
        let (found, needed) = (averages.len(), unet.len());
        return Err(file
            .archive
            .refuse(format!("its \"ema.shadow_params\" has {found} tensors instead of {needed}")));
    }
    unet.iter_mut().zip(averages).for_each(|((_, raw), average)| *raw = average);
    Ok(())
}
