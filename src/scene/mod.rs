//! A camera's classes and zones, and the counter that joins detection, tracking and analytics.

mod counter;
mod coverage;
mod detections;
mod detector;
mod file;
mod outlines;
mod parking;
mod spaces;
mod tracker;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use counter::SceneCounter;
pub use detections::{ClassScale, Generation, SceneDetections};
pub use detector::SceneDetector;
pub use tracker::SceneTracker;

use crate::{
    ClassCount, CountOptions, Error, Exemplars, LineClassCount, LineCount, Model, ModelOptions,
    Picture, Report, Result, Unknown, ZoneCount,
    analytics::{
        Line,
        zones::{Areas, Zone},
    },
    detect::Kind,
    health::Homography,
    track::Projection,
};

/// What to count in one view, and where.
#[derive(Clone, Debug)]
pub struct Scene {
    /// Never empty. All exemplars and areas are in pixels of one picture.
    classes: Vec<Class>,
    areas: Arc<Areas>,
    lines: Arc<[Line]>,
    /// The size of the picture that `areas` have been checked against.
    fitted_to: Option<[u32; 2]>,
    exemplar_image: Option<PathBuf>,
    /// How the camera has moved: from fractions of the picture's sides to those of a frame's.
    alignment: Homography,
    warnings: Vec<String>,
}

#[derive(Clone, Debug)]
struct Class {
    /// `None` for the one class of a scene that has no file.
    name: Option<String>,
    colour: u32,
    kind: Kind,
}

impl Scene {
    /// The newest version of the scene file.
    pub const VERSION: i64 = 1;

