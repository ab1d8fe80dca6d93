//! Reads a scene file.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Spanned, Value};

use super::{Class, Scene, outlines, parking};
use crate::{
    Boxes, ClassCount, Error, Exemplars, Picture, Rect, Result,
    analytics::{
        Line,
        polygon::{Corners, Polygon},
        zones::{Areas, Zone},
    },
    detect::Kind,
    text::{self, Document, Mistake, Names},
};

const MAX_CLASSES: usize = 16;
/// Zones and ignored areas together.
const MAX_AREAS: usize = 2000;
const MAX_LINES: usize = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Contents {
    exemplar_image: Option<Spanned<String>>,
    parking_json: Option<Spanned<String>>,
    #[serde(default)]
    class: Vec<ClassEntry>,
    #[serde(default)]
    zone: Vec<ZoneEntry>,
    #[serde(default)]
    ignore: Vec<IgnoreEntry>,
    #[serde(default)]
    line: Vec<LineEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClassEntry {
    name: Spanned<String>,
    kind: Option<Spanned<String>>,
    exemplars: Option<Spanned<Value>>,
    #[serde(rename = "negative-exemplars")]
    negatives: Option<Spanned<Value>>,
    colour: Option<Spanned<String>>,
    threshold: Option<Spanned<f32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ZoneEntry {
    name: Spanned<String>,
    points: Spanned<Corners>,
    capacity: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IgnoreEntry {
    points: Spanned<Corners>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LineEntry {
    name: Spanned<String>,
    points: Spanned<Corners>,
}

pub(super) fn read(path: &Path) -> Result<Scene> {
    let text = text::read(path).map_err(|error| scene_error(path, None, error.to_string()))?;
    parse(&text, path, None)
}

/// Whatever else is wrong with the file, as long as it is TOML.
pub(super) fn named_files(path: &Path) -> Option<Vec<PathBuf>> {
    let contents: Value = Document(&text::read(path).ok()?).parse(Scene::VERSION).ok()?;
    let file = |key| text::beside(path, contents.get(key)?.as_str()?).ok();
    Some(["exemplar-image", "parking-json"].into_iter().filter_map(file).collect())
}

/// `picture`, if given, replaces the exemplar image that `text` names.
pub(super) fn parse(text: &str, path: &Path, picture: Option<Picture>) -> Result<Scene> {
    if text.trim_start().starts_with("[{")
        || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
    {
        let cause = "it is JSON, not TOML; name it in a scene file's parking-json";
        return Err(scene_error(path, None, cause.into()));
    }
    let scene = Reader { path, document: Document(text), picture }.scene();
    match scene.map_err(|Mistake { line, cause }| scene_error(path, Some(line), cause))? {
        scene if scene.classes.is_empty() => Err(scene_error(
            path,
            None,
            "it has no [[class]], with a name, and a kind or exemplars".into(),
        )),
        mut scene => match scene.size() {
            Some(size) => {
                let warnings =
                    scene.fit_areas(size).map_err(|cause| scene_error(path, None, cause))?;
                scene.warnings.extend(warnings);
                Ok(scene)
            }
            None => Ok(scene),
        },
    }
}

fn scene_error(path: &Path, line: Option<usize>, cause: String) -> Error {
    Error::Scene { path: path.into(), line, cause }
}

struct Reader<'a> {
    path: &'a Path,
    document: Document<'a>,
    picture: Option<Picture>,
}

impl Reader<'_> {
    fn scene(mut self) -> Result<Scene, Mistake> {
        let (document, mut exemplar_image) = (self.document, None);
        let contents: Contents = document.parse(Scene::VERSION)?;
        if let Some(entry) = contents.class.get(MAX_CLASSES) {
            let cause = format!("there are more than {MAX_CLASSES} classes");
            return Err(document.mistake(entry.name.span().start, cause));
        }
        if let Some(name) = &contents.exemplar_image {
            let path =
                exemplar_image.insert(document.check(name, |name| text::beside(self.path, name))?);
            if self.picture.is_none() {
                self.picture = Some(document.check(name, |_| Picture::open(path))?);
            }
        }
        let mut names = Names::default();
        let class = |(index, entry)| self.class(index, entry, &mut names);
        let classes: Vec<_> =
            contents.class.iter().enumerate().map(class).collect::<Result<_, _>>()?;
        let lacking = classes.iter().position(|class| class.kind.exemplars.leave_the_choice());
        if let Some(index) = lacking.filter(|_| classes.len() > 1) {
            let cause = "a class without a kind or exemplars is the most numerous kind, so it must be the only class";
            return Err(document.mistake(contents.class[index].name.span().start, cause));
        }
        let mut warnings = Vec::new();
        let areas = self.areas(&contents, &mut warnings)?.into();
        let warnings = outlines::shortened(warnings);
        let lines = self.lines(&contents.line)?.into();
        Ok(Scene { classes, areas, lines, exemplar_image, warnings, ..Exemplars::none().into() })
    }

    fn class(&self, index: usize, entry: &ClassEntry, names: &mut Names) -> Result<Class, Mistake> {
        let document = self.document;
        let on_picture = |boxes| match &self.picture {
            Some(picture) => Exemplars::on(boxes, picture.clone()),
            None => Ok(Exemplars::on_first_picture(boxes)),
        };
        let exemplars = match &entry.exemplars {
            Some(value) => document.check(value, |value| on_picture(boxes(value)?))?,
            None => document.check(&entry.name, |_| on_picture(Boxes::default()))?,
        };
        let exemplars = match &entry.kind {
            Some(name) => document.check(name, |name| exemplars.or_kind(name))?,
            None => exemplars,
        };
        let exemplars = match &entry.negatives {
            Some(value) => document.check(value, |value| {
                exemplars.but_not(boxes(value).map_err(Error::of_negatives)?)
            })?,
            None => exemplars,
        };
        let threshold = entry.threshold.as_ref().map(|threshold| {
            document.check(threshold, |&value| {
                (0.0..=1.0).contains(&value).then_some(value).ok_or("threshold must be from 0 to 1")
            })
        });
        let given_colour =
            entry.colour.as_ref().map(|text| document.check(text, |text| colour(text)));
        Ok(Class {
            name: Some(document.check(&entry.name, |text| names.add(text))?),
            colour: given_colour
                .transpose()?
                .unwrap_or(ClassCount::COLOURS[index % ClassCount::COLOURS.len()]),
            kind: Kind::new(exemplars, threshold.transpose()?),
        })
    }

    fn lines(&self, entries: &[LineEntry]) -> Result<Vec<Line>, Mistake> {
        let (document, mut names) = (self.document, Names::default());
        if let Some(entry) = entries.get(MAX_LINES) {
            let cause = format!("there are more than {MAX_LINES} lines");
            return Err(document.mistake(entry.name.span().start, cause));
        }
        let line = |LineEntry { name, points }: &LineEntry| {
            let name = document.check(name, |text| names.add(text))?;
            document.check(points, |corners| {
                let line = Line::new(name.clone(), corners)
                    .map_err(|cause| format!("the line {name:?}: {cause}"))?;
                let size = self.picture.as_ref().map(Picture::size);
                size.map_or(Ok(()), |size| line.check_on(size)).map(|()| line)
            })
        };
        entries.iter().map(line).collect()
    }

    fn areas(&self, contents: &Contents, warnings: &mut Vec<String>) -> Result<Areas, Mistake> {
        let (document, size) = (self.document, self.picture.as_ref().map(Picture::size));
        let too_many = format!("there are more than {MAX_AREAS} zones and ignored areas");
        let zones = contents.zone.iter().map(|zone| &zone.points);
        let mut all = zones.chain(contents.ignore.iter().map(|area| &area.points));
        if let Some(points) = all.nth(MAX_AREAS) {
            return Err(document.mistake(points.span().start, too_many));
        }
        let mut polygon = |points, name: String, size| {
            document.check(points, |corners| {
                outlines::refuse_fractions(corners)
                    .and_then(|()| Polygon::checked(corners, size))
                    .and_then(|_| outlines::polygon(corners, &name, warnings))
                    .map_err(|cause| format!("{name}: {cause}"))
            })
        };
        let (mut zones, mut ignored, mut names) = (Vec::new(), Vec::new(), Names::default());
        for ZoneEntry { name, points, capacity } in &contents.zone {
            let name = document.check(name, |text| names.add(text))?;
            // A single space that is off the picture costs only itself.
            let size = size.filter(|_| *capacity != Some(1));
            let polygon = polygon(points, format!("the zone {name:?}"), size)?;
            zones.push(Zone { name, capacity: *capacity, polygon });
        }
        for (index, entry) in contents.ignore.iter().enumerate() {
            ignored.push(polygon(&entry.points, outlines::ignored_name(index), size)?);
        }
        if let Some(file) = &contents.parking_json {
            zones.extend(document.check(file, |name| {
                let path = text::beside(self.path, name)?;
                parking::read(&path, &mut names, warnings)
                    .map_err(|cause| format!("{path:?}: {cause}"))
            })?);
            if zones.len() + ignored.len() > MAX_AREAS {
                return Err(document.mistake(file.span().start, too_many));
            }
        }
        Ok(Areas::new(zones, ignored))
    }
}

/// From `[[x, y, w, h], …]`, or from text as the `exemplars` property takes it.
fn boxes(value: &Value) -> Result<Boxes> {
    if let Some(text) = value.as_str() {
        return text.parse();
    }
    let invalid =
        || Error::invalid("exemplars", value, "expected [[x, y, w, h], …] or \"x,y,w,h;…\"");
    let rect = |row: &Vec<f64>| match row[..] {
        [x, y, width, height] => Ok(Rect { x, y, width, height }),
        _ => Err(invalid()),
    };
    let rows: Vec<Vec<f64>> = value.clone().try_into().map_err(|_| invalid())?;
    Boxes::new(rows.iter().map(rect).collect::<Result<Vec<_>>>()?)
}

fn colour(text: &str) -> Result<u32, &'static str> {
    let digits = text.trim().trim_start_matches('#');
    let is_six_digits = digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    u32::from_str_radix(digits, 16)
        .ok()
        .filter(|_| is_six_digits)
        .ok_or("a colour is written like \"#ff8800\"")
}
