//! Finds the most numerous kind among the model's proposals, and the scale to count it at.

use std::cmp::Ordering;

use super::scaling::{scale_for, scale_for_side};
use crate::{
    Model, Picture, Rect, Result,
    models::{Cue, Proposal, Sampler, Sampling, Scale, Survey, View, cells_under},
    runtime::encode_exemplars,
};

/// The objects' side, as a share of the picture's, that the first attempt is scaled for.
const FIRST_SIDE: f64 = 0.085;
/// Likewise for a second attempt, where the first finds nothing with confidence.
const SMALL_SIDE: f64 = 0.045;
/// The second attempt sees only a part of the picture, which has this share of the first's patches.
const CLOSER_AREA: f64 = 0.55;
/// The sum of scores from which what it finds there is looked for everywhere.
const MIN_CLOSER_WEIGHT: f32 = 1.5;
/// An attempt is repeated if what it found wants a canvas so many times larger or smaller.
const MAX_AREA_RATIO: f64 = 1.8;
/// The lowest score of a match between two proposals.
const MIN_SIMILARITY: f32 = 0.3;
/// How many proposals are tried as the exemplar of a kind.
const SEEDS: usize = 3;
/// Signs and painted lines seldom score so high.
const HIGH_SCORE: f32 = 0.7;
/// The sum of scores from which low-confidence proposals are a kind all the same.
const MIN_CROWD_WEIGHT: f32 = 15.0;
/// The sum of high scores from which a kind is kept: about five objects.
const MIN_CONFIDENT_WEIGHT: f32 = 3.5;
/// A view that is mostly bare ground may be an empty lot. A kind in it must stand out: a few
/// objects by at most this mean of the ground probe, and more by their scores' mean lead over it.
const MAX_FEW_GROUND: f32 = 0.12;
const MIN_CLARITY: f32 = 0.45;

/// Proposals of one kind.
pub(super) struct Group {
    /// Round typical ones, in fractions of the picture's sides.
    pub boxes: Vec<Rect>,
    /// The sum of their scores.
    weight: f32,
    /// The sum of the high scores among them.
    high_weight: f32,
    /// Shrubs, kerbs or markings: the most that an empty lot has to offer.
    is_scenery: bool,
}

impl Group {
    pub(super) fn is_confident(&self) -> bool {
        self.high_weight >= MIN_CONFIDENT_WEIGHT
    }

    fn is_credible(&self) -> bool {
        !self.is_scenery && (self.high_weight > 0.0 || self.weight >= MIN_CROWD_WEIGHT)
    }

    fn compare(&self, other: &Self) -> Ordering {
        self.is_credible().cmp(&other.is_credible()).then(self.weight.total_cmp(&other.weight))
    }
}

/// It costs at most about four counts of what it finds. A first look costs two of the cheapest, so
/// large objects get only one more; the counts of small ones cost more themselves.
pub(super) fn most_numerous(
    model: &Model,
    picture: &Picture,
    window: Rect,
) -> Result<Option<Group>> {
    let first = first_scale(model, picture);
    let wanted = |group: &Group| scale_for(model, picture, &group.boxes);
    let is_small = |group: &Group| wanted(group).area() >= first.area();
    // What was seen at the wrong scale, and is gone at the right one, was not there.
    let look_again = |group: &Group| -> Result<_> {
        let view = wanted(group).view(picture, window);
        Ok(best_group(model, picture, &view)?.0.filter(Group::is_credible))
    };
    let first_view = first.view(picture, window);
    let (best, survey) = best_group(model, picture, &first_view)?;
    let best = best.filter(|group| !group.is_scenery);
    let is_enough =
        |group: &Group| group.is_credible() && (group.is_confident() || !is_small(group));
    if !best.as_ref().is_some_and(is_enough) {
        let closer = scale_for_side(model, picture, SMALL_SIDE);
        let share = CLOSER_AREA * first.area() / closer.area();
        let view = closer.view(picture, busiest_part(&survey, first_view.area(), share));
        let rival = best.as_ref().filter(|group| group.is_credible());
        let min_weight = rival.map_or(MIN_CLOSER_WEIGHT, |group| group.weight);
        let found = best_group(model, picture, &view)?
            .0
            .filter(|group| is_small(group) && !group.is_scenery && group.weight >= min_weight);
        if let Some(group) = found {
            return look_again(&group);
        }
    }
    let Some(group) = best.filter(|group| group.is_credible() || is_small(group)) else {
        return Ok(None);
    };
    match (wanted(&group).area() / first.area()).ln().abs() < MAX_AREA_RATIO.ln() {
        true => Ok(Some(group).filter(Group::is_credible)),
        false => look_again(&group),
    }
}

pub(super) fn first_scale(model: &Model, picture: &Picture) -> Scale {
    scale_for_side(model, picture, FIRST_SIDE)
}

