//! A camera's view: classes of object, zones, and a count that holds steady.

mod area;
mod counter;
mod file;
mod hint;
mod summary;
mod tracker;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use area::Areas;
pub use counter::SceneCounter;

use crate::{Exemplars, Report, Result, Unknown, counter::Kind};

/// What to count in one view, and where.
#[derive(Clone, Debug)]
pub struct Scene {
    /// Never empty. They share one picture, in whose pixels `areas` are too.
    classes: Vec<Class>,
    areas: Arc<Areas>,
    exemplar_image: Option<PathBuf>,
}

#[derive(Clone, Debug)]
struct Class {
    /// `None` for the one class of a scene that has no file.
    name: Option<String>,
    colour: u32,
    kind: Kind,
}

impl Scene {
    /// Reads a scene file and the files that it names. `docs/scenes.md` has the format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        file::read(path.as_ref())
    }

    /// The picture that the scene's file names.
    pub fn exemplar_image(&self) -> Option<&Path> {
        self.exemplar_image.as_deref()
    }

    /// Whether a class has no exemplars, which takes a reference-less model.
    pub fn lacks_exemplars(&self) -> bool {
        self.classes.iter().any(|class| class.kind.exemplars.is_empty())
    }

    /// Whether the exemplars have yet to be taken from the first picture that is counted.
    pub fn pins_first_picture(&self) -> bool {
        !self.classes.iter().all(|class| class.kind.exemplars.is_empty()) && self.size().is_none()
    }

    /// The report of a frame of this size whose count is not known. It still has the classes and
    /// the zones.
    pub fn unknown(&self, reason: Unknown, width: u32, height: u32) -> Report {
        Report { unknown: Some(reason), ..summary::blank(self, [width, height]) }
    }

    /// A scene file that names no picture, and keeps a class's boxes, still means the frame that
    /// `earlier` took: by now those boxes may be empty.
    fn inherit_first_picture(&mut self, earlier: &Self) {
        let is_kept = |old: &&Class| {
            let boxes = old.kind.exemplars.boxes();
            old.name.is_some() && self.classes.iter().any(|new| new.kind.exemplars.boxes() == boxes)
        };
        if self.pins_first_picture()
            && earlier.exemplar_image.is_none()
            && let Some(kept) = earlier.classes.iter().find(is_kept)
        {
            for class in &mut self.classes {
                class.kind.exemplars.take_picture_of(&kept.kind.exemplars);
            }
        }
    }

    /// Whether this is `earlier` with at most other names, zones and thresholds.
    fn has_classes_of(&self, earlier: &Self) -> bool {
        let is_same = |(new, old): (&Class, &Class)| {
            new.name.is_some() && new.kind.exemplars.boxes() == old.kind.exemplars.boxes()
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
        let class = Class {
            name: None,
            colour: crate::ClassCount::COLOURS[0],
            kind: Kind { exemplars, threshold: None },
        };
        Self { classes: vec![class], areas: Arc::default(), exemplar_image: None }
    }
}
