//! Negative exemplars: what looks more like one of them than like any exemplar loses its score.

use std::iter::successors;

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
        let faded = faded(&scores.to_vec2()?, &kept.reshape((rows, columns))?.to_vec2()?);
        Tensor::from_vec(faded, scores.shape(), scores.device())
    }
}

/// Each hill of scores keeps the share of the patch under its top. Fading patch by patch could
/// hollow out an object, and leave a peak on either side.
fn faded(scores: &[Vec<f32>], kept: &[Vec<f32>]) -> Vec<f32> {
    let around = |index: usize, length: usize| index.saturating_sub(1)..length.min(index + 2);
    let uphill = |&(row, column): &(usize, usize)| {
        around(row, scores.len())
            .flat_map(|y| around(column, scores[y].len()).map(move |x| (y, x)))
            .filter(|&(y, x)| scores[y][x] > scores[row][column])
            .max_by(|a, b| scores[a.0][a.1].total_cmp(&scores[b.0][b.1]))
    };
    let cells = (0..scores.len()).flat_map(|y| (0..scores[y].len()).map(move |x| (y, x)));
    let fade = |cell: (usize, usize)| {
        let (row, column) = successors(Some(cell), uphill).last().unwrap_or(cell);
        scores[cell.0][cell.1] * kept[row / 2][column / 2]
    };
    cells.map(fade).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hill_fades_as_a_whole() {
        let scores = [vec![0.5, 0.6, 0.9, 0.7, 0.6, 0.2, 0.8, 0.4]];
        let faded = faded(&scores, &[vec![1.0, 0.0, 1.0, 0.5]]);
        assert_eq!(faded, [0.0, 0.0, 0.0, 0.0, 0.0, 0.1, 0.4, 0.2]);
    }
}
