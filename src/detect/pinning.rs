//! Pins kinds in as few passes as can be, and keeps the passes until other exemplars are asked for.

use super::{
    evidence::Evidence,
    grouping,
    kind::Kind,
    pass::{Pass, Target},
    scaling,
};
use crate::{
    Model, Rect, Result,
    models::{Sampling, Scale},
};

pub(super) struct Pinning {
    /// Dropped before the model.
    pub passes: Vec<Pass>,
    /// Those of the passes.
    targets: Vec<Target>,
    pub model: Model,
    sampling: Sampling,
    /// The options'.
    threshold: Option<f32>,
}

impl Pinning {
    pub(super) fn new(model: &Model, sampling: Sampling, threshold: Option<f32>) -> Self {
        Self { passes: Vec::new(), targets: Vec::new(), model: model.clone(), sampling, threshold }
    }

    pub(super) fn threshold_of(&self, kind: &Kind) -> f32 {
        kind.threshold_in_use(self.threshold, self.model.description())
    }

    /// Reuses the passes of the last examination, if that was of the same targets.
    pub(super) fn pin(&mut self, targets: Vec<Target>) -> Result<()> {
        // Boxes that only pad a list mean nothing to a model that is examined.
        let is_same = |(a, b): (&Target, &Target)| {
            let real =
                |target: &Target| target.cue.filter_map(|rect| (rect.width > 0.0).then_some(rect));
            (a.kind, real(a)) == (b.kind, real(b)) && a.picture.is_same_as(&b.picture)
        };
        if targets.len() != self.targets.len() || !targets.iter().zip(&self.targets).all(is_same) {
            self.replace(targets, false)?;
        }
        for index in 0..self.passes.len() {
            if let Some(finer) = self.for_perspective(&self.passes[index])? {
                self.passes[index] = finer;
            }
        }
        Ok(())
    }

    /// The same pass on a finer canvas, if the far objects of the exemplars' picture need one.
    fn for_perspective(&self, pass: &Pass) -> Result<Option<Pass>> {
        let (picture, found) = &pass.objects;
        let scales = found.iter().filter_map(|found| {
            scaling::for_perspective(&self.model, picture, pass.fine.scale, &found.boxes())
        });
        let target = |kind| self.targets.iter().find(|target| target.kind == kind);
        let members: Vec<_> = pass.kinds().filter_map(target).collect();
        let finest = scales.max_by(|a, b| a.area().total_cmp(&b.area()));
        finest.map(|scale| self.pass(scale, &members, false)).transpose()
    }

    /// Of targets that share a picture.
    pub(super) fn pass(&self, scale: Scale, targets: &[&Target], surveys: bool) -> Result<Pass> {
        Pass::pin(&self.model, self.sampling, scale, targets, surveys)
    }

    /// Pins the targets, and gives the evidence on each. The model must be able to survey.
    pub(super) fn examine(&mut self, targets: Vec<Target>) -> Result<Vec<Evidence>> {
        self.replace(targets, true)?;
        let evidence =
            |target: &Target| self.passes.iter().find_map(|pass| pass.evidence(target.kind));
        Ok(self.targets.iter().filter_map(evidence).collect())
    }

    fn replace(&mut self, targets: Vec<Target>, surveys: bool) -> Result<()> {
        (self.passes, self.targets) = Default::default();
        let (mut passes, mut left) = (Vec::new(), Vec::from_iter(&targets));
        while let Some(Target { picture, .. }) = left.first() {
            let on_picture: Vec<_>;
            (on_picture, left) = left.iter().partition(|other| other.picture.is_same_as(picture));
            let boxes: Vec<_> =
                on_picture.iter().map(|target: &&Target| target.cue.exemplars()).collect();
            let scale = |boxes: &[Rect]| scaling::scale_for(&self.model, picture, boxes);
            for (scale, members) in grouping::by_scale(&boxes, scale) {
                let members: Vec<_> = members.into_iter().map(|index| on_picture[index]).collect();
                passes.push(self.pass(scale, &members, surveys)?);
            }
        }
        (self.passes, self.targets) = (passes, targets);
        Ok(())
    }
}
