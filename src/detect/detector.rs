//! Finds several kinds of object in one picture, with as few passes of the backbone as can be.

use std::time::Duration;

use super::{
    CountOptions, ExemplarMode,
    choice::Chooser,
    grouping,
    kind::{Choice, Kind},
    pass::{Detections, Pass, Reuse, Target, UNKNOWN_SIZE},
};
use crate::{
    Model, Picture, Rect, Result,
    models::{ExemplarUse, Sampling, Scale},
};

pub(crate) struct Detector {
    model: Model,
    sampling: Sampling,
    pub kinds: Vec<Kind>,
    mode: ExemplarMode,
    threshold: f32,
    /// `None` if nothing is reused.
    refresh_period: Option<Duration>,
    /// For a kind without exemplars, which is then the only one.
    chooser: Option<Chooser>,
    pinned: Option<Vec<Pass>>,
    /// For the caller to take.
    pub warnings: Vec<String>,
}

impl Detector {
    pub(crate) fn new(model: &Model, kinds: Vec<Kind>, options: &CountOptions) -> Result<Self> {
        let spec = model.spec();
        options.check_for(spec, &kinds)?;
        let chooses = spec.exemplars == ExemplarUse::Optional
            && kinds.iter().any(|kind| kind.exemplars.is_empty());
        let steps = options.steps.unwrap_or(spec.steps);
        let sampling = Sampling { steps, sampler: options.sampler, seed: options.seed };
        Ok(Self {
            model: model.clone(),
            sampling,
            kinds,
            mode: options.exemplar_mode,
            threshold: options.threshold.unwrap_or(spec.threshold),
            refresh_period: options.reuse.then_some(options.refresh_period),
            chooser: chooses.then(Chooser::default),
            pinned: None,
            warnings: Vec::new(),
        })
    }

    /// One for each kind, or `None` while there is nothing to count by. Outside `window`, in fractions of the sides, objects may be missed.
    /// `elapsed` is the time since the last picture, if this one follows on from it.
    pub(crate) fn find(
        &mut self,
        picture: &Picture,
        window: Rect,
        elapsed: Option<Duration>,
    ) -> Result<Option<Vec<Detections>>> {
        let reuse =
            elapsed.zip(self.refresh_period).map(|(elapsed, max_age)| Reuse { elapsed, max_age });
        if self.mode == ExemplarMode::EveryFrame {
            self.choose_again();
        }
        if let (Some(chooser), [kind]) = (&mut self.chooser, &mut self.kinds[..])
            && chooser.update(&self.model, kind, picture, window, reuse)?
        {
            self.pinned = None;
        }
        for kind in &mut self.kinds {
            kind.exemplars.settle_on(picture)?;
        }
        let in_use = self.kinds.iter().map(Kind::exemplars_in_use);
        let reference =
            in_use.clone().find_map(|exemplars| exemplars.picture()).unwrap_or(picture).clone();
        let boxes = in_use
            .map(|exemplars| exemplars.relative_to(&reference))
            .collect::<Result<Vec<_>>>()?;
        if self.chooser.is_some() && boxes.iter().all(|[boxes, _]| boxes.is_empty()) {
            let (points, low_confidence) = Default::default();
            return Ok(Some(vec![Detections {
                points,
                low_confidence,
                points_per_object: None,
                size: [UNKNOWN_SIZE; 2],
            }]));
        }
        let (passes, window, reuse) = match (self.mode, self.pinned.take()) {
            (ExemplarMode::EveryFrame, _) => (self.pin(picture, &boxes)?, Rect::WHOLE, None),
            (ExemplarMode::Pinned, None) => (self.pin(&reference, &boxes)?, window, reuse),
            (ExemplarMode::Pinned, Some(passes)) => (passes, window, reuse),
        };

        let mut found = Vec::new();
        for pass in self.pinned.insert(passes) {
            found.extend(pass.detect(picture, window, reuse)?);
        }
        found.sort_by_key(|&(kind, _)| kind);
        Ok(Some(found.into_iter().map(|(_, found)| found).collect()))
    }

    /// The next picture is counted whole.
    pub(crate) fn clear_cache(&mut self) {
        self.pinned.iter_mut().flatten().for_each(Pass::clear_cache);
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
        let target = |kind: usize| {
            let threshold = self.kinds[kind].threshold.unwrap_or(self.threshold);
            Target { kind, boxes: &boxes[kind], threshold }
        };
        let pass = |(scale, kinds): (Scale, Vec<usize>)| {
            let targets: Vec<_> = kinds.into_iter().map(target).collect();
            Pass::pin(&self.model, self.sampling, scale, picture, &targets)
        };
        let exemplars: Vec<_> = boxes.iter().map(|[boxes, _]| &boxes[..]).collect();
        let scale = |boxes: &[Rect]| self.model.network().scale(boxes, picture.area());
        grouping::by_scale(&exemplars, scale).into_iter().map(pass).collect()
    }
}
