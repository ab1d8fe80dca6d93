//! Finds what boxes that fit no object were meant to be, by comparing them with the proposals.
//!
//! The finder misses some kinds altogether, so a poor fit proves nothing by itself. Another reading
//! of the same numbers that fits well does.

use super::{evidence::Evidence, fault::Cause};
use crate::{
    Rect,
    models::{Proposal, Survey},
};

/// The mean fit from which boxes are taken as they are.
pub(super) const MIN_FIT: f64 = 0.4;
/// The mean fit from which another reading is worth a look at its own scale.
const MIN_PROMISING_FIT: f64 = 0.3;
/// The mean fit that another reading needs there, and its lead over the given one. A single box
/// fits more often by chance, but seldom as corners.
const MIN_PROOF: [f64; 2] = [0.5, 0.27];
const MIN_PROOF_OF_ONE: [f64; 2] = [0.62, 0.4];
/// Or else the log-odds that each box needs, and their mean lead.
const MIN_ODDS: f32 = 3.0;
const MIN_ODDS_LEAD: f32 = 4.0;
/// How much more ground a shifted or a loose box holds than its object's, on average.
const MIN_GROUND_LEAD: f32 = 0.25;
const MAX_SHIFTED_GROUND: f32 = 0.7;
const MIN_FIT_GAIN: f64 = 0.1;
/// How many times larger the usual streams of one camera are than each other.
const RESOLUTION_RATIOS: [f64; 12] =
    [1.5, 2.0, 2.25, 3.0, 4.0, 6.0, 1.0 / 1.5, 0.5, 1.0 / 2.25, 1.0 / 3.0, 0.25, 1.0 / 6.0];
/// The lowest score of a proposal that takes the place of a box.
const MIN_SCORE: f32 = 0.6;
/// An object in a loose box covers at most this share of it, and this share of the object is in it.
const MAX_LOOSE_COVER: f64 = 0.42;
const MIN_INSIDE: f64 = 0.8;
const MAX_LOOSE_OFFSET: f64 = 0.2;
/// Such objects are clear if all have this score, or if their mean ground is at most this.
const MIN_CLEAR_SCORE: f32 = 0.8;
const MAX_CLEAR_GROUND: f32 = -0.1;
/// A box on a part of an object covers at most this share of it.
const MAX_PART_COVER: f64 = 1.0 / 6.0;
const MAX_PART_OFFSET: f64 = 0.3;

/// Another way to read a box's four numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reading {
    Corners,
    Centres,
    /// In pixels of a picture that is so many times as large.
    Resolution(f64),
}

impl Reading {
    /// `None` if the numbers cannot mean that on a picture of this size.
    pub(super) fn apply(self, rect: Rect, size: [u32; 2]) -> Option<Rect> {
        let Rect { x, y, width, height } = rect;
        let meant = match self {
            Self::Corners => Rect { x, y, width: width - x, height: height - y },
            Self::Centres => Rect { x: x - width / 2.0, y: y - height / 2.0, width, height },
            Self::Resolution(ratio) => rect.scaled(ratio.recip(), ratio.recip()),
        };
        meant.relative_to(size).map(|_| meant)
    }

    /// Whether the meant boxes are so much better than the given ones, each pinned at their own scale.
    pub(super) fn is_proved(
        self,
        given: (&Evidence, &[Rect]),
        meant: (&Evidence, &[Rect]),
        size: [u32; 2],
    ) -> bool {
        let count = meant.1.len();
        let is_by_chance = count == 1 && self != Self::Corners;
        let [min_fit, min_lead] = if is_by_chance { MIN_PROOF_OF_ONE } else { MIN_PROOF };
        let [given_fit, fit] =
            [given, meant].map(|(seen, boxes)| mean_fit(&seen.survey, boxes, size));
        let fitting = fits(&meant.0.survey, meant.1, size).filter(|&fit| fit >= MIN_FIT).count();
        let fits_better = fit >= min_fit.max(given_fit + min_lead) && 2 * fitting > count;

        if fits_better || is_by_chance {
            return fits_better;
        }

        // The finder's sizes may be poor, and then other signs must do.
        if self == Self::Centres {
            // Each given box still has a corner of its object. Else it is an empty space, and half
            // a box from it is the next car.
            let [before, after] = [given, meant].map(|(seen, boxes)| {
                Vec::from_iter(
                    boxes
                        .iter()
                        .filter_map(|rect| Some(seen.survey.ground_in(rect.relative_to(size)?))),
                )
            });
            let leads = || before.iter().zip(&after).map(|(before, after)| before - after);
            return before.iter().all(|&ground| ground < MAX_SHIFTED_GROUND)
                && leads().all(|lead| lead > 0.0)
                && leads().sum::<f32>() >= MIN_GROUND_LEAD * count as f32
                && fit >= MIN_FIT.max(given_fit + MIN_FIT_GAIN);
        }
        let [given_odds, odds] = [given, meant].map(|(seen, boxes)| {
            Vec::from_iter(
                boxes.iter().filter_map(|rect| Some(seen.log_odds(rect.relative_to(size)?))),
            )
        });
        let lead = odds.iter().sum::<f32>() - given_odds.iter().sum::<f32>();
        let is_surer =
            odds.iter().all(|&odds| odds >= MIN_ODDS) && lead >= MIN_ODDS_LEAD * count as f32;
        is_surer && fit >= MIN_PROMISING_FIT
    }

