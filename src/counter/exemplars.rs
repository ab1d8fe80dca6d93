use std::str::FromStr;

use crate::{Boxes, Error, Picture, Rect, Result};

/// Where the exemplars' appearance comes from. It parses from `pinned` or `every-frame`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExemplarMode {
    /// From the exemplars' own picture, once, so that the objects may then leave their boxes.
    #[default]
    Pinned,
    /// From whatever the boxes hold in the picture being counted, as in the paper.
    EveryFrame,
}

impl FromStr for ExemplarMode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().replace(['_', ' '], "-").as_str() {
            "pinned" => Ok(Self::Pinned),
            "every-frame" => Ok(Self::EveryFrame),
            _ => Err(Error::invalid("exemplar mode", text, "expected pinned or every-frame")),
        }
    }
}

/// Boxes round examples of what to count, and the picture that they were drawn on.
///
/// A box that overhangs the picture is clipped. On a picture of another size, the boxes keep their
/// place in the view.
#[derive(Clone, Debug)]
pub struct Exemplars {
    boxes: Boxes,
    picture: Option<Picture>,
}

impl Exemplars {
    /// Fails if a box lies outside `picture`.
    pub fn on(boxes: Boxes, picture: Picture) -> Result<Self> {
        boxes.relative_to(picture.width(), picture.height())?;
        Ok(Self { boxes, picture: Some(picture) })
    }

    /// Boxes on the first picture that gets counted.
    pub fn on_first_picture(boxes: Boxes) -> Self {
        Self { boxes, picture: None }
    }

    /// The exemplars' picture, which `first` becomes if they have none, and the boxes in
    /// fractions of its sides.
    pub(super) fn settle_on(&mut self, first: &Picture) -> Result<(Picture, Vec<Rect>)> {
        let picture = self.picture.as_ref().unwrap_or(first).clone();
        let boxes = self.boxes.relative_to(picture.width(), picture.height())?;
        self.picture = Some(picture.clone());
        Ok((picture, boxes))
    }
}
