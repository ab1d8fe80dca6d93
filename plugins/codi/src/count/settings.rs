//! The values of `codicount`'s properties.

use std::time::Duration;

use codi::{CountOptions, ModelOptions};
use gst::{glib, prelude::*};

use super::choices::{ExemplarMode, Mode, Precision, Sampler};

/// What to count.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Subject {
    pub exemplars: String,
    pub negatives: String,
    pub exemplar_image: Option<String>,
    pub scene_file: Option<String>,
}

/// The settings that a counter is made from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Task {
    pub subject: Subject,
    pub options: CountOptions,
    /// How often `choose-again` has been emitted.
    pub choices: u64,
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
    pub precision: Precision,
    pub threads: u32,
    pub batch_size: u32,
    pub cuda_graphs: bool,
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
            precision: Precision::default(),
            threads: 0,
            batch_size: 1,
            cuda_graphs: false,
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
    pub(super) fn model_options(&self) -> codi::Result<ModelOptions> {
        let mut options = ModelOptions::default();
        options.model = self.model.clone();
        options.backbone = self.backbone.as_ref().map(Into::into);
        options.vae = self.vae.as_ref().map(Into::into);
        options.ema = self.ema;
        options.align_corners = self.align_corners;
        options.device = self.device.parse()?;
        options.precision = match self.precision {
            Precision::Auto => codi::Precision::Auto,
            Precision::Full => codi::Precision::Full,
            Precision::Half => codi::Precision::Half,
        };
        options.threads = self.threads as usize;
        options.batch_size = self.batch_size as usize;
        options.cuda_graphs = self.cuda_graphs;
        Ok(options)
    }

    /// `None` if the name or the type is not one of the properties.
    pub(super) fn set(&mut self, name: &str, value: &glib::Value) -> Option<()> {
        // An empty string unsets, since gst-launch has no other way to.
        let text = || value.get::<Option<String>>().ok().flatten().filter(|text| !text.is_empty());
        match name {
            "exemplars" => self.task.subject.exemplars = text().unwrap_or_default(),
            "negative-exemplars" => self.task.subject.negatives = text().unwrap_or_default(),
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
            "reuse" => self.task.options.reuse = value.get().ok()?,
            "refresh-period" => {
                self.task.options.refresh_period = Duration::from_nanos(value.get().ok()?)
            }
            "precision" => self.precision = value.get().ok()?,
            "threads" => self.threads = value.get().ok()?,
            "batch-size" => self.batch_size = value.get().ok()?,
            "cuda-graphs" => self.cuda_graphs = value.get().ok()?,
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
            "negative-exemplars" => self.task.subject.negatives.to_value(),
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
            "reuse" => self.task.options.reuse.to_value(),
            "refresh-period" => (self.task.options.refresh_period.as_nanos() as u64).to_value(),
            "precision" => self.precision.to_value(),
            "threads" => self.threads.to_value(),
            "batch-size" => self.batch_size.to_value(),
            "cuda-graphs" => self.cuda_graphs.to_value(),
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
