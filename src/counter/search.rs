//! Finds several kinds of object in one picture, with as few passes of the backbone as can be.

use std::time::Duration;

use super::{
    CountOptions, ExemplarMode, Exemplars,
    canvas::Scale,
    pass::{Method, Pass},
};
use crate::{Model, Picture, Point, Rect, Result, models::Sampling};

#[derive(Clone, Debug)]
pub(crate) struct Kind {
    pub exemplars: Exemplars,
    /// In place of the options' threshold.
    pub threshold: Option<f32>,
}

/// What a picture holds of one kind, in fractions of its sides.
pub(crate) struct Found {
    /// The surest first.
    pub points: Vec<Point>,
    /// Those that fall a little short of the threshold.
    pub faint: Vec<Point>,
    /// How many points make one object, if the model normalises its count.
    pub points_each: Option<usize>,
    /// The exemplars' mean width and height.
    pub size: [f64; 2],
}

pub(crate) struct Search {
    method: Method,
    pub kinds: Vec<Kind>,
    mode: ExemplarMode,
    threshold: f32,
    /// `None` if nothing is reused.
    refresh_period: Option<Duration>,
    pinned: Option<Vec<Pass>>,
}

impl Search {
    pub(crate) fn new(model: &Model, kinds: Vec<Kind>, options: &CountOptions) -> Result<Self> {
        let recipe = model.loaded.network.recipe();
        options.check_for(recipe, kinds.iter().any(|kind| kind.exemplars.is_empty()))?;
        let steps = options.steps.unwrap_or(recipe.steps);
        let sampling = Sampling { steps, sampler: options.sampler, seed: options.seed };
        Ok(Self {
            method: Method { model: model.clone(), sampling },
            kinds,
            mode: options.exemplar_mode,
            threshold: options.threshold.unwrap_or(recipe.threshold),
            refresh_period: options.reuse.then_some(options.refresh_period),
            pinned: None,
        })
    }

    /// One for each kind. Outside `window`, in fractions of the sides, objects may be passed over.
    /// `elapsed` is the time since the last picture, if this one follows on from it.
    pub(crate) fn find(
        &mut self,
        picture: &Picture,
        window: Rect,
        elapsed: Option<Duration>,
    ) -> Result<Vec<Found>> {
        let (mut reference, mut boxes) = (picture.clone(), Vec::new());
        for kind in &mut self.kinds {
            let own;
            (reference, own) = kind.exemplars.settle_on(picture)?;
            boxes.push(own);
        }
        let reuse = elapsed.zip(self.refresh_period).map(<[_; 2]>::from);
        let (passes, window, reuse) = match (self.mode, self.pinned.take()) {
            (ExemplarMode::EveryFrame, _) => (self.pin(picture, &boxes)?, Rect::WHOLE, None),
            (ExemplarMode::Pinned, None) => (self.pin(&reference, &boxes)?, window, reuse),
            (ExemplarMode::Pinned, Some(passes)) => (passes, window, reuse),
        };

        let mut found = Vec::new();
        for pass in self.pinned.insert(passes) {
            found.extend(pass.find(&self.method, picture, window, reuse)?);
        }
        found.sort_by_key(|&(kind, _)| kind);
        Ok(found.into_iter().map(|(_, found)| found).collect())
    }

    /// The next picture is counted whole.
    pub(crate) fn forget(&mut self) {
        self.pinned.iter_mut().flatten().for_each(Pass::forget);
    }

    /// `boxes` are each kind's, in fractions of the picture's sides.
    fn pin(&self, picture: &Picture, boxes: &[Vec<Rect>]) -> Result<Vec<Pass>> {
        let wanted = |kind: usize| {
            (kind, &boxes[kind][..], self.kinds[kind].threshold.unwrap_or(self.threshold))
        };
        let pass = |(scale, kinds): (Scale, Vec<usize>)| {
            let kinds: Vec<_> = kinds.into_iter().map(wanted).collect();
            Pass::pin(&self.method, scale, picture, &kinds)
        };
        let rule = self.method.model.loaded.network.recipe().canvas;
        let pixels = f64::from(picture.width()) * f64::from(picture.height());
        Scale::shared(rule, boxes, pixels).into_iter().map(pass).collect()
    }
}
