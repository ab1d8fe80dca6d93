//! FSC147: a point on each object, and three or more exemplars.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{Sample, SplitReader, between, read_json};

pub const ANNOTATIONS: &str = "annotation_FSC147_384.json";
const SPLITS: &str = "Train_Test_Val_FSC_147.json";
const IMAGES: &str = "images_384_VarV2";

#[derive(Deserialize)]
struct Labels {
    points: Vec<[f64; 2]>,
    box_examples_coordinates: Vec<[[f64; 2]; 4]>,
}

pub fn split_readers(root: &Path) -> Result<Vec<SplitReader<'_>>> {
    if !root.join(ANNOTATIONS).exists() {
        return Ok(Vec::new());
    }
    let splits: BTreeMap<String, Vec<String>> = read_json(&root.join(SPLITS))?;
    let reader = |(split, names): (String, Vec<String>)| -> SplitReader {
        (split, Box::new(move || read(root, &names)))
    };
    Ok(splits.into_iter().filter(|(_, names)| !names.is_empty()).map(reader).collect())
}

fn read(root: &Path, names: &[String]) -> Result<Vec<Sample>> {
    let all: BTreeMap<String, Labels> = read_json(&root.join(ANNOTATIONS))?;
    let sample = |name: &String| {
        let labels = all
            .get(name)
            .with_context(|| format!("{ANNOTATIONS} lacks {name:?}, which {SPLITS} lists"))?;
        let corners = labels.box_examples_coordinates.iter();
        let exemplars = corners.map(|corners| between(corners[0], corners[2]));
        Ok(Sample::of_points(name.clone(), root.join(IMAGES).join(name), &labels.points, exemplars))
    };
    let mut names: Vec<_> = names.iter().collect();
    names.sort();
    names.into_iter().map(sample).collect()
}
