//! What can be wrong with exemplar boxes, in words for the user.

use std::fmt;

use crate::{Error, Rect};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    Flat,
    Background,
    Doubtful,
    Tiny,
    /// On a small part of an object.
    Part,
    Tight,
    Loose,
    PerhapsLoose,
    Corners,
    Centres,
    /// Drawn on a picture of this width and height.
    Resolution([u32; 2]),
}

/// Boxes as the user gave them, and what is wrong with them.
#[derive(Clone, Debug)]
pub(super) struct Fault {
    pub boxes: Vec<Rect>,
    pub cause: Cause,
    /// What they were probably meant to be, if that is known.
    pub meant: Vec<Rect>,
}

impl Fault {
    /// `None` if there are no boxes.
    pub(super) fn of(boxes: Vec<Rect>, cause: Cause) -> Option<Self> {
        (!boxes.is_empty()).then_some(Self { boxes, cause, meant: Vec::new() })
    }

    pub(super) fn to_error(&self) -> Error {
        Error::invalid("exemplars", list(&self.boxes), self.explanation())
    }

    fn explanation(&self) -> String {
        let whole_pixels = |&Rect { x, y, width, height }: &Rect| {
            let [x, y, width, height] = [x, y, width, height].map(f64::round);
            Rect { x, y, width, height }
        };
        let meant = list(&self.meant.iter().map(whole_pixels).collect::<Vec<_>>());
        match self.cause {
            Cause::Flat => "no object is there, only one flat colour".into(),
            Cause::Background => "no object is there, only background. The object may have left, \
                or the box may have been drawn on another picture or at another resolution"
                .into(),
            Cause::Doubtful => "it is doubtful that an object is there".into(),
            Cause::Tiny => {
                "a few pixels are too few to learn from. Draw around a whole object".into()
            }
            Cause::Part => format!("too tiny, on a small part of an object. Using {meant} instead"),
            Cause::Tight => {
                format!("too tight, far smaller than the object. Using {meant} instead")
            }
            Cause::Loose => format!("too loose, far larger than the object. Using {meant} instead"),
            Cause::PerhapsLoose => format!("perhaps too loose. If so, use {meant}"),
            Cause::Corners => {
                format!(
                    "these look like corners, x1,y1,x2,y2, and not x,y,w,h. Using {meant} instead"
                )
            }
            Cause::Centres => format!(
                "x,y looks like the centre, as in YOLO, and not the top left corner. Using {meant} instead"
            ),
            Cause::Resolution([width, height]) => format!(
                "probably drawn at another resolution, about {width}×{height}. Give that picture \
                 as the exemplar image, or use {meant} and scale any zones likewise"
            ),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "exemplars {}: {}", list(&self.boxes), self.explanation())
    }
}

fn list(boxes: &[Rect]) -> String {
    boxes.iter().map(Rect::to_string).collect::<Vec<_>>().join(";")
}
