//! How to count, and which ways a model allows.

use std::time::Duration;

use super::{ExemplarMode, Kind};
use crate::{
    Error, Result, Sampler,
    models::{ExemplarUse, MAX_STEPS, ModelInfo, Setting},
};

/// How to count. What is `None` takes the model's default.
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

    pub(crate) fn check_for(&self, model: &ModelInfo, kinds: &[Kind]) -> Result<()> {
        for name in kinds.iter().filter_map(|kind| kind.exemplars.built_in()) {
            model.kind_named(name)?;
        }
        let spec = &model.spec;
        let lacks_exemplars = kinds.iter().any(|kind| kind.exemplars.leave_the_choice());
        if lacks_exemplars && spec.exemplars == ExemplarUse::Needed {
            let cause = "this model needs one or more boxes round examples of what to count, as x,y,w,h;x,y,w,h";
            return Err(Error::invalid("exemplars", "", cause));
        }
        let max = spec.max_exemplars;
        let mut extra = kinds.iter().flat_map(|kind| kind.exemplars.boxes().get(max));
        if let Some(first) = extra.next().filter(|_| spec.exemplars != ExemplarUse::Ignored) {
            return Err(Error::invalid(
                "exemplar box",
                first,
                format!("this model takes only {max}"),
            ));
        }
        if kinds.len() > 1 && spec.exemplars == ExemplarUse::Ignored {
            let cause = "this model takes no exemplars, so it cannot tell classes apart";
            return Err(Error::invalid("number of classes", kinds.len(), cause));
        }
        let negative = kinds.iter().find_map(|kind| kind.exemplars.negatives().first());
        let settings = [
            negative
                .map(|rect| (Setting::NegativeExemplars, "negative exemplars", rect.to_string())),
            self.threshold.map(|value| (Setting::Threshold, "threshold", value.to_string())),
            self.steps.map(|steps| (Setting::Steps(steps), "steps", steps.to_string())),
        ];
        for (setting, name, value) in settings.into_iter().flatten() {
            if let Some(cause) = (spec.refuses)(setting) {
                return Err(Error::invalid(name, value, cause));
            }
        }
        self.check()
    }
}
