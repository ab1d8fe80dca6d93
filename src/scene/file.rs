//! Reads a scene file.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use kurbo::Point;
use serde::Deserialize;
use toml::{Spanned, Value};

use super::{
    Class, Scene,
    area::{Areas, Polygon, Zone},
    hint,
};
use crate::{
    Boxes, ClassCount, Error, Exemplars, Picture, Rect, Result, counter::Kind, files::read_text,
};

const VERSION: i64 = 1;
const MAX_CLASSES: usize = 16;
/// Zones and ignored areas together.
const MAX_AREAS: usize = 2000;
const MAX_CORNERS: usize = 256;
const MAX_NAME_LENGTH: usize = 64;

type Corners = Vec<Vec<f64>>;

#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Document {
    #[serde(rename = "version")]
    _version: i64,
    #[serde(alias = "exemplar_image")]
    exemplar_image: Option<Spanned<String>>,
    #[serde(alias = "parking_json")]
    parking_json: Option<Spanned<String>>,
    #[serde(default)]
    class: Vec<ClassEntry>,
    #[serde(default)]
    zone: Vec<ZoneEntry>,
    #[serde(default)]
    ignore: Vec<IgnoreEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClassEntry {
    name: Spanned<String>,
    exemplars: Option<Spanned<Value>>,
    #[serde(rename = "negative-exemplars", alias = "negative_exemplars")]
    negatives: Option<Spanned<Value>>,
    #[serde(alias = "color")]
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

/// As Ultralytics' parking annotator saves it.
#[derive(Deserialize)]
struct ParkingSpace {
    points: Corners,
}

pub(super) fn read(path: &Path) -> Result<Scene> {
    let text = read_text(path).map_err(|error| Error::Scene {
        path: path.into(),
        line: None,
        cause: error.to_string(),
    })?;
    parse(&text, path, None)
}

/// `picture` stands in for the one that `text` names.
pub(super) fn parse(text: &str, path: &Path, picture: Option<Picture>) -> Result<Scene> {
    Reader { path, text, picture }.scene()
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    picture: Option<Picture>,
}

impl Reader<'_> {
    fn scene(mut self) -> Result<Scene> {
        if self.text.trim_start().starts_with("[{")
            || self.path.extension().is_some_and(|own| own == "json")
        {
            return Err(
                self.refuse(None, "it is JSON, not TOML; name it in a scene file's parking-json")
            );
        }
        // Read alone first, since a later version may have keys that this one lacks.
        match self.parse::<Versioned>()?.version {
            None => {
                return Err(self.refuse(Some(0), format!("it must begin with version = {VERSION}")));
            }
            Some(version) => self.check(&version, |version| match version.as_integer() {
                Some(VERSION) => Ok(()),
                None => Err(format!("write version = {VERSION}, without quotes")),
                _ => Err(format!("this release reads only version = {VERSION}")),
            })?,
        }
        let document: Document = self.parse()?;
        if let Some(entry) = document.class.get(MAX_CLASSES) {
            return Err(self.refuse(
                Some(entry.name.span().start),
                format!("there are more than {MAX_CLASSES} classes"),
            ));
        }
        if document.class.is_empty() {
            return Err(self.refuse(None, "it has no [[class]], with a name and exemplars"));
        }
        if let (Some(name), None) = (&document.exemplar_image, &self.picture) {
            self.picture = Some(self.check(name, |name| Picture::open(self.beside(name)))?);
        }
        let mut names = HashSet::new();
        let classes = document
            .class
            .iter()
            .enumerate()
            .map(|(index, entry)| self.class(index, entry, &mut names));
        let classes: Vec<_> = classes.collect::<Result<_>>()?;
        let lacking = classes.iter().position(|class| class.kind.exemplars.is_empty());
        if let Some(index) = lacking.filter(|_| classes.len() > 1) {
            let cause =
                "a class without exemplars is the most numerous kind, so it must be the only class";
            return Err(self.refuse(Some(document.class[index].name.span().start), cause));
        }
        Ok(Scene {
            classes,
            areas: self.areas(&document)?.into(),
            exemplar_image: document
                .exemplar_image
                .as_ref()
                .map(|name| self.beside(name.get_ref())),
        })
    }

    fn class(
        &self,
        index: usize,
        entry: &ClassEntry,
        names: &mut HashSet<String>,
    ) -> Result<Class> {
        let on_picture = |boxes| match &self.picture {
            Some(picture) => Exemplars::on(boxes, picture.clone()),
            None => Ok(Exemplars::on_first_picture(boxes)),
        };
        let exemplars = match &entry.exemplars {
            Some(value) => self.check(value, |value| on_picture(boxes(value)?))?,
            None => on_picture(Boxes::default())?,
        };
        let exemplars = match &entry.negatives {
            Some(value) => self.check(value, |value| {
                exemplars.but_not(boxes(value).map_err(Error::of_negatives)?)
            })?,
            None => exemplars,
        };
        let threshold = entry.threshold.as_ref().map(|threshold| {
            self.check(threshold, |&own| {
                (0.0..=1.0).contains(&own).then_some(own).ok_or("threshold must be from 0 to 1")
            })
        });
        let own_colour = entry.colour.as_ref().map(|text| self.check(text, |text| colour(text)));
        Ok(Class {
            name: Some(self.check(&entry.name, |text| name(text, names))?),
            colour: own_colour
                .transpose()?
                .unwrap_or(ClassCount::COLOURS[index % ClassCount::COLOURS.len()]),
            kind: Kind::new(exemplars, threshold.transpose()?),
        })
    }

    fn areas(&self, document: &Document) -> Result<Areas> {
        let too_many = format!("there are more than {MAX_AREAS} zones and ignored areas");
        let outlines = document
            .zone
            .iter()
            .map(|zone| &zone.points)
            .chain(document.ignore.iter().map(|area| &area.points));
        if let Some(points) = outlines.clone().nth(MAX_AREAS) {
            return Err(self.refuse(Some(points.span().start), too_many));
        }
        let (mut areas, mut names) = (Areas::default(), HashSet::new());
        for entry in &document.zone {
            areas.zones.push(Zone {
                name: self.check(&entry.name, |text| name(text, &mut names))?,
                capacity: entry.capacity,
                polygon: self.check(&entry.points, |corners| self.polygon(corners))?,
            });
        }
        for entry in &document.ignore {
            areas.ignored.push(self.check(&entry.points, |corners| self.polygon(corners))?);
        }
        if let Some(file) = &document.parking_json {
            let import = |path: &Path| -> Result<Vec<Zone>, String> {
                let text = read_text(path).map_err(|error| error.to_string())?;
                let spaces: Vec<ParkingSpace> =
                    serde_json::from_str(&text).map_err(|error| error.to_string())?;
                match spaces.len() {
                    0 => return Err("it has no spaces".into()),
                    count if count + outlines.count() > MAX_AREAS => return Err(too_many),
                    _ => {}
                }
                let zone = |(number, space): (usize, ParkingSpace)| {
                    let name = name(&format!("space {number}"), &mut names)?;
                    let polygon =
                        self.polygon(&space.points).map_err(|cause| format!("{name}: {cause}"))?;
                    Ok(Zone { name, capacity: Some(1), polygon })
                };
                (1..).zip(spaces).map(zone).collect()
            };
            let path = self.beside(file.get_ref());
            areas.zones.extend(
                self.check(file, |_| import(&path).map_err(|cause| format!("{path:?}: {cause}")))?,
            );
        }
        Ok(areas)
    }

    fn polygon(&self, corners: &Corners) -> Result<Polygon, String> {
        const FURTHEST: f64 = 2.0 * Picture::MAX_SIDE as f64;
        if !(3..=MAX_CORNERS).contains(&corners.len()) {
            return Err(format!(
                "a polygon has 3 to {MAX_CORNERS} points, and this has {}",
                corners.len()
            ));
        }
        let corner = |corner: &Vec<f64>| match corner[..] {
            [x, y] if x.abs() <= FURTHEST && y.abs() <= FURTHEST => Ok(Point::new(x, y)),
            _ => Err(format!("{corner:?} is not a point [x, y] in pixels")),
        };
        let polygon = Polygon::new(corners.iter().map(corner).collect::<Result<_, _>>()?);
        if polygon.area() <= 1.0 {
            return Err(
                "the polygon has no area: give its points in pixels, in order round it".into()
            );
        }
        match self.picture.as_ref().map(|picture| (picture.width(), picture.height())) {
            Some((width, height))
                if !polygon.bounds.overlaps(kurbo::Rect::new(
                    0.0,
                    0.0,
                    width.into(),
                    height.into(),
                )) =>
            {
                Err(format!("the polygon lies outside the {width}×{height} picture"))
            }
            _ => Ok(polygon),
        }
    }

    fn beside(&self, name: &str) -> PathBuf {
        self.path.with_file_name("").join(name.trim().replace('\\', "/"))
    }

    fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(self.text).map_err(|error| {
            let offset = error.span().map(|span| span.start);
            match offset.and_then(|offset| hint::at(self.text, offset, error.message())) {
                Some(hint) => self.refuse(offset, format!("{}: {hint}", error.message())),
                None => self.refuse(offset, error.message()),
            }
        })
    }

    /// An error from `read` gets the line of `value`.
    fn check<V, T, E: ToString>(
        &self,
        value: &Spanned<V>,
        read: impl FnOnce(&V) -> Result<T, E>,
    ) -> Result<T> {
        read(value.get_ref()).map_err(|cause| self.refuse(Some(value.span().start), cause))
    }

    fn refuse(&self, offset: Option<usize>, cause: impl ToString) -> Error {
        let line = offset
            .map(|offset| 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count());
        Error::Scene { path: self.path.into(), line, cause: cause.to_string() }
    }
}

