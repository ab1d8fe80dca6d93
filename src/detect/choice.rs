//! Chooses what to count, when no exemplars are given.

use std::time::Duration;

use super::{
    Exemplars,
    changes::{ChangeDetector, thumbnail},
    kind::{Choice, Kind},
    level::Reuse,
    proposals::{self, Group},
};
use crate::{Boxes, Error, Model, Picture, Rect, Result, models::View};

/// Remembers the picture of the last guess, so that a still and empty scene costs little.
#[derive(Default)]
pub(super) struct Chooser(Option<(View, ChangeDetector, Duration)>);

impl Chooser {
    /// Whether the kind's choice has changed.
    pub(super) fn update(
        &mut self,
        model: &Model,
        kind: &mut Kind,
        picture: &Picture,
        window: Rect,
        reuse: Option<Reuse>,
    ) -> Result<bool> {
        let guess = |picture: &Picture| -> Result<_> {
            let Some(group) = proposals::most_numerous(model, picture, window)? else {
                return Ok(None);
            };
            Ok(exemplars(&group, picture)?.map(|exemplars| (exemplars, group.is_confident())))
        };
        match (&kind.choice, kind.exemplars.picture()) {
            (Choice::Settled(_), _) => return Ok(false),
            // A picture that the user gave is trusted, however little it shows.
            (Choice::Untried, Some(given)) => {
                let cause =
                    "the model finds nothing to count in it; give exemplars, or another picture";
                let size = format!("{}×{}", given.width(), given.height());
                let found = guess(given)?
                    .ok_or_else(|| Error::invalid("exemplar image of size", size, cause));
                kind.choice = Choice::Settled(found?.0);
                return Ok(true);
            }
            _ => {}
        }

        let view = proposals::first_scale(model, picture).view(picture, window);
        let now = thumbnail(picture, &view)?;
        if let (Some((seen, changes, age)), Some(Reuse { elapsed, max_age })) = (&mut self.0, reuse)
        {
            *age = age.saturating_add(elapsed);
            let is_still = || changes.regions(&now, 0).is_some_and(|regions| regions.is_empty());
            if *seen == view && *age < max_age && is_still() {
                return Ok(false);
            }
        }
        kind.choice = match guess(picture)? {
            Some((exemplars, true)) => Choice::Settled(exemplars),
            tentative => Choice::Open(tentative.map(|(exemplars, _)| exemplars)),
        };
        self.0 = Some((view, ChangeDetector(now), Duration::ZERO));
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
