//! COCO-format sets: a box on each object.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, ensure};
use codi::Rect;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Polygon, Sample, SplitReader, covers_a_pixel,
    exports::{self, Pictures},
    read_json, rect,
};
use crate::printer::print_error;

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
    iscrowd: Id,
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
        |(name, file): (String, PathBuf)| -> SplitReader { (name, Box::new(move || read(&file))) };
    exports::splits(root).into_iter().map(reader).collect()
}

fn read(file: &Path) -> Result<Vec<Sample>> {
    let is_zip = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"));
    ensure!(!is_zip, "{file:?}: unpack it, and name its folder");
    let labels: Labels = read_json(file)?;
    let ids: HashSet<_> = labels.images.iter().map(|image| &image.id).collect();
    ensure!(ids.len() == labels.images.len(), "{file:?}: two of its images have the same id");
    let mut pictures = Pictures::of(file);
    let mut of_image: HashMap<_, Vec<_>> = HashMap::new();
    for annotation in &labels.annotations {
        of_image.entry(&annotation.image_id).or_default().push(annotation);
    }
    let kind_names: HashMap<_, _> =
        labels.categories.iter().filter_map(|kind| Some((&kind.id, kind.name.as_ref()?))).collect();

    let (mut samples, mut left_out) = (Vec::new(), 0);
    for image in &labels.images {
        let (file_name, path) = pictures.find(&image.file_name)?;
        let sample = |name, exemplars, objects| Sample {
            name,
            image: path.clone(),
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
            let has_crowd = annotations
                .iter()
                .any(|label| matches!(&*label.iscrowd.0.to_lowercase(), "1" | "true"));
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
