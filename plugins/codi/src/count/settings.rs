//! The properties of `codicount`.

use codi::CountOptions;
use gst::{glib, prelude::*};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstCodiExemplarMode")]
pub(super) enum ExemplarMode {
    #[default]
    #[enum_value(name = "Learn the exemplars once, from their own picture", nick = "pinned")]
    Pinned,
    #[enum_value(name = "Take whatever the boxes hold in each frame", nick = "every-frame")]
    EveryFrame,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstCodiSampler")]
pub(super) enum Sampler {
    #[default]
    #[enum_value(name = "With fresh noise at every step, as in the paper", nick = "ddpm")]
    Ddpm,
    #[enum_value(name = "With no noise but the first", nick = "ddim")]
    Ddim,
}

/// The settings that a counter is made from.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Task {
    pub exemplars: String,
    pub exemplar_image: Option<String>,
    pub exemplar_mode: ExemplarMode,
    pub steps: u32,
    pub sampler: Sampler,
    pub seed: u64,
    pub threshold: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub task: Task,
    pub model: String,
    pub backbone: Option<String>,
    pub vae: Option<String>,
    pub ema: bool,
    pub align_corners: bool,
    pub device: String,
    pub interval: u32,
    pub period: u64,
    pub source_id: Option<String>,
    pub post_messages: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            task: Task {
                exemplars: String::new(),
                exemplar_image: None,
                exemplar_mode: ExemplarMode::default(),
                steps: 0,
                sampler: Sampler::default(),
                seed: 0,
                threshold: -1.0,
            },
            model: codi::DEFAULT_MODEL.into(),
            backbone: None,
            vae: None,
            ema: false,
            align_corners: false,
            device: codi::Device::Auto.to_string(),
            interval: 1,
            period: 0,
            source_id: None,
            post_messages: true,
        }
    }
}

impl Settings {
    pub(super) fn properties() -> Vec<glib::ParamSpec> {
        let default = Self::default();
        vec![
            glib::ParamSpecString::builder("exemplars")
                .nick("Exemplars")
                .blurb("1 to 16 boxes round examples of what to count, in pixels: x,y,w,h;x,y,w,h")
                .default_value(Some(""))
                .mutable_playing()
                .build(),
            glib::ParamSpecString::builder("exemplar-image")
                .nick("Exemplar image")
                .blurb("The picture that the boxes were drawn on (default: the first frame)")
                .mutable_playing()
                .build(),
            glib::ParamSpecEnum::builder::<ExemplarMode>("exemplar-mode")
                .nick("Exemplar mode")
                .blurb("Where the exemplars' appearance comes from")
                .mutable_playing()
                .build(),
            glib::ParamSpecString::builder("model")
                .nick("Model")
                .blurb("codi-small, or the path of a weights file or of a CoDi checkpoint")
                .default_value(default.model.as_str())
                .mutable_ready()
                .build(),
            glib::ParamSpecString::builder("backbone")
                .nick("Backbone")
                .blurb("A local copy of the backbone: its file or folder (default: download it once)")
                .mutable_ready()
                .build(),
            glib::ParamSpecString::builder("vae")
                .nick("VAE")
                .blurb("The folder of the VAE, for the paper's model (default: download it once)")
                .mutable_ready()
                .build(),
            glib::ParamSpecBoolean::builder("ema")
                .nick("EMA")
                .blurb("Take a checkpoint's moving average of the weights, not the raw ones")
                .mutable_ready()
                .build(),
            glib::ParamSpecBoolean::builder("align-corners")
                .nick("Align corners")
                .blurb("Resample RADIO's positions as its code did before July 2025")
                .mutable_ready()
                .build(),
            glib::ParamSpecString::builder("device")
                .nick("Device")
                .blurb("auto, cpu, cuda or cuda:N")
                .default_value(default.device.as_str())
                .mutable_ready()
                .build(),
            glib::ParamSpecUInt::builder("steps")
                .nick("Steps")
                .blurb("Denoising steps (0 = the model's own)")
                .maximum(CountOptions::MAX_STEPS)
                .mutable_playing()
                .build(),
            glib::ParamSpecEnum::builder::<Sampler>("sampler")
                .nick("Sampler")
                .blurb("How each denoising step leads to the next")
                .mutable_playing()
                .build(),
            glib::ParamSpecUInt64::builder("seed")
                .nick("Seed")
                .blurb("Seeds the noise, when there is more than one step")
                .mutable_playing()
                .build(),
            glib::ParamSpecDouble::builder("threshold")
                .nick("Threshold")
                .blurb("The lowest score that counts (-1 = the model's own)")
                .minimum(-1.0)
                .maximum(1.0)
                .default_value(default.task.threshold)
                .mutable_playing()
                .build(),
            glib::ParamSpecUInt::builder("inference-interval")
                .nick("Inference interval")
                .blurb("Count every Nth frame")
                .minimum(1)
                .default_value(default.interval)
                .mutable_playing()
                .build(),
            glib::ParamSpecUInt64::builder("inference-period")
                .nick("Inference period")
                .blurb("Count at most once in this many nanoseconds of video")
                .mutable_playing()
                .build(),
            glib::ParamSpecString::builder("source-id")
                .nick("Source ID")
                .blurb("The camera's name in results (default: the source's file name or URI)")
                .mutable_playing()
                .build(),
            glib::ParamSpecBoolean::builder("post-messages")
                .nick("Post messages")
                .blurb("Post an element message for each result")
                .default_value(default.post_messages)
                .mutable_playing()
                .build(),
            glib::ParamSpecInt::builder("count")
                .nick("Count")
                .blurb("The latest count (-1 = none yet)")
                .minimum(-1)
                .default_value(-1)
                .read_only()
                .build(),
            glib::ParamSpecBoxed::builder::<gst::Structure>("stats")
                .nick("Statistics")
                .blurb("The device in use, the frames seen and counted, and the time that a count takes")
                .read_only()
                .build(),
        ]
    }

