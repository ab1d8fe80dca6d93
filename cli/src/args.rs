//! The command line.

use std::{
    ffi::OsString,
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{Args, Parser, Subcommand, value_parser};
use codi::{CountOptions, Device, ExemplarMode, ModelOptions, Precision, Sampler, Scene};

use crate::serve::Shard;

/// Counts objects of any kind in images, videos and streams
#[derive(Parser)]
#[command(name = "codi", version)]
pub enum Command {
    /// Count what looks like the exemplars, in each input
    Count(Count),
    /// Draw exemplars and zones in a browser, and save them as a scene file
    Pick(Pick),
    /// Count a list of cameras, publish the results and show them on a status page
    Serve(Serve),
    /// Save one frame, to draw boxes on and to use as --exemplar-image
    Snapshot(Snapshot),
    /// Score a model on labelled sets
    Eval(Eval),
    /// Time the counts of a picture or a video
    Bench(Bench),
    /// Describe, download or convert a model
    #[command(subcommand)]
    Model(Model),
}

#[derive(Args)]
pub struct Count {
    /// Images, videos and URIs
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<OsString>,
    #[command(flatten)]
    pub subject: Subject,
    /// Print one JSON object for each counted frame
    #[arg(long)]
    pub json: bool,
    /// Save an annotated copy to this file, or one of each input in this folder
    #[arg(long, short, value_name = "PATH")]
    pub output: Option<PathBuf>,
    /// Count every Nth frame of a video
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub inference_interval: u32,
    /// Count at most once in this many nanoseconds of video
    #[arg(long, value_name = "NANOSECONDS", default_value_t = 0)]
    pub inference_period: u64,
    /// blocking: count every due frame; live: count the newest; auto: live if the source is
    #[arg(long, default_value = "auto", value_parser = ["auto", "blocking", "live"], ignore_case = true)]
    pub mode: String,
    /// A live result older than this is unknown [default: 10 s after the next is due]
    #[arg(long, value_name = "NANOSECONDS", default_value_t = 0, hide_default_value = true)]
    pub max_age: u64,
    /// The name in results [default: the input]
    #[arg(long, value_name = "NAME")]
    pub source_id: Option<String>,
    #[command(flatten)]
    pub inference: Inference,
}

/// What to count, and how to follow it from frame to frame.
#[derive(Args)]
pub struct Subject {
    /// Up to 16 boxes round examples of what to count, in pixels: "x,y,w,h;x,y,w,h"
    /// [default: count the most numerous kind]
    #[arg(long, value_name = "BOXES", allow_hyphen_values = true)]
    pub exemplars: Option<String>,
    /// Up to 16 boxes, on the same picture, round things that are not to be counted
    #[arg(long, value_name = "BOXES", allow_hyphen_values = true)]
    pub negative_exemplars: Option<String>,
    /// The picture that the boxes were drawn on [default: each input's first frame]
    #[arg(long, value_name = "FILE")]
    pub exemplar_image: Option<String>,
    /// A TOML file of classes and zones, in place of --exemplars
    #[arg(long, value_name = "FILE", conflicts_with_all = ["exemplars", "negative_exemplars", "exemplar_image"])]
    pub scene_file: Option<String>,
    /// pinned: learn the exemplars once; every-frame: take what the boxes hold in each frame
    #[arg(long, value_name = "MODE", default_value = "pinned")]
    pub exemplar_mode: ExemplarMode,
    /// Count each frame of a video whole, not only what has changed
    #[arg(long)]
    pub no_reuse: bool,
    /// Count the whole frame again after this many nanoseconds of video
    #[arg(long, value_name = "NANOSECONDS", default_value_t = CountOptions::default().refresh_period.as_nanos() as u64)]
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
            ),
        }
    }

    pub fn count_options(&self, inference: &Inference) -> CountOptions {
        let mut options = inference.count_options();
        options.exemplar_mode = self.exemplar_mode;
        options.reuse = !self.no_reuse;
        options.refresh_period = Duration::from_nanos(self.refresh_period);
        options
    }
}

#[derive(Args)]
pub struct Bench {
    /// An image or a video. Its first frames are decoded beforehand, and counted over and over
    pub input: OsString,
    #[command(flatten)]
    pub subject: Subject,
    /// The counts that each stream makes after its first
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub counts: u32,
    /// Streams that count at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=256))]
    pub streams: u32,
    /// Print the figures as one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub inference: Inference,
}

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct Inference {
    /// codi-small, or the path of a weights file or of a CoDi checkpoint
    #[arg(long, default_value = codi::DEFAULT_MODEL)]
    pub model: String,
    #[command(flatten)]
    pub parts: Parts,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: Device,
    /// auto, full (32 bits) or half (16 bits)
    #[arg(long, default_value = "auto")]
    pub precision: Precision,
    /// The most cores that a count uses; 0 is all
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub threads: u32,
    /// On a GPU, the most streams whose frames go through the backbone together
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub batch_size: u32,
    /// On a GPU, launch the denoising steps as one recorded graph
    #[arg(long)]
    pub cuda_graphs: bool,
    /// Denoising steps [default: the model's own]
    #[arg(long, value_name = "N")]
    pub steps: Option<u32>,
    /// ddpm or ddim
    #[arg(long, default_value = "ddpm")]
    pub sampler: Sampler,
    /// Seeds the noise, when there is more than one step
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// The lowest score that counts, from 0 to 1 [default: the model's own]
    #[arg(long, value_name = "SCORE", allow_negative_numbers = true)]
    pub threshold: Option<f32>,
}

