//! Finds several kinds of object in one picture, with as few passes of the backbone as can be.

use std::time::Duration;

use super::{
    CountOptions, ExemplarMode, Exemplars,
    canvas::Scale,
    choice::{Choice, Chooser},
    pass::{Method, Pass, UNKNOWN_SIZE},
};
use crate::{
    Model, Picture, Point, Rect, Result,
    models::{ExemplarUse, Sampling},
};

#[derive(Clone, Debug)]
pub(crate) struct Kind {
    pub exemplars: Exemplars,
    /// In place of the options' threshold.
    pub threshold: Option<f32>,
    /// Stands in for exemplars that were not given.
    pub choice: Choice,
}

impl Kind {
    pub(crate) fn new(exemplars: Exemplars, threshold: Option<f32>) -> Self {
        Self { exemplars, threshold, choice: Choice::Untried }
    }

    /// Those that were chosen, or else the given ones.
    pub(crate) fn exemplars_in_use(&self) -> &Exemplars {
        self.choice.exemplars().unwrap_or(&self.exemplars)
    }
}

/// What a picture holds of one kind, in fractions of its sides.
pub(crate) struct Found {
    /// The surest first.
    pub points: Vec<Point>,
    /// Those that fall a little short of the threshold.
    pub faint: Vec<Point>,
    /// How many points make one object, if the model has a figure of its own.
    pub points_each: Option<f64>,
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
    /// For a kind without exemplars, which is then the only one.
    chooser: Option<Chooser>,
    pinned: Option<Vec<Pass>>,
}

impl Search {
    pub(crate) fn new(model: &Model, kinds: Vec<Kind>, options: &CountOptions) -> Result<Self> {
        let recipe = model.loaded.network.recipe();
        options.check_for(recipe, &kinds)?;
        let chooses = recipe.exemplars == ExemplarUse::Optional
            && kinds.iter().any(|kind| kind.exemplars.is_empty());
        let steps = options.steps.unwrap_or(recipe.steps);
        let sampling = Sampling { steps, sampler: options.sampler, seed: options.seed };
        Ok(Self {
            method: Method { model: model.clone(), sampling },
            kinds,
            mode: options.exemplar_mode,
            threshold: options.threshold.unwrap_or(recipe.threshold),
            refresh_period: options.reuse.then_some(options.refresh_period),
            chooser: chooses.then(Chooser::default),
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
        let reuse = elapsed.zip(self.refresh_period).map(<[_; 2]>::from);
        if self.mode == ExemplarMode::EveryFrame {
            self.choose_again();
        }
        if let (Some(chooser), [kind]) = (&mut self.chooser, &mut self.kinds[..])
            && chooser.renew(&self.method, kind, picture, window, reuse)?
        {
            self.pinned = None;
        }
        let (mut reference, mut boxes) = (picture.clone(), Vec::new());
        for kind in &mut self.kinds {
            kind.exemplars.settle_on(picture)?;
            let own;
            (reference, own) = kind.exemplars_in_use().clone().settle_on(picture)?;
            boxes.push(own);
        }
        if self.chooser.is_some() && boxes.iter().all(|[boxes, _]| boxes.is_empty()) {
            let (points, faint) = Default::default();
            return Ok(vec![Found { points, faint, points_each: None, size: [UNKNOWN_SIZE; 2] }]);
        }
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

    /// Whether there was a choice to drop. The next one is made on the next picture.
    pub(crate) fn choose_again(&mut self) -> bool {
        let Some(chooser) = &mut self.chooser else { return false };
        *chooser = Chooser::default();
        self.kinds.iter_mut().for_each(|kind| kind.choice = Choice::Open(None));
        true
    }

    /// `boxes` are each kind's, with its negatives, in fractions of the picture's sides.
    fn pin(&self, picture: &Picture, boxes: &[[Vec<Rect>; 2]]) -> Result<Vec<Pass>> {
        let wanted = |kind: usize| {
            (kind, &boxes[kind], self.kinds[kind].threshold.unwrap_or(self.threshold))
        };
        let pass = |(scale, kinds): (Scale, Vec<usize>)| {
            let kinds: Vec<_> = kinds.into_iter().map(wanted).collect();
            Pass::pin(&self.method, scale, picture, &kinds)
        };
        let rule = self.method.model.loaded.network.recipe().canvas;
        let pixels = f64::from(picture.width()) * f64::from(picture.height());
        let exemplars: Vec<_> = boxes.iter().map(|[boxes, _]| boxes.clone()).collect();
        Scale::shared(rule, &exemplars, pixels).into_iter().map(pass).collect()
    }
}
