//! Counts the built-in kinds, which have no exemplars to set the scale.
//!
//! The coarse canvas is always used, for objects that fill much of the picture. The fine one grows
//! if its objects are tiny, and shrinks again, but never below its first size: the next car may park
//! far away.

use super::{
    detections::{Detections, mean_size},
    level::Input,
    merging::merged,
    pass::{Pass, Target},
    pinning::Pinning,
    scaling::{FULL_CANVAS_SIDE, finer, scale_for, scale_for_side},
};
use crate::{Model, Picture, Rect, Result, models::Scale};

/// A small picture's canvas is scaled for objects of so many of its pixels.
const MIN_OBJECT_PIXELS: f64 = 26.0;
/// The sides, as shares of the picture's, that the coarse canvas and a closer look are scaled for.
const COARSE_SIDE: f64 = 0.15;
const CLOSE_SIDE: f64 = 0.0165;
/// The coarse canvas reports objects from so many pixels of the fine one.
const MIN_COARSE_PIXELS: f64 = 130.0;
/// Fewer objects than this say nothing of the scale.
const MIN_OBJECTS: usize = 3;
/// The fine canvas shrinks when it has so many times the area that its objects need.
const MAX_EXCESS: f64 = 2.0;

pub(super) struct BuiltInKinds {
    pub pass: Pass,
    is_first_picture: bool,
}

impl BuiltInKinds {
    /// `None` if there are no targets. They share one picture.
    pub(super) fn pin(pinning: &Pinning, targets: &[Target]) -> Result<Option<Self>> {
        let Some(Target { picture, .. }) = targets.first() else { return Ok(None) };
        let (model, targets) = (&pinning.model, Vec::from_iter(targets));
        let mut pass = pinning.pass(first_scale(model, picture), &targets, false)?;
        pass.coarse.scale = scale_for_side(model, picture, COARSE_SIDE);
        let mut kinds = Self { pass, is_first_picture: true };
        let fine = std::mem::take(&mut kinds.pass.objects.1);
        kinds.pass.objects.1 = kinds.add_coarse(fine, Input::whole(picture))?;
        Ok(Some(kinds))
    }

    /// The next picture sets the scale anew.
    pub(super) fn restart(&mut self) {
        self.is_first_picture = true;
        self.pass.clear_cache();
    }

    /// One for each member.
    pub(super) fn detect(&mut self, input: Input) -> Result<Vec<Detections>> {
        let fine = self.detect_fine(input)?;
        self.add_coarse(fine, input)
    }

    /// Each kind's size then becomes that of its objects.
    fn add_coarse(&mut self, fine: Vec<Detections>, input: Input) -> Result<Vec<Detections>> {
        let pass = &mut self.pass;
        let coarse = pass.coarse.detect(&pass.scoring, input)?;
        let min_side = MIN_COARSE_PIXELS / pass.fine.scale.side();
        let kinds = fine.into_iter().zip(coarse).zip(&mut pass.scoring.members);
        let merged = kinds.map(|((fine, coarse), member)| {
            let found = merged(fine, &coarse, min_side);
            member.size = mean_size(&found.boxes()).unwrap_or(member.size);
            Detections { size: member.size, ..found }
        });
        Ok(merged.collect())
    }

    fn detect_fine(&mut self, input: Input) -> Result<Vec<Detections>> {
        let Pass { scoring, fine, .. } = &mut self.pass;
        let (model, picture) = (&scoring.model, input.picture);
        let first = first_scale(model, picture);
        if self.is_first_picture {
            fine.scale = first;
        }
        let mut found = fine.detect(scoring, input)?;
        // The objects may be too small to show at all.
        if self.is_first_picture
            && boxes(&found).is_empty()
            && let Some(close) = finer(first, scale_for_side(model, picture, CLOSE_SIDE))
        {
            fine.scale = close;
            match fine.detect(scoring, input)? {
                closer if boxes(&closer).len() >= MIN_OBJECTS => found = closer,
                _ => fine.scale = first,
            }
        }
        self.is_first_picture = false;
        let objects = boxes(&found);
        if objects.len() < MIN_OBJECTS {
            return Ok(found);
        }
        let wanted = finer(first, scale_for(model, picture, &objects)).unwrap_or(first);
        if finer(fine.scale, wanted).is_none() && fine.scale.area() < MAX_EXCESS * wanted.area() {
            return Ok(found);
        }
        fine.scale = wanted;
        fine.detect(scoring, input)
    }
}

fn first_scale(model: &Model, picture: &Picture) -> Scale {
    scale_for_side(model, picture, FULL_CANVAS_SIDE.max(MIN_OBJECT_PIXELS / picture.area().sqrt()))
}

fn boxes(found: &[Detections]) -> Vec<Rect> {
    found.iter().flat_map(Detections::boxes).collect()
}
