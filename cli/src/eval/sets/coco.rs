//! COCO-format sets: a box on each object.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use codi::Rect;
use serde::Deserialize;
use serde_json::Value;

use super::{Polygon, Sample, SplitReader, covers_a_pixel, entries, read_json, rect};
use crate::printer::print_error;

/// The second is Roboflow's.
const FILE_NAMES: [&str; 2] = ["annotations.json", "_annotations.coco.json"];
/// Where an image names no exemplars, a kind needs this many objects to be a sample.
const MIN_OBJECTS: usize = 3;

#[derive(Deserialize)]
struct Labels {
    images: Vec<Image>,
    annotations: Vec<Annotation>,
    #[serde(default)]
    categories: Vec<Category>,
}

#[derive(Deserialize)]
struct Image {
    id: Id,
    file_name: String,
    width: Option<Number>,
    height: Option<Number>,
    exemplars: Option<Vec<Bbox>>,
    exemplar_image: Option<String>,
    region: Option<Vec<Polygon>>,
    count_category_ids: Option<Vec<Id>>,
}

#[derive(Deserialize)]
struct Annotation {
    image_id: Id,
    #[serde(default)]
    category_id: Id,
    bbox: Bbox,
    #[serde(default)]
    iscrowd: Value,
}

#[derive(Deserialize)]
struct Category {
    id: Id,
    name: Option<String>,
}

/// Tools write one id as 1, 1.0 or "1", even within a file.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(from = "Value")]
struct Id(String);

impl From<Value> for Id {
    fn from(value: Value) -> Self {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
        Self(text.strip_suffix(".0").unwrap_or(&text).into())
    }
}

/// Converters from XML and CSV leave numbers as text.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
struct Number(f64);

impl TryFrom<Value> for Number {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        number
            .filter(|number| number.is_finite())
            .map(Self)
            .ok_or_else(|| format!("{value} is not a number"))
    }
}

#[derive(Deserialize)]
struct Bbox([Number; 4]);

impl Bbox {
    fn rect(&self) -> Rect {
        rect(&self.0.map(|number| number.0))
    }
}

pub fn split_readers(root: &Path) -> Vec<SplitReader<'static>> {
    let reader =
        |name: &str, file: PathBuf| -> SplitReader { (name.into(), Box::new(move || read(&file))) };
    let file_in =
        |folder: &Path| FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file());
    if let Some(file) = root.is_file().then(|| root.into()).or_else(|| file_in(root)) {
        return vec![reader("", file)];
    }
    let in_folders = entries(root)
        .into_iter()
        .filter_map(|(name, folder)| Some(reader(&name, file_in(&folder)?)));
    let official = entries(&root.join("annotations")).into_iter();
    in_folders
        .chain(official.filter_map(|(name, file)| Some(reader(official_split(&name)?, file))))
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
        labels.categories.iter().filter_map(|kind| Some((&kind.id, kind.name.as_ref()?))).collect();

    let (mut samples, mut left_out) = (Vec::new(), 0);
    for image in &labels.images {
        let file_name = image.file_name.trim().replace('\\', "/");
        let found =
            folders.iter().map(|folder| folder.join(&file_name)).find(|path| path.is_file());
        let sample = |name, exemplars, objects| Sample {
            name,
            image: found.clone().unwrap_or_else(|| folders[0].join(&file_name)),
            size: image
                .width
                .zip(image.height)
                .map(|(w, h)| (w.0, h.0))
                .filter(|&(width, _)| width > 0.0),
            exemplars,
            exemplar_image: image
                .exemplar_image
                .as_ref()
                .map(|name| file.with_file_name("").join(name.trim().replace('\\', "/"))),
            objects,
            region: image.region.clone(),
            ..Sample::default()
        };
        let is_complete = |label: &&&Annotation| {
            image.count_category_ids.as_ref().is_none_or(|kinds| kinds.contains(&label.category_id))
        };
        let annotations = of_image.get(&image.id).into_iter().flatten().filter(is_complete);
        if let Some(exemplars) = &image.exemplars {
            let objects = annotations.map(|label| label.bbox.rect()).collect();
            samples.push(sample(
                file_name.clone(),
                exemplars.iter().map(Bbox::rect).collect(),
                objects,
            ));
            continue;
        }
        let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
        annotations.for_each(|label| kinds.entry(&label.category_id).or_default().push(label));
        let before = samples.len();
        for (kind, annotations) in kinds {
            let objects: Vec<_> = annotations.iter().map(|label| label.bbox.rect()).collect();
            // A crowd is an unknown number of objects.
            let has_crowd =
                annotations.iter().any(|label| label.iscrowd == 1 || label.iscrowd == true);
            if let Some(exemplars) = at_quartiles(&objects).filter(|_| !has_crowd) {
                let kind = kind_names.get(kind).copied().unwrap_or(&kind.0);
                samples.push(sample(format!("{file_name} ({kind})"), exemplars, objects));
            }
        }
        left_out += usize::from(samples.len() == before);
    }
    if left_out > 0 {
        print_error(&anyhow!(
            "{file:?}: {left_out} images are left out, with no {MIN_OBJECTS} boxes of one kind"
        ));
    }
    Ok(samples)
}

/// The boxes of median, lower-quartile and upper-quartile area, then the others from the middle out.
fn at_quartiles(objects: &[Rect]) -> Option<Vec<Rect>> {
    let mut sorted: Vec<_> = objects.iter().copied().filter(covers_a_pixel).collect();
    sorted.sort_by(|a, b| (a.width * a.height).total_cmp(&(b.width * b.height)));
    let quartiles = [2, 1, 3].map(|quarter| quarter * sorted.len() / 4);
    let mut others: Vec<_> = (0..sorted.len()).filter(|index| !quartiles.contains(index)).collect();
    others.sort_by_key(|index| index.abs_diff(quartiles[0]));
    (sorted.len() >= MIN_OBJECTS)
        .then(|| quartiles.into_iter().chain(others).map(|index| sorted[index]).collect())
}
