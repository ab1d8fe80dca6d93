//! Runs the models: devices, threads, batches, CUDA graphs, and the cache of loaded models.

mod batch;
mod cache;
mod cores;
#[cfg(feature = "cuda")]
mod gpu;
#[cfg(feature = "cuda")]
mod graph;
mod inference;
mod outputs;
mod processor;
mod spaces;

use std::{fmt, io::Write, path::PathBuf};

pub(crate) use inference::{Scorers, encode_exemplars};
#[cfg(all(test, feature = "cuda"))]
pub(crate) use processor::Processor;

use crate::{
    Device, Result,
    models::{ModelInfo, ModelOptions, ModelSpec, Network, Source},
};

/// A loaded model. Clones share its weights, and any number of threads may use it at once: their
/// counts take turns, in the order in which they came.
#[derive(Clone)]
pub struct Model {
    loaded: cache::Shared,
    threads: usize,
    fallback_reason: Option<String>,
}

impl Model {
    /// Loads and checks the weights. If the process already has them with the same options, it
    /// shares them and reads no file. [`observe_downloads`](crate::observe_downloads) reports any
    /// download.
    pub fn load(options: &ModelOptions) -> Result<Self> {
        options.check()?;
        let (processor, fallback_reason) = processor::Processor::open(options.device)?;
        let loaded = cache::load(options, processor)?;
        Ok(Self { loaded, threads: options.threads, fallback_reason })
    }

    /// Describes a model without loading or downloading it.
    pub fn info(options: &ModelOptions) -> Result<ModelInfo> {
        cache::info(options).map_or_else(|| Source::open(options)?.info(), Ok)
    }

    /// Downloads and checks what the model needs, so that it then loads with no network. Returns
    /// each such file in the cache, after the option that would name a copy: `backbone` or `vae`.
    pub fn fetch(options: &ModelOptions) -> Result<Vec<(&'static str, PathBuf)>> {
        let mut source = Source::open(options)?;
        let files = source.hub_files();
        source.check()?;
        files.iter().map(|file| Ok((file.setting, file.find(None)?))).collect()
    }

    /// Writes a checkpoint as one safetensors file that needs no other, without the tensors that
    /// are never used.
    pub fn convert(options: &ModelOptions, out: impl Write) -> Result<()> {
        Source::open(options)?.convert(options, out)
    }

    /// The device in use, which is never [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.loaded.processor.device
    }

    /// Why [`Device::Auto`] took the CPU, in a build with CUDA.
    pub fn fallback_reason(&self) -> Option<&str> {
        self.fallback_reason.as_deref()
    }

    /// The precision of its matrix multiplications: `f32`, `tf32`, `f16`, `i16` or `i8`.
    pub fn arithmetic(&self) -> &'static str {
        self.loaded.backend.arithmetic()
    }

    pub(crate) fn description(&self) -> &ModelInfo {
        &self.loaded.info
    }

    pub(crate) fn spec(&self) -> &ModelSpec {
        &self.loaded.info.spec
    }

    /// For the work on the host. Tensors are made only through the methods of `inference`.
    pub(crate) fn network(&self) -> &dyn Network {
        self.loaded.network.as_ref()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Model").field("device", &self.device()).finish_non_exhaustive()
    }
}
