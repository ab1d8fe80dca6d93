//! What detection asks of any model.

use std::sync::Arc;

use candle_core::{Device, Result, Tensor};

use super::{Canvas, Maps, Peaks, Sampling, Scale, ScoreMap, Survey, View};
use crate::{Rect, frame::Frame};

/// `preprocess`, `features` and [`Scorer::forward`] may be captured as a CUDA graph. So on a second
/// call with the same sizes they must upload nothing, and they never download.
pub(crate) trait Network: Send + Sync {
    /// The canvas for exemplars, in fractions of the sides of a picture of so many `pixels`.
    fn scale(&self, boxes: &[Rect], pixels: f64) -> Scale;

    fn preprocess(&self, frame: &Frame, view: &View) -> crate::Result<Canvas>;

    /// The part of the work that does not depend on the exemplars, for each of a batch.
    fn features(&self, canvases: &[Canvas]) -> Result<Vec<Features>>;

    /// Encodes exemplars and negatives, in canvas pixels. Also gives what the scorer would for
    /// `features`.
    fn scorer(
        self: Arc<Self>,
        features: &Features,
        boxes: [&[Rect]; 2],
        sampling: Sampling,
    ) -> Result<(Box<dyn Scorer>, Vec<Tensor>)>;

    /// The same for a built-in kind, by its place in [`ModelInfo::kinds`](super::ModelInfo::kinds).
    fn kind_scorer(
        self: Arc<Self>,
        _: &Features,
        _kind: usize,
        _: Sampling,
    ) -> Result<(Box<dyn Scorer>, Vec<Tensor>)> {
        candle_core::bail!("this model has no built-in kinds")
    }

    fn peaks(&self, maps: &Maps, threshold: f32) -> Peaks;

    /// How many points make one object, if the exemplars' picture tells. `boxes` are in canvas pixels.
    fn points_per_object(
        &self,
        _scores: &ScoreMap,
        _threshold: f32,
        _boxes: &[Rect],
    ) -> Option<f64> {
        None
    }

    /// What it sees without exemplars, if [`ModelSpec::exemplars`] are optional.
    fn survey(&self, _: &Features) -> Result<Survey> {
        candle_core::bail!("this model proposes no exemplars")
    }

    /// If it has the backbone that the classifier was trained on.
    fn space_classifier(&self) -> Option<super::spaces::SpaceClassifier<'_>> {
        None
    }
}

/// A network with one kind's exemplars encoded, so that it needs their picture only once.
pub(crate) trait Scorer: Send + Sync {
    /// The work on the device. The outputs are matrices, and the first is the scores.
    fn forward(&self, features: &Features) -> Result<Vec<Tensor>>;

    /// The work on the host, with the scores and the other outputs.
    fn postprocess(&self, scores: ScoreMap, _others: &[ScoreMap]) -> Maps {
        Maps { scores, boxes: Vec::new() }
    }
}

/// What tells a model which kind to count.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cue {
    /// Exemplars and negatives.
    Boxes([Vec<Rect>; 2]),
    /// See [`Network::kind_scorer`].
    BuiltIn(usize),
}

impl Cue {
    /// With those that only pad the list.
    pub(crate) fn exemplars(&self) -> &[Rect] {
        match self {
            Self::Boxes([exemplars, _]) => exemplars,
            Self::BuiltIn(_) => &[],
        }
    }

    /// With each box changed, or left out.
    pub(crate) fn filter_map(&self, each: impl Fn(Rect) -> Option<Rect>) -> Self {
        match self {
            Self::Boxes(lists) => Self::Boxes(
                lists.each_ref().map(|boxes| boxes.iter().copied().filter_map(&each).collect()),
            ),
            Self::BuiltIn(kind) => Self::BuiltIn(*kind),
        }
    }
}

pub(crate) struct Features {
    /// What the rest of the model reads: for a UNet, (rows, columns, channels) beside the latent.
    pub(super) map: Tensor,
    /// The backbone's, if the model compares them with the exemplars'.
    pub(crate) taps: Vec<Tensor>,
}

/// A model's defaults and limits, which are known without loading it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ModelSpec {
    pub threshold: f32,
    pub steps: u32,
    pub exemplars: ExemplarUse,
    pub max_exemplars: usize,
    /// Whether the CPU's 16-bit products are known to cost it no accuracy.
    pub tolerates_i16: bool,
    /// Why it cannot take a setting, if it cannot.
    pub refuses: fn(Setting) -> Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Setting {
    Steps(u32),
    Threshold,
    NegativeExemplars,
}

pub(super) const NO_NEGATIVES: &str = "only codi-small takes them";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExemplarUse {
    Needed,
    /// Without any, they are chosen among the model's proposals.
    Optional,
    Ignored,
}

/// (boxes, 2): height and width, through `scale`.
pub(super) fn sizes(boxes: &[Rect], scale: impl Fn(f64) -> f64, device: &Device) -> Result<Tensor> {
    let sides = boxes.iter().flat_map(|rect| [rect.height, rect.width]);
    Tensor::from_vec(sides.map(|side| scale(side) as f32).collect(), (boxes.len(), 2), device)
}
