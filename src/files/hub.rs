//! Files from the Hugging Face hub, downloaded once into its cache.

use std::path::{Path, PathBuf};

use hf_hub::{
    HFClient, HFResult,
    progress::{DownloadEvent, ProgressEvent, ProgressHandler},
};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{Error, Result};

const RETRIES: usize = 2;

#[derive(Clone, Copy, Debug)]
pub(crate) struct HubFile {
    /// The setting that names a local copy.
    pub setting: &'static str,
    pub owner: &'static str,
    pub repository: &'static str,
    pub revision: &'static str,
    pub name: &'static str,
}

impl HubFile {
    /// `local`, a file or its folder, or else the file in the cache.
    pub(crate) fn find(self, local: Option<&Path>) -> Result<PathBuf> {
        match local {
            Some(folder) if folder.is_dir() => Ok(folder.join(self.name)),
            Some(file) => Ok(file.into()),
            None => self.fetch().map_err(|error| Error::Download {
                setting: self.setting,
                url: self.url(),
                cause: root_cause(&error),
            }),
        }
    }

    pub(crate) fn url(self) -> String {
        let Self { owner, repository, revision, name, .. } = self;
        format!("https://huggingface.co/{owner}/{repository}/resolve/{revision}/{name}")
    }

    fn fetch(self) -> HFResult<PathBuf> {
        let client = HFClient::builder().retry_max_attempts(RETRIES).build_sync()?;
        let repository = client.model(self.owner, self.repository);
        let file = || repository.download_file().filename(self.name).revision(self.revision);
        file()
            .local_files_only(true)
            .send()
            .or_else(|_| file().progress(Progress::new(self)).send())
    }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

struct Progress(ProgressBar);

impl Progress {
    fn new(file: HubFile) -> Self {
        eprintln!("Downloading {} of {}/{}, once", file.name, file.owner, file.repository);
        let style = ProgressStyle::with_template(
            "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left",
        );
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
        Self(ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear))
    }
}

impl ProgressHandler for Progress {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Start { total_bytes, .. }) => {
                self.0.set_length(*total_bytes)
            }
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
