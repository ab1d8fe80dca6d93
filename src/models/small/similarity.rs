//! Maps of how much each patch looks like the exemplars.

use candle_core::{Result, Tensor};

/// Each exemplar is pooled whole, at its centre, with its rim, and with all that is near it.
pub(super) const PROBE_ZOOMS: [f64; 4] = [1.0, 1.0 / 3.0, 1.6, 5.0];
pub(super) const MAPS_PER_TAP: usize = 3 * PROBE_ZOOMS.len();
const GAIN: f64 = 2.0;
const SHORTEST: f64 = 1e-6;

pub(super) fn lengths(rows: &Tensor) -> Result<Tensor> {
    rows.sqr()?.sum_keepdim(1)?.sqrt()?.maximum(SHORTEST)
}

/// The means, by (probes, patches) `weights`, of the directions of a tap's patches.
pub(super) fn probes(tap: &Tensor, weights: &Tensor) -> Result<Tensor> {
    weights.broadcast_div(&lengths(tap)?.t()?)?.matmul(tap)
}

/// For each probe, the mean and the largest cosine over the exemplars, and the mean cosine
/// relative to the exemplar's own. `probes` are ordered by zoom first.
pub(super) fn maps(tap: &Tensor, probes: &Tensor) -> Result<Tensor> {
    let products = tap.matmul(&probes.t()?)?.broadcast_div(&lengths(tap)?)?;
    let lengths = lengths(probes)?.t()?;
    let cosines = products.broadcast_div(&lengths)?;
    let by_probe = (tap.dim(0)?, PROBE_ZOOMS.len(), ());
    let relative = cosines.broadcast_div(&lengths)?.reshape(by_probe)?;
    let cosines = cosines.reshape(by_probe)?;
    Tensor::cat(&[cosines.mean(2)?, cosines.max(2)?, relative.mean(2)?], 1)? * GAIN
}
