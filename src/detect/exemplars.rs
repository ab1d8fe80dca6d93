//! What users give as examples of a kind.

use std::str::FromStr;

use crate::{Boxes, Error, Picture, Rect, Result};

/// Where the exemplars' appearance comes from. It parses from `pinned` or `every-frame`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExemplarMode {
    /// From the exemplars' picture, once, so that the objects may then leave their boxes.
    #[default]
    Pinned,
    /// From whatever the boxes hold in the picture being counted, as in the paper.
    EveryFrame,
}

impl FromStr for ExemplarMode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match crate::text::normalised(text).as_str() {
            "pinned" => Ok(Self::Pinned),
            "every-frame" => Ok(Self::EveryFrame),
            _ => Err(Error::invalid("exemplar mode", text, "expected pinned or every-frame")),
        }
    }
}

/// Boxes round examples of what to count, and the picture that they were drawn on.
///
/// A box that overhangs the picture is clipped. On a picture of another size, the boxes keep their
/// place in the view. The first count checks them: one that holds no object is left out, and those
/// that were plainly meant otherwise, such as two corners each, are corrected.
#[derive(Clone, Debug)]
pub struct Exemplars {
    boxes: Boxes,
    negatives: Boxes,
    /// The name of a built-in kind, which stands in for the boxes.
    built_in: Option<String>,
    picture: Option<Picture>,
    /// Whether the user chose the picture, so that no other can take its place.
    is_given: bool,
    padded_to: usize,
}

impl Exemplars {
    /// Fails if a box lies outside `picture`.
    pub fn on(boxes: Boxes, picture: Picture) -> Result<Self> {
        boxes.relative_to(picture.width(), picture.height())?;
        Ok(Self { picture: Some(picture), is_given: true, ..Self::on_first_picture(boxes) })
    }

    /// Boxes on the first counted picture in which they hold objects.
    pub fn on_first_picture(boxes: Boxes) -> Self {
        let (negatives, built_in, picture) = Default::default();
        Self { boxes, negatives, built_in, picture, is_given: false, padded_to: 0 }
    }

    /// No boxes, for a model that chooses by itself what to count.
    pub fn none() -> Self {
        Self::on_first_picture(Boxes::default())
    }

    /// One of the model's [built-in kinds](crate::ModelInfo::kinds), such as `car`, with no boxes.
    pub fn of_kind(name: &str) -> Self {
        Self { built_in: Some(crate::text::normalised(name)), ..Self::none() }
    }

    /// Names a built-in kind, unless `name` is blank. Fails if there are boxes too.
    pub(crate) fn or_kind(self, name: &str) -> Result<Self> {
        match (name.trim(), self.is_empty()) {
            ("", _) => Ok(self),
            (_, true) => Ok(Self { built_in: Self::of_kind(name).built_in, ..self }),
            (_, false) => {
                Err(Error::invalid("kind", name, "it takes the place of exemplars: give only one"))
            }
        }
    }

    /// Adds boxes, on the same picture, round things that are not to be counted. Fails if one lies
    /// outside it or is an exemplar too, or if there are no exemplars to tell them from.
    pub fn but_not(self, negatives: Boxes) -> Result<Self> {
        let refuse = |cause: String| Err(Error::invalid("negative exemplars", &negatives, cause));
        if self.is_empty() && !negatives.is_empty() {
            return refuse("they need exemplars of what is to be counted beside them".into());
        }
        if let Some(both) = negatives.iter().find(|rect| self.boxes.contains(rect)) {
            return refuse(format!("{both} is an exemplar too"));
        }
        if let Some([width, height]) = self.picture_size() {
            negatives.relative_to(width, height).map_err(Error::of_negatives)?;
        }
        Ok(Self { negatives, ..self })
    }

    /// Fills a shorter list with all-zero boxes, as the paper does on MCAC. Only the paper's model
    /// takes notice of them.
    #[doc(hidden)]
    pub fn padded_to(self, count: usize) -> Self {
        Self { padded_to: count.min(Boxes::MAX), ..self }
    }

    /// Whether there are no boxes.
    pub fn is_empty(&self) -> bool {
        self.boxes.is_empty()
    }

    pub(crate) fn built_in(&self) -> Option<&str> {
        self.built_in.as_deref()
    }

    /// Whether the model has to choose what to count.
    pub(crate) fn leave_the_choice(&self) -> bool {
        self.is_empty() && self.built_in.is_none()
    }

    pub(crate) fn boxes(&self) -> &[Rect] {
        &self.boxes
    }

    pub(crate) fn negatives(&self) -> &[Rect] {
        &self.negatives
    }

    pub(crate) fn picture(&self) -> Option<&Picture> {
        self.picture.as_ref()
    }

    pub(crate) fn has_picture_of(&self, other: &Self) -> bool {
        self.picture().zip(other.picture()).is_some_and(|(a, b)| a.is_same_as(b))
    }

    pub(crate) fn take_picture_of(&mut self, other: &Self) {
        self.picture.clone_from(&other.picture);
    }

    pub(crate) fn picture_size(&self) -> Option<[u32; 2]> {
        self.picture.as_ref().map(Picture::size)
    }

    pub(super) fn has_given_picture(&self) -> bool {
        self.is_given
    }

    /// `frame` becomes their picture, unless the user has given one.
    pub(super) fn settle_on(&mut self, frame: &Picture) {
        if !self.is_given {
            self.picture = Some(frame.clone());
        }
    }

    /// Other boxes and negatives on the same picture.
    pub(super) fn with_boxes(&self, [boxes, negatives]: [Vec<Rect>; 2]) -> Result<Self> {
        Ok(Self { boxes: Boxes::new(boxes)?, negatives: Boxes::new(negatives)?, ..self.clone() })
    }

    /// The boxes and the negatives, in fractions of the sides of a picture of this size.
    pub(super) fn relative_to(&self, [width, height]: [u32; 2]) -> Result<[Vec<Rect>; 2]> {
        let mut boxes = self.boxes.relative_to(width, height)?;
        boxes.resize(boxes.len().max(self.padded_to), Rect::default());
        Ok([boxes, self.negatives.relative_to(width, height).map_err(Error::of_negatives)?])
    }
}
