//! Negative exemplars: what looks more like one of them than like any exemplar loses its score.

use candle_core::{Result, Tensor};

use super::{PATCH, similarity};
use crate::{Rect, layers::box_weights, models::Features};

/// The middle of a box, which is what the patch under an object's point shows.
const ZOOM: f64 = 0.5;
/// A score falls from all to nothing as the negatives' lead in cosine grows from and to these.
const LEAD: [f64; 2] = [0.1, 0.2];

pub(in crate::models) struct Veto {
    /// For each tap, the directions of the exemplars and then of the negatives.
    directions: Vec<Tensor>,
    exemplars: usize,
}

impl Veto {
    /// `None` if there are no negatives. Boxes are in canvas pixels.
    pub(in crate::models) fn new(
        features: &Features,
        exemplars: &[Rect],
        negatives: &[Rect],
    ) -> Result<Option<Self>> {
        if negatives.is_empty() {
            return Ok(None);
        }
        let (per_pixel, (rows, columns, _)) = (1.0 / PATCH as f64, features.map.dims3()?);
        let boxes = exemplars.iter().chain(negatives).filter(|rect| rect.width > 0.0);
        let boxes: Vec<_> =
            boxes.map(|rect| rect.scaled(per_pixel, per_pixel).zoomed(ZOOM)).collect();
        let weights = box_weights(&boxes, rows, columns, features.map.device())?;
        let direction = |tap| {
            let probes = similarity::probes(tap, &weights)?;
            probes.broadcast_div(&similarity::lengths(&probes)?)
        };
        let directions = features.taps.iter().map(direction).collect::<Result<_>>()?;
        Ok(Some(Self { directions, exemplars: boxes.len() - negatives.len() }))
    }

    pub(in crate::models) fn apply(&self, features: &Features, scores: &Tensor) -> Result<Tensor> {
        let cosines = features.taps.iter().zip(&self.directions).map(|(tap, directions)| {
            tap.matmul(&directions.t()?)?.broadcast_div(&similarity::lengths(tap)?)
        });
        let cosines = Tensor::stack(&cosines.collect::<Result<Vec<_>>>()?, 0)?.mean(0)?;
        let nearest = |first, count| cosines.narrow(1, first, count)?.max(1);
        let lead = (nearest(self.exemplars, cosines.dim(1)? - self.exemplars)?
            - nearest(0, self.exemplars)?)?;
        let kept = ((LEAD[1] - lead)? / (LEAD[1] - LEAD[0]))?.clamp(0f32, 1f32)?;
        let (rows, columns, _) = features.map.dims3()?;
        let cells = scores.reshape((rows, 2, columns, 2))?;
        cells.broadcast_mul(&kept.reshape((rows, 1, columns, 1))?)?.reshape(scores.shape())
    }
}
