//! From a picture to points: canvas, exemplars, model, peaks.

pub(crate) mod canvas;
mod exemplars;
pub(crate) mod peaks;

use image::RgbImage;

pub use exemplars::{ExemplarMode, Exemplars};

use crate::{
    Error, Model, Picture, Point, Result,
    models::{MAX_STEPS, Prototypes, Sampling},
};

/// How to count. What is `None` takes the model's own value.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CountOptions {
    /// Where the exemplars' appearance comes from.
    pub exemplar_mode: ExemplarMode,
    /// Denoising steps, from 1 to [`CountOptions::MAX_STEPS`].
    pub steps: Option<u32>,
    /// The same picture and seed give the same points. A single step uses no noise at all.
    pub seed: u64,
    /// The lowest score that counts, from 0 to 1.
    pub threshold: Option<f32>,
}

impl CountOptions {
    /// The length of the noise schedule.
    pub const MAX_STEPS: u32 = MAX_STEPS;

    /// Fails on a value out of range, as [`Counter::new`] would, but needs no model.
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
    /// The area of every canvas, which keeps objects at the size that the exemplars had.
    patches: f64,
    /// Pinning counts the exemplars' own canvas on the way, and that is often asked for next.
    canvas: RgbImage,
    scores: Vec<Vec<f32>>,
}

impl Counter {
    /// Does no inference yet: the first count pins the exemplars.
    pub fn new(model: &Model, exemplars: Exemplars, options: &CountOptions) -> Result<Self> {
        options.check()?;
        let own = &model.network.description;
        Ok(Self {
            model: model.clone(),
            exemplars,
            mode: options.exemplar_mode,
            sampling: Sampling { steps: options.steps.unwrap_or(own.steps), seed: options.seed },
            threshold: options.threshold.unwrap_or(own.threshold),
            pinned: None,
        })
    }

    /// The exemplars, on the picture that they were given or have taken.
    pub fn exemplars(&self) -> &Exemplars {
        &self.exemplars
    }

    /// One point for each object, in pixels of `picture`, the surest first.
    pub fn count(&mut self, picture: &Picture) -> Result<Vec<Point>> {
        let (reference, boxes) = self.exemplars.settle_on(picture)?;
        let pinned = match (self.mode, self.pinned.take()) {
            (ExemplarMode::EveryFrame, _) => self.pin(picture, &boxes)?,
            (ExemplarMode::Pinned, None) => self.pin(&reference, &boxes)?,
            (ExemplarMode::Pinned, Some(pinned)) => pinned,
        };
        let pinned = self.pinned.insert(pinned);

        let network = &self.model.network;
        let canvas = canvas::draw(picture, pinned.patches, network)?;
        let scores = match canvas == pinned.canvas {
            true => pinned.scores.clone(),
            false => network.scores(&canvas, &pinned.prototypes, self.sampling)?.to_vec2()?,
        };
        Ok(peaks::find(&scores, self.threshold, picture.width(), picture.height()))
    }

    /// `boxes` are in fractions of the picture's sides.
    fn pin(&self, picture: &Picture, boxes: &[crate::Rect]) -> Result<Pinned> {
        let network = &self.model.network;
        let patches = canvas::patches(network.description.canvas, network.patch(), boxes);
        let canvas = canvas::draw(picture, patches, network)?;
        let (width, height) = (canvas.width().into(), canvas.height().into());
        let boxes: Vec<_> = boxes.iter().map(|rect| rect.scaled(width, height)).collect();
        let (prototypes, scores) = network.learn(&canvas, &boxes, self.sampling)?;
        Ok(Pinned { prototypes, patches, canvas, scores: scores.to_vec2()? })
    }
}
