//! Judges one kind's boxes on one picture.

use super::{
    evidence::Evidence,
    fault::{Cause, Fault},
    kind::Kind,
    misreading::{self, Reading},
    pass::Target,
    pinning::Pinning,
    proposals,
    snapping::Snapped,
    swatch::Swatch,
};
use crate::{Picture, Rect, Result, models::Cue};

/// A box is tiny if neither side exceeds so many pixels, nor this share of the picture's.
const MAX_TINY_SIDE: f64 = 4.0;
const MAX_TINY_SHARE: f64 = 0.02;
/// The log-odds below which a box is left out, and below which it gets a warning.
const MAX_EMPTY_ODDS: f32 = -4.0;
const MAX_DOUBTFUL_ODDS: f32 = -3.0;
/// A picture is suspect if one box is empty, or if their mean log-odds are below this.
const MAX_MEAN_EMPTY_ODDS: f32 = -3.5;
/// What a box needs on such a picture.
const MIN_SUSPECT_ODDS: f32 = 0.0;
/// What a box needs once the kind has been refused. A camera offers frames without end, so any
/// shadow or passer-by that could pass for an object would in time.
const MIN_RETRY_ODDS: f32 = 3.0;
const MIN_RETRY_FIT: f64 = 0.35;
/// Boxes may be on parts of objects if their mean fit is below this, on a canvas so many times as
/// large as that of a first look.
const MAX_PART_FIT: f64 = 0.15;
const MIN_PART_CANVAS: f64 = 1.8;

/// Boxes are in pixels of a picture of `size`.
pub(super) struct Trial {
    pub kind: usize,
    pub picture: Picture,
    pub size: [u32; 2],
    /// Whether an earlier picture gave the kind no exemplar.
    pub is_retry: bool,
    /// Whether the whole picture is one colour.
    pub is_blank: bool,
    /// One for each of `given`.
    pub swatches: Vec<Swatch>,
    given: Vec<Rect>,
    negatives: Vec<Rect>,
    threshold: f32,
}

pub(super) struct Verdict {
    /// The exemplars to learn, if any, and the negatives.
    pub boxes: [Vec<Rect>; 2],
    pub faults: Vec<Fault>,
}

impl Verdict {
    /// If no box is left, those that seem to hold only background are learnt, as doubtful ones.
    pub(super) fn accept_background(&mut self) {
        let background = self.faults.iter_mut().find(|fault| fault.cause == Cause::Background);
        if let Some(fault) = background.filter(|_| self.boxes[0].is_empty()) {
            (self.boxes[0], fault.cause) = (fault.boxes.clone(), Cause::Doubtful);
        }
    }
}

impl Trial {
    /// Fails if a box lies outside the picture.
    pub(super) fn new(
        index: usize,
        kind: &Kind,
        picture: Picture,
        size: [u32; 2],
        is_retry: bool,
        threshold: f32,
    ) -> Result<Self> {
        let ([relative, _], given) = (kind.exemplars.relative_to(size)?, kind.exemplars.boxes());
        let swatches = relative.iter().take(given.len()).map(|&rect| Swatch::new(&picture, rect));
        let swatches = swatches.collect::<Result<Vec<_>>>()?;
        let is_blank =
            swatches.iter().all(Swatch::is_flat) && Swatch::new(&picture, Rect::WHOLE)?.is_flat();
        let (given, negatives) = (given.to_vec(), kind.exemplars.negatives().to_vec());
        Ok(Self {
            kind: index,
            picture,
            size,
            is_retry,
            is_blank,
            swatches,
            given,
            negatives,
            threshold,
        })
    }

    /// For a model that has no finder.
    pub(super) fn judge_pixels(&self) -> Verdict {
        let tiny = self.given.iter().filter(|rect| self.is_tiny(rect) && !self.is_flat(rect));
        let mut verdict = self.sort(&self.given, |rect| self.is_flat(rect).then_some(Cause::Flat));
        verdict.faults.extend(Fault::of(tiny.copied().collect(), Cause::Tiny));
        verdict
    }

    /// One pinning gives the evidence for all trials. Where every box is good, the count uses it.
    pub(super) fn judge_all(trials: &[Self], pinning: &mut Pinning) -> Result<Vec<Verdict>> {
        let boxes: Vec<_> = trials.iter().map(Self::worth_pinning).collect();
        let pinned = trials.iter().zip(&boxes).filter(|(_, boxes)| !boxes.is_empty());
        let targets: Vec<_> =
            pinned.map(|(trial, boxes)| trial.target(boxes, &trial.negatives)).collect();
        let evidence = if targets.is_empty() { Vec::new() } else { pinning.examine(targets)? };
        let mut evidence = evidence.into_iter();
        let judge = |(trial, boxes): (&Self, &Vec<Rect>)| {
            let evidence = if boxes.is_empty() { None } else { evidence.next() };
            let corrected = match trial.is_retry || trial.is_blank {
                true => None,
                false => trial.correct(boxes, evidence.as_ref(), pinning)?,
            };
            Ok(corrected.unwrap_or_else(|| trial.judge(&trial.given, evidence.as_ref())))
        };
        trials.iter().zip(&boxes).map(judge).collect()
    }

