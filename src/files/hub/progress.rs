//! Reports downloads to the program, since the library prints nothing.

use std::{fmt, sync::OnceLock};

use super::HubFile;

type Observer = Box<dyn Fn(&DownloadEvent) + Send + Sync>;

static OBSERVER: OnceLock<Observer> = OnceLock::new();

/// A step of a download. It displays as a line for the user.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DownloadEvent<'a> {
    /// On the Hugging Face hub, as `owner/name`.
    pub repository: &'a str,
    /// The file's name in the repository.
    pub file: &'a str,
    /// How far the download is.
    pub stage: DownloadStage,
}

/// The stages of a download, in order.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum DownloadStage {
    /// Another thread or process is downloading the same file. If it succeeds, no event follows.
    Waiting,
    /// The request is about to be made.
    Started,
    /// Part of the file has arrived. A retry begins again at 0.
    Receiving {
        /// So far.
        bytes: u64,
        /// The file's length, if it is known.
        total: Option<u64>,
    },
    /// Follows every `Started`, whether the download succeeded or failed.
    Ended,
}

impl fmt::Display for DownloadEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { repository, file, stage } = self;
        match stage {
            DownloadStage::Waiting => {
                write!(f, "Waiting for another download of {file} of {repository}")
            }
            DownloadStage::Started => write!(f, "Downloading {file} of {repository}, once"),
            DownloadStage::Receiving { bytes, .. } => write!(f, "Received {bytes} bytes of {file}"),
            DownloadStage::Ended => write!(f, "The download of {file} has ended"),
        }
    }
}

/// Calls `observer` at each step of every download of this process, on the thread that loads the
/// model. Only the first observer is kept: returns whether this is it.
pub fn observe_downloads(observer: impl Fn(&DownloadEvent) + Send + Sync + 'static) -> bool {
    OBSERVER.set(Box::new(observer)).is_ok()
}

pub(super) fn report(file: &HubFile, stage: DownloadStage) {
    if let Some(observer) = OBSERVER.get() {
        observer(&DownloadEvent { repository: &file.repository, file: &file.name, stage });
    }
}