/// From `[[x, y, w, h], …]`, or from text as the `exemplars` property takes it.
fn boxes(value: &Value) -> Result<Boxes> {
    if let Some(text) = value.as_str() {
        return text.parse();
    }
    let refuse =
        || Error::invalid("exemplars", value, "expected [[x, y, w, h], …] or \"x,y,w,h;…\"");
    let rect = |row: &Vec<f64>| match row[..] {
        [x, y, width, height] => Ok(Rect { x, y, width, height }),
        _ => Err(refuse()),
    };
    let rows: Vec<Vec<f64>> = value.clone().try_into().map_err(|_| refuse())?;
    Boxes::new(rows.iter().map(rect).collect::<Result<Vec<_>>>()?)
}

fn name(text: &str, taken: &mut HashSet<String>) -> Result<String, String> {
    let name = text.trim();
    if !(1..=MAX_NAME_LENGTH).contains(&name.chars().count()) || name.contains(char::is_control) {
        return Err(format!("a name has 1 to {MAX_NAME_LENGTH} characters, on one line"));
    }
    taken
        .insert(name.to_lowercase())
        .then(|| name.into())
        .ok_or_else(|| format!("the name {name:?} is used twice"))
}

fn colour(text: &str) -> Result<u32, &'static str> {
    let digits = text.trim().trim_start_matches('#');
    let is_six_digits = digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    u32::from_str_radix(digits, 16)
        .ok()
        .filter(|_| is_six_digits)
        .ok_or("a colour is written like \"#ff8800\"")
}