    /// Flat boxes are pinned at first too, since the survey may show what they were meant to be.
    fn worth_pinning(&self) -> Vec<Rect> {
        let skips_flat = self.is_retry || self.is_blank;
        let is_skipped = |rect: &Rect| self.is_tiny(rect) || (skips_flat && self.is_flat(rect));
        self.given.iter().copied().filter(|rect| !is_skipped(rect)).collect()
    }

    /// Keeps those of `boxes` that hold an object.
    fn judge(&self, boxes: &[Rect], evidence: Option<&Evidence>) -> Verdict {
        let by_pixels = |rect: &Rect| match self.is_tiny(rect) && !self.is_blank {
            true => Some(Cause::Tiny),
            false => self.is_flat(rect).then_some(Cause::Flat),
        };
        let Some(evidence) = evidence else { return self.sort(boxes, by_pixels) };
        let odds = |rect: &Rect| evidence.log_odds(self.relative(rect));
        let pinned = || boxes.iter().filter(|rect| !self.is_tiny(rect));
        let is_plainly_empty = |rect: &Rect| {
            self.is_flat(rect)
                || odds(rect) < MAX_EMPTY_ODDS
                || evidence
                    .is_vacant(self.relative(rect), self.swatch(rect).is_some_and(|at| at.is_plain))
        };
        let is_suspect = pinned().any(is_plainly_empty)
            || pinned().map(odds).sum::<f32>() < MAX_MEAN_EMPTY_ODDS * pinned().count() as f32;
        let is_empty = |rect: &Rect| match self.is_retry {
            true => {
                odds(rect) < MIN_RETRY_ODDS
                    || evidence.survey.fit(self.relative(rect)) < MIN_RETRY_FIT
            }
            false => is_plainly_empty(rect) || (is_suspect && odds(rect) < MIN_SUSPECT_ODDS),
        };
        let mut verdict = self
            .sort(boxes, |rect| by_pixels(rect).or(is_empty(rect).then_some(Cause::Background)));
        let doubtful = verdict.boxes[0].iter().filter(|rect| odds(rect) < MAX_DOUBTFUL_ODDS);
        verdict.faults.extend(Fault::of(doubtful.copied().collect(), Cause::Doubtful));
        verdict
    }

    /// Leaves out the boxes that have a fault.
    fn sort(&self, boxes: &[Rect], fault: impl Fn(&Rect) -> Option<Cause>) -> Verdict {
        let with = |cause| boxes.iter().copied().filter(|rect| fault(rect) == cause).collect();
        let faults = [Cause::Tiny, Cause::Flat, Cause::Background]
            .into_iter()
            .filter_map(|cause| Fault::of(with(Some(cause)), cause));
        Verdict { boxes: [with(None), self.negatives.clone()], faults: faults.collect() }
    }

    /// The verdict if the boxes were plainly meant otherwise. `evidence` is from pinning `pinned`.
    fn correct(
        &self,
        pinned: &[Rect],
        evidence: Option<&Evidence>,
        pinning: &mut Pinning,
    ) -> Result<Option<Verdict>> {
        let Some(evidence) = evidence else { return self.enlarge(&self.given, pinning) };
        let fit = misreading::mean_fit(&evidence.survey, pinned, self.size);
        if fit >= misreading::MIN_FIT {
            return self.snap(pinned, evidence, pinning);
        }
        for (reading, meant) in misreading::candidates(&evidence.survey, pinned, self.size) {
            let read = |&rect: &Rect| reading.apply(rect, self.size).unwrap_or(rect);
            let negatives: Vec<_> = self.negatives.iter().map(read).collect();
            let closer = pinning.examine(vec![self.target(&meant, &negatives)])?.pop();
            let is_proved = |closer: &Evidence| {
                reading.is_proved((evidence, pinned), (closer, &meant), self.size)
            };
            let Some(closer) = closer.filter(is_proved) else { continue };
            let [good, _] = self.judge(&meant, Some(&closer)).boxes;
            let mut verdict = self.replace(pinned, reading.cause(self.size), good);
            verdict.boxes[1] = negatives;
            if let Reading::Resolution(_) = reading {
                // Any zones are as far off as the boxes, so a count would be of the wrong places.
                verdict.boxes[0].clear();
            }
            return Ok(Some(verdict));
        }
        let relative: Vec<_> = pinned.iter().map(|rect| self.relative(rect)).collect();
        let first_look = proposals::first_scale(&pinning.model, &self.picture);
        // One box in the middle of something larger may well be meant as it is.
        let may_be_parts = fit < MAX_PART_FIT
            && evidence.scale.area() >= MIN_PART_CANVAS * first_look.area()
            && (pinned.len() > 1 || relative.iter().all(|&rect| evidence.log_odds(rect) < 0.0));
        if may_be_parts && let Some(verdict) = self.enlarge(pinned, pinning)? {
            return Ok(Some(verdict));
        }
        if let Some(verdict) = self.snap(pinned, evidence, pinning)? {
            return Ok(Some(verdict));
        }
        if let Some((objects, stand_alone)) = misreading::tightened(&evidence.survey, &relative) {
            let meant = self.in_pixels(&objects);
            if stand_alone {
                return Ok(Some(self.replace(pinned, Cause::Loose, meant)));
            }
            let mut verdict = self.judge(&self.given, Some(evidence));
            verdict.faults.push(Fault {
                boxes: pinned.to_vec(),
                cause: Cause::PerhapsLoose,
                meant,
            });
            return Ok(Some(verdict));
        }
        Ok(None)
    }

