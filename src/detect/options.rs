//! How to count, and which ways a model allows.

use std::time::Duration;

use super::{ExemplarMode, Kind};
use crate::{
    Error, Result, Sampler,
    models::{ExemplarUse, MAX_STEPS, PeakRule, Recipe},
};

/// How to count. What is `None` takes the model's own value.
#[derive(Clone, Debug, PartialEq)]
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
    /// Whether a [`SceneCounter`](crate::SceneCounter) counts only the parts of a picture that have
    /// changed. Its points then depend a little on the pictures before.
    pub reuse: bool,
    /// With `reuse`, the time after which the whole picture is counted again all the same.
    pub refresh_period: Duration,
}

impl Default for CountOptions {
    fn default() -> Self {
        Self {
            exemplar_mode: ExemplarMode::default(),
            steps: None,
            sampler: Sampler::default(),
            seed: 0,
            threshold: None,
            reuse: true,
            refresh_period: Duration::from_secs(30),
        }
    }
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

    pub(crate) fn check_for(&self, recipe: &Recipe, kinds: &[Kind]) -> Result<()> {
        let lacks_exemplars = kinds.iter().any(|kind| kind.exemplars.is_empty());
        if lacks_exemplars && recipe.exemplars == ExemplarUse::Needed {
            let cause = "this model needs one or more boxes round examples of what to count, as x,y,w,h;x,y,w,h";
            return Err(Error::invalid("exemplars", "", cause));
        }
        let most = recipe.most_exemplars;
        let mut extra = kinds.iter().flat_map(|kind| kind.exemplars.boxes().get(most));
        if let Some(first) = extra.next().filter(|_| recipe.exemplars != ExemplarUse::Ignored) {
            return Err(Error::invalid(
                "exemplar box",
                first,
                format!("this model takes only {most}"),
            ));
        }
        let mut negatives = kinds.iter().flat_map(|kind| kind.exemplars.negatives());
        if let Some(first) = negatives.next().filter(|_| !recipe.takes_negatives) {
            return Err(Error::invalid("negative exemplars", first, "only codi-small takes them"));
        }
        if !recipe.single_step && self.steps == Some(1) {
            let cause = "the paper's model cannot get from pure noise to a map in one step: its \
                         schedule needs a first and a last one. It was published with 25";
            return Err(Error::invalid("steps", 1, cause));
        }
        if kinds.len() > 1 && recipe.exemplars == ExemplarUse::Ignored {
            let cause = "this model takes no exemplars, so it cannot tell classes apart";
            return Err(Error::invalid("number of classes", kinds.len(), cause));
        }
        if recipe.peaks == PeakRule::Density {
            let cause = "URM has no use for it: leave it out";
            if let Some(threshold) = self.threshold {
                return Err(Error::invalid("threshold", threshold, cause));
            } else if let Some(steps) = self.steps.filter(|&steps| steps != 1) {
                return Err(Error::invalid("steps", steps, cause));
            }
        }
        self.check()
    }
}
