//! The properties of `codicount`.

use codi::{CountOptions, ModelOptions};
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstCodiMode")]
pub(super) enum Mode {
    #[default]
    #[enum_value(name = "Live if the source is", nick = "auto")]
    Auto,
    #[enum_value(name = "Count every due frame, while video waits", nick = "blocking")]
    Blocking,
    #[enum_value(name = "Count the newest frame, and never hold video up", nick = "live")]
    Live,
}

/// What to count.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Subject {
    pub exemplars: String,
    pub exemplar_image: Option<String>,
    pub scene_file: Option<String>,
}

/// The settings that a counter is made from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Task {
    pub subject: Subject,
    pub options: CountOptions,
}

impl Task {
    /// Undoes the parts of `refused` that differ from `kept`, unless they have been set again.
    pub(super) fn take_back(&mut self, refused: &Self, kept: &Self) {
        if self.subject == refused.subject {
            self.subject = kept.subject.clone();
        }
        if self.options == refused.options {
            self.options = kept.options.clone();
        }
    }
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
    pub mode: Mode,
    pub max_age: u64,
    pub region_meta: bool,
    pub interval: u32,
    pub period: u64,
    pub source_id: Option<String>,
    pub post_messages: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            task: Task::default(),
            model: codi::DEFAULT_MODEL.into(),
            backbone: None,
            vae: None,
            ema: false,
            align_corners: false,
            device: codi::Device::Auto.to_string(),
            mode: Mode::default(),
            max_age: 0,
            region_meta: false,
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
            glib::ParamSpecString::builder("scene-file")
                .nick("Scene file")
                .blurb("A TOML file of classes and zones, in place of exemplars; read again when it is saved")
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
                .default_value(-1.0)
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
            glib::ParamSpecEnum::builder::<Mode>("mode")
                .nick("Mode")
                .blurb("Whether video waits for the count")
                .mutable_ready()
                .build(),
            glib::ParamSpecUInt64::builder("max-age")
                .nick("Maximum age")
                .blurb("Nanoseconds after which a live result is unknown (0 = 10 s after the next is due)")
                .mutable_playing()
                .build(),
            glib::ParamSpecBoolean::builder("region-meta")
                .nick("Region meta")
                .blurb("Also attach a region-of-interest meta for each object")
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
                .blurb("The latest count (-1 = unknown)")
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

    pub(super) fn model_options(&self) -> codi::Result<ModelOptions> {
        let mut options = ModelOptions::default();
        options.model = self.model.clone();
        options.backbone = self.backbone.as_ref().map(Into::into);
        options.vae = self.vae.as_ref().map(Into::into);
        options.ema = self.ema;
        options.align_corners = self.align_corners;
        options.device = self.device.parse()?;
        Ok(options)
    }

    /// `None` if the name or the type is not one of [`Self::properties`].
    pub(super) fn set(&mut self, name: &str, value: &glib::Value) -> Option<()> {
        // An empty string unsets, since gst-launch has no other way to.
        let text = || value.get::<Option<String>>().ok().flatten().filter(|text| !text.is_empty());
        match name {
            "exemplars" => self.task.subject.exemplars = text().unwrap_or_default(),
            "exemplar-image" => self.task.subject.exemplar_image = text(),
            "exemplar-mode" => {
                self.task.options.exemplar_mode = match value.get().ok()? {
                    ExemplarMode::Pinned => codi::ExemplarMode::Pinned,
                    ExemplarMode::EveryFrame => codi::ExemplarMode::EveryFrame,
                }
            }
            "scene-file" => self.task.subject.scene_file = text(),
            "model" => self.model = text().unwrap_or(Self::default().model),
            "backbone" => self.backbone = text(),
            "vae" => self.vae = text(),
            "ema" => self.ema = value.get().ok()?,
            "align-corners" => self.align_corners = value.get().ok()?,
            "device" => self.device = text().unwrap_or(Self::default().device),
            "steps" => self.task.options.steps = value.get().ok().filter(|&steps| steps > 0),
            "sampler" => {
                self.task.options.sampler = match value.get().ok()? {
                    Sampler::Ddpm => codi::Sampler::Ddpm,
                    Sampler::Ddim => codi::Sampler::Ddim,
                }
            }
            "seed" => self.task.options.seed = value.get().ok()?,
            "threshold" => {
                self.task.options.threshold =
                    Some(value.get::<f64>().ok()? as f32).filter(|&own| own >= 0.0)
            }
            "mode" => self.mode = value.get().ok()?,
            "max-age" => self.max_age = value.get().ok()?,
            "region-meta" => self.region_meta = value.get().ok()?,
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
            "exemplars" => self.task.subject.exemplars.to_value(),
            "exemplar-image" => self.task.subject.exemplar_image.to_value(),
            "exemplar-mode" => match self.task.options.exemplar_mode {
                codi::ExemplarMode::EveryFrame => ExemplarMode::EveryFrame.to_value(),
                _ => ExemplarMode::Pinned.to_value(),
            },
            "scene-file" => self.task.subject.scene_file.to_value(),
            "model" => self.model.to_value(),
            "backbone" => self.backbone.to_value(),
            "vae" => self.vae.to_value(),
            "ema" => self.ema.to_value(),
            "align-corners" => self.align_corners.to_value(),
            "device" => self.device.to_value(),
            "steps" => self.task.options.steps.unwrap_or(0).to_value(),
            "sampler" => match self.task.options.sampler {
                codi::Sampler::Ddim => Sampler::Ddim.to_value(),
                _ => Sampler::Ddpm.to_value(),
            },
            "seed" => self.task.options.seed.to_value(),
            "threshold" => self.task.options.threshold.map_or(-1.0, f64::from).to_value(),
            "mode" => self.mode.to_value(),
            "max-age" => self.max_age.to_value(),
            "region-meta" => self.region_meta.to_value(),
            "inference-interval" => self.interval.to_value(),
            "inference-period" => self.period.to_value(),
            "source-id" => self.source_id.to_value(),
            "post-messages" => self.post_messages.to_value(),
            _ => return None,
        })
    }
}
