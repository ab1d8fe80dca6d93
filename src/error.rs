//! What can go wrong.

use std::path::PathBuf;

/// The result of everything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message names the value at fault and the cause, and is fit to show to a user.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages are the documentation")]
pub enum Error {
    #[error("invalid {name} {value:?}: {cause}")]
    #[non_exhaustive]
    Invalid { name: &'static str, value: String, cause: String },
    #[error("cannot read the picture {path:?}: {cause}")]
    #[non_exhaustive]
    Picture { path: PathBuf, cause: String },
    #[error("cannot load the weights {path:?}: {cause}")]
    #[non_exhaustive]
    Weights { path: PathBuf, cause: String },
    #[error(
        "the {setting} is not on this machine, and downloading {url} failed: {cause}. Connect once, or \
         run `codi model fetch --output FOLDER` elsewhere and name the copy in the `{setting}` setting"
    )]
    #[non_exhaustive]
    Download { setting: &'static str, url: String, cause: String },
    #[error("cannot use the scene file {path:?}: {}{cause}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
    Scene { path: PathBuf, line: Option<usize>, cause: String },
    #[error("the count was interrupted")]
    Interrupted,
    #[error("cannot write the model: {cause}")]
    #[non_exhaustive]
    Write { cause: String },
    #[error("cannot use the device \"{device}\": {cause}")]
    #[non_exhaustive]
    Device { device: crate::Device, cause: String },
    #[error(
        "the device \"{device}\" is out of memory. Close other programs that use it, or try a smaller \
         batch-size, precision=half or device=cpu"
    )]
    #[non_exhaustive]
    OutOfMemory { device: crate::Device },
    #[error("the model failed: {cause}")]
    #[non_exhaustive]
    Inference { cause: String },
}

impl Error {
    pub(crate) fn weights(path: impl Into<PathBuf>, cause: impl ToString) -> Self {
        Self::Weights { path: path.into(), cause: cause.to_string() }
    }

    /// Blames the device, and not the weights, for what the driver reports. candle gives only the driver's text.
    pub(crate) fn on(self, device: crate::Device) -> Self {
        let (Self::Inference { cause } | Self::Weights { cause, .. } | Self::Device { cause, .. }) =
            &self
        else {
            return self;
        };
        let has = |codes: [&str; 2]| codes.iter().any(|code| cause.contains(code));
        if has(["CUDA_ERROR_OUT_OF_MEMORY", "CUBLAS_STATUS_ALLOC_FAILED"]) {
            Self::OutOfMemory { device }
        } else if has(["CUDA_ERROR_", "CUBLAS_STATUS_"]) {
            Self::Device { device, cause: cause.clone() }
        } else {
            self
        }
    }

    /// Says that the boxes which this refuses were meant as negative exemplars.
    pub(crate) fn of_negatives(self) -> Self {
        match self {
            Self::Invalid { value, cause, .. } => Self::invalid("negative exemplars", value, cause),
            other => other,
        }
    }

    pub(crate) fn invalid(name: &'static str, value: impl ToString, cause: impl ToString) -> Self {
        const SHOWN: usize = 80;
        let mut value = value.to_string();
        if let Some((end, _)) = value.char_indices().nth(SHOWN) {
            value.replace_range(end.., "…");
        }
        Self::Invalid { name, value, cause: cause.to_string() }
    }
}

/// For this crate's own use: candle is no part of the public interface.
#[doc(hidden)]
impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::Inference { cause: without_backtrace(error) }
    }
}

/// With `RUST_BACKTRACE` set, candle prints one in every message.
pub(crate) fn without_backtrace(error: candle_core::Error) -> String {
    match error {
        candle_core::Error::WithBacktrace { inner, .. } => without_backtrace(*inner),
        error => error.to_string(),
    }
}
