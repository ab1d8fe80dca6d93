//! What the counter asks of any model.

use candle_core::{DType, Device, Result, Tensor};

use super::{Sampling, graph::Graph};
use crate::{Rect, layers::Span};

pub(crate) trait Network: Send + Sync {
    fn recipe(&self) -> &Recipe;

    /// The part of the work that does not depend on the exemplars, for each of a batch.
    fn features(&self, canvases: &[Canvas]) -> Result<Vec<Features>>;

    /// The prototypes of `boxes`, in canvas pixels, and the scores of the canvas that they are on.
    fn learn(
        &self,
        features: &Features,
        boxes: &[Rect],
        sampling: Sampling,
    ) -> Result<(Prototypes, Tensor)>;

    /// A map over the canvas that peaks at each object. [`Recipe::peaks`] says how to read it.
    fn scores(
        &self,
        features: &Features,
        prototypes: &Prototypes,
        sampling: Sampling,
    ) -> Result<Tensor>;

    /// What people might count, of whatever kind, if [`Recipe::exemplars`] are optional.
    fn proposals(&self, _: &Features) -> Result<Proposals> {
        candle_core::bail!("this model proposes no exemplars")
    }
}

pub(crate) struct Proposals {
    /// As from [`Network::scores`].
    pub scores: Tensor,
    /// (rows, columns, 2): the height and width, in canvas pixels, of the object at each patch.
    pub sizes: Tensor,
}

/// A picture at the model's scale, or a part of that.
#[derive(Clone)]
pub(crate) struct Canvas {
    /// (height, width, 3): bytes, or floats in [0, 1].
    pub pixels: Tensor,
    /// Their rows and their columns on the whole canvas.
    pub spans: [Span; 2],
}

impl Canvas {
    pub(crate) fn whole(pixels: Tensor) -> Result<Self> {
        Ok(Self { spans: [pixels.dim(0)?.into(), pixels.dim(1)?.into()], pixels })
    }

    /// Pixels as floats in [0, 1].
    pub(crate) fn unit(pixels: &Tensor) -> Result<Tensor> {
        match pixels.dtype() {
            DType::U8 => pixels.to_dtype(DType::F32)? / 255.0,
            _ => Ok(pixels.clone()),
        }
    }
}

/// What a model expects to be done before and after it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recipe {
    pub canvas: CanvasRule,
    pub peaks: PeakRule,
    pub threshold: f32,
    pub steps: u32,
    /// Whether the first step alone gives a usable map.
    pub single_step: bool,
    pub exemplars: ExemplarUse,
    pub most_exemplars: usize,
    /// Whether it has the [`Features::taps`] that negative exemplars are compared with.
    pub takes_negatives: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExemplarUse {
    Needed,
    /// Without any, they are chosen among the model's proposals.
    Optional,
    Ignored,
}

/// How large a canvas a picture is drawn on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum CanvasRule {
    /// The picture's own shape, with sides that are multiples of `multiple` patches.
    Fitted { limits: FittedLimits, patch: u32, multiple: u32 },
    /// The paper's: a square whatever the shape, and twice as wide for small exemplars.
    Square { side: u32 },
    /// URM's: a square, without antialiasing, and always all of it.
    Sampled { side: u32 },
}

#[derive(Clone, Copy, Debug, serde::Deserialize)]
pub(crate) struct FittedLimits {
    /// The mean side, in canvas pixels, that the exemplars should have.
    pub exemplar_side: f64,
    pub min_patches: u32,
    /// Only a large picture of small objects gets a larger canvas.
    pub max_patches: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PeakRule {
    /// Scores are chances. A flat top is one object, placed to a fraction of a cell.
    Smooth,
    /// The paper's: the threshold is above the map's mean, every cell of a flat top counts, and
    /// the count is normalised by the exemplars.
    Paper,
    /// Scores are objects for each cell, and the count is their sum.
    Density,
}

pub(crate) struct Features {
    /// What the rest of the model reads: for a UNet, (rows, columns, channels) beside the latent.
    pub(super) map: Tensor,
    /// The backbone's, if the model compares them with the exemplars'.
    pub(super) taps: Vec<Tensor>,
}

/// All that a model keeps of the exemplars, so that it needs their picture only once.
#[derive(Default)]
pub(crate) struct Prototypes {
    /// What the model compares [`Features::taps`] with.
    pub(super) probes: Vec<Tensor>,
    /// See [`Prompt`](crate::layers::Prompt).
    pub(super) notes: Vec<Tensor>,
    pub(super) graph: Graph,
}

/// (boxes, 2): height and width, through `scale`.
pub(super) fn sizes(boxes: &[Rect], scale: impl Fn(f64) -> f64, device: &Device) -> Result<Tensor> {
    let sides = boxes.iter().flat_map(|rect| [rect.height, rect.width]);
    Tensor::from_vec(sides.map(|side| scale(side) as f32).collect(), (boxes.len(), 2), device)
}
