//! Where the history goes by default.

use std::{
    env,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::shard::Shard;

/// Each list and each shard has its own file. The first of these that no other process is writing
/// is the one to use. The names must not change between releases.
pub(super) fn default_files(list: &Path, shard: Shard) -> Result<impl Iterator<Item = PathBuf>> {
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = (variable("XDG_STATE_HOME").map(|folder| folder.join("codi")))
        // From systemd.
        .or_else(|| variable("STATE_DIRECTORY"))
        .or_else(|| Some(env::home_dir()?.join(".local/state/codi")))
        .context("there is no home folder; name a file with --history")?;
    let name = file_name(&identity(list)?, shard);
    Ok((1..).map(move |number| match number {
        1 => folder.join(format!("{name}.sqlite")),
        _ => folder.join(format!("{name}-{number}.sqlite")),
    }))
}

/// A list that is a link is not followed: Kubernetes points it elsewhere at each change.
fn identity(list: &Path) -> Result<PathBuf> {
    let list = path::absolute(list)?;
    Ok(list.with_file_name("").canonicalize()?.join(list.file_name().unwrap_or_default()))
}

fn file_name(list: &Path, shard: Shard) -> String {
    let hash = Sha256::digest(list.as_os_str().as_encoded_bytes());
    let hash: String = hash[..4].iter().map(|byte| format!("{byte:02x}")).collect();
    let stem = list.file_stem().unwrap_or_default().to_string_lossy();
    match shard.index() {
        0 => format!("{stem:.48}-{hash}"),
        index => format!("{stem:.48}-{hash}-shard{index}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_are_those_of_earlier_releases() {
        let name =
            |shard: &str| file_name("/etc/codi/cameras.toml".as_ref(), shard.parse().unwrap());
        assert_eq!(
            ["0/1", "0/3", "2/3"].map(name),
            ["cameras-b726355d", "cameras-b726355d", "cameras-b726355d-shard2"]
        );
    }
}
