//! Finds the most numerous kind among the model's proposals, and the scale to count it at.

use std::cmp::Ordering;

use crate::{
    Model, Picture, Rect, Result,
    models::{Proposal, Sampler, Sampling, Scale, View},
    runtime::encode_exemplars,
};

/// The objects' side, as a share of the picture's, that the first attempt is scaled for.
const FIRST_SIDE: f64 = 0.085;
/// Likewise for a second attempt, where the first finds nothing with confidence.
const SMALL_SIDE: f64 = 0.045;
/// An attempt is repeated if what it found wants a canvas so many times larger or smaller.
const MAX_AREA_RATIO: f64 = 1.8;
/// The lowest score of a match between two proposals.
const MIN_SIMILARITY: f32 = 0.3;
/// How many proposals are tried as the exemplar of a kind.
const SEEDS: usize = 3;
/// Shrubs, signs and painted lines seldom score so high.
const HIGH_SCORE: f32 = 0.7;
/// The sum of scores from which low-confidence proposals are a kind all the same.
const MIN_CROWD_WEIGHT: f32 = 15.0;
/// The sum of high scores from which a kind is kept: about five objects.
const MIN_CONFIDENT_WEIGHT: f32 = 3.5;

/// Proposals of one kind.
pub(super) struct Group {
    /// Round typical ones, in fractions of the picture's sides.
    pub boxes: Vec<Rect>,
    /// The sum of their scores.
    weight: f32,
    /// The sum of the high scores among them.
    high_weight: f32,
}

impl Group {
    pub(super) fn is_confident(&self) -> bool {
        self.high_weight >= MIN_CONFIDENT_WEIGHT
    }

    fn is_credible(&self) -> bool {
        self.high_weight > 0.0 || self.weight >= MIN_CROWD_WEIGHT
    }

    fn compare(&self, other: &Self) -> Ordering {
        self.is_credible().cmp(&other.is_credible()).then(self.weight.total_cmp(&other.weight))
    }
}

pub(super) fn most_numerous(
    model: &Model,
    picture: &Picture,
    window: Rect,
) -> Result<Option<Group>> {
    let attempt = |scale: Scale| -> Result<_> {
        let group = best_group(model, picture, &scale.view(picture, window))?;
        Ok(group.map(|group| (group, scale)))
    };
    let mut best = attempt(scale_for_side(model, picture, FIRST_SIDE))?;
    if !best.as_ref().is_some_and(|(group, _)| group.is_confident()) {
        let closer = attempt(scale_for_side(model, picture, SMALL_SIDE))?;
        best = best.into_iter().chain(closer).max_by(|a, b| a.0.compare(&b.0));
    }
    let Some((group, seen_at)) = best else { return Ok(None) };
    let wanted = scale_for(model, picture, &group.boxes);
    let group = match (wanted.area() / seen_at.area()).ln().abs() < MAX_AREA_RATIO.ln() {
        true => Some(group),
        // What was seen at the wrong scale, and is gone at the right one, was not there.
        false => attempt(wanted)?.map(|(group, _)| group),
    };
    Ok(group.filter(Group::is_credible))
}

pub(super) fn first_view(model: &Model, picture: &Picture, window: Rect) -> View {
    scale_for_side(model, picture, FIRST_SIDE).view(picture, window)
}

fn scale_for(model: &Model, picture: &Picture, boxes: &[Rect]) -> Scale {
    model.network().scale(boxes, picture.area())
}

fn scale_for_side(model: &Model, picture: &Picture, side: f64) -> Scale {
    scale_for(model, picture, &[Rect::WHOLE.scaled(side, side)])
}

/// Takes the most confident proposals as an exemplar in turn, and sees which others each one finds.
fn best_group(model: &Model, picture: &Picture, view: &View) -> Result<Option<Group>> {
    // A single step uses no noise.
    let sampling = Sampling { steps: 1, sampler: Sampler::Ddpm, seed: 0 };
    model.with_features(picture, view, |network, features| {
        let proposals = network.proposals(features)?;
        let (mut unmatched, mut best): (Vec<_>, Option<Group>) = (proposals.iter().collect(), None);
        for _ in 0..SEEDS {
            let left: f32 = unmatched.iter().map(|proposal| proposal.score).sum();
            let is_beaten = best.as_ref().is_some_and(|best| best.weight > left);
            let Some(seed) = unmatched.first().filter(|_| !is_beaten) else { break };
            let (seed, exemplar) = (seed.cell, [vec![seed.rect], Vec::new()]);
            let scores = encode_exemplars(network, features, &[exemplar], sampling)?.1.concat();
            let similarity = |proposal: &Proposal| highest_near(&scores, proposal.cell);
            let members = proposals.iter().map(|proposal| (proposal, similarity(proposal)));
            let group = group(
                members.filter(|&(_, similarity)| similarity >= MIN_SIMILARITY).collect(),
                view,
            );
            best = best.into_iter().chain(group).max_by(Group::compare);
            unmatched
                .retain(|proposal| proposal.cell != seed && similarity(proposal) < MIN_SIMILARITY);
        }
        Ok(best)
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
fn group(mut members: Vec<(&Proposal, f32)>, view: &View) -> Option<Group> {
    let scores = members.iter().map(|(proposal, _)| proposal.score);
    let (weight, high_weight) =
        (scores.clone().sum(), scores.filter(|&score| score >= HIGH_SCORE).sum());
    members.sort_by(|a, b| (b.0.score * b.1).total_cmp(&(a.0.score * a.1)));
    members.truncate(members.len().div_ceil(2).max(3));
    let mut rects: Vec<_> = members.iter().map(|(proposal, _)| proposal.rect).collect();
    rects.sort_by(|a, b| (a.width * a.height).total_cmp(&(b.width * b.height)));
    let [rows, columns] = &view.spans;
    let on_picture = |quartile: usize| {
        let rect = rects.get(rects.len() * quartile / 4)?;
        let rect = Rect {
            x: rect.x + columns.part.start as f64,
            y: rect.y + rows.part.start as f64,
            ..*rect
        };
        Some(rect.scaled((columns.whole as f64).recip(), (rows.whole as f64).recip()))
    };
    Some(Group { boxes: (1..=3).map(on_picture).collect::<Option<_>>()?, weight, high_weight })
}
