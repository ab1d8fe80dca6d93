//! Finds the most numerous kind among the model's proposals, and the scale to count it at.

use std::cmp::Ordering;

use candle_core::Tensor;

use super::{
    canvas::{Scale, View},
    pass::Method,
    peaks::Peaks,
};
use crate::{
    Picture, Rect, Result,
    models::{Features, PeakRule, Sampling},
};

/// The objects' side, as a share of the picture's, that the first look is made for.
const FIRST_SIDE: f64 = 0.085;
/// Likewise for a second look, where the first is sure of nothing.
const SMALL_SIDE: f64 = 0.045;
/// A look is made again if what it found wants a canvas so many times larger or smaller.
const OTHER_AREA: f64 = 1.8;
/// The lowest score of a proposal, and of a match between two.
const PROPOSED: f32 = 0.4;
const ALIKE: f32 = 0.3;
/// How many proposals are tried as the exemplar of a kind.
const SEEDS: usize = 3;
/// Shrubs, signs and painted lines seldom score so high.
const CLEAR: f32 = 0.7;
/// The sum of scores from which faint proposals are a kind all the same.
const CROWD: f32 = 15.0;
/// The sum of clear scores from which a kind is kept: about five objects.
const SURE: f32 = 3.5;

/// Proposals of one kind.
pub(super) struct Group {
    /// Round typical ones, in fractions of the picture's sides.
    pub boxes: Vec<Rect>,
    /// The sum of their scores.
    weight: f32,
    /// Likewise of the clear ones.
    clear_weight: f32,
}

struct Proposal {
    /// Column and row in a map of scores.
    cell: [usize; 2],
    /// In the view's pixels.
    rect: Rect,
    score: f32,
}

impl Group {
    pub(super) fn is_sure(&self) -> bool {
        self.clear_weight >= SURE
    }

    fn is_credible(&self) -> bool {
        self.clear_weight > 0.0 || self.weight >= CROWD
    }

    fn compare(&self, other: &Self) -> Ordering {
        self.is_credible().cmp(&other.is_credible()).then(self.weight.total_cmp(&other.weight))
    }
}

pub(super) fn most_numerous(
    method: &Method,
    picture: &Picture,
    window: Rect,
) -> Result<Option<Group>> {
    let look = |scale: Scale| -> Result<_> {
        let group = look(method, picture, &scale.view(picture, window))?;
        Ok(group.map(|group| (group, scale)))
    };
    let mut best = look(scale_for_side(method, picture, FIRST_SIDE))?;
    if !best.as_ref().is_some_and(|(group, _)| group.is_sure()) {
        let closer = look(scale_for_side(method, picture, SMALL_SIDE))?;
        best = best.into_iter().chain(closer).max_by(|a, b| a.0.compare(&b.0));
    }
    let Some((group, seen_at)) = best else { return Ok(None) };
    let wanted = scale_for(method, picture, &group.boxes);
    let group = match (wanted.area() / seen_at.area()).ln().abs() < OTHER_AREA.ln() {
        true => Some(group),
        // What was seen at the wrong scale, and is gone at the right one, was not there.
        false => look(wanted)?.map(|(group, _)| group),
    };
    Ok(group.filter(Group::is_credible))
}

pub(super) fn first_view(method: &Method, picture: &Picture, window: Rect) -> View {
    scale_for_side(method, picture, FIRST_SIDE).view(picture, window)
}

fn scale_for(method: &Method, picture: &Picture, boxes: &[Rect]) -> Scale {
    Scale::new(method.model.loaded.network.recipe().canvas, boxes, picture.area())
}

fn scale_for_side(method: &Method, picture: &Picture, side: f64) -> Scale {
    scale_for(method, picture, &[Rect::WHOLE.scaled(side, side)])
}

/// Takes the surest proposals as an exemplar in turn, and sees which others each one finds.
fn look(method: &Method, picture: &Picture, view: &View) -> Result<Option<Group>> {
    let (loaded, sampling) = (&method.model.loaded, Sampling { steps: 1, ..method.sampling });
    method.model.in_turn(|| {
        let features = loaded.features(view.draw(picture, &loaded.handle)?)?;
        let proposals = propose(method, &features, view)?;
        let (mut unmatched, mut best): (Vec<_>, Option<Group>) = (proposals.iter().collect(), None);
        for _ in 0..SEEDS {
            let left: f32 = unmatched.iter().map(|own| own.score).sum();
            let is_beaten = best.as_ref().is_some_and(|best| best.weight > left);
            let Some(seed) = unmatched.first().filter(|_| !is_beaten) else { break };
            let (seed, (_, scores)) =
                (seed.cell, loaded.learn(&features, [&[seed.rect], &[]], sampling)?);
            let scores = scores.to_vec2::<f32>()?;
            let likeness = |own: &Proposal| highest_near(&scores, own.cell);
            let members = proposals.iter().map(|own| (own, likeness(own)));
            let group = group(members.filter(|&(_, likeness)| likeness >= ALIKE).collect(), view);
            best = best.into_iter().chain(group).max_by(Group::compare);
            unmatched.retain(|own| own.cell != seed && likeness(own) < ALIKE);
        }
        Ok(best)
    })
}

/// The surest first.
fn propose(method: &Method, features: &Features, view: &View) -> Result<Vec<Proposal>> {
    let proposals = method.model.loaded.network.proposals(features)?;
    let peaks = Peaks::find(&proposals.scores, PeakRule::Smooth, PROPOSED)?;
    let [height, width] = view.spans.each_ref().map(|span| span.part.len() as u32);
    let points = peaks.points(&peaks.cells, Rect::WHOLE.scaled(width.into(), height.into()));
    let sizes = Tensor::to_vec3::<f32>(&proposals.sizes)?;
    let proposal = |(&cell, point): (&[usize; 2], crate::Point)| {
        let &[down, across] = sizes.get(cell[1] / 2)?.get(cell[0] / 2)?.first_chunk()?;
        let [x, y, across, down] = [point.x, point.y, across, down].map(f64::from);
        let rect = Rect { x: x - across / 2.0, y: y - down / 2.0, width: across, height: down };
        let rect = rect.clipped(width, height);
        rect.covers_a_pixel().then_some(Proposal { cell, rect, score: point.score })
    };
    Ok(peaks.cells.iter().zip(points).filter_map(proposal).collect())
}

/// Two maps may put one object's peak in neighbouring cells.
fn highest_near(scores: &[Vec<f32>], [column, row]: [usize; 2]) -> f32 {
    let lines = scores.iter().take(row + 2).skip(row.saturating_sub(1));
    lines
        .flat_map(|line| line.iter().take(column + 2).skip(column.saturating_sub(1)))
        .fold(0.0, |a, &b| b.max(a))
}

/// Its boxes are at the quartiles of size of the clearer half. `members` come with their likeness.
fn group(mut members: Vec<(&Proposal, f32)>, view: &View) -> Option<Group> {
    let scores = members.iter().map(|(own, _)| own.score);
    let (weight, clear_weight) = (scores.clone().sum(), scores.filter(|&own| own >= CLEAR).sum());
    members.sort_by(|a, b| (b.0.score * b.1).total_cmp(&(a.0.score * a.1)));
    members.truncate(members.len().div_ceil(2).max(3));
    let mut rects: Vec<_> = members.iter().map(|(own, _)| own.rect).collect();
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
    Some(Group { boxes: (1..=3).map(on_picture).collect::<Option<_>>()?, weight, clear_weight })
}
