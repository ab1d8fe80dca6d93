//! The command line.

use std::{ffi::OsString, path::PathBuf};

use clap::{Args, Parser, value_parser};
use codi::{CountOptions, Device, ExemplarMode, ModelOptions};

/// Counts objects of any kind in images, videos and streams
#[derive(Parser)]
#[command(name = "codi", version)]
pub enum Command {
    /// Count what looks like the exemplars, in each input
    Count(Box<Count>),
    /// Save one frame, to draw boxes on and to use as --exemplar-image
    Snapshot(Snapshot),
}

#[derive(Args)]
pub struct Count {
    /// Images, videos and URIs
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<OsString>,
    /// 1 to 16 boxes round examples of what to count, in pixels: "x,y,w,h;x,y,w,h"
    #[arg(long, value_name = "BOXES", allow_hyphen_values = true)]
    pub exemplars: String,
    /// The picture that the boxes were drawn on [default: each input's first frame]
    #[arg(long, value_name = "FILE")]
    pub exemplar_image: Option<String>,
    /// pinned: learn the exemplars once; every-frame: take what the boxes hold in each frame
    #[arg(long, value_name = "MODE", default_value = "pinned")]
    pub exemplar_mode: ExemplarMode,
    /// Print one JSON object for each counted frame
    #[arg(long)]
    pub json: bool,
    /// Save an annotated copy to this file, or one of each input in this folder
    #[arg(long, short, value_name = "PATH")]
    pub output: Option<PathBuf>,
    /// codi-small, or the path of a weights file
    #[arg(long, default_value = codi::DEFAULT_MODEL)]
    pub model: String,
    /// A folder with the backbone's model.safetensors [default: download it once]
    #[arg(long, value_name = "FOLDER")]
    pub backbone: Option<String>,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: Device,
    /// Denoising steps [default: the model's own]
    #[arg(long, value_name = "N")]
    pub steps: Option<u32>,
    /// Seeds the noise, when there is more than one step
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// The lowest score that counts, from 0 to 1 [default: the model's own]
    #[arg(long, value_name = "SCORE", allow_negative_numbers = true)]
    pub threshold: Option<f32>,
    /// Count every Nth frame of a video
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub inference_interval: u32,
    /// Count at most once in this many nanoseconds of video
    #[arg(long, value_name = "NANOSECONDS", default_value_t = 0)]
    pub inference_period: u64,
    /// The name in results [default: the input]
    #[arg(long, value_name = "NAME")]
    pub source_id: Option<String>,
}

impl Count {
    pub fn model_options(&self) -> ModelOptions {
        let mut options = ModelOptions::default();
        options.model = self.model.clone();
        options.backbone = self.backbone.as_ref().map(Into::into);
        options.device = self.device;
        options
    }

    pub fn count_options(&self) -> CountOptions {
        let mut options = CountOptions::default();
        options.exemplar_mode = self.exemplar_mode;
        options.steps = self.steps;
        options.seed = self.seed;
        options.threshold = self.threshold;
        options
    }
}

#[derive(Args)]
pub struct Snapshot {
    /// An image, a video or a URI
    pub input: OsString,
    /// The picture to write: .png, .jpg, .webp, .tiff or .bmp
    pub file: PathBuf,
    /// Which frame, counted from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub frame: u64,
}
