//! The networks and their files.

mod backbone_file;
mod head_file;
#[cfg(test)]
mod paper_tests;
#[cfg(test)]
mod parity_tests;
mod sampler;
mod similarity;
mod small;
mod unet;
mod vit;

use std::{fmt, path::PathBuf, sync::Arc};

pub(crate) use head_file::CanvasRule;
pub(crate) use sampler::{MAX_STEPS, Sampling};
pub(crate) use small::{Prototypes, Small};

use crate::{Device, Result, kernels::Backend};

/// The name of the bundled model.
pub const DEFAULT_MODEL: &str = "codi-small";

/// Which model to load, and where to run it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelOptions {
    /// [`DEFAULT_MODEL`], or the path of a weights file.
    pub model: String,
    /// The backbone's `model.safetensors`, or its folder. By default it comes from the Hugging
    /// Face cache, and is downloaded to there if need be.
    pub backbone: Option<PathBuf>,
    /// The device that does the work.
    pub device: Device,
}

impl Default for ModelOptions {
    fn default() -> Self {
        Self { model: DEFAULT_MODEL.into(), backbone: None, device: Device::Auto }
    }
}

/// A loaded model. Clones share its weights, and any number of threads may use it at once.
#[derive(Clone)]
pub struct Model {
    pub(crate) network: Arc<Small>,
    device: Device,
}

impl Model {
    /// Loads and checks the weights. A download shows its progress on standard error.
    pub fn load(options: &ModelOptions) -> Result<Self> {
        let (device, handle) = options.device.open()?;
        let network = Small::load(options, &handle, Backend::best_for(&handle))?;
        Ok(Self { network: Arc::new(network), device })
    }

    /// The device in use, which is never [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.device
    }

    /// Runs the backbone alone on a blank square of so many patches a side, for the benchmark.
    #[doc(hidden)]
    pub fn run_backbone(&self, patches: usize) -> Result<()> {
        Ok(self.network.run_backbone(patches)?)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Model").field("device", &self.device).finish_non_exhaustive()
    }
}