    pub(super) fn cause(self, size: [u32; 2]) -> Cause {
        match self {
            Self::Corners => Cause::Corners,
            Self::Centres => Cause::Centres,
            Self::Resolution(ratio) => {
                Cause::Resolution(size.map(|side| (f64::from(side) * ratio).round() as u32))
            }
        }
    }
}

/// The mean over `boxes`, which are in pixels of a picture of this size.
pub(super) fn mean_fit(survey: &Survey, boxes: &[Rect], size: [u32; 2]) -> f64 {
    fits(survey, boxes, size).sum::<f64>() / boxes.len() as f64
}

fn fits(survey: &Survey, boxes: &[Rect], size: [u32; 2]) -> impl Iterator<Item = f64> {
    boxes.iter().map(move |rect| rect.relative_to(size).map_or(0.0, |rect| survey.fit(rect)))
}

/// The readings that are worth a look at their own scale, with their boxes: two at most.
pub(super) fn candidates(
    survey: &Survey,
    boxes: &[Rect],
    size: [u32; 2],
) -> impl Iterator<Item = (Reading, Vec<Rect>)> {
    let read = |reading: Reading| {
        let meant = boxes.iter().map(|&rect| reading.apply(rect, size));
        Some((reading, meant.collect::<Option<Vec<_>>>()?))
    };
    let fit = |(_, meant): &(Reading, Vec<Rect>)| mean_fit(survey, meant, size);
    let others = [Reading::Centres].into_iter().chain(RESOLUTION_RATIOS.map(Reading::Resolution));
    let best = others.filter_map(read).max_by(|a, b| fit(a).total_cmp(&fit(b)));
    // Corners make a canvas too coarse to show the objects, and few true boxes can be read so.
    read(Reading::Corners).into_iter().chain(best.filter(|best| fit(best) >= MIN_PROMISING_FIT))
}

/// The objects in the middle of loose boxes, if most boxes have one. All are in fractions.
/// Also whether they are clear objects with ground around them. If not, they may be marks on the
/// objects that were meant, as a letter is on a key.
pub(super) fn tightened(survey: &Survey, boxes: &[Rect]) -> Option<(Vec<Rect>, bool)> {
    let inner = |&rect: &Rect| {
        let is_inside = |proposal: &&Proposal| {
            proposal.rect.overlap(rect) >= MIN_INSIDE * proposal.rect.area()
                && proposal.rect.offset_in(rect) <= MAX_LOOSE_OFFSET
        };
        let inside = survey.proposals.iter().filter(is_inside);
        let nearest =
            inside.min_by(|a, b| a.rect.offset_in(rect).total_cmp(&b.rect.offset_in(rect)))?;
        (nearest.score >= MIN_SCORE && nearest.rect.area() <= MAX_LOOSE_COVER * rect.area())
            .then_some((rect, nearest))
    };
    let pairs: Vec<_> = boxes.iter().filter_map(inner).collect();
    let mean = |value: &dyn Fn(Rect, Rect) -> f32| {
        pairs.iter().map(|&(rect, object)| value(rect, object.rect)).sum::<f32>()
            / pairs.len() as f32
    };
    let are_clear = pairs.iter().all(|(_, object)| object.score >= MIN_CLEAR_SCORE)
        || mean(&|_, object| survey.ground_in(object)) <= MAX_CLEAR_GROUND;
    let lead = mean(&|rect, object| survey.ground_under(rect) - survey.ground_in(object));
    let objects = pairs.iter().map(|(_, object)| object.rect).collect();
    (2 * pairs.len() > boxes.len()).then_some((objects, are_clear && lead >= MIN_GROUND_LEAD))
}

/// The far larger objects that boxes are in the middle of, if each has its own. All are in fractions.
pub(super) fn enlarged(survey: &Survey, boxes: &[Rect]) -> Option<Vec<Rect>> {
    let mut objects = Vec::new();
    for rect in boxes {
        let encloses = |proposal: &&Proposal| {
            proposal.score >= MIN_SCORE
                && rect.area() <= MAX_PART_COVER * proposal.rect.area()
                && rect.offset_in(proposal.rect) <= MAX_PART_OFFSET
        };
        let object = survey.proposals.iter().find(encloses)?.rect;
        objects.push(Some(object).filter(|object| !objects.contains(object))?);
    }
    Some(objects)
}
