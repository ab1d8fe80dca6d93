//! Finds several kinds of object in one picture, with as few passes of the backbone as can be.

use std::{iter::zip, time::Duration};

use super::{
    CountOptions, ExemplarMode,
    built_in::BuiltInKinds,
    check::Checker,
    choice::Chooser,
    detections::Detections,
    kind::{Choice, Kind},
    level::{Input, Reuse},
    pass::{Pass, Target},
    pinning::Pinning,
};
use crate::{
    Error, Model, Picture, Rect, Result,
    models::{Cue, ExemplarUse, Sampling},
};

pub(crate) struct Detector {
    /// Dropped before the model.
    built_in: Option<BuiltInKinds>,
    pinning: Pinning,
    /// Whether the passes are those of the exemplars in use.
    is_pinned: bool,
    pub kinds: Vec<Kind>,
    mode: ExemplarMode,
    /// `None` if nothing is reused.
    refresh_period: Option<Duration>,
    source: Source,
    /// For the caller to take.
    pub warnings: Vec<String>,
}

/// Where the exemplars in use come from.
enum Source {
    Given(Checker),
    /// For a kind without exemplars, which is then the only one.
    Chosen(Chooser),
    /// The model takes none.
    Ignored,
}

impl Detector {
    pub(crate) fn new(model: &Model, kinds: Vec<Kind>, options: &CountOptions) -> Result<Self> {
        let spec = model.spec();
        options.check_for(model.description(), &kinds)?;
        let source = match spec.exemplars {
            ExemplarUse::Ignored => Source::Ignored,
            _ if kinds.iter().any(|kind| kind.exemplars.leave_the_choice()) => {
                Source::Chosen(Chooser::default())
            }
            _ => Source::Given(Checker::new(kinds.len())),
        };
        let steps = options.steps.unwrap_or(spec.steps);
        let sampling = Sampling { steps, sampler: options.sampler, seed: options.seed };
        Ok(Self {
            pinning: Pinning::new(model, sampling, options.threshold),
            built_in: None,
            is_pinned: false,
            kinds,
            mode: options.exemplar_mode,
            refresh_period: options.reuse.then_some(options.refresh_period),
            source,
            warnings: Vec::new(),
        })
    }

    /// One for each kind, or `None` while any has nothing to count by. Outside `window`, in
    /// fractions of the sides, objects may be missed.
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
            self.is_pinned = false;
        }
        if !self.update_exemplars(picture, window, reuse)? {
            return Ok(None);
        }
        if !self.is_pinned {
            let (built_in, boxed): (Vec<_>, _) = self
                .targets(picture)?
                .into_iter()
                .partition(|target| matches!(target.cue, Cue::BuiltIn(_)));
            self.pinning.pin(boxed)?;
            self.built_in = BuiltInKinds::pin(&self.pinning, &built_in)?;
            self.is_pinned = true;
        }
        let input = match self.mode {
            ExemplarMode::Pinned => Input { picture, window, reuse },
            ExemplarMode::EveryFrame => Input::whole(picture),
        };
        let mut found = Vec::new();
        for pass in &mut self.pinning.passes {
            found.extend(zip(pass.detect(input)?, pass.kinds()));
        }
        if let Some(kinds) = &mut self.built_in {
            if elapsed.is_none() {
                kinds.restart();
            }
            found.extend(zip(kinds.detect(input)?, kinds.pass.kinds()));
        }
        found.sort_by_key(|&(_, kind)| kind);
        Ok(Some(found.into_iter().map(|(found, _)| found).collect()))
    }

    /// Why given exemplars could not be used, after `find` has returned `None`.
    pub(super) fn refusal(&self) -> Option<Error> {
        match &self.source {
            Source::Given(checker) => checker.refusal(),
            _ => None,
        }
    }

    /// The boxes of the objects in `picture`, in fractions of its sides, if pinning has found them.
    pub(crate) fn objects_in(&self, picture: &Picture) -> Vec<Rect> {
        let built_in = self.built_in.iter().map(|kinds| &kinds.pass);
        let passes = self.pinning.passes.iter().chain(built_in);
        let passes = passes.filter(|pass| pass.objects.0.is_same_as(picture));
        passes.flat_map(|pass| &pass.objects.1).flat_map(Detections::footprints).collect()
    }

    /// The next picture is counted whole.
    pub(crate) fn clear_cache(&mut self) {
        self.pinning.passes.iter_mut().for_each(Pass::clear_cache);
        self.built_in.iter_mut().for_each(BuiltInKinds::restart);
    }

    /// Whether there was a choice to drop. The next one is made on the next picture.
    pub(crate) fn choose_again(&mut self) -> bool {
        let Source::Chosen(chooser) = &mut self.source else { return false };
        *chooser = Chooser::default();
        self.kinds.iter_mut().for_each(|kind| kind.choice = Choice::Open(None));
        true
    }

    /// Whether every kind then has what it is counted by.
    fn update_exemplars(
        &mut self,
        picture: &Picture,
        window: Rect,
        reuse: Option<Reuse>,
    ) -> Result<bool> {
        match &mut self.source {
            Source::Given(_) if self.is_pinned => {}
            Source::Given(checker) => {
                let warnings =
                    checker.update(&mut self.pinning, &mut self.kinds, picture, self.mode);
                self.warnings.extend(warnings?);
            }
            Source::Chosen(chooser) => {
                for kind in &mut self.kinds {
                    self.is_pinned &=
                        !chooser.update(&self.pinning.model, kind, picture, window, reuse)?;
                }
            }
            Source::Ignored => {}
        }
        let has_exemplars =
            |kind: &Kind| kind.exemplars.built_in().is_some() || kind.choice.exemplars().is_some();
        let is_ready =
            matches!(self.source, Source::Ignored) || self.kinds.iter().all(has_exemplars);
        if is_ready || !matches!(self.source, Source::Given(_)) {
            // A kind without boxes needs a picture too, for the zones to be drawn on.
            let pinned = self.kinds.iter().find_map(|kind| kind.exemplars.picture());
            let picture = pinned.unwrap_or(picture).clone();
            for kind in self.kinds.iter_mut().filter(|kind| kind.exemplars.picture().is_none()) {
                kind.exemplars.relative_to(picture.size())?;
                kind.exemplars.settle_on(&picture);
            }
        }
        Ok(is_ready)
    }

    fn targets(&self, frame: &Picture) -> Result<Vec<Target>> {
        let target = |(index, kind): (usize, &Kind)| {
            let exemplars = kind.exemplars_in_use();
            let drawn_on = exemplars.picture().unwrap_or(frame);
            let picture = if self.mode == ExemplarMode::Pinned { drawn_on } else { frame };
            let model = self.pinning.model.description();
            let cue = match exemplars.built_in() {
                Some(name) => Cue::BuiltIn(model.kind_named(name)?),
                None => Cue::Boxes(exemplars.relative_to(drawn_on.size())?),
            };
            Ok(Target {
                kind: index,
                picture: picture.clone(),
                cue,
                threshold: self.pinning.threshold_of(kind),
            })
        };
        self.kinds.iter().enumerate().map(target).collect()
    }
}
