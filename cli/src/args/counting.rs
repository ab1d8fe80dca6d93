//! The flags that configure a count, as the library's options and as `codicount`'s properties.

use std::{path::Path, time::Duration};

use clap::{Args, value_parser};
use codi::{CountOptions, Device, ExemplarMode, ModelOptions, Precision, Sampler, Scene};
use gst::prelude::*;
use gstcodi::unstable::set_options;

/// What to count, and what is reused from frame to frame.
#[derive(Args)]
pub struct Subject {
    /// A built-in kind to count, such as car or person, in place of --exemplars
    #[arg(long, value_name = "NAME", conflicts_with_all = ["exemplars", "negative_exemplars"])]
    pub kind: Option<String>,
    /// Up to 16 boxes around examples of what to count, in pixels: "x,y,w,h;x,y,w,h"
    /// [default: count the most numerous kind]
    #[arg(long, value_name = "BOXES", allow_hyphen_values = true)]
    pub exemplars: Option<String>,
    /// Up to 16 boxes, on the same picture, around things not to count
    #[arg(long, value_name = "BOXES", allow_hyphen_values = true)]
    pub negative_exemplars: Option<String>,
    /// The picture that the boxes were drawn on [default: each input's first frame]
    #[arg(long, value_name = "FILE")]
    pub exemplar_image: Option<String>,
    /// A TOML file of classes and zones, in place of --exemplars
    #[arg(long, value_name = "FILE", conflicts_with_all = ["kind", "exemplars", "negative_exemplars", "exemplar_image"])]
    pub scene_file: Option<String>,
    /// pinned: learn the exemplars once; every-frame: learn the contents of the boxes in every frame
    #[arg(long, value_name = "MODE", default_value = "pinned")]
    pub exemplar_mode: ExemplarMode,
    /// Count each frame of a video whole, not only what has changed
    #[arg(long)]
    pub no_reuse: bool,
    /// Count the whole frame again after this much video: 2s, 500ms, or nanoseconds
    #[arg(long, value_name = "TIME", value_parser = crate::time::flag, default_value_t = CountOptions::default().refresh_period.as_nanos() as u64)]
    pub refresh_period: u64,
}

impl Subject {
    pub fn scene(&self) -> codi::Result<Scene> {
        let [exemplars, negatives] = [&self.exemplars, &self.negative_exemplars]
            .map(|boxes| boxes.as_deref().unwrap_or_default());
        match &self.scene_file {
            Some(path) => Scene::open(path),
            None => Scene::from_boxes(
                exemplars,
                negatives,
                self.exemplar_image.as_deref().map(Path::new),
            )?
            .with_kind(self.kind.as_deref().unwrap_or_default()),
        }
    }

    pub fn count_options(&self, inference: &Inference) -> CountOptions {
        let mut options = inference.count_options();
        options.exemplar_mode = self.exemplar_mode;
        options.reuse = !self.no_reuse;
        options.refresh_period = Duration::from_nanos(self.refresh_period);
        options
    }

    /// Configures a new `codicount`. The flags must have passed [`Scene::check`].
    pub fn apply(&self, inference: &Inference, counter: &gst::Element) {
        set_options(counter, &inference.model_options(), &self.count_options(inference));
        counter.set_property("kind", &self.kind);
        counter.set_property("exemplars", &self.exemplars);
        counter.set_property("negative-exemplars", &self.negative_exemplars);
        counter.set_property("exemplar-image", &self.exemplar_image);
        counter.set_property("scene-file", &self.scene_file);
    }
}

/// Which frames of a video are counted.
#[derive(Args)]
pub struct Schedule {
    /// Count every Nth frame of a video
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    inference_interval: u32,
    /// Count at most once in this much video: 2s, 500ms, or nanoseconds
    #[arg(long, value_name = "TIME", value_parser = crate::time::flag, default_value_t = 0)]
    inference_period: u64,
    /// blocking: count every due frame; live: count the newest; auto: live if the source is
    #[arg(long, default_value = "auto", value_parser = ["auto", "blocking", "live"], ignore_case = true)]
    mode: String,
    /// A live result older than this is unknown [default: 10 s after the next is due]
    #[arg(long, value_name = "TIME", value_parser = crate::time::flag, default_value_t = 0, hide_default_value = true)]
    max_age: u64,
}

impl Schedule {
    pub fn apply(&self, counter: &gst::Element) {
        counter.set_property("inference-interval", self.inference_interval);
        counter.set_property("inference-period", self.inference_period);
        counter.set_property_from_str("mode", &self.mode.to_ascii_lowercase());
        counter.set_property("max-age", self.max_age);
    }
}

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct Inference {
    /// codi-small, or the path of a weights file or of a CoDi or URM checkpoint
    #[arg(long, default_value = codi::DEFAULT_MODEL)]
    pub model: String,
    #[command(flatten)]
    pub parts: ModelFiles,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: Device,
    /// Precision of the matrix multiplications: auto (the fastest: 8 bits on a CPU), half (16) or full (32)
    #[arg(long, default_value = "auto")]
    pub precision: Precision,
    /// Maximum number of cores that a count uses; 0 is all
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub threads: u32,
    /// On a GPU, record a whole count, from pixels to scores, as one CUDA graph
    #[arg(long)]
    pub cuda_graphs: bool,
    /// Denoising steps [default: set by the model]
    #[arg(long, value_name = "N")]
    pub steps: Option<u32>,
    /// ddpm or ddim
    #[arg(long, default_value = "ddpm")]
    pub sampler: Sampler,
    /// Seed of the noise, when there is more than one step
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Minimum score of a detection, from 0 to 1 [default: set by the model]
    #[arg(long, value_name = "SCORE", allow_negative_numbers = true)]
    pub threshold: Option<f32>,
}

impl Inference {
    pub fn model_options(&self) -> ModelOptions {
        let mut options = self.parts.of(&self.model);
        options.device = self.device;
        options.precision = self.precision;
        options.threads = self.threads as usize;
        options.cuda_graphs = self.cuda_graphs;
        options
    }

    pub fn count_options(&self) -> CountOptions {
        let mut options = CountOptions::default();
        options.steps = self.steps;
        options.sampler = self.sampler;
        options.seed = self.seed;
        options.threshold = self.threshold;
        options
    }

    /// As [`Subject::apply`], for these flags alone.
    pub fn apply(&self, counter: &gst::Element) {
        set_options(counter, &self.model_options(), &self.count_options());
    }
}

#[derive(Args)]
pub struct ModelFiles {
    /// A local copy of the backbone: its file or folder [default: download it once]
    #[arg(long, value_name = "PATH")]
    pub backbone: Option<String>,
    /// A local copy of the VAE, for the paper's model [default: download it once]
    #[arg(long, value_name = "FOLDER")]
    pub vae: Option<String>,
    /// Use a checkpoint's exponential moving average of the weights
    #[arg(long)]
    pub ema: bool,
    /// Resample RADIO's position embeddings as its code did before July 2025
    #[arg(long)]
    pub align_corners: bool,
}

impl ModelFiles {
    pub fn of(&self, model: &str) -> ModelOptions {
        let mut options = ModelOptions::default();
        options.model = model.into();
        options.backbone = self.backbone.as_ref().map(Into::into);
        options.vae = self.vae.as_ref().map(Into::into);
        options.ema = self.ema;
        options.align_corners = self.align_corners;
        options
    }
}
