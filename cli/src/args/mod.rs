//! The commands and their flags.

mod counting;
mod overlay;

use std::{
    ffi::{OsStr, OsString},
    net::SocketAddr,
    path::PathBuf,
};

use clap::{Args, Parser, Subcommand, value_parser};
use codi::{Device, ModelOptions};

pub use counting::{Inference, Subject};
use counting::{ModelFiles, Schedule};
pub use overlay::Overlay;

use crate::{input::Input, shard::Shard, time};

/// Counts objects of any kind in images, videos and streams
#[derive(Parser)]
#[command(name = "codi", version)]
pub enum Command {
    /// Count what looks like the exemplars, in each input
    Count(Box<Count>),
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
    /// Say what this machine lacks, and how to get it
    Doctor(Doctor),
    /// Print a script that completes this command in a shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print the manual page, for `man -l -`
    Man,
}

#[derive(Args)]
#[command(mut_arg("show", |flag| flag.requires("output")))]
#[command(mut_arg("hide", |flag| flag.requires("output")))]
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
    /// Write a row for each counted frame
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Save a plot of a video's count over time: .png, .svg, .jpg, .webp, .tiff or .bmp
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    /// When the first frame was filmed, such as "2026-05-04 09:30"; local unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = time::moment)]
    pub start_time: Option<time::Moment>,
    #[command(flatten)]
    pub overlay: Overlay,
    #[command(flatten)]
    pub schedule: Schedule,
    /// The name in results [default: the input]
    #[arg(long, value_name = "NAME")]
    pub source_id: Option<String>,
    #[command(flatten)]
    pub trust: Trust,
    #[command(flatten)]
    pub inference: Inference,
}

#[derive(Args)]
pub struct Bench {
    /// An image or a video. Its first frames are decoded beforehand, and counted in a loop
    pub input: OsString,
    #[command(flatten)]
    pub subject: Subject,
    /// The counts that each stream makes after its first
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub counts: u32,
    /// Streams that count at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=256))]
    pub streams: u32,
    /// On a GPU, the maximum number of streams in one batch of the backbone
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub batch_size: u32,
    /// Print the figures as one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub inference: Inference,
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
    pub trust: Trust,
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
    /// In place of the list's mqtt-client-id; {source} stands for a camera's name
    #[arg(long, value_name = "ID")]
    pub mqtt_client_id: Option<String>,
    /// The client certificate for the broker, in place of the list's mqtt-cert-file
    #[arg(long, value_name = "FILE")]
    pub mqtt_cert_file: Option<String>,
    /// Its private key, in place of the list's mqtt-key-file
    #[arg(long, value_name = "FILE")]
    pub mqtt_key_file: Option<String>,
    /// Count only part I of N of the cameras; I is from 0
    #[arg(long, value_name = "I/N", default_value_t = Shard::ALL)]
    pub shard: Shard,
    /// The SQLite file of past counts [default: one for this list in ~/.local/state/codi]
    #[arg(long, value_name = "FILE")]
    pub history: Option<PathBuf>,
    /// Keep no past counts
    #[arg(long, conflicts_with = "history")]
    pub no_history: bool,
    /// Check the list and its scene files, print the names of this shard's cameras, and exit
    #[arg(long)]
    pub check: bool,
    #[command(flatten)]
    pub overlay: Overlay,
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
    #[command(flatten)]
    pub trust: Trust,
}

#[derive(Args)]
pub struct Trust {
    /// For rtsps and https: the camera's certificate or its authority's, in PEM [default: the
    /// system's authorities]
    #[arg(long, value_name = "FILE")]
    tls_ca_file: Option<PathBuf>,
}

impl Trust {
    pub fn input(&self, argument: &OsStr) -> Input {
        Input::new(argument).trusting(self.tls_ca_file.as_deref())
    }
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
    /// Write a report with plots and every image, the worst first
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    #[command(flatten)]
    pub inference: Inference,
}

fn trimmed<T: std::str::FromStr>(text: &str) -> Result<T, T::Err> {
    text.trim().parse()
}

fn shots(text: &str) -> Result<usize, String> {
    let max = codi::Boxes::MAX;
    trimmed(text).ok().filter(|&shots| shots <= max).ok_or(format!("it must be from 0 to {max}"))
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
    /// Write a CoDi or URM checkpoint as one safetensors file, without the unused tensors
    Convert {
        /// The .pt file, with CoDi's config.yaml beside it
        checkpoint: String,
        /// The .safetensors file to write
        output: PathBuf,
        #[command(flatten)]
        parts: ModelFiles,
    },
}

#[derive(Args)]
pub struct Named {
    /// codi-small, or the path of a weights file or of a CoDi or URM checkpoint
    #[arg(default_value = codi::DEFAULT_MODEL)]
    model: String,
    /// The same as MODEL
    #[arg(long = "model", value_name = "MODEL", conflicts_with = "model")]
    flag: Option<String>,
    #[command(flatten)]
    parts: ModelFiles,
}

impl Named {
    pub fn options(&self) -> ModelOptions {
        self.parts.of(self.flag.as_ref().unwrap_or(&self.model))
    }
}

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    model: Named,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: Device,
}

impl Doctor {
    pub fn options(&self) -> ModelOptions {
        let mut options = self.model.options();
        options.device = self.device;
        options
    }
}
