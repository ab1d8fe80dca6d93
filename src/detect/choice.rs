//! Settles what to count, when no exemplars are given.

use std::time::Duration;

use super::{
    Exemplars,
    canvas::{FEWEST_TILES, View},
    changes::Watch,
    kind::{Choice, Kind},
    pass::{Method, Reuse},
    proposals::{self, Group},
};
use crate::{Boxes, Error, Picture, Rect, Result};

/// Remembers the picture of the last guess, so that a still and empty scene costs little.
#[derive(Default)]
pub(super) struct Chooser(Option<(View, Watch, Duration)>);

impl Chooser {
    /// Whether the kind's choice has been made anew.
    pub(super) fn renew(
        &mut self,
        method: &Method,
        kind: &mut Kind,
        picture: &Picture,
        window: Rect,
        reuse: Reuse,
    ) -> Result<bool> {
        let guess = |picture: &Picture| -> Result<_> {
            let Some(group) = proposals::most_numerous(method, picture, window)? else {
                return Ok(None);
            };
            Ok(exemplars(&group, picture)?.map(|exemplars| (exemplars, group.is_sure())))
        };
        match (&kind.choice, kind.exemplars.picture()) {
            (Choice::Settled(_), _) => return Ok(false),
            // A picture that the user gave is believed, however little it shows.
            (Choice::Untried, Some(own)) => {
                let cause =
                    "the model finds nothing to count in it; give exemplars, or another picture";
                let size = format!("{}×{}", own.width(), own.height());
                let found = guess(own)?
                    .ok_or_else(|| Error::invalid("exemplar image of size", size, cause));
                kind.choice = Choice::Settled(found?.0);
                return Ok(true);
            }
            _ => {}
        }

        let view = proposals::first_view(method, picture, window);
        let now = view.thumbnail(picture)?;
        if let (Some((seen, watch, age)), Some([elapsed, longest])) = (&mut self.0, reuse) {
            *age = age.saturating_add(elapsed);
            let is_still = || watch.parts(&now, 0, FEWEST_TILES).is_some_and(|own| own.is_empty());
            if *seen == view && *age < longest && is_still() {
                return Ok(false);
            }
        }
        kind.choice = match guess(picture)? {
            Some((exemplars, true)) => Choice::Settled(exemplars),
            unsure => Choice::Open(unsure.map(|own| own.0)),
        };
        self.0 = Some((view, Watch(now), Duration::ZERO));
        Ok(true)
    }
}

/// `None` on a picture so small that no box covers a pixel.
fn exemplars(group: &Group, picture: &Picture) -> Result<Option<Exemplars>> {
    let (width, height) = (picture.width(), picture.height());
    let in_pixels = |rect: &Rect| rect.scaled(width.into(), height.into()).clipped(width, height);
    let boxes = group.boxes.iter().map(in_pixels).filter(|rect| rect.covers_a_pixel());
    let boxes = Boxes::new(boxes)?;
    (!boxes.is_empty()).then(|| Exemplars::on(boxes, picture.clone())).transpose()
}
