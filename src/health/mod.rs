//! Can this frame be trusted, and how has the view moved?
//!
//! The evidence is the scene's picture: its objects may come and go, but its background stays. No
//! model runs here. `docs/health.md` describes each check.

mod align;
mod blank;
mod blind;
mod blocks;
mod check;
mod cover;
mod damage;
mod detail;
mod foreign;
mod grid;
mod homography;
mod mosaic;
mod rectify;
mod reference;
mod signature;
mod smear;
mod strands;
#[cfg(test)]
mod tests;
mod verdict;

use align::Fit;
use check::Frame;
pub(crate) use homography::Homography;
use once_cell::unsync::OnceCell;
pub(crate) use rectify::Rectifier;
use reference::Reference;
use signature::Signature;
pub(crate) use verdict::{Footprint, Verdict, View};

use crate::{Picture, Rect, Result};

/// What a frame has to be for its count to mean something.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Expectation {
    /// The reference's view, since zones are drawn on that.
    SameView,
    /// Any picture. Only one that matches the reference is compared with it.
    AnyView,
}

/// Checks the frames of one camera.
pub(crate) struct Monitor {
    expectation: Expectation,
    /// The scene's picture, and the boxes of its objects.
    picture: Option<(Picture, Vec<Rect>)>,
    /// Made from those when another picture first comes.
    reference: OnceCell<Reference>,
    /// Where the view was last found.
    present: Option<Fit>,
    last: Option<(Signature, Verdict)>,
}

impl Monitor {
    pub(crate) fn new(expectation: Expectation) -> Self {
        Self { expectation, picture: None, reference: OnceCell::new(), present: None, last: None }
    }

    pub(crate) fn has_reference(&self) -> bool {
        self.picture.is_some()
    }

    /// `objects` are the boxes of all that is counted in `picture`, in fractions of its sides.
    pub(crate) fn set_reference(&mut self, picture: &Picture, objects: Vec<Rect>) {
        *self = Self { picture: Some((picture.clone(), objects)), ..Self::new(self.expectation) };
    }

    /// The next frame is judged as if it were the first.
    pub(crate) fn forget(&mut self) {
        (self.present, self.last) = (None, None);
    }

    pub(crate) fn check(&mut self, picture: &Picture) -> Result<Verdict> {
        let signature = Signature::new(picture);
        if let Some((_, verdict)) = self.last.as_ref().filter(|(last, _)| last.is_like(&signature))
        {
            return Ok(verdict.clone());
        }
        let verdict = match &self.picture {
            Some((reference, _)) if reference.is_same_as(picture) => Ok(View::default()),
            Some((reference, objects)) => {
                let reference =
                    self.reference.get_or_try_init(|| Reference::new(reference, objects))?;
                let (verdict, fit) = check::compare(
                    &Frame::new(picture),
                    reference,
                    self.expectation,
                    self.present,
                )?;
                self.present = fit.filter(|_| verdict.is_ok()).or(self.present);
                verdict
            }
            None => Frame::new(picture).own_fault(None)?.map_or(Ok(View::default()), Err),
        };
        self.last = Some((signature, verdict.clone()));
        Ok(verdict)
    }
}
