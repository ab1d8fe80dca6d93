//! Labelled sets, in the layouts that they are published in.

mod coco;
mod exports;
mod fsc147;
mod lvis;
mod mcac;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use codi::{Picture, Rect};
use serde::de::DeserializeOwned;

use crate::printer::print_error;

/// COCO's largest annotation file is 448 MiB.
const MAX_JSON_BYTES: u64 = 1 << 30;

pub type Polygon = Vec<[f64; 2]>;

pub struct Split {
    /// The set's name, and the split's if it has any.
    pub name: String,
    pub samples: Vec<Sample>,
}

/// One kind of object in one picture.
#[derive(Debug, Default)]
pub struct Sample {
    pub name: String,
    pub image: PathBuf,
    /// The width and height that the labels say it has.
    pub size: Option<(f64, f64)>,
    /// The side of the square in the image's middle that the labels refer to.
    pub crop: Option<u32>,
    /// The best first.
    pub exemplars: Vec<Rect>,
    /// The picture that the exemplars are on, if it is not `image`.
    pub exemplar_image: Option<PathBuf>,
    /// Whether missing exemplars are padded with all-zero boxes.
    pub pads_exemplars: bool,
    pub objects: Vec<Rect>,
    /// Whether the labels are points, so that the sizes of `objects` are guesses.
    pub labels_points: bool,
    /// Objects outside these are unlabelled.
    pub region: Option<Vec<Polygon>>,
}

impl Sample {
    /// For sets that label points: an object is taken to have the exemplars' mean size.
    fn of_points(
        name: String,
        image: PathBuf,
        points: &[[f64; 2]],
        exemplars: impl Iterator<Item = Rect>,
    ) -> Self {
        let exemplars: Vec<_> = exemplars.filter(covers_a_pixel).collect();
        let mean = |side: fn(&Rect) -> f64| {
            exemplars.iter().map(side).sum::<f64>() / exemplars.len().max(1) as f64
        };
        let (width, height) = (mean(|rect| rect.width), mean(|rect| rect.height));
        let object =
            |&[x, y]: &[f64; 2]| Rect { x: x - width / 2.0, y: y - height / 2.0, width, height };
        let objects = points.iter().map(object).collect();
        Self { name, image, objects, exemplars, labels_points: true, ..Self::default() }
    }

    pub fn picture(&self) -> Result<Picture> {
        let picture = Picture::open(&self.image)?;
        let (width, height) = (picture.width(), picture.height());
        if let Some((across, down)) =
            self.size.filter(|&size| size != (width.into(), height.into()))
        {
            bail!(
                "the labels are for {across}×{down} pixels, and {:?} is {width}×{height} upright",
                self.image
            );
        }
        let Some(side) = self.crop else { return Ok(picture) };
        ensure!(
            width.min(height) >= side,
            "{:?} is smaller than its {side}×{side} crop",
            self.image
        );
        Ok(picture.cropped((width - side) / 2, (height - side) / 2, side, side)?)
    }
}

/// A split's name, which is empty for a set without any, and how to read it.
type SplitReader<'a> = (String, Box<dyn Fn() -> Result<Vec<Sample>> + 'a>);

/// The `wanted` splits, or else those for validation and test. None of them is empty.
pub fn read(root: &Path, wanted: &[String]) -> Result<Vec<Split>> {
    let absolute =
        fs::canonicalize(root).with_context(|| format!("cannot open the set {root:?}"))?;
    let mut split_readers = fsc147::split_readers(root)?;
    split_readers.extend(mcac::split_readers(root));
    // FSCD-LVIS has COCO-format files too, without its exemplars.
    let lvis = lvis::split_readers(root);
    split_readers.extend(if lvis.is_empty() { coco::split_readers(root) } else { lvis });
    ensure!(
        !split_readers.is_empty(),
        "{root:?} is not a set: it has no {}, no SPLIT/ID/{} and no COCO-format annotations",
        fsc147::ANNOTATIONS,
        mcac::ANNOTATIONS
    );
    let set = absolute.file_name().unwrap_or_default().to_string_lossy();
    let split = |(name, read): &SplitReader| {
        let (name, samples) =
            (if name.is_empty() { set.to_string() } else { format!("{set}/{name}") }, read()?);
        ensure!(!samples.is_empty(), "{name} has no labelled image");
        Ok(Split { name, samples })
    };
    let names: Vec<_> = split_readers.iter().map(|(name, _)| name.as_str()).collect();
    let chosen = choose(&names, wanted).with_context(|| format!("{root:?}"))?;
    let others: Vec<_> = names.iter().copied().filter(|name| !chosen.contains(name)).collect();
    if wanted.is_empty() && !others.is_empty() {
        print_error(&anyhow!("{set}: not scored, unless --split asks: {}", others.join(", ")));
    }
    let readers = |chosen| split_readers.iter().filter(move |(name, _)| name == chosen);
    chosen.into_iter().flat_map(readers).map(split).collect()
}

fn choose<'a>(names: &[&'a str], wanted: &[String]) -> Result<Vec<&'a str>> {
    let named = |wanted: &str| -> Vec<_> {
        match names.iter().find(|name| name.eq_ignore_ascii_case(wanted)) {
            Some(&exact) => vec![exact],
            None => {
                let is_alike = |name: &&str| exports::purpose(name) == exports::synonym(wanted);
                names.iter().copied().filter(is_alike).collect()
            }
        }
    };
    match (names, wanted) {
        (&[only], []) => Ok(vec![only]),
        ([""], _) => bail!("it has no splits: leave --split out"),
        (_, []) => match ["val", "test"].map(named).concat() {
            usual if usual.is_empty() => bail!("choose with --split among {}", names.join(", ")),
            usual => Ok(usual),
        },
        _ => match wanted.iter().find(|name| named(name).is_empty()) {
            Some(name) => bail!("it has no split {name:?}, only {}", names.join(", ")),
            None => Ok(wanted.iter().flat_map(|name| named(name)).collect()),
        },
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || {
        ensure!(fs::metadata(path)?.len() <= MAX_JSON_BYTES, "it is larger than 1 GiB");
        Ok(serde_json::from_str(&encoding_rs::UTF_8.decode(&fs::read(path)?).0)?)
    };
    read().with_context(|| format!("cannot read {path:?}"))
}

/// Names and paths, sorted; none if `folder` is not one.
fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> =
        entries.map(|entry| (entry.file_name().to_string_lossy().into(), entry.path())).collect();
    entries.sort();
    entries
}

fn rect(&[x, y, width, height]: &[f64; 4]) -> Rect {
    Rect { x, y, width, height }
}

fn between([left, top]: [f64; 2], [right, bottom]: [f64; 2]) -> Rect {
    Rect { x: left, y: top, width: right - left, height: bottom - top }
}

/// The authors' loader drops the others too.
fn covers_a_pixel(rect: &Rect) -> bool {
    rect.width >= 1.0 && rect.height >= 1.0
}
