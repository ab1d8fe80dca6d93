//! Runs the checks on one frame, and gives the verdict.

use super::{
    Expectation, Homography, Verdict, View,
    align::{Fit, Match},
    blank, blind,
    blocks::Blocks,
    cover,
    damage::{self, Expected, FILL_COLOURS},
    detail::Detail,
    foreign,
    grid::Grid,
    mosaic,
    reference::{CELL, Reference},
    smear, strands,
    verdict::Faults,
};
use crate::{Picture, Result, Unknown, frame::Luma};

/// With no zones to say what matters, the count is unknown once a fault has spoilt this share of
/// the view, or of the places of the reference's objects.
const MAX_SPOILT_SHARES: [(Unknown, f32); 2] = [(Unknown::Damaged, 0.12), (Unknown::Blind, 0.35)];
const MAX_HIDDEN_OBJECTS: f32 = 0.08;
/// The side of a passing lorry hides objects too, and up to this share of the view.
const MAX_PASSING_SHARE: f32 = 0.05;
/// Flat parts that take more of the view than this are not worth a count, to see if they are objects.
const MAX_NEAR_OBJECT_SHARE: f32 = 0.25;

/// How many times brighter or darker a plain ground may be in other light, and in the same light.
const MAX_EXPOSURE_RATIO: f32 = 1.7;
const SAME_LIGHT_RATIO: f32 = 1.05;

pub(super) struct Frame<'a> {
    picture: &'a Picture,
    luma: Luma<'a>,
    blocks: Blocks,
}

impl<'a> Frame<'a> {
    pub(super) fn new(picture: &'a Picture) -> Self {
        let luma = picture.luma();
        Self { picture, blocks: Blocks::new(&luma.plane), luma }
    }

    /// What is wrong with it whatever view it is of.
    pub(super) fn own_fault(&self, reference: Option<&Reference>) -> Result<Option<Unknown>> {
        if blank::is_blank(&self.luma, &self.blocks, self.picture, reference)?
            || blank::is_card(&self.blocks, self.picture)?
        {
            return Ok(Some(Unknown::Blind));
        }
        self.lost_rows(reference)
    }

    fn lost_rows(&self, reference: Option<&Reference>) -> Result<Option<Unknown>> {
        let fills = reference.map_or(&FILL_COLOURS[..], |reference| &reference.fill_colours);
        let is_cut =
            damage::unfilled(&self.blocks, self.picture, fills)?.values.last() == Some(&true);
        Ok((is_cut || smear::ends_in_smear(&self.blocks)).then_some(Unknown::Damaged))
    }

    /// The faults over the reference's view.
    fn faults(
        &self,
        reference: &Reference,
        alignment: &Homography,
        found: Option<&Match>,
    ) -> Result<Faults> {
        let cells = &reference.landmarks;
        let in_frame = Grid::from_fn(cells.size(), |at| alignment.apply(cells.centre(at)));
        let expected = Expected { blocks: &reference.blocks, to_reference: alignment.inverse() };
        let corrupt = [
            damage::garbled(&self.blocks, &expected),
            damage::unfilled(&self.blocks, self.picture, &reference.fill_colours)?,
        ];
        let misplaced =
            found.map(|found| foreign::bands(found, alignment, &damage::seams(&self.blocks)));

        let rectified = reference.rectified(&self.luma, alignment)?;
        let detail = Detail::new(&rectified, CELL);
        let visible = in_frame.map(|point| cells.at(point).is_some());
        let blocks = in_frame.map(|point| self.blocks.at(point).unwrap_or_default());
        let smeared = smear::smeared(reference, &detail, &visible, &blocks);
        let is_corrupt = in_frame.zip(&smeared, |point, is_smeared| {
            is_smeared || corrupt.iter().any(|mask| mask.at(point) == Some(true))
        });
        let sound = visible.zip(&is_corrupt, |is_visible, is_corrupt| is_visible && !is_corrupt);
        let covered = cover::covered(reference, &detail, &visible, &blocks);
        let blind = [
            blind::veiled(reference, &detail, &visible, &sound),
            strands::crossed(reference, &rectified, &sound, || blank::is_grey(self.picture)),
        ];
        let others = Grid::from_fn(cells.size(), |at| {
            if is_corrupt[at] {
                Some(Unknown::Damaged)
            } else if blind.iter().any(|mask| mask[at]) {
                Some(Unknown::Blind)
            } else {
                misplaced
                    .as_ref()
                    .and_then(|mask| mask.at(cells.centre(at))?.then_some(Unknown::Damaged))
            }
        });
        let certain = Grid::from_fn(cells.size(), |at| match covered[at] && !is_corrupt[at] {
            true => Some(Unknown::Blind),
            false => others[at],
        });
        let may_be_objects = covered.share() <= MAX_NEAR_OBJECT_SHARE;
        let flat = covered
            .zip(&others, |is_covered, other| is_covered && may_be_objects && other.is_none());
        let unfamiliar = found.map(|found| foreign::unfamiliar(found, reference, &detail));
        Ok(Faults { certain, flat, unfamiliar })
    }
}

