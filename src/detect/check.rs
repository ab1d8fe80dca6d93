//! Decides which of the given boxes are learnt, and from which picture.

use std::mem::{Discriminant, discriminant};

use super::{
    ExemplarMode, Exemplars,
    fault::{Cause, Fault},
    kind::{Choice, Kind},
    pinning::Pinning,
    swatch::Swatch,
    trial::{Trial, Verdict},
};
use crate::{Error, Picture, Rect, Result, models::ExemplarUse};

/// For kinds with given exemplars.
pub(super) struct Checker {
    /// For each kind, why the last picture that was tried gave it no exemplar.
    refusals: Vec<Option<Refusal>>,
    /// Each kind's boxes that the user has been told of.
    reported: Vec<(usize, Rect, Discriminant<Cause>)>,
}

struct Refusal {
    fault: Option<Fault>,
    /// What the boxes held, so that a still scene costs little.
    swatches: Vec<Swatch>,
}

impl Checker {
    pub(super) fn new(kinds: usize) -> Self {
        Self { refusals: (0..kinds).map(|_| None).collect(), reported: Vec::new() }
    }

    /// Why a kind has no exemplars.
    pub(super) fn refusal(&self) -> Option<Error> {
        self.refusals.iter().flatten().find_map(|refusal| Some(refusal.fault.as_ref()?.to_error()))
    }

    /// Tries the kinds that have yet to be settled, and returns the warnings. Each kind settles on
    /// the first picture that suits it.
    pub(super) fn update(
        &mut self,
        pinning: &mut Pinning,
        kinds: &mut [Kind],
        frame: &Picture,
        mode: ExemplarMode,
    ) -> Result<Vec<String>> {
        let size = kinds.iter().find_map(|kind| kind.exemplars.picture_size());
        let size = size.unwrap_or(frame.size());
        let mut trials = Vec::new();
        for (index, kind) in kinds.iter().enumerate().filter(|(_, kind)| !kind.exemplars.is_empty())
        {
            let (picture, is_retry) = match (mode, &kind.choice) {
                (ExemplarMode::EveryFrame, _) => (frame.clone(), false),
                (_, Choice::Settled(_)) => continue,
                (_, Choice::Open(None)) if kind.exemplars.has_given_picture() => continue,
                (_, Choice::Open(None)) => (at_size(frame, size)?, true),
                _ => (
                    kind.exemplars.picture().cloned().map_or_else(|| at_size(frame, size), Ok)?,
                    false,
                ),
            };
            let trial =
                Trial::new(index, kind, picture, size, is_retry, pinning.threshold_of(kind))?;
            let is_as_before = |refusal: &Refusal| {
                !trial
                    .swatches
                    .iter()
                    .zip(&refusal.swatches)
                    .any(|(now, then)| now.differs_from(then))
            };
            if !self.refusals[index].as_ref().is_some_and(is_as_before) {
                trials.push(trial);
            }
        }

        let can_survey = pinning.model.spec().exemplars == ExemplarUse::Optional;
        let mut verdicts = match can_survey {
            true => Trial::judge_all(&trials, pinning)?,
            false => trials.iter().map(Trial::judge_pixels).collect(),
        };
        // Whoever drew good boxes on a picture meant the others too, such as a class of markings.
        if verdicts.iter().any(|verdict| verdict.faults.is_empty()) {
            for (trial, verdict) in trials.iter().zip(&mut verdicts) {
                if kinds[trial.kind].exemplars.has_given_picture() && mode == ExemplarMode::Pinned {
                    verdict.accept_background();
                }
            }
        }
        let mut warnings = Vec::new();
        for (trial, verdict) in trials.iter().zip(&verdicts) {
            warnings.extend(self.report(trial, verdict, &kinds[trial.kind].exemplars, mode));
        }
        for (trial, verdict) in trials.into_iter().zip(verdicts) {
            self.apply(&mut kinds[trial.kind], trial, verdict, mode)?;
        }
        Ok(warnings)
    }

    fn apply(
        &mut self,
        kind: &mut Kind,
        trial: Trial,
        verdict: Verdict,
        mode: ExemplarMode,
    ) -> Result<()> {
        let Verdict { boxes, faults } = verdict;
        if boxes[0].is_empty() {
            // A blank frame says nothing of the boxes, so the next is judged as a first one.
            let is_first = trial.is_blank && !trial.is_retry && kind.exemplars.picture().is_none();
            kind.choice = match is_first || mode == ExemplarMode::EveryFrame {
                true => Choice::Untried,
                false => Choice::Open(None),
            };
            let fault = faults.into_iter().next();
            self.refusals[trial.kind] = Some(Refusal { fault, swatches: trial.swatches });
            return Ok(());
        }
        self.refusals[trial.kind] = None;
        if mode == ExemplarMode::Pinned || kind.exemplars.picture().is_none() {
            kind.exemplars.settle_on(&at_size(&trial.picture, trial.size)?);
        }
        let accepted = kind.exemplars.with_boxes(boxes)?;
        kind.choice = match mode {
            ExemplarMode::Pinned => Choice::Settled(accepted),
            ExemplarMode::EveryFrame => Choice::Open(Some(accepted)),
        };
        Ok(())
    }

    /// The faults that are new, each with its consequence.
    fn report(
        &mut self,
        trial: &Trial,
        verdict: &Verdict,
        given: &Exemplars,
        mode: ExemplarMode,
    ) -> Vec<String> {
        let mut warnings = Vec::new();
        for fault in &verdict.faults {
            let keys =
                fault.boxes.iter().map(|&rect| (trial.kind, rect, discriminant(&fault.cause)));
            let new: Vec<_> = keys.filter(|key| !self.reported.contains(key)).collect();
            let consequence = match verdict.boxes[0].is_empty() {
                true if given.has_given_picture() && mode == ExemplarMode::Pinned => {
                    ". The count is unknown"
                }
                true => ". The count is unknown until a box holds an object",
                false if fault.boxes.iter().any(|rect| verdict.boxes[0].contains(rect)) => "",
                false if fault.meant.is_empty() => ". Using the other boxes",
                false => "",
            };
            // Once is enough to hear of the boxes of a kind that is still being waited for.
            let is_waiting = trial.is_retry && verdict.boxes[0].is_empty();
            if !new.is_empty() && !is_waiting {
                warnings.push(format!("{fault}{consequence}"));
                self.reported.extend(new);
            }
        }
        warnings
    }
}

/// All kinds' boxes are in pixels of one size of picture, whatever becomes of a stream's.
fn at_size(frame: &Picture, size @ [width, height]: [u32; 2]) -> Result<Picture> {
    if frame.size() == size {
        return Ok(frame.clone());
    }
    let pixels = frame.resized(Rect::WHOLE, size)?;
    Picture::from_rgb(width, height, 3 * width as usize, &pixels)?
        .with_pixel_aspect(frame.aspect() * f64::from(height) / f64::from(width))
}
