//! FSCD-LVIS: a point on each object of one kind, and exemplars.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{Sample, SplitReader, entries, read_json, rect};

#[derive(Deserialize)]
struct Labels {
    images: Vec<Image>,
    /// In the order of `images`.
    annotations: Vec<Annotation>,
}

#[derive(Deserialize)]
struct Image {
    file_name: String,
}

#[derive(Deserialize)]
struct Annotation {
    points: Vec<[f64; 2]>,
    boxes: Vec<[f64; 4]>,
}

pub fn split_readers(root: &Path) -> Vec<SplitReader<'_>> {
    let reader = |(name, file): (String, PathBuf)| -> Option<SplitReader> {
        let split = name.strip_prefix("count_")?.strip_suffix(".json")?;
        Some((split.into(), Box::new(move || read(root, &file))))
    };
    entries(&root.join("annotations")).into_iter().filter_map(reader).collect()
}

fn read(root: &Path, file: &Path) -> Result<Vec<Sample>> {
    let Labels { images, annotations } = read_json(file)?;
    ensure!(images.len() == annotations.len(), "{file:?} has not one annotation for each image");
    let sample = |(Image { file_name }, Annotation { points, boxes })| {
        let image = root.join("images").join(&file_name);
        Sample::of_points(file_name, image, &points, boxes.iter().map(rect))
    };
    Ok(images.into_iter().zip(annotations).map(sample).collect())
}
