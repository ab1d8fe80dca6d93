//! One file's place in the cache, laid out as `huggingface_hub` does it:
//!
//! ```text
//! models--OWNER--NAME/blobs/ETAG               the contents
//! models--OWNER--NAME/snapshots/COMMIT/FILE    a relative link to them
//! models--OWNER--NAME/refs/BRANCH              the commit that a branch or tag had
//! .locks/models--OWNER--NAME/ETAG.lock
//! ```

use std::{
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use super::{HubFile, is_commit};

pub(super) struct Cache<'a> {
    file: &'a HubFile,
    repository: PathBuf,
    locks: PathBuf,
}

impl<'a> Cache<'a> {
    pub(super) fn new(root: &Path, file: &'a HubFile) -> Self {
        let folder = format!("models--{}", file.repository.replace('/', "--"));
        Self { file, repository: root.join(&folder), locks: root.join(".locks").join(folder) }
    }

    /// Writes nothing, so that a read-only cache works.
    pub(super) fn find(&self) -> Option<PathBuf> {
        let commit = match &*self.file.revision {
            commit if is_commit(commit) => commit.to_owned(),
            _ => fs::read_to_string(self.reference()).ok()?.trim().to_owned(),
        };
        Some(self.snapshot(&commit)).filter(|path| is_commit(&commit) && path.is_file())
    }

    /// The file to lock while writing. The lock ends when the file is closed or the process dies.
    pub(super) fn open_lock(&self) -> io::Result<File> {
        fs::create_dir_all(&self.locks)?;
        File::create(self.locks.join(format!("{}.lock", self.key())))
    }

    /// Where a download is written. A killed one is overwritten by the next.
    pub(super) fn partial(&self) -> io::Result<PathBuf> {
        fs::create_dir_all(self.blob(""))?;
        // Not `ETAG.incomplete`, which Python would resume without checking its contents.
        Ok(self.blob(&format!("{}.codi.incomplete", self.key())))
    }

    pub(super) fn blob(&self, etag: &str) -> PathBuf {
        self.repository.join("blobs").join(etag)
    }

    /// Makes the blob `etag` the file at `commit`, and returns the file's path.
    pub(super) fn link(&self, commit: &str, etag: &str) -> io::Result<PathBuf> {
        let path = self.snapshot(commit);
        fs::create_dir_all(path.with_file_name(""))?;
        // A link outlives a blob that was deleted.
        let _ = fs::remove_file(&path);
        if symlink(Path::new("../../blobs").join(etag), &path).is_err() && !path.is_file() {
            // The file system has no links.
            fs::rename(self.blob(etag), &path)?;
        }
        if self.file.revision != commit {
            fs::create_dir_all(self.reference().with_file_name(""))?;
            fs::write(self.reference(), commit)?;
        }
        Ok(path)
    }

    /// A large file's ETag is its SHA-256, so Python's download of it takes the same lock.
    fn key(&self) -> &str {
        self.file.checksum().map_or(self.file.name(), |checksum| &checksum.sha256)
    }

    fn snapshot(&self, commit: &str) -> PathBuf {
        self.repository.join("snapshots").join(commit).join(self.file.name())
    }

    fn reference(&self) -> PathBuf {
        self.repository.join("refs").join(&*self.file.revision)
    }
}