/// The part of a surveyed `area` with the most objectness that has this `share` of the picture's
/// area. Both are in fractions of the picture's sides.
fn busiest_part(survey: &Survey, area: Rect, share: f64) -> Rect {
    const STEPS: u32 = 4;
    let side = (share / area.area()).sqrt().min(1.0);
    let starts = (0..=STEPS).map(|step| (1.0 - side) * f64::from(step) / f64::from(STEPS));
    let parts = starts
        .clone()
        .flat_map(|y| starts.clone().map(move |x| Rect { x, y, width: side, height: side }));
    let objectness = |&part: &Rect| -> f32 {
        cells_under(&survey.objectness, part).map(|(score, cover)| score * cover).sum()
    };
    parts
        .max_by(|a, b| objectness(a).total_cmp(&objectness(b)))
        .map_or(area, |part| within(part, area))
}

/// From fractions of the sides of `area` to those that `area` is in.
fn within(rect: Rect, area: Rect) -> Rect {
    let rect = rect.scaled(area.width, area.height);
    Rect { x: area.x + rect.x, y: area.y + rect.y, ..rect }
}

/// Takes the clearest proposals as an exemplar in turn, and sees which others each one finds.
fn best_group(model: &Model, picture: &Picture, view: &View) -> Result<(Option<Group>, Survey)> {
    // A single step uses no noise.
    let sampling = Sampling { steps: 1, sampler: Sampler::Ddpm, seed: 0 };
    let [height, width] = view.spans.each_ref().map(|span| span.part.len() as f64);
    model.with_features(picture, view, |network, features| {
        let survey = network.survey(features)?;
        let (mut unmatched, mut best) = (Vec::from_iter(&survey.proposals), None::<Group>);
        if survey.is_bare() {
            // So that the first car is tried before the shrubs.
            unmatched
                .sort_by_cached_key(|proposal| survey.ground_in(proposal.rect) > MAX_FEW_GROUND);
        }
        for _ in 0..SEEDS {
            let left: f32 = unmatched.iter().map(|proposal| proposal.score).sum();
            let is_beaten =
                best.as_ref().is_some_and(|best| !best.is_scenery && best.weight > left);
            let Some(seed) = unmatched.first().filter(|_| !is_beaten) else { break };
            let exemplar = Cue::Boxes([vec![seed.rect.scaled(width, height)], Vec::new()]);
            let (seed, maps) =
                (seed.cell, encode_exemplars(network, features, &[exemplar], sampling)?.1);
            let scores: Vec<_> = maps.into_iter().flat_map(|maps| maps.scores).collect();
            let similarity = |proposal: &Proposal| highest_near(&scores, proposal.cell);
            let members = survey.proposals.iter().map(|proposal| (proposal, similarity(proposal)));
            let members = members.filter(|&(_, similarity)| similarity >= MIN_SIMILARITY);
            let group = group(members.collect(), &survey, view);
            best = best.into_iter().chain(group).max_by(Group::compare);
            unmatched
                .retain(|proposal| proposal.cell != seed && similarity(proposal) < MIN_SIMILARITY);
        }
        Ok((best, survey))
    })
}

/// Two maps may put one object's peak in neighbouring cells.
fn highest_near(scores: &[Vec<f32>], [column, row]: [usize; 2]) -> f32 {
    let lines = scores.iter().take(row + 2).skip(row.saturating_sub(1));
    lines
        .flat_map(|line| line.iter().take(column + 2).skip(column.saturating_sub(1)))
        .fold(0.0, |a, &b| b.max(a))
}

/// Its boxes are at the quartiles of size of the better half. `members` come with their similarity.
fn group(mut members: Vec<(&Proposal, f32)>, survey: &Survey, view: &View) -> Option<Group> {
    let scores = members.iter().map(|(proposal, _)| proposal.score);
    let (weight, high_weight): (f32, f32) =
        (scores.clone().sum(), scores.filter(|&score| score >= HIGH_SCORE).sum());
    let ground: f32 = members.iter().map(|(proposal, _)| survey.ground_in(proposal.rect)).sum();
    let blends_in = match high_weight >= MIN_CONFIDENT_WEIGHT {
        true => weight - ground < MIN_CLARITY * members.len() as f32,
        false => ground > MAX_FEW_GROUND * members.len() as f32,
    };
    let is_scenery = blends_in && survey.is_bare();
    members.sort_by(|a, b| (b.0.score * b.1).total_cmp(&(a.0.score * a.1)));
    members.truncate(members.len().div_ceil(2).max(3));
    let mut rects: Vec<_> = members.iter().map(|(proposal, _)| proposal.rect).collect();
    rects.sort_by(|a, b| a.area().total_cmp(&b.area()));
    let on_picture = |quartile| Some(within(*rects.get(rects.len() * quartile / 4)?, view.area()));
    let boxes = (1..=3).map(on_picture).collect::<Option<_>>()?;
    Some(Group { boxes, weight, high_weight, is_scenery })
}
