//! What a model is, and on what terms it may be used.

use super::network::{ExemplarUse, Recipe};

/// From [`Model::info`](crate::Model::info).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelInfo {
    /// The kind of model, in words.
    pub name: String,
    /// False for a model that chooses by itself what to count.
    pub needs_exemplars: bool,
    /// False for a model that always does, and passes over any exemplars.
    pub takes_exemplars: bool,
    /// Its own number of denoising steps.
    pub steps: u32,
    /// Its own threshold.
    pub threshold: f32,
    /// The networks that it is made of.
    pub parts: Vec<Part>,
    pub(super) recipe: Recipe,
}

/// One of a model's networks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Part {
    /// What it is, in words.
    pub name: String,
    /// The file or address that its weights come from.
    pub source: String,
    /// The terms of its weights, as far as they are known.
    pub licence: String,
}

impl ModelInfo {
    pub(super) fn new(name: String, recipe: &Recipe, parts: Vec<Part>) -> Self {
        let &Recipe { exemplars, steps, threshold, .. } = recipe;
        let needs_exemplars = exemplars == ExemplarUse::Needed;
        let takes_exemplars = exemplars != ExemplarUse::Ignored;
        Self { name, needs_exemplars, takes_exemplars, steps, threshold, parts, recipe: *recipe }
    }
}
