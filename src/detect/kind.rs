//! One kind of object to count.

use super::Exemplars;
use crate::ModelInfo;

#[derive(Clone, Debug)]
pub(crate) struct Kind {
    pub exemplars: Exemplars,
    /// In place of the options' threshold.
    pub threshold: Option<f32>,
    /// The given exemplars that have passed their check, or else those that the model has chosen.
    pub choice: Choice,
}

impl Kind {
    pub(crate) fn new(exemplars: Exemplars, threshold: Option<f32>) -> Self {
        Self { exemplars, threshold, choice: Choice::Untried }
    }

    /// The model's threshold for this kind.
    pub(crate) fn default_threshold(&self, model: &ModelInfo) -> f32 {
        self.exemplars
            .built_in()
            .and_then(|name| model.threshold_of(name))
            .unwrap_or(model.threshold)
    }

    /// Its own, or else that of the options, or else the model's.
    pub(crate) fn threshold_in_use(&self, of_options: Option<f32>, model: &ModelInfo) -> f32 {
        self.threshold.or(of_options).unwrap_or_else(|| self.default_threshold(model))
    }

    /// Those that were checked or chosen, or else the given ones.
    pub(crate) fn exemplars_in_use(&self) -> &Exemplars {
        self.choice.exemplars().unwrap_or(&self.exemplars)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Choice {
    /// The exemplars' picture, if they have one, has yet to be looked at.
    Untried,
    /// What the latest picture gave, which the next may replace.
    Open(Option<Exemplars>),
    Settled(Exemplars),
}

impl Choice {
    pub(super) fn exemplars(&self) -> Option<&Exemplars> {
        match self {
            Self::Untried => None,
            Self::Open(exemplars) => exemplars.as_ref(),
            Self::Settled(exemplars) => Some(exemplars),
        }
    }
}
