//! Maps of how much each patch looks like the exemplars.

use candle_core::{Result, Tensor};

use crate::kernels::{Reduction, project, reduce, row_lengths};

/// Each exemplar is pooled whole, at its centre, with its rim, and with all that is near it.
pub(super) const PROBE_ZOOMS: [f64; 4] = [1.0, 1.0 / 3.0, 1.6, 5.0];
pub(super) const MAPS_PER_TAP: usize = 3 * PROBE_ZOOMS.len();
const GAIN: f64 = 2.0;

/// The means, by (boxes, patches) `weights`, of the directions of a tap's patches.
pub(super) fn pool(tap: &Tensor, weights: &Tensor) -> Result<Tensor> {
    weights.broadcast_div(&row_lengths(tap)?.t()?)?.matmul(tap)
}

/// One tap's pooled exemplars, ordered by zoom first: their directions, and then those over their
/// lengths.
#[derive(Clone)]
pub(super) struct Probes(Tensor);

impl Probes {
    pub(super) fn new(tap: &Tensor, weights: &Tensor) -> Result<Self> {
        Self::from_pooled(&pool(tap, weights)?)
    }

    pub(super) fn from_pooled(pooled: &Tensor) -> Result<Self> {
        let lengths = row_lengths(pooled)?;
        let directions = (pooled.broadcast_div(&lengths)? * GAIN)?;
        Tensor::cat(&[&directions, &directions.broadcast_div(&lengths)?], 0).map(Self)
    }

    /// For each zoom: the mean and the largest cosine over the exemplars, and the mean cosine
    /// relative to the exemplar's with itself.
    pub(super) fn maps(&self, tap: &Tensor) -> Result<[Tensor; 3]> {
        let zooms = PROBE_ZOOMS.len();
        let cosines = project(tap, &self.0)?.reshape((tap.dim(0)?, 2 * zooms, ()))?;
        let (mean, max) =
            (reduce(&cosines, 2, Reduction::Mean)?, reduce(&cosines, 2, Reduction::Max)?);
        Ok([mean.narrow(1, 0, zooms)?, max.narrow(1, 0, zooms)?, mean.narrow(1, zooms, zooms)?])
    }
}
