//! Files from the Hugging Face hub, downloaded once into its cache.

use std::{
    env,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use hf_hub::{
    HFClient, HFResult,
    progress::{DownloadEvent, ProgressEvent, ProgressHandler},
};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{Error, Result};

const RETRIES: usize = 2;
/// In seconds. A download that stalls would keep every other waiting.
const LONGEST_SILENCE: u64 = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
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

    /// Asks no server.
    pub(crate) fn cached(self) -> Option<PathBuf> {
        self.request(None).ok()
    }

    fn fetch(self) -> HFResult<PathBuf> {
        if let Some(path) = self.cached() {
            return Ok(path);
        }
        // The client's own lock gives up after ten seconds, and then downloads the file again.
        let _alone = lock_cache()?;
        if let Some(path) = self.cached() {
            return Ok(path);
        }
        let progress = Progress::new(self);
        let promised = progress.promised.clone();
        let path = self.request(Some(progress))?;
        // The client keeps whatever came, be it a part of the file or a proxy's error page.
        let (length, promised) = (fs::metadata(&path)?.len(), promised.load(Ordering::Relaxed));
        if promised > 0 && length != promised {
            fs::remove_file(fs::canonicalize(&path)?)?;
            return Err(io::Error::other(format!("{length} of its {promised} bytes came")).into());
        }
        Ok(path)
    }

    /// Without `progress` it only looks in the cache.
    fn request(self, progress: Option<Progress>) -> HFResult<PathBuf> {
        let seconds =
            env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok().and_then(|own| own.trim().parse().ok());
        let http = reqwest::Client::builder()
            .user_agent(concat!("codi/", env!("CARGO_PKG_VERSION")))
            .read_timeout(Duration::from_secs(seconds.unwrap_or(LONGEST_SILENCE)));
        let client =
            HFClient::builder().client(http.build()?).retry_max_attempts(RETRIES).build_sync()?;
        let repository = client.model(self.owner, self.repository);
        let file = repository.download_file().filename(self.name).revision(self.revision);
        match progress {
            Some(progress) => file.progress(progress).send(),
            None => file.local_files_only(true).send(),
        }
    }
}

/// Held until the file is closed, as it is when a process is killed.
fn lock_cache() -> io::Result<File> {
    let folder = hf_hub::resolve_cache_dir().join(".locks");
    let open = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("codi.lock")));
    let file = open.map_err(|error| {
        io::Error::other(format!("cannot write to {folder:?} ({error}); set HF_HOME"))
    })?;
    if file.try_lock().is_err() {
        eprintln!("Waiting for another process to finish its download");
        file.lock()?;
    }
    Ok(file)
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

struct Progress {
    bar: ProgressBar,
    /// The length that the server has stated, or 0.
    promised: Arc<AtomicU64>,
}

impl Progress {
    fn new(file: HubFile) -> Self {
        eprintln!("Downloading {} of {}/{}, once", file.name, file.owner, file.repository);
        let style = ProgressStyle::with_template(
            "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left",
        );
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, promised: Arc::default() }
    }
}

impl ProgressHandler for Progress {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Start { total_bytes, .. }) => {
                self.promised.store(*total_bytes, Ordering::Relaxed);
                self.bar.set_length(*total_bytes);
            }
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.iter().for_each(|file| self.bar.set_position(file.bytes_completed));
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed, ..
            }) => {
                self.bar.set_position(*bytes_completed);
            }
            _ => {}
        }
    }
}
