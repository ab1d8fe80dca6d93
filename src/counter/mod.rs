//! From a picture to points: canvas, exemplars, model, peaks.

pub(crate) mod canvas;
mod exemplars;
pub(crate) mod peaks;

use image::Rgb32FImage;

use canvas::Scale;
pub use exemplars::{ExemplarMode, Exemplars};
use peaks::Peaks;

use crate::{
    Error, Model, Picture, Rect, Result, Sampler, Tally,
    models::{MAX_STEPS, PeakRule, Prototypes, Sampling},
};

/// How to count. What is `None` takes the model's own value.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CountOptions {
    /// Where the exemplars' appearance comes from.
    pub exemplar_mode: ExemplarMode,
    /// Denoising steps, from 1 to [`CountOptions::MAX_STEPS`].
    pub steps: Option<u32>,
    /// How each step leads to the next.
    pub sampler: Sampler,
    /// The same picture and seed give the same points. A single step uses no noise at all.
    pub seed: u64,
    /// The lowest score that counts, from 0 to 1. For the paper's model it is how far a score
    /// must be above the picture's mean.
    pub threshold: Option<f32>,
}

impl CountOptions {
    /// The length of the noise schedule.
    pub const MAX_STEPS: u32 = MAX_STEPS;

    /// Fails on a value that is out of range for any model.
    pub fn check(&self) -> Result<()> {
        if let Some(steps) = self.steps.filter(|steps| !(1..=MAX_STEPS).contains(steps)) {
            return Err(Error::invalid(
                "steps",
                steps,
                format!("it must be from 1 to {MAX_STEPS}"),
            ));
        }
        if let Some(threshold) = self.threshold.filter(|threshold| !(0.0..=1.0).contains(threshold))
        {
            return Err(Error::invalid("threshold", threshold, "it must be from 0 to 1"));
        }
        Ok(())
    }
}

/// Counts one kind of object in the pictures of one view.
pub struct Counter {
    model: Model,
    exemplars: Exemplars,
    mode: ExemplarMode,
    sampling: Sampling,
    threshold: f32,
    pinned: Option<Pinned>,
}

struct Pinned {
    prototypes: Prototypes,
    scale: Scale,
    /// How many peaks make one object, if the model normalises its count.
    peaks_each: Option<usize>,
    /// Pinning counts the exemplars' own canvas on the way, and that is often asked for next.
    canvas: Rgb32FImage,
    peaks: Peaks,
}

impl Counter {
    /// Does no inference yet: the first count pins the exemplars.
    pub fn new(model: &Model, exemplars: Exemplars, options: &CountOptions) -> Result<Self> {
        options.check()?;
        let recipe = model.network.recipe();
        if recipe.needs_exemplars && exemplars.is_empty() {
            let cause = "this model needs one or more boxes round examples of what to count, as x,y,w,h;x,y,w,h";
            return Err(Error::invalid("exemplars", "", cause));
        }
        if !recipe.single_step && options.steps == Some(1) {
            let cause = "the paper's model cannot get from pure noise to a map in one step: its \
                         schedule needs a first and a last one. It was published with 25";
            return Err(Error::invalid("steps", 1, cause));
        }
        let steps = options.steps.unwrap_or(recipe.steps);
        Ok(Self {
            model: model.clone(),
            exemplars,
            mode: options.exemplar_mode,
            sampling: Sampling { steps, sampler: options.sampler, seed: options.seed },
            threshold: options.threshold.unwrap_or(recipe.threshold),
            pinned: None,
        })
    }

    /// The exemplars, on the picture that they were given or have taken.
    pub fn exemplars(&self) -> &Exemplars {
        &self.exemplars
    }

    /// The objects in `picture`.
    pub fn count(&mut self, picture: &Picture) -> Result<Tally> {
        let (reference, boxes) = self.exemplars.settle_on(picture)?;
        let pinned = match (self.mode, self.pinned.take()) {
            (ExemplarMode::EveryFrame, _) => self.pin(picture, &boxes)?,
            (ExemplarMode::Pinned, None) => self.pin(&reference, &boxes)?,
            (ExemplarMode::Pinned, Some(pinned)) => pinned,
        };
        let pinned = self.pinned.insert(pinned);

        let network = &self.model.network;
        let canvas = pinned.scale.draw(picture)?;
        let points = if canvas == pinned.canvas {
            pinned.peaks.points(picture.width(), picture.height())
        } else {
            let scores =
                network.scores(&network.features(&canvas)?, &pinned.prototypes, self.sampling)?;
            let peaks = Peaks::find(scores.to_vec2()?, network.recipe().peaks, self.threshold);
            peaks.points(picture.width(), picture.height())
        };
        let estimate = pinned.peaks_each.map(|each| points.len() as f64 / each as f64);
        Ok(Tally { points, estimate })
    }

    /// `boxes` are in fractions of the picture's sides.
    fn pin(&self, picture: &Picture, boxes: &[Rect]) -> Result<Pinned> {
        let (network, recipe) = (&self.model.network, self.model.network.recipe());
        let scale = Scale::new(recipe.canvas, boxes);
        let canvas = scale.draw(picture)?;
        let (width, height) = (canvas.width().into(), canvas.height().into());
        let boxes: Vec<_> = boxes.iter().map(|rect| rect.scaled(width, height)).collect();
        let (prototypes, scores) =
            network.learn(&network.features(&canvas)?, &boxes, self.sampling)?;
        let peaks = Peaks::find(scores.to_vec2()?, recipe.peaks, self.threshold);
        let peaks_each =
            (recipe.peaks == PeakRule::Paper).then(|| peaks::in_each(&peaks.cells, &boxes));
        Ok(Pinned { prototypes, scale, peaks_each, canvas, peaks })
    }
}