/// With the match, if there is one. `present` is where the view was last found.
pub(super) fn compare(
    frame: &Frame,
    reference: &Reference,
    expectation: Expectation,
    present: Option<Fit>,
) -> Result<(Verdict, Option<Fit>)> {
    let Frame { picture, luma, .. } = frame;
    if mosaic::is_mosaic(&luma.plane, reference) {
        return Ok((Err(Unknown::Damaged), None));
    }
    let found = match reference.is_plain {
        true => None,
        false => reference.aligner.align(luma, picture.aspect(), present)?,
    };
    let found =
        found.filter(|found| expectation == Expectation::SameView || found.fit.is_beyond_doubt());
    let Some(found) = found else {
        return Ok((unmatched(frame, reference, expectation, present)?, None));
    };
    if found.fit.recall < 0.5 && blank::is_card(&frame.blocks, picture)? {
        return Ok((Err(Unknown::Blind), None));
    }
    let (fit, alignment) = (found.fit, found.fit.alignment);
    let faults = frame.faults(reference, &alignment, Some(&found))?;
    let has_moved = alignment != present.map_or(Homography::IDENTITY, |fit| fit.alignment);
    let verdict = match expectation {
        Expectation::AnyView => match overall_fault(reference, &faults.certain) {
            Some(fault) => Err(fault),
            None if reference.aligner.can_follow(&alignment) => Ok(View::at(alignment)),
            None => Ok(View::default()),
        },
        // The parts of a corrupt JPEG slide against each other, which can pass for a nudge.
        _ if has_moved
            && fit.recall < 0.97
            && damage::has_new_seam(&frame.blocks, &reference.blocks, &alignment) =>
        {
            Err(Unknown::Damaged)
        }
        Expectation::SameView if reference.aligner.can_follow(&alignment) => {
            Ok(View::new(alignment, faults))
        }
        Expectation::SameView => {
            Err(frame.own_fault(Some(reference))?.or(main_fault(&faults)).unwrap_or(Unknown::Moved))
        }
    };
    Ok((verdict, Some(fit)))
}

/// The verdict on a frame in which the reference's landmarks, if it has any, are not found.
fn unmatched(
    frame: &Frame,
    reference: &Reference,
    expectation: Expectation,
    present: Option<Fit>,
) -> Result<Verdict> {
    let alignment = present.map_or(Homography::IDENTITY, |fit| fit.alignment);
    let detail = Detail::new(&reference.rectified(&frame.luma, &Homography::IDENTITY)?, CELL);
    // A plain ground is known by its colour, and may be all that there is to see.
    let has_ground = |max_ratio| blank::has_background_of(frame.picture, reference, max_ratio);
    let is_same_ground = reference.is_sparse() && has_ground(MAX_EXPOSURE_RATIO)?;
    let own_fault = match is_same_ground {
        true => blind::has_only_ghosts(reference, &detail).then_some(Unknown::Blind),
        false => frame.own_fault(Some(reference))?,
    };
    if let Some(fault) =
        own_fault.or_else(|| blind::is_all_blur(reference, &detail).then_some(Unknown::Blind))
    {
        return Ok(Err(fault));
    }
    if expectation == Expectation::AnyView && !(reference.is_plain && has_ground(SAME_LIGHT_RATIO)?)
    {
        return Ok(frame.lost_rows(Some(reference))?.map_or(Ok(View::default()), Err));
    }
    let faults = frame.faults(reference, &alignment, None)?;
    let fault = main_fault(&faults);
    Ok(match expectation {
        Expectation::AnyView => fault.map_or(Ok(View::default()), Err),
        Expectation::SameView if reference.is_sparse() => Ok(View::new(alignment, faults)),
        Expectation::SameView => Err(fault.unwrap_or(Unknown::Moved)),
    })
}

/// The fault that has spoilt much of a view which cannot be placed, and so may be why.
fn main_fault(faults: &Faults) -> Option<Unknown> {
    let share = |reason| faults.certain.map(|fault| fault == Some(reason)).share();
    [Unknown::Damaged, Unknown::Blind].into_iter().find(|&reason| share(reason) > 0.35)
}

fn overall_fault(reference: &Reference, faults: &Grid<Option<Unknown>>) -> Option<Unknown> {
    let is_exceeded = |&(reason, max_share): &(Unknown, f32)| {
        let spoilt = faults.map(|fault| fault == Some(reason));
        let hidden = spoilt.zip(&reference.objects, |is_spoilt, is_object| is_spoilt && is_object);
        let hides_objects =
            hidden.count() as f32 > MAX_HIDDEN_OBJECTS * reference.objects.count() as f32;
        spoilt.share() > max_share || hides_objects && spoilt.share() > MAX_PASSING_SHARE
    };
    MAX_SPOILT_SHARES.into_iter().find(is_exceeded).map(|(reason, _)| reason)
}
