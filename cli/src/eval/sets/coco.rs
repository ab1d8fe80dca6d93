//! COCO-format sets: a box on each object.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use anyhow::Result;
use codi::Rect;
use serde::Deserialize;
use serde_json::Value;

use super::{Offer, Polygon, Sample, covers_a_pixel, entries, read_json};

/// The second is Roboflow's.
const FILE_NAMES: [&str; 2] = ["annotations.json", "_annotations.coco.json"];
/// Where an image names no exemplars, a kind needs this many objects to be a sample.
const FEWEST_OBJECTS: usize = 3;

#[derive(Deserialize)]
struct Labels {
    images: Vec<Image>,
    annotations: Vec<Annotation>,
    #[serde(default)]
    categories: Vec<Category>,
}

#[derive(Deserialize)]
struct Image {
    /// A number, or a string in some tools' files.
    id: Value,
    file_name: String,
    exemplars: Option<Vec<[f64; 4]>>,
    exemplar_image: Option<String>,
    region: Option<Vec<Polygon>>,
    count_category_ids: Option<Vec<i64>>,
}

#[derive(Deserialize)]
struct Annotation {
    image_id: Value,
    #[serde(default)]
    category_id: i64,
    bbox: [f64; 4],
    #[serde(default)]
    iscrowd: Value,
}

#[derive(Deserialize)]
struct Category {
    id: i64,
    name: String,
}

pub fn offers(root: &Path) -> Vec<Offer<'static>> {
    let offer =
        |name: &str, file: PathBuf| -> Offer { (name.into(), Box::new(move || read(&file))) };
    let file_in =
        |folder: &Path| FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file());
    if let Some(file) = root.is_file().then(|| root.into()).or_else(|| file_in(root)) {
        return vec![offer("", file)];
    }
    let in_folders = entries(root)
        .into_iter()
        .filter_map(|(name, folder)| Some(offer(&name, file_in(&folder)?)));
    let official = entries(&root.join("annotations")).into_iter();
    in_folders
        .chain(official.filter_map(|(name, file)| Some(offer(official_split(&name)?, file))))
        .collect()
}

fn official_split(file_name: &str) -> Option<&str> {
    file_name.strip_prefix("instances_")?.strip_suffix(".json")
}

/// Where a file's images may be, the likeliest first.
fn image_folders(file: &Path) -> Vec<PathBuf> {
    let folder = file.with_file_name("");
    let mut folders = vec![folder.join("images"), folder.clone(), folder.join("../images")];
    if let Some(split) = file.file_name().and_then(|name| official_split(name.to_str()?)) {
        folders.splice(0..0, [folder.join("..").join(split), folder.join("../images").join(split)]);
    }
    folders
}

fn read(file: &Path) -> Result<Vec<Sample>> {
    let (labels, folders): (Labels, _) = (read_json(file)?, image_folders(file));
    let mut of_image: HashMap<_, Vec<_>> = HashMap::new();
    for annotation in &labels.annotations {
        of_image.entry(&annotation.image_id).or_default().push(annotation);
    }
    let kind_names: HashMap<_, _> =
        labels.categories.iter().map(|kind| (kind.id, &kind.name)).collect();

    let mut samples = Vec::new();
    for image in &labels.images {
        let file_name = image.file_name.replace('\\', "/");
        let found =
            folders.iter().map(|folder| folder.join(&file_name)).find(|path| path.is_file());
        let sample = |name, exemplars, objects| Sample {
            name,
            image: found.clone().unwrap_or_else(|| folders[0].join(&file_name)),
            exemplars,
            exemplar_image: image
                .exemplar_image
                .as_ref()
                .map(|name| file.with_file_name("").join(name)),
            objects,
            region: image.region.clone(),
            ..Sample::default()
        };
        let is_complete = |label: &&&Annotation| {
            image.count_category_ids.as_ref().is_none_or(|kinds| kinds.contains(&label.category_id))
        };
        let annotations = of_image.get(&image.id).into_iter().flatten().filter(is_complete);
        if let Some(exemplars) = &image.exemplars {
            let objects = annotations.map(|label| rect(&label.bbox)).collect();
            samples.push(sample(file_name.clone(), exemplars.iter().map(rect).collect(), objects));
            continue;
        }
        let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
        annotations.for_each(|label| kinds.entry(label.category_id).or_default().push(label));
        for (kind, annotations) in kinds {
            let objects: Vec<_> = annotations.iter().map(|label| rect(&label.bbox)).collect();
            // A crowd is an unknown number of objects.
            let has_crowd =
                annotations.iter().any(|label| label.iscrowd == 1 || label.iscrowd == true);
            if let Some(exemplars) = at_quartiles(&objects).filter(|_| !has_crowd) {
                let kind =
                    kind_names.get(&kind).map_or_else(|| kind.to_string(), ToString::to_string);
                samples.push(sample(format!("{file_name} ({kind})"), exemplars, objects));
            }
        }
    }
    Ok(samples)
}

fn rect(&[x, y, width, height]: &[f64; 4]) -> Rect {
    Rect { x, y, width, height }
}

/// The boxes of median, lower-quartile and upper-quartile area.
fn at_quartiles(objects: &[Rect]) -> Option<Vec<Rect>> {
    let mut sorted: Vec<_> = objects.iter().copied().filter(covers_a_pixel).collect();
    sorted.sort_by(|a, b| (a.width * a.height).total_cmp(&(b.width * b.height)));
    (sorted.len() >= FEWEST_OBJECTS)
        .then(|| [2, 1, 3].map(|quarter| sorted[quarter * sorted.len() / 4]).into())
}
