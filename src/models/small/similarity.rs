//! Maps of how much each patch looks like the exemplars.

use candle_core::{Result, Tensor};

/// Each exemplar is pooled whole, at its centre, and with its surroundings.
pub(super) const PROBE_ZOOMS: [f64; 3] = [1.0, 1.0 / 3.0, 1.6];
pub(super) const MAPS_PER_TAP: usize = 3 * PROBE_ZOOMS.len();
const GAIN: f64 = 2.0;
const SHORTEST: f64 = 1e-6;

fn lengths(rows: &Tensor) -> Result<Tensor> {
    rows.sqr()?.sum_keepdim(1)?.sqrt()?.maximum(SHORTEST)
}

/// Each row scaled to length 1.
pub(super) fn directions(features: &Tensor) -> Result<Tensor> {
    features.broadcast_div(&lengths(features)?)
}

/// For each probe, the mean and the largest cosine over the exemplars, and the mean cosine
/// relative to the exemplar's own. `probes` are means of directions, ordered by zoom first.
pub(super) fn maps(directions: &Tensor, probes: &Tensor) -> Result<Tensor> {
    let lengths = lengths(probes)?.t()?;
    let cosines = directions.matmul(&probes.t()?)?.broadcast_div(&lengths)?;
    let by_probe = (directions.dim(0)?, PROBE_ZOOMS.len(), ());
    let relative = cosines.broadcast_div(&lengths)?.reshape(by_probe)?;
    let cosines = cosines.reshape(by_probe)?;
    Tensor::cat(&[cosines.mean(2)?, cosines.max(2)?, relative.mean(2)?], 1)? * GAIN
}
