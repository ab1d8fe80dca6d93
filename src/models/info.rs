//! What a model is, and on what terms it may be used.

use std::path::Path;

use super::{ExemplarUse, ModelSpec};
use crate::{Error, Result, files::HubFile};

/// From [`Model::info`](crate::Model::info).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelInfo {
    /// The kind of model, in words.
    pub name: String,
    /// False for a model that chooses by itself what to count.
    pub needs_exemplars: bool,
    /// False for a model that always does, and ignores any exemplars.
    pub takes_exemplars: bool,
    /// Its default number of denoising steps.
    pub steps: u32,
    /// Its default threshold.
    pub threshold: f32,
    /// The kinds that it can count by name, with no exemplars.
    pub kinds: Vec<String>,
    /// The networks that it is made of.
    pub parts: Vec<Part>,
    pub(crate) spec: ModelSpec,
    /// The default for each of `kinds`.
    pub(crate) kind_thresholds: Vec<f32>,
    /// Whether its backbone is known to lose no accuracy with the CPU's 8-bit products.
    pub(crate) tolerates_i8: bool,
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
    /// Unless it is in a file that the user named.
    hub: Option<HubFile>,
}

impl Part {
    /// Whether loading the model would download it. This looks in the cache, and asks no server.
    pub fn needs_download(&self) -> bool {
        self.hub.as_ref().is_some_and(|file| file.cached().is_none())
    }

    pub(super) fn local(name: impl Into<String>, path: &Path, licence: &str) -> Self {
        let (source, licence) = (path.display().to_string(), licence.into());
        Self { name: name.into(), source, licence, hub: None }
    }

    /// From `local`, or else from the hub.
    pub(super) fn shared(name: &str, local: Option<&Path>, hub: HubFile, licence: &str) -> Self {
        let part = Self::local(name, local.unwrap_or(hub.url().as_ref()), licence);
        Self { hub: local.is_none().then_some(hub), ..part }
    }
}

impl ModelInfo {
    pub(super) fn new(name: String, spec: &ModelSpec, parts: Vec<Part>) -> Self {
        let &ModelSpec { exemplars, steps, threshold, .. } = spec;
        Self {
            name,
            needs_exemplars: exemplars == ExemplarUse::Needed,
            takes_exemplars: exemplars != ExemplarUse::Ignored,
            steps,
            threshold,
            kinds: Vec::new(),
            parts,
            spec: *spec,
            kind_thresholds: Vec::new(),
            tolerates_i8: false,
        }
    }

    /// The default threshold for one of its `kinds`.
    pub fn threshold_of(&self, kind: &str) -> Option<f32> {
        self.kind_thresholds.get(self.kind_named(kind).ok()?).copied()
    }

    /// The place of a built-in kind in `kinds`.
    pub(crate) fn kind_named(&self, name: &str) -> Result<usize> {
        self.kinds.iter().position(|kind| kind == name).ok_or_else(|| {
            let cause = match self.kinds.is_empty() {
                true => "this model has no built-in kinds, so give exemplars".into(),
                false => format!(
                    "the built-in kinds are {}; for any other, give exemplars",
                    self.kinds.join(", ")
                ),
            };
            Error::invalid("kind", name, cause)
        })
    }
}
