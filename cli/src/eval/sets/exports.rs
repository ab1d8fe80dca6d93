//! Finds the label files and the pictures of a COCO-format export. `fine-tune` has the same rules.

use std::{
    collections::HashMap,
    fs, iter,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use percent_encoding::percent_decode_str;

use super::entries;

/// The others are Roboflow's, Label Studio's and FiftyOne's.
const FILE_NAMES: [&str; 4] =
    ["annotations.json", "_annotations.coco.json", "result.json", "labels.json"];

/// Each split's name and label file. The name is empty in an export without splits.
pub fn splits(root: &Path) -> Vec<(String, PathBuf)> {
    let file_in =
        |folder: &Path| FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file());
    if let Some(file) = root.is_file().then(|| root.into()).or_else(|| file_in(root)) {
        return vec![(String::new(), file)];
    }
    let in_folders =
        entries(root).into_iter().filter_map(|(name, folder)| Some((name, file_in(&folder)?)));
    let named = entries(&root.join("annotations")).into_iter();
    in_folders.chain(named.filter_map(|(_, file)| Some((split_of(&file)?.into(), file)))).collect()
}

fn split_of(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.strip_prefix("instances_")?.strip_suffix(".json")
}

/// "val" for COCO's val2017, Roboflow's valid and CVAT's Validation.
pub fn purpose(split: &str) -> String {
    synonym(split.trim().split(|letter: char| !letter.is_ascii_alphabetic()).next().unwrap_or(""))
}

/// The usual word for a split's purpose.
pub fn synonym(word: &str) -> String {
    match word.to_lowercase().as_str() {
        "training" => "train",
        "valid" | "validation" => "val",
        "testing" => "test",
        word => word,
    }
    .into()
}

/// The pictures of one label file.
pub struct Pictures {
    /// The likeliest first.
    folders: Vec<PathBuf>,
    /// What the label file calls each picture that has been found.
    names: HashMap<PathBuf, String>,
}

impl Pictures {
    pub fn of(file: &Path) -> Self {
        let beside = file.with_file_name("");
        let of_split = split_of(file).into_iter().flat_map(|split| {
            [beside.join("..").join(split), beside.join("../images").join(split)]
        });
        let others = ["images", "", "data", "../images"].map(|name| beside.join(name));
        Self { folders: of_split.chain(others).collect(), names: HashMap::new() }
    }

    /// A picture's name in its folder, and its path, which does not exist if it is missing.
    ///
    /// Tools write the path or address that it had where it was labelled: its longest end is taken.
    pub fn find(&mut self, file_name: &str) -> Result<(String, PathBuf)> {
        let name = file_name.trim().replace('\\', "/");
        // Label Studio serves local files as /data/local-files/?d=PATH.
        let address = name.replace("?d=", "/");
        let decoded =
            percent_decode_str(address.split('?').next().unwrap_or("")).decode_utf8_lossy();
        let found = ends(&name).chain(ends(&decoded)).find_map(|end| {
            let mut paths = self.folders.iter().map(|folder| folder.join(end));
            Some((end.to_owned(), paths.find(|path| path.is_file())?))
        });
        let Some((end, path)) = found else {
            let path = self.folders[0].join(&name);
            return Ok((name, path));
        };
        let first = self.names.entry(fs::canonicalize(&path)?).or_insert_with(|| name.clone());
        ensure!(
            *first == name,
            "the images {first:?} and {name:?} lead to the same file, {path:?}"
        );
        Ok((end, path))
    }
}

/// `path`, and then with one leading folder fewer each time.
fn ends(path: &str) -> impl Iterator<Item = &str> {
    iter::successors(Some(path), |path| Some(path.split_once('/')?.1))
}
