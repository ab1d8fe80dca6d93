//! Notices when a file that a scene is read from changes, arrives or goes.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use codi::Scene;

use super::settings::Subject;

/// A file's inode, length and change time, which a copy cannot preserve as it can the
/// modification time. `None` while there is no file.
type Version = Option<(u64, u64, [i64; 2])>;

fn version(path: &Path) -> Version {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.ino(), metadata.len(), [metadata.ctime(), metadata.ctime_nsec()]))
}

pub(super) struct Files(Vec<(Version, PathBuf)>);

impl Files {
    /// Call this before the scene is read, so that a change meanwhile is noticed later.
    pub(super) fn of(subject: &Subject) -> Self {
        let watch = |path: PathBuf| (version(&path), path);
        let given = subject.scene_file.iter().chain(&subject.exemplar_image);
        let mut files: Vec<_> = given.cloned().map(watch).collect();
        files.extend(subject.scene_file.iter().flat_map(Scene::files_named_in).map(watch));
        Self(files)
    }

    pub(super) fn have_changed(&self) -> bool {
        self.0.iter().any(|(seen, path)| version(path) != *seen)
    }
}
