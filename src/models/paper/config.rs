//! The model's sizes: from the authors' `config.yaml`, or as a converted file stores them.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_yaml_ng::Value;

use super::{CELL, LATENT};
use crate::{
    kernels::Over,
    layers::ExemplarConfig,
    models::{unet, vae, vit},
};

const MAX_IMAGE_SIZE: u32 = 1024;

/// Switches that change what is computed, with the only values that were released. One that is
/// missing has that value.
const SWITCHES: [(&str, &str); 20] = [
    ("vae.enabled", "true"),
    ("diffusion.params.diffusion_steps", "1000"),
    ("diffusion.params.noise_schedule", "scaled_linear"),
    ("diffusion.params.learn_sigma", "true"),
    ("diffusion.params.parametrization", "v"),
    ("diffusion.params.enforce_zero_terminal_snr", "true"),
    ("model.params.out_channels", "4"),
    ("model.params.attention_resolutions", "[1]"),
    ("model.params.use_scale_shift_norm", "true"),
    ("model.params.resblock_updown", "true"),
    ("model.params.initial_ds", "0.125"),
    ("model.params.st_roi_encode_size", "false"),
    ("model.params.st_roi_output_size", "1"),
    ("model.params.st_unfold_roi", "false"),
    ("model.params.st_skip_linear", "false"),
    ("model.params.disable_middle_transformer", "true"),
    ("model.params.enhanced_spatial_transformer", "true"),
    ("model.params.deformable_self_attn", "false"),
    ("conditioner.embedders.0.type", "RADIOImageEmbedder"),
    ("conditioner.embedders.0.params.model_version", "radio_v2.5-l"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Family {
    Radio,
    Dinov2,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Backbone {
    pub family: Family,
    pub heads: usize,
    pub taps: Vec<usize>,
    /// RADIO's older rule for positions.
    pub align_corners: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Description {
    pub unet: unet::Config,
    pub image_size: u32,
    pub backbone: Backbone,
    /// Whether the UNet's weights are their moving average.
    pub ema: bool,
}

impl Description {
    /// An error names the key at fault.
    pub(super) fn from_yaml(text: &str) -> Result<Self, String> {
        let yaml = Yaml(serde_yaml_ng::from_str(text).map_err(|error| error.to_string())?);
        for (key, released) in SWITCHES {
            if !yaml.at(key).is_null()
                && serde_yaml_ng::from_str::<Value>(released).ok().as_ref() != Some(yaml.at(key))
            {
                return Err(format!(
                    "\"{key}\" must be {released}, without quotes: no other value is supported"
                ));
            }
        }
        let base: usize = yaml.get("model.params.model_channels")?;
        let factors: Vec<usize> = yaml.get("model.params.channel_mult")?;
        let in_channels = yaml.get("model.params.in_channels")?;
        let condition = "conditioner.embedders.0.params.out_channels";
        if yaml.get::<usize>(condition)?.checked_add(LATENT) != Some(in_channels) {
            return Err(format!(
                "\"model.params.in_channels\" is not {LATENT} more than \"{condition}\""
            ));
        }
        let description = Self {
            unet: unet::Config {
                in_channels,
                out_channels: 2 * LATENT,
                widths: factors.iter().map(|factor| factor.saturating_mul(base)).collect(),
                res_blocks: yaml.get("model.params.num_res_blocks")?,
                norm: Over::Groups(32),
                exemplars: ExemplarConfig {
                    head_width: yaml.get("model.params.num_head_channels")?,
                    context_width: yaml.get("model.params.context_dim")?,
                    feed_forward_ratio: 4,
                    self_attention: true,
                    queries: yaml.get::<Option<_>>("model.params.num_embeddings")?.unwrap_or(0),
                },
            },
            image_size: yaml.get("data.dataset.params.image_size")?,
            backbone: Backbone {
                family: Family::Radio,
                heads: 16,
                taps: vec![5, 11, 17, 23],
                align_corners: false,
            },
            ema: false,
        };
        match description.key_out_of_range() {
            None => Ok(description),
            Some("image_size") => Err("\"data.dataset.params.image_size\" is out of range".into()),
            Some(_) => {
                Err("the sizes in \"model.params\" are out of range, or do not fit each other"
                    .into())
            }
        }
    }

    pub(super) fn key_out_of_range(&self) -> Option<&'static str> {
        let Self { unet, image_size, backbone: Backbone { taps, .. }, .. } = self;
        if !unet.is_in_range() || unet.in_channels <= LATENT || unet.out_channels != 2 * LATENT {
            return Some("unet");
        }
        let multiple = (CELL as u32) << (unet.widths.len() - 1);
        if !(1..=MAX_IMAGE_SIZE).contains(image_size) || !image_size.is_multiple_of(multiple) {
            return Some("image_size");
        }
        (!vit::are_taps(taps)).then_some("backbone")
    }
}

pub(super) fn check_vae(config: &vae::Config) -> Result<(), String> {
    let widths = &config.block_out_channels;
    let checks = [
        ("block_out_channels", widths.len() == CELL.ilog2() as usize + 1),
        ("latent_channels", config.latent_channels == LATENT),
        (
            "norm_num_groups",
            widths.iter().all(|width| width.is_multiple_of(config.norm_num_groups)),
        ),
        ("scaling_factor", config.scaling_factor > 0.0),
    ];
    match checks.iter().find(|(_, fits)| !fits) {
        Some((key, _)) => {
            Err(format!("the VAE's \"{key}\" does not suit CoDi, which takes SDXL's"))
        }
        None => Ok(()),
    }
}

struct Yaml(Value);

impl Yaml {
    fn at(&self, key: &str) -> &Value {
        key.split('.').fold(&self.0, |value, part| {
            part.parse::<usize>().map_or(&value[part], |index| &value[index])
        })
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Result<T, String> {
        T::deserialize(self.at(key)).map_err(|error| match self.at(key) {
            Value::Null => format!("it lacks the key \"{key}\""),
            _ => format!("\"{key}\": {error}"),
        })
    }
}
