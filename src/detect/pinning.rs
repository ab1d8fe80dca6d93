//! Pins kinds in as few passes as can be, and keeps the passes until other exemplars are asked for.

use super::{
    evidence::Evidence,
    grouping,
    pass::{Pass, Target},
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
    /// For a kind that has none of its own.
    threshold: f32,
}

impl Pinning {
    pub(super) fn new(model: &Model, sampling: Sampling, threshold: f32) -> Self {
        Self { passes: Vec::new(), targets: Vec::new(), model: model.clone(), sampling, threshold }
    }

    /// Costs nothing if the last examination was of the same targets.
    pub(super) fn pin(&mut self, targets: Vec<Target>) -> Result<()> {
        // Boxes that only pad a list mean nothing to a model that is examined.
        let is_same = |(a, b): (&Target, &Target)| {
            let real = |target: &Target| {
                target.boxes.clone().map(|boxes| {
                    boxes.into_iter().filter(|rect| rect.width > 0.0).collect::<Vec<_>>()
                })
            };
            (a.kind, real(a)) == (b.kind, real(b)) && a.picture.is_same_as(&b.picture)
        };
        if targets.len() == self.targets.len() && targets.iter().zip(&self.targets).all(is_same) {
            return Ok(());
        }
        self.replace(targets, false)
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
                on_picture.iter().map(|target: &&Target| &target.boxes[0][..]).collect();
            let scale =
                |boxes: &[Rect]| -> Scale { self.model.network().scale(boxes, picture.area()) };
            for (scale, members) in grouping::by_scale(&boxes, scale) {
                let members: Vec<_> = members.into_iter().map(|index| on_picture[index]).collect();
                let Self { model, sampling, threshold, .. } = &*self;
                passes.push(Pass::pin(
                    model, *sampling, *threshold, scale, picture, &members, surveys,
                )?);
            }
        }
        (self.passes, self.targets) = (passes, targets);
        Ok(())
    }
}
