//! What the counter asks of any model.

use candle_core::{Context, Device, Result, Tensor};
use image::Rgb32FImage;

use super::Sampling;
use crate::Rect;

pub(crate) trait Network: Send + Sync {
    fn recipe(&self) -> &Recipe;

    /// The part of the work that does not depend on the exemplars. `canvas` is in [0, 1].
    fn features(&self, canvas: &Rgb32FImage) -> Result<Features>;

    /// The prototypes of `boxes`, in canvas pixels, and the scores of the canvas that they are on.
    fn learn(
        &self,
        features: &Features,
        boxes: &[Rect],
        sampling: Sampling,
    ) -> Result<(Prototypes, Tensor)>;

    /// A map over the canvas, from 0 to 1, that peaks at each object.
    fn scores(
        &self,
        features: &Features,
        prototypes: &Prototypes,
        sampling: Sampling,
    ) -> Result<Tensor>;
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
    pub needs_exemplars: bool,
}

/// How large a canvas a picture is drawn on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum CanvasRule {
    /// The picture's own shape, with sides that are multiples of `multiple` patches.
    Fitted { limits: FittedLimits, patch: u32, multiple: u32 },
    /// The paper's: a square whatever the shape, and twice as wide for small exemplars.
    Square { side: u32 },
}

#[derive(Clone, Copy, Debug, serde::Deserialize)]
pub(crate) struct FittedLimits {
    /// The mean side, in canvas pixels, that the exemplars should have.
    pub exemplar_side: f64,
    pub min_patches: u32,
    pub max_patches: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PeakRule {
    /// Scores are chances. A flat top is one object, placed to a fraction of a cell.
    Smooth,
    /// The paper's: the threshold is above the map's mean, every cell of a flat top counts, and
    /// the count is normalised by the exemplars.
    Paper,
}

pub(crate) struct Features {
    /// (rows, columns, channels), for the UNet to read beside the latent.
    pub(super) map: Tensor,
    /// For each tap of the backbone, if the model compares them with the exemplars'.
    pub(super) directions: Vec<Tensor>,
}

/// All that a model keeps of the exemplars, so that it needs their picture only once.
#[derive(Default)]
pub(crate) struct Prototypes {
    /// In canvas pixels.
    pub(super) boxes: Vec<Rect>,
    /// For each of [`Features::directions`].
    pub(super) probes: Vec<Tensor>,
    /// For each step, and in it for each exemplar block.
    pub(super) appearances: Vec<Tensor>,
}

impl Prototypes {
    /// (exemplars, 2): height and width, through `scale`.
    pub(super) fn sizes(&self, scale: impl Fn(f64) -> f64, device: &Device) -> Result<Tensor> {
        let sides = self.boxes.iter().flat_map(|rect| [rect.height, rect.width]);
        Tensor::from_vec(
            sides.map(|side| scale(side) as f32).collect(),
            (self.boxes.len(), 2),
            device,
        )
    }

    /// Gives the exemplar blocks what they pooled on the exemplars' own picture.
    pub(super) fn replay(&self) -> impl FnMut(&Tensor) -> Result<Tensor> {
        let mut recorded = self.appearances.iter().cloned();
        move |_| recorded.next().context("the exemplars were pinned with fewer steps")
    }
}

/// Pools for the exemplar blocks by `weights`, (exemplars, cells), and keeps each result.
pub(super) fn record(
    weights: &Tensor,
    appearances: &mut Vec<Tensor>,
) -> impl FnMut(&Tensor) -> Result<Tensor> {
    |cells| weights.matmul(&cells.contiguous()?).inspect(|tokens| appearances.push(tokens.clone()))
}

/// (height, width, 3).
pub(super) fn pixels(canvas: &Rgb32FImage, device: &Device) -> Result<Tensor> {
    Tensor::from_slice(
        canvas.as_raw(),
        (canvas.height() as usize, canvas.width() as usize, 3),
        device,
    )
}
