//! A built-in kind is a learnt stand-in for what the head takes from exemplars.

use candle_core::{Result, Tensor};

use super::{
    Description, TAPS,
    similarity::{PROBE_ZOOMS, Probes},
};
use crate::layers::Weights;

/// How many exemplars it stands in for.
const EXEMPLARS: usize = 3;

pub(super) struct LearntExemplars {
    /// One for each tap.
    pub probes: Vec<Probes>,
    /// (exemplars, context width).
    pub shapes: Tensor,
}

impl LearntExemplars {
    pub(super) fn all(weights: &Weights, description: &Description) -> Result<Vec<Self>> {
        let count = description.kinds.len();
        if count == 0 {
            return Ok(Vec::new());
        }
        let shape = (count, TAPS, PROBE_ZOOMS.len() * EXEMPLARS, description.backbone.width);
        let probes = weights.get("kind_probes", shape)?;
        let shapes = weights
            .get("kind_shapes", (count, EXEMPLARS, description.unet.exemplars.context_width))?;
        let kind = |kind| {
            let of_tap =
                |tap| Probes::from_pooled(&probes.get(kind)?.get(tap)?.force_contiguous()?);
            Ok(Self {
                probes: (0..TAPS).map(of_tap).collect::<Result<_>>()?,
                shapes: shapes.get(kind)?.force_contiguous()?,
            })
        };
        (0..count).map(kind).collect()
    }
}