    /// The verdict if the boxes are on objects of another size.
    fn snap(
        &self,
        pinned: &[Rect],
        evidence: &Evidence,
        pinning: &mut Pinning,
    ) -> Result<Option<Verdict>> {
        let relative: Vec<_> = pinned.iter().map(|rect| self.relative(rect)).collect();
        let Some(first) = Snapped::of(&relative, &evidence.objects).filter(Snapped::is_misfit)
        else {
            return Ok(None);
        };
        // The model's boxes lean towards the exemplars' size, so those of a second look are nearer.
        let closer =
            pinning.examine(vec![self.target(&self.in_pixels(&first.objects), &self.negatives)])?;
        let second = closer.first().and_then(|closer| Snapped::of(&relative, &closer.objects));
        Ok(second.filter(Snapped::is_misfit).map(|Snapped { objects, ratio }| {
            let cause = if ratio > 1.0 { Cause::Tight } else { Cause::Loose };
            self.replace(pinned, cause, self.in_pixels(&objects))
        }))
    }

    fn enlarge(&self, boxes: &[Rect], pinning: &Pinning) -> Result<Option<Verdict>> {
        let view =
            proposals::first_scale(&pinning.model, &self.picture).view(&self.picture, Rect::WHOLE);
        let survey = pinning.model.with_features(&self.picture, &view, |network, features| {
            Ok(network.survey(features)?)
        })?;
        let relative: Vec<_> = boxes.iter().map(|rect| self.relative(rect)).collect();
        let objects = misreading::enlarged(&survey, &relative);
        Ok(objects.map(|objects| self.replace(boxes, Cause::Part, self.in_pixels(&objects))))
    }

    /// `meant` takes the place of `boxes`. Any other given box is tiny.
    fn replace(&self, boxes: &[Rect], cause: Cause, meant: Vec<Rect>) -> Verdict {
        let fault = Fault { boxes: boxes.to_vec(), cause, meant: meant.clone() };
        let others = self.given.iter().copied().filter(|rect| !boxes.contains(rect));
        let faults = [fault].into_iter().chain(Fault::of(others.collect(), Cause::Tiny));
        Verdict { boxes: [meant, self.negatives.clone()], faults: faults.collect() }
    }

    fn target(&self, boxes: &[Rect], negatives: &[Rect]) -> Target {
        let boxes =
            [boxes, negatives].map(|boxes| boxes.iter().map(|rect| self.relative(rect)).collect());
        let (picture, cue) = (self.picture.clone(), Cue::Boxes(boxes));
        Target { kind: self.kind, picture, cue, threshold: self.threshold }
    }

    fn is_tiny(&self, rect: &Rect) -> bool {
        let picture_side = (f64::from(self.size[0]) * f64::from(self.size[1])).sqrt();
        rect.width.max(rect.height) <= MAX_TINY_SIDE.min(MAX_TINY_SHARE * picture_side)
    }

    fn swatch(&self, rect: &Rect) -> Option<&Swatch> {
        self.swatches.get(self.given.iter().position(|given| given == rect)?)
    }

    fn is_flat(&self, rect: &Rect) -> bool {
        self.swatch(rect).is_some_and(Swatch::is_flat)
    }

    /// Every box here is known to be on the picture.
    fn relative(&self, rect: &Rect) -> Rect {
        rect.relative_to(self.size).unwrap_or_default()
    }

    /// In whole pixels, so that the boxes in a warning give the same count when they are used.
    fn in_pixels(&self, relative: &[Rect]) -> Vec<Rect> {
        let rounded = |rect: &Rect| {
            let Rect { x, y, width, height } =
                rect.scaled(self.size[0].into(), self.size[1].into());
            Rect { x: x.floor(), y: y.floor(), width: width.ceil(), height: height.ceil() }
        };
        relative.iter().map(rounded).collect()
    }
}