    /// `None` if the name or the type is not one of [`Self::properties`].
    pub(super) fn set(&mut self, name: &str, value: &glib::Value) -> Option<()> {
        // An empty string unsets, since gst-launch has no other way to.
        let text = || value.get::<Option<String>>().ok().flatten().filter(|text| !text.is_empty());
        match name {
            "exemplars" => self.task.exemplars = text().unwrap_or_default(),
            "exemplar-image" => self.task.exemplar_image = text(),
            "exemplar-mode" => self.task.exemplar_mode = value.get().ok()?,
            "model" => self.model = text().unwrap_or(Self::default().model),
            "backbone" => self.backbone = text(),
            "vae" => self.vae = text(),
            "ema" => self.ema = value.get().ok()?,
            "align-corners" => self.align_corners = value.get().ok()?,
            "device" => self.device = text().unwrap_or(Self::default().device),
            "steps" => self.task.steps = value.get().ok()?,
            "sampler" => self.task.sampler = value.get().ok()?,
            "seed" => self.task.seed = value.get().ok()?,
            "threshold" => self.task.threshold = value.get().ok()?,
            "inference-interval" => self.interval = value.get().ok()?,
            "inference-period" => self.period = value.get().ok()?,
            "source-id" => self.source_id = text(),
            "post-messages" => self.post_messages = value.get().ok()?,
            _ => return None,
        }
        Some(())
    }

    pub(super) fn get(&self, name: &str) -> Option<glib::Value> {
        Some(match name {
            "exemplars" => self.task.exemplars.to_value(),
            "exemplar-image" => self.task.exemplar_image.to_value(),
            "exemplar-mode" => self.task.exemplar_mode.to_value(),
            "model" => self.model.to_value(),
            "backbone" => self.backbone.to_value(),
            "vae" => self.vae.to_value(),
            "ema" => self.ema.to_value(),
            "align-corners" => self.align_corners.to_value(),
            "device" => self.device.to_value(),
            "steps" => self.task.steps.to_value(),
            "sampler" => self.task.sampler.to_value(),
            "seed" => self.task.seed.to_value(),
            "threshold" => self.task.threshold.to_value(),
            "inference-interval" => self.interval.to_value(),
            "inference-period" => self.period.to_value(),
            "source-id" => self.source_id.to_value(),
            "post-messages" => self.post_messages.to_value(),
            _ => return None,
        })
    }
}
