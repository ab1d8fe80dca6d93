//! The networks and their files.

mod batch;
mod cores;
mod graph;
mod info;
mod loaded;
mod neighbours;
mod network;
mod options;
mod paper;
mod resnet;
mod sampler;
mod signature;
mod small;
mod unet;
mod urm;
mod vae;
mod vit;

use std::{
    fmt,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use info::{ModelInfo, Part};
use network::Prototypes;
pub(crate) use network::{
    Canvas, CanvasRule, ExemplarUse, Features, FittedLimits, Network, PeakRule, Recipe,
};
pub use options::{ModelOptions, Precision};
pub use sampler::Sampler;
pub(crate) use sampler::{MAX_STEPS, Sampling};

pub(crate) use loaded::Learnt;
use loaded::Loaded;

use crate::{
    Device, Error, Result,
    files::{Header, HubFile, TorchFile},
    kernels::Backend,
};

/// The name of the bundled model.
pub const DEFAULT_MODEL: &str = "codi-small";

/// A model's own file, opened and checked.
enum Source {
    Small(Box<small::HeadFile>),
    Paper(Box<paper::Files>),
    Urm(Box<urm::File>),
}

impl Source {
    fn open(options: &ModelOptions) -> Result<Self> {
        if let Some(backbone) = &options.backbone {
            backbone.metadata().map_err(|error| Error::weights(backbone, error))?;
        }
        let source = Self::of_any_kind(options)?;
        let (is_paper, is_urm) = (matches!(source, Self::Paper(_)), matches!(source, Self::Urm(_)));
        let idle = [
            ("`vae` is for the paper's model only", options.vae.is_some() && !is_paper),
            ("`ema` is for the paper's model only", options.ema && !is_paper),
            ("`align-corners` is for the paper's model only", options.align_corners && !is_paper),
            (
                "URM has its backbone in it: leave `backbone` out",
                options.backbone.is_some() && is_urm,
            ),
        ];
        match idle.iter().find(|(_, is_set)| *is_set) {
            Some((cause, _)) => Err(Error::invalid("model", &options.model, cause)),
            None => Ok(source),
        }
    }

    fn of_any_kind(options: &ModelOptions) -> Result<Self> {
        let path = Path::new(&options.model);
        if !small::is_bundled(&options.model) {
            if TorchFile::is_at(path) {
                return Ok(match urm::File::of_checkpoint(path) {
                    Some(file) => Self::Urm(file.into()),
                    None => Self::Paper(paper::Files::of_checkpoint(options)?.into()),
                });
            }
            if let Ok(header) = Header::read(path) {
                let is = |format| signature::Signature::names(header.description(), format);
                if is(paper::FORMAT) {
                    return Ok(Self::Paper(paper::Files::of_converted(header, options)?.into()));
                } else if is(urm::FORMAT) {
                    return Ok(Self::Urm(urm::File::of_converted(header)?.into()));
                }
            }
        }
        Ok(Self::Small(small::HeadFile::read(&options.model)?.into()))
    }
}

/// A loaded model. Clones share its weights, and any number of threads may use it at once: their
/// counts take turns, in the order in which they came.
#[derive(Clone)]
pub struct Model {
    pub(crate) loaded: Arc<Loaded>,
    threads: usize,
}

impl Model {
    /// Loads and checks the weights, or shares them if the process already has them with the same
    /// options. [`observe_downloads`](crate::observe_downloads) reports any download.
    pub fn load(options: &ModelOptions) -> Result<Self> {
        Ok(Self { loaded: Loaded::shared(options)?, threads: options.threads })
    }

    /// Describes a model without loading or downloading it.
    pub fn info(options: &ModelOptions) -> Result<ModelInfo> {
        Ok(match Source::open(options)? {
            Source::Small(file) => small::info(&file, options),
            Source::Paper(files) => files.info(),
            Source::Urm(file) => file.check().map(|()| file.info())?,
        })
    }

    /// Downloads and checks what the model needs, so that it then loads with no network. Returns
    /// each such file in the cache, after the option that would name a copy: `backbone` or `vae`.
    pub fn fetch(options: &ModelOptions) -> Result<Vec<(&'static str, PathBuf)>> {
        let downloads = match Source::open(options)? {
            Source::Small(file) => {
                small::Small::load(&file, options, &candle_core::Device::Cpu, Backend::PLAIN)?;
                small::downloads(options)
            }
            Source::Paper(mut files) => {
                let downloads = files.downloads();
                files.check()?;
                downloads
            }
            Source::Urm(file) => file.check().map(|()| Vec::new())?,
        };
        downloads.into_iter().map(|file: HubFile| Ok((file.setting, file.find(None)?))).collect()
    }

    /// Writes a checkpoint as one safetensors file that needs no other, without the tensors that
    /// are never used.
    pub fn convert(options: &ModelOptions, out: impl Write) -> Result<()> {
        match Source::open(options)? {
            Source::Paper(files) => files.convert(out),
            Source::Urm(file) => file.convert(out),
            Source::Small(_) => Err(Error::invalid(
                "model",
                &options.model,
                "only the paper's checkpoints and URM's need converting",
            )),
        }
    }

    /// The device in use, which is never [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.loaded.device
    }

    /// The numbers that its products take: `f32`, `i16` or `f16`.
    pub fn arithmetic(&self) -> &'static str {
        self.loaded.backend.arithmetic()
    }

    /// Waits for a turn, and runs `work` on the model's threads.
    pub(crate) fn in_turn<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.loaded.cores.run(self.threads, work).map_err(|error| error.on(self.device()))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Model").field("device", &self.device()).finish_non_exhaustive()
    }
}
