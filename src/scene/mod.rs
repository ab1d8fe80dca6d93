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

use crate::{Exemplars, Rect, Report, Result, Unknown, counter::Kind};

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

    /// Whether the exemplars have yet to be taken from the first picture that is counted.
    pub fn pins_first_picture(&self) -> bool {
        !self.classes.iter().all(|class| class.kind.exemplars.is_empty()) && self.size().is_none()
    }

    /// The report of a frame of this size whose count is not known. It still has the classes and
    /// the zones.
    pub fn unknown(&self, reason: Unknown, width: u32, height: u32) -> Report {
        Report { unknown: Some(reason), ..summary::blank(self, [width, height]) }
    }

    /// Puts the boxes on the picture that `other` was given or has taken, if there is one.
    pub fn take_picture_of(&mut self, other: &Self) {
        if let Some(other) = other.classes.first().filter(|_| other.size().is_some()) {
            for class in &mut self.classes {
                class.kind.exemplars.take_picture_of(&other.kind.exemplars);
            }
        }
    }

    pub(crate) fn kinds(&self) -> Vec<Kind> {
        self.classes.iter().map(|class| class.kind.clone()).collect()
    }

    /// A scene file that is saved again, with the same picture, keeps the kind that was chosen.
    fn inherit_choice(&mut self, earlier: &Self) {
        if let ([new], [old]) = (&mut self.classes[..], &earlier.classes[..])
            && old.name.is_some()
            && new.kind.exemplars.is_empty()
            && new.kind.exemplars.has_picture_of(&old.kind.exemplars)
        {
            new.kind.choice = old.kind.choice.clone();
        }
    }

    /// A scene file that names no picture, and keeps one of its boxes or still has none, still
    /// means the frame that `earlier` took: by now those boxes may be empty.
    fn inherit_first_picture(&mut self, earlier: &Self) {
        let is_kept = |old: &Class| {
            let before = old.kind.exemplars.boxes();
            let keeps =
                |boxes: &[Rect]| boxes == before || boxes.iter().any(|own| before.contains(own));
            let mut named = self.classes.iter().filter(|new| new.name.is_some());
            old.name.is_some() && named.any(|new| keeps(new.kind.exemplars.boxes()))
        };
        if self.size().is_none()
            && earlier.exemplar_image.is_none()
            && earlier.classes.iter().any(is_kept)
        {
            self.take_picture_of(earlier);
        }
    }

    /// Whether this is `earlier` with at most other names, zones and thresholds.
    fn has_classes_of(&self, earlier: &Self) -> bool {
        let is_same = |(new, old): (&Class, &Class)| {
            let (exemplars, before) = (&new.kind.exemplars, &old.kind.exemplars);
            new.name.is_some()
                && (exemplars.boxes(), exemplars.negatives())
                    == (before.boxes(), before.negatives())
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
            kind: Kind::new(exemplars, None),
        };
        Self { classes: vec![class], areas: Arc::default(), exemplar_image: None }
    }
}
