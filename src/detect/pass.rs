//! Counts kinds that share a canvas, with one pass of the backbone. Objects that are too large for
//! that canvas take a second pass, on a coarse one.

use std::sync::Arc;

use candle_core::Context;

use super::{
    detections::{Detections, mean_size},
    evidence::Evidence,
    level::{Input, Level},
    merging::merged,
    scaling,
    scoring::{Member, Scoring},
};
use crate::{
    Model, Picture, Rect, Result,
    models::{Cue, Sampling, Scale, Survey},
};

/// The objects' size, as a share of the picture, for a model that was given no boxes.
const UNKNOWN_SIZE: f64 = 0.05;
/// An object is large from so many pixels of the fine canvas, and so many times the exemplars' side.
const MIN_LARGE_PIXELS: f64 = 80.0;
const MIN_LARGE_ZOOM: f64 = 2.0;
/// The fine canvas sees only a part of a large object, so a box of this share of one is a sign.
const MIN_SIGN: f64 = 0.9;

/// A kind to pin.
pub(super) struct Target {
    pub kind: usize,
    pub picture: Picture,
    /// Its boxes are in fractions of the picture's sides.
    pub cue: Cue,
    pub threshold: f32,
}

pub(super) struct Pass {
    pub scoring: Scoring,
    pub fine: Level,
    pub coarse: Level,
    /// Whether the coarse level had a large object at the last count.
    has_large: bool,
    /// Of the exemplars' picture, until the first count.
    survey: Option<Arc<Survey>>,
    /// The exemplars' picture, and each member's objects in it.
    pub objects: (Picture, Vec<Detections>),
}

impl Pass {
    pub(super) fn pin(
        model: &Model,
        sampling: Sampling,
        scale: Scale,
        targets: &[&Target],
        surveys: bool,
    ) -> Result<Self> {
        let picture = &targets.first().context("there is nothing to count")?.picture;
        let view = scale.view(picture, Rect::WHOLE);
        let [height, width] = view.spans.each_ref().map(|span| span.whole as f64);
        let on_canvas =
            |target: &&Target| target.cue.filter_map(|rect| Some(rect.scaled(width, height)));
        let cues: Vec<_> = targets.iter().map(on_canvas).collect();
        let (scorers, maps, survey) = model.pin(picture, &view, &cues, sampling, surveys)?;
        let members = targets.iter().zip(&maps).zip(&cues).map(|((target, maps), cue)| Member {
            kind: target.kind,
            threshold: target.threshold,
            points_per_object: model.network().points_per_object(
                &maps.scores,
                target.threshold,
                cue.exemplars(),
            ),
            size: mean_size(target.cue.exemplars()).unwrap_or([UNKNOWN_SIZE; 2]),
        });
        let scoring = Scoring { scorers, model: model.clone(), members: members.collect() };
        let objects = (picture.clone(), scoring.detections(&scoring.peaks(&maps), &view));
        let (mut fine, coarse) = (Level::new(scale), Level::new(scaling::coarse(scale)));
        fine.pinned = Some((picture.clone(), view, maps));
        Ok(Self { scoring, fine, coarse, has_large: false, survey: survey.map(Arc::new), objects })
    }

    pub(super) fn kinds(&self) -> impl Iterator<Item = usize> {
        self.scoring.members.iter().map(|member| member.kind)
    }

    /// What a pinning with a survey has shown, if `kind` is a member and nothing has been counted.
    pub(super) fn evidence(&self, kind: usize) -> Option<Evidence> {
        let member = self.kinds().position(|member| member == kind)?;
        Some(Evidence {
            survey: self.survey.clone()?,
            scores: self.fine.pinned.as_ref()?.2.get(member)?.scores.clone(),
            objects: self.objects.1.get(member)?.points.clone(),
            scale: self.fine.scale,
        })
    }

    /// The next picture is counted whole.
    pub(super) fn clear_cache(&mut self) {
        self.has_large = false;
        [&mut self.fine, &mut self.coarse].into_iter().for_each(Level::clear_cache);
    }

    /// One for each member. The coarse level is used only while there is a sign of a large object.
    pub(super) fn detect(&mut self, input: Input) -> Result<Vec<Detections>> {
        self.survey = None;
        let fine = self.fine.detect(&self.scoring, input)?;
        let min_pixels = MIN_LARGE_PIXELS / self.fine.scale.side();
        let min_side = |found: &Detections| {
            min_pixels.max(MIN_LARGE_ZOOM * (found.size[0] * found.size[1]).sqrt())
        };
        let has_sign = fine.iter().any(|found| found.has_side(MIN_SIGN * min_side(found)));
        if !(has_sign || (self.has_large && input.reuse.is_some())) {
            self.coarse.clear_cache();
            return Ok(fine);
        }
        let coarse = self.coarse.detect(&self.scoring, input)?;
        self.has_large = coarse.iter().any(|found| found.has_side(min_side(found)));
        let merge = |(fine, coarse): (_, Detections)| merged(fine, &coarse, min_side(&coarse));
        Ok(fine.into_iter().zip(coarse).map(merge).collect())
    }
}
