//! The networks and their files.

mod info;
mod network;
mod paper;
mod sampler;
mod signature;
mod small;
mod unet;
mod vae;
mod vit;

use std::{
    fmt,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use info::{ModelInfo, Part};
pub(crate) use network::{CanvasRule, FittedLimits, Network, PeakRule, Prototypes, Recipe};
pub use sampler::Sampler;
pub(crate) use sampler::{MAX_STEPS, Sampling};

use crate::{
    CountOptions, Device, Error, Result, Scene,
    files::{Header, HubFile, TorchFile},
    kernels::Backend,
};

/// The name of the bundled model.
pub const DEFAULT_MODEL: &str = "codi-small";

/// Which model to load, and where to run it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelOptions {
    /// [`DEFAULT_MODEL`], or the path of a weights file or of a CoDi checkpoint.
    pub model: String,
    /// The backbone's file, or its folder. By default it is the model's own copy, or else comes
    /// from the Hugging Face cache, and is downloaded to there if need be.
    pub backbone: Option<PathBuf>,
    /// The folder of the VAE, for the paper's model. By default, as for `backbone`.
    pub vae: Option<PathBuf>,
    /// Takes a checkpoint's moving average of the weights. The authors' code takes the raw ones.
    pub ema: bool,
    /// Resamples RADIO's positions as its code did before July 2025.
    pub align_corners: bool,
    /// The device that does the work.
    pub device: Device,
}

impl Default for ModelOptions {
    fn default() -> Self {
        Self {
            model: DEFAULT_MODEL.into(),
            backbone: None,
            vae: None,
            ema: false,
            align_corners: false,
            device: Device::Auto,
        }
    }
}

/// A model's own file, opened and checked.
enum Source {
    Small(small::HeadFile),
    Paper(Box<paper::Files>),
}

impl Source {
    fn open(options: &ModelOptions) -> Result<Self> {
        let path = Path::new(&options.model);
        if let Some(backbone) = &options.backbone {
            backbone.metadata().map_err(|error| Error::weights(backbone, error))?;
        }
        if !small::is_bundled(&options.model) {
            if TorchFile::is_at(path) {
                return Ok(Self::Paper(paper::Files::of_checkpoint(options)?.into()));
            }
            if let Ok(header) = Header::read(path)
                && signature::Signature::names(header.description(), paper::FORMAT)
            {
                return Ok(Self::Paper(paper::Files::of_converted(header, options)?.into()));
            }
        }
        let file = small::HeadFile::read(&options.model)?;
        let idle = [
            ("vae", options.vae.is_some()),
            ("ema", options.ema),
            ("align-corners", options.align_corners),
        ];
        match idle.iter().find(|(_, is_set)| *is_set) {
            Some((name, _)) => Err(Error::invalid(
                "model",
                &options.model,
                format!("`{name}` is for the paper's model only"),
            )),
            None => Ok(Self::Small(file)),
        }
    }
}

/// A loaded model. Clones share its weights, and any number of threads may use it at once.
#[derive(Clone)]
pub struct Model {
    pub(crate) network: Arc<dyn Network>,
    device: Device,
}

impl Model {
    /// Loads and checks the weights. A download shows its progress on standard error.
    pub fn load(options: &ModelOptions) -> Result<Self> {
        let (device, handle) = options.device.open()?;
        let backend = Backend::best_for(&handle);
        let network: Arc<dyn Network> = match Source::open(options)? {
            Source::Small(file) => Arc::new(small::Small::load(&file, options, &handle, backend)?),
            Source::Paper(mut files) => Arc::new(files.load(&handle, backend)?),
        };
        Ok(Self { network, device })
    }

    /// Describes a model without loading or downloading it.
    pub fn info(options: &ModelOptions) -> Result<ModelInfo> {
        Ok(match Source::open(options)? {
            Source::Small(file) => small::info(&file, options),
            Source::Paper(files) => files.info(),
        })
    }

    /// Fails where loading the model and counting `scene` with it surely would, but with no
    /// download and in far less time.
    pub fn check(options: &ModelOptions, scene: &Scene, counting: &CountOptions) -> Result<()> {
        counting.check_for(&Self::info(options)?.recipe, scene.lacks_exemplars())
    }

    /// Downloads and checks what the model needs, so that it then loads with no network. Returns
    /// each such file in the cache, after the option that would name a copy: `backbone` or `vae`.
    pub fn fetch(options: &ModelOptions) -> Result<Vec<(&'static str, PathBuf)>> {
        let downloads = match Source::open(options)? {
            Source::Small(file) => {
                small::Small::load(&file, options, &candle_core::Device::Cpu, Backend::Plain)?;
                small::downloads(options)
            }
            Source::Paper(mut files) => {
                let downloads = files.downloads();
                files.check()?;
                downloads
            }
        };
        downloads.into_iter().map(|file: HubFile| Ok((file.setting, file.find(None)?))).collect()
    }

    /// Writes a checkpoint as one safetensors file that needs no other, without the tensors that
    /// are never used.
    pub fn convert(options: &ModelOptions, out: impl Write) -> Result<()> {
        match Source::open(options)? {
            Source::Paper(files) => files.convert(out),
            Source::Small(_) => Err(Error::invalid(
                "model",
                &options.model,
                "only the paper's checkpoints need converting",
            )),
        }
    }

    /// The device in use, which is never [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.device
    }

    /// Runs the part of a count that needs no exemplars on a blank square, for the benchmark.
    #[doc(hidden)]
    pub fn run_backbone(&self, side: u32) -> Result<()> {
        Ok(self
            .network
            .features(&image::Rgb32FImage::new(side, side))?
            .map
            .device()
            .synchronize()?)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Model").field("device", &self.device).finish_non_exhaustive()
    }
}
