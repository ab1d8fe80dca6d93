//! Finds, downloads and checks the backbone's weights.

use std::{
    fs,
    path::{Path, PathBuf},
};

use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use hf_hub::{
    HFClient, HFResult,
    progress::{DownloadEvent, ProgressEvent, ProgressHandler},
};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sha2::{Digest, Sha256};

use crate::{Error, Result};

const OWNER: &str = "facebook";
const NAME: &str = "dinov2-small";
const REVISION: &str = "ed25f3a31f01632728cabb09d1542f84ab7b0056";
const FILE: &str = "model.safetensors";
const BYTES: u64 = 88_249_960;
const SHA256: &str = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1";
const RETRIES: usize = 2;

/// Builds from `local`, a file or its folder, or else from the Hugging Face cache.
pub(super) fn load<T: Send>(
    local: Option<&Path>,
    device: &Device,
    build: impl FnOnce(VarBuilder) -> candle_core::Result<T> + Send,
) -> Result<T> {
    let path = match local {
        Some(folder) if folder.is_dir() => folder.join(FILE),
        Some(file) => file.to_owned(),
        None => {
            fetch().map_err(|error| Error::Download { url: url(), cause: root_cause(&error) })?
        }
    };
    // In the cache the name is a link, and it is the file behind it that has to go.
    let path = if local.is_none() { fs::canonicalize(&path).unwrap_or(path) } else { path };
    let refuse = |cause: String| {
        let remedy = match local {
            Some(_) => format!("the backbone is {}", url()),
            None => "delete it, and it will be downloaded again".into(),
        };
        Error::Weights { path: path.clone(), cause: format!("{cause}; {remedy}") }
    };

    let length = fs::metadata(&path).map_err(|error| refuse(error.to_string()))?.len();
    if length != BYTES {
        return Err(refuse(format!("it has {length} bytes instead of {BYTES}")));
    }
    let bytes = fs::read(&path).map_err(|error| refuse(error.to_string()))?;
    // The two take about as long, and nothing that was built is used unless the sum is right.
    let (digest, built) = rayon::join(
        || hex(&Sha256::digest(&bytes)),
        || VarBuilder::from_slice_safetensors(&bytes, DType::F32, device).and_then(build),
    );
    if digest != SHA256 {
        return Err(refuse(format!("it is damaged: its SHA-256 is {digest} instead of {SHA256}")));
    }
    Ok(built?)
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn url() -> String {
    format!("https://huggingface.co/{OWNER}/{NAME}/resolve/{REVISION}/{FILE}")
}

fn fetch() -> HFResult<PathBuf> {
    let repository =
        HFClient::builder().retry_max_attempts(RETRIES).build_sync()?.model(OWNER, NAME);
    let file = || repository.download_file().filename(FILE).revision(REVISION);
    file().local_files_only(true).send().or_else(|_| file().progress(Progress::new()).send())
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

struct Progress(ProgressBar);

impl Progress {
    fn new() -> Self {
        eprintln!("Downloading {OWNER}/{NAME} ({} MB), once", BYTES / 1_000_000);
        let style = ProgressStyle::with_template("{wide_bar} {decimal_bytes}, {eta} left");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
        Self(ProgressBar::new(BYTES).with_style(style).with_finish(ProgressFinish::AndClear))
    }
}

impl ProgressHandler for Progress {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.iter().for_each(|file| self.0.set_position(file.bytes_completed));
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed, ..
            }) => {
                self.0.set_position(*bytes_completed);
            }
            _ => {}
        }
    }
}
