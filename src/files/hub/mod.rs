//! Files from the Hugging Face hub, downloaded once into its cache.

mod cache;
mod client;
mod download;
mod progress;
mod proxy;
mod settings;
#[cfg(test)]
mod tests;

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use cache::Cache;
use download::Failure;
pub use progress::{DownloadEvent, DownloadStage, observe_downloads};
use settings::{DEFAULT_ENDPOINT, Settings};

use crate::{Error, Result};

const MAX_PART_LENGTH: usize = 128;

/// A file in a model repository. Its parts are safe in a path and in a URL.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HubFile {
    /// The setting that names a local copy.
    pub setting: &'static str,
    repository: Cow<'static, str>,
    revision: Cow<'static, str>,
    name: Cow<'static, str>,
    checksum: Option<Checksum>,
}

/// What a download must match before it enters the cache.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Checksum {
    pub bytes: u64,
    /// In lower-case hexadecimal.
    pub sha256: Cow<'static, str>,
}

impl Checksum {
    pub(crate) const fn constant(bytes: u64, sha256: &'static str) -> Option<Self> {
        Some(Self { bytes, sha256: Cow::Borrowed(sha256) })
    }
}

impl HubFile {
    /// For a file that the source code names. `repository` is `owner/name`.
    pub(crate) const fn constant(
        setting: &'static str,
        repository: &'static str,
        revision: &'static str,
        name: &'static str,
        checksum: Option<Checksum>,
    ) -> Self {
        let (repository, revision) = (Cow::Borrowed(repository), Cow::Borrowed(revision));
        Self { setting, repository, revision, name: Cow::Borrowed(name), checksum }
    }

    /// For a file that a weights file names. The error says which part is invalid.
    pub(crate) fn new(
        setting: &'static str,
        repository: &str,
        revision: &str,
        name: &str,
        checksum: Option<Checksum>,
    ) -> Result<Self, String> {
        // The cache joins the owner and the name with "--".
        let is_half = |half| is_safe_part(half) && !half.contains("--");
        let is_repository =
            repository.split_once('/').is_some_and(|(a, b)| is_half(a) && is_half(b));
        let letters = "of letters, digits, '.', '-' and '_'";
        if !is_repository {
            return Err(format!("the repository {repository:?} is not owner/name, {letters}"));
        }
        for (what, part) in [("revision", revision), ("file", name)] {
            if !is_safe_part(part) {
                return Err(format!("the {what} {part:?} is not a plain name {letters}"));
            }
        }
        if let Some(Checksum { sha256, .. }) =
            checksum.as_ref().filter(|sum| !is_hex(&sum.sha256, 64))
        {
            return Err(format!("the SHA-256 {sha256:?} is not 64 lower-case hexadecimal digits"));
        }
        let [repository, revision, name] =
            [repository, revision, name].map(|part| part.to_owned().into());
        Ok(Self { setting, repository, revision, name, checksum })
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn checksum(&self) -> Option<&Checksum> {
        self.checksum.as_ref()
    }

    /// `local`, a file or its folder, or else the file in the cache, downloaded if need be. Only a
    /// download is checked against the checksum.
    pub(crate) fn find(&self, local: Option<&Path>) -> Result<PathBuf> {
        match local {
            Some(folder) if folder.is_dir() => Ok(folder.join(self.name())),
            Some(file) => Ok(file.into()),
            None => self.fetch(&Settings::from_environment()),
        }
    }

    /// Where the file is published, whichever mirror is in use.
    pub(crate) fn url(&self) -> String {
        self.url_at(DEFAULT_ENDPOINT)
    }

    /// Makes no request.
    pub(crate) fn cached(&self) -> Option<PathBuf> {
        Cache::new(&Settings::from_environment().cache, self).find()
    }

    fn url_at(&self, endpoint: &str) -> String {
        let Self { repository, revision, name, .. } = self;
        format!("{endpoint}/{repository}/resolve/{revision}/{name}")
    }

    fn fetch(&self, settings: &Settings) -> Result<PathBuf> {
        download::fetch(self, settings).map_err(|failure| match failure {
            Failure::Interrupted => Error::Interrupted,
            Failure::Transient(cause) | Failure::Permanent(cause) => Error::Download {
                setting: self.setting,
                url: self.url_at(&settings.public_endpoint()),
                cause: settings.without_token(&cause),
            },
        })
    }
}

/// One component of a path or URL, which cannot lead out of its folder.
fn is_safe_part(part: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=MAX_PART_LENGTH).contains(&part.len())
        && !part.starts_with('.')
        && part.bytes().all(is_allowed)
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_commit(revision: &str) -> bool {
    is_hex(revision, 40)
}

/// A digest in lower-case hexadecimal.
pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
