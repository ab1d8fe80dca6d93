//! Which model to load, and how to run it.

use std::{fmt, path::PathBuf, str::FromStr};

use super::DEFAULT_MODEL;
use crate::{Device, Error, Result};

/// Which model to load, and where to run it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelOptions {
    /// [`DEFAULT_MODEL`], or the path of a weights file or of a CoDi or URM checkpoint.
    pub model: String,
    /// The backbone's file, or its folder. By default it is the copy in the model's file, or else comes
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
    /// The precision of the matrix multiplications.
    pub precision: Precision,
    /// The most cores that one count uses; 0 for all that the process may use.
    pub threads: usize,
    /// On a GPU, the most counts that go through the backbone together, up to
    /// [`ModelOptions::MAX_BATCH_SIZE`]. No count waits for a batch to fill.
    pub batch_size: usize,
    /// On a GPU, runs each count as one CUDA graph. It needs a `batch_size` of 1.
    pub cuda_graphs: bool,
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
            precision: Precision::Auto,
            threads: 0,
            batch_size: 1,
            cuda_graphs: false,
        }
    }
}

impl ModelOptions {
    /// The largest `batch_size`.
    pub const MAX_BATCH_SIZE: usize = 64;

    pub(crate) fn check(&self) -> Result<()> {
        let refuse = |cause: &str| Err(Error::invalid("batch size", self.batch_size, cause));
        if !(1..=Self::MAX_BATCH_SIZE).contains(&self.batch_size) {
            return refuse(&format!("it must be from 1 to {}", Self::MAX_BATCH_SIZE));
        }
        if self.cuda_graphs && self.batch_size > 1 {
            return refuse("a graph holds one stream's count, so cuda-graphs needs 1");
        }
        Ok(())
    }
}

/// The precision of the matrix multiplications. It parses from and prints as `auto`, `full` or
/// `half`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// 8-bit integers for codi-small's backbone on the CPU, TF32 on a GPU that has it, and else full.
    #[default]
    Auto,
    /// 32-bit floats.
    Full,
    /// 16 bits: floats on a GPU, and integers on a CPU that multiplies those faster.
    Half,
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match crate::text::normalised(text).as_str() {
            "auto" => Ok(Self::Auto),
            "full" => Ok(Self::Full),
            "half" => Ok(Self::Half),
            _ => Err(Error::invalid("precision", text, "expected auto, full or half")),
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Full => "full",
            Self::Half => "half",
        })
    }
}