    /// Reads a scene file and the files that it names. `docs/scenes.md` has the format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        file::read(path.as_ref())
    }

    /// The exemplar image and the parking file that a scene file names, even if it is refused or
    /// they do not exist.
    pub fn files_named_in(path: impl AsRef<Path>) -> Vec<PathBuf> {
        file::named_files(path.as_ref()).unwrap_or_default()
    }

    /// What a file at `path` would give if it held `text`, with `picture` as its exemplar image.
    pub fn from_toml(text: &str, path: impl AsRef<Path>, picture: Picture) -> Result<Self> {
        file::parse(text, path.as_ref(), Some(picture))
    }

    /// One class with no name, from boxes as people type them (`x,y,w,h;…`, or nothing) and the
    /// file of the picture that they were drawn on, if that is not the first to be counted.
    pub fn from_boxes(exemplars: &str, negatives: &str, image: Option<&Path>) -> Result<Self> {
        let (boxes, negatives) =
            (exemplars.parse()?, negatives.parse().map_err(Error::of_negatives)?);
        let exemplars = match image {
            Some(path) => Exemplars::on(boxes, Picture::open(path)?)?,
            None => Exemplars::on_first_picture(boxes),
        };
        Ok(Self { exemplar_image: image.map(Into::into), ..exemplars.but_not(negatives)?.into() })
    }

    /// For a scene [from no boxes](Self::from_boxes): counts the built-in kind of this name, unless
    /// that is blank.
    pub fn with_kind(mut self, name: &str) -> Result<Self> {
        for class in &mut self.classes {
            class.kind =
                Kind::new(class.kind.exemplars.clone().or_kind(name)?, class.kind.threshold);
        }
        Ok(self)
    }

    /// Checks the scene and the options against the model, without loading or downloading it.
    pub fn check(&self, model: &ModelOptions, options: &CountOptions) -> Result<()> {
        model.check()?;
        options.check_for(&Model::info(model)?, &self.kinds())
    }

    /// The path of the exemplar image.
    pub fn exemplar_image(&self) -> Option<&Path> {
        self.exemplar_image.as_deref()
    }

    /// What its files say that they probably do not mean.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether the exemplars have yet to be taken from the first picture that is counted.
    pub fn pins_first_picture(&self) -> bool {
        !self.classes.iter().all(|class| class.kind.exemplars.is_empty()) && self.size().is_none()
    }

    /// The report of a frame of this size whose count is not known. It still has the classes, the
    /// zones and the lines.
    pub fn unknown(&self, reason: Unknown, width: u32, height: u32) -> Report {
        Report { unknown: Some(reason), ..self.blank_report([width, height]) }
    }

    /// Mends the areas for a picture of this size, and returns the warnings. Without an exemplar
    /// image, that has to wait for the first frame.
    fn fit_areas(&mut self, size: [u32; 2]) -> Result<Vec<String>, String> {
        if self.fitted_to == Some(size) {
            return Ok(Vec::new());
        }
        self.lines.iter().try_for_each(|line| line.check_on(size))?;
        let boxes = self.classes.iter().flat_map(|class| class.kind.exemplars.boxes()).copied();
        let (areas, warnings) = outlines::fit(&self.areas, size, boxes)?;
        (self.areas, self.fitted_to) = (areas, Some(size));
        Ok(warnings)
    }

    /// The report of a frame of this size, with the classes, zones and lines but no counts.
    fn blank_report(&self, frame: [u32; 2]) -> Report {
        let class = |class: &Class| Some(ClassCount::new(class.name.clone()?, class.colour));
        let zone = |zone: &Zone| {
            let corners = zone.polygon.corners.iter().map(|&corner| self.to_frame(frame, corner));
            ZoneCount::new(zone.name.clone(), zone.capacity, corners.collect())
        };
        let line = |line: &Line| {
            let corners = line.corners.iter().map(|&corner| self.to_frame(frame, corner));
            let names = self.classes.iter().filter_map(|class| class.name.clone());
            LineCount {
                classes: names.map(LineClassCount::new).collect(),
                ..LineCount::new(line.name.clone(), corners.collect())
            }
        };
        let zones = &self.areas.zones;
        Report {
            width: frame[0],
            height: frame[1],
            capacity: self.areas.capacity(),
            classes: self.classes.iter().filter_map(class).collect(),
            zones: zones.iter().map(zone).collect(),
            lines: self.lines.iter().map(line).collect(),
            ..Report::default()
        }
    }

    /// From pixels of the scene's picture to pixels of a frame of this size.
    fn to_frame(&self, frame: [u32; 2], position: kurbo::Point) -> [f32; 2] {
        let aligned = self.projection(frame).point_in_frame(position);
        [(aligned.x * f64::from(frame[0])) as f32, (aligned.y * f64::from(frame[1])) as f32]
    }

    /// The same for the sides of a box.
    fn size_in_frame(&self, frame: [u32; 2], size: kurbo::Size) -> [f32; 2] {
        let size = self.projection(frame).size_in_frame(size);
        [(size.width * f64::from(frame[0])) as f32, (size.height * f64::from(frame[1])) as f32]
    }

    fn projection(&self, frame: [u32; 2]) -> Projection {
        Projection::new(self.size().unwrap_or(frame), self.alignment)
    }

    /// The one that it was drawn on, once there is one.
    fn picture(&self) -> Option<&Picture> {
        self.classes.first()?.kind.exemplars.picture()
    }

    fn class_index(&self, name: Option<&str>) -> Option<usize> {
        self.classes.iter().position(|class| class.name.as_deref() == name)
    }

    pub(crate) fn kinds(&self) -> Vec<Kind> {
        self.classes.iter().map(|class| class.kind.clone()).collect()
    }

    /// A scene file that is saved again, with the same picture, keeps the kind that was chosen.
    fn inherit_choice(&mut self, earlier: &Self) {
        if let ([new], [old]) = (&mut self.classes[..], &earlier.classes[..])
            && old.name.is_some()
            && new.kind.exemplars.leave_the_choice()
            && old.kind.exemplars.leave_the_choice()
            && new.kind.exemplars.has_picture_of(&old.kind.exemplars)
        {
            new.kind.choice = old.kind.choice.clone();
        }
    }

    /// A scene without an exemplar image reuses the frame that `earlier` pinned, if it keeps one
    /// of the boxes or is a file that still has none. In the current frame the boxes may be empty.
    fn inherit_first_picture(&mut self, earlier: &Self) {
        let keeps = |new: &Class, old: &Class| {
            let (boxes, before) = (new.kind.exemplars.boxes(), old.kind.exemplars.boxes());
            let is_file = new.name.is_some();
            is_file == old.name.is_some()
                && ((is_file && boxes == before) || boxes.iter().any(|rect| before.contains(rect)))
        };
        let is_kept = |old: &&Class| self.classes.iter().any(|new| keeps(new, old));
        if self.size().is_none()
            && earlier.exemplar_image.is_none()
            && let Some(old) = earlier.classes.iter().find(is_kept)
        {
            for class in &mut self.classes {
                class.kind.exemplars.take_picture_of(&old.kind.exemplars);
            }
        }
    }

    /// Whether this differs from `earlier` only in names, zones and thresholds.
    fn has_classes_of(&self, earlier: &Self) -> bool {
        let is_same = |(new, old): (&Class, &Class)| {
            let (exemplars, before) = (&new.kind.exemplars, &old.kind.exemplars);
            new.name.is_some()
                && (exemplars.boxes(), exemplars.negatives(), exemplars.built_in())
                    == (before.boxes(), before.negatives(), before.built_in())
        };
        (self.size(), self.classes.len()) == (earlier.size(), earlier.classes.len())
            && self.classes.iter().zip(&earlier.classes).all(is_same)
    }

    /// The width and height of the picture that it was drawn on, once there is one.
    pub fn size(&self) -> Option<[u32; 2]> {
        self.classes.first()?.kind.exemplars.picture_size()
    }
}

/// One class with no name, counted in the whole frame.
impl From<Exemplars> for Scene {
    fn from(exemplars: Exemplars) -> Self {
        let class =
            Class { name: None, colour: ClassCount::COLOURS[0], kind: Kind::new(exemplars, None) };
        Self {
            classes: vec![class],
            areas: Arc::default(),
            lines: Arc::default(),
            fitted_to: None,
            exemplar_image: None,
            alignment: Homography::IDENTITY,
            warnings: Vec::new(),
        }
    }
}