impl Inference {
    pub fn model_options(&self) -> ModelOptions {
        let mut options = self.parts.of(&self.model);
        options.device = self.device;
        options.precision = self.precision;
        options.threads = self.threads as usize;
        options.batch_size = self.batch_size as usize;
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
}

#[derive(Args)]
pub struct Parts {
    /// A local copy of the backbone: its file or folder [default: download it once]
    #[arg(long, value_name = "PATH")]
    pub backbone: Option<String>,
    /// A local copy of the VAE, for the paper's model [default: download it once]
    #[arg(long, value_name = "FOLDER")]
    pub vae: Option<String>,
    /// Take a checkpoint's moving average of the weights, not the raw ones
    #[arg(long)]
    pub ema: bool,
    /// Resample RADIO's positions as its code did before July 2025
    #[arg(long)]
    pub align_corners: bool,
}

impl Parts {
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

#[derive(Args)]
pub struct Pick {
    /// An image, a video or a URI
    pub input: OsString,
    /// The scene to make, or to open again
    #[arg(long, value_name = "FILE", default_value = "scene.toml")]
    pub scene_file: String,
    /// The page's port on loopback [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    pub port: u16,
    #[command(flatten)]
    pub inference: Inference,
}

#[derive(Args)]
pub struct Serve {
    /// The camera list, in TOML; it is read again on SIGHUP
    #[arg(value_name = "CAMERAS")]
    pub cameras: PathBuf,
    /// Where to serve the status page and /health: HOST:PORT, or a PORT on loopback
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080", value_parser = gstcodi::socket_address)]
    pub listen: SocketAddr,
    /// Where to serve /metrics, in place of the list's metrics-address
    #[arg(long, value_name = "ADDRESS", value_parser = gstcodi::socket_address)]
    pub metrics_address: Option<SocketAddr>,
    /// Count only part I of N of the cameras; I is from 0
    #[arg(long, value_name = "I/N", default_value_t = Shard::ALL)]
    pub shard: Shard,
    /// Check the list and its scene files, print the names of this shard's cameras, and exit
    #[arg(long)]
    pub check: bool,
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

#[derive(Args)]
pub struct Eval {
    /// Folders of FSC147, FSCD-LVIS, MCAC or COCO-format sets, or COCO annotation files
    #[arg(required = true, value_name = "SET")]
    pub sets: Vec<PathBuf>,
    /// The splits to score, such as val,test [default: val and test, where a set has them]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = trimmed::<String>)]
    pub split: Vec<String>,
    /// How many exemplars to give, such as 3,1; 0 is reference-less [default: 3, or 0 for a
    /// model that takes none]
    #[arg(long, value_name = "COUNTS", value_delimiter = ',', value_parser = shots)]
    pub shots: Vec<usize>,
    /// Repeat with this many seeds, from --seed up
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..=1000))]
    pub seeds: u64,
    /// Move each side of each exemplar at random, by up to this share of the box, from 0 to 0.4
    #[arg(long, value_name = "SHARE", default_value_t = 0.0, value_parser = noise, allow_negative_numbers = true)]
    pub noise: f64,
    /// Score every Nth image
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub every: u32,
    /// Write one row for each image
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Write a report with plots and the worst images
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    #[command(flatten)]
    pub inference: Inference,
}

fn trimmed<T: std::str::FromStr>(text: &str) -> Result<T, T::Err> {
    text.trim().parse()
}

fn shots(text: &str) -> Result<usize, String> {
    let most = codi::Boxes::MAX;
    trimmed(text).ok().filter(|&shots| shots <= most).ok_or(format!("it must be from 0 to {most}"))
}

fn noise(text: &str) -> Result<f64, &'static str> {
    trimmed(text)
        .ok()
        .filter(|share| (0.0..=0.4).contains(share))
        .ok_or("it must be from 0 to 0.4, such as 0.05")
}

#[derive(Subcommand)]
pub enum Model {
    /// Describe a model and its licence terms
    Info(Named),
    /// Download what a model needs, so that it then works offline
    Fetch {
        #[command(flatten)]
        model: Named,
        /// Also copy it into this folder, to take to another machine
        #[arg(long, short, value_name = "FOLDER")]
        output: Option<PathBuf>,
    },
    /// Write a CoDi checkpoint as one safetensors file, without the unused tensors
    Convert {
        /// The .pt file, with config.yaml beside it
        checkpoint: String,
        /// The .safetensors file to write
        output: PathBuf,
        #[command(flatten)]
        parts: Parts,
    },
}

#[derive(Args)]
pub struct Named {
    /// codi-small, or the path of a weights file or of a CoDi checkpoint
    #[arg(default_value = codi::DEFAULT_MODEL)]
    model: String,
    /// The same as MODEL
    #[arg(long = "model", value_name = "MODEL", conflicts_with = "model")]
    flag: Option<String>,
    #[command(flatten)]
    parts: Parts,
}

impl Named {
    pub fn options(&self) -> ModelOptions {
        self.parts.of(self.flag.as_ref().unwrap_or(&self.model))
    }
}
