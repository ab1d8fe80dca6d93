//! Negative exemplars: what looks more like one of them than like any exemplar loses its score.

use std::iter::successors;

use candle_core::{Result, Tensor};

use super::{TAPS, each_tap, similarity};
use crate::{
    Rect,
    kernels::{project, row_lengths},
    layers::box_weights,
    models::{Features, ScoreMap, scores::neighbours},
};

/// The middle of a box, which is what the patch under an object's point shows.
const ZOOM: f64 = 0.5;
/// A score falls from all to nothing as the negatives' lead in cosine grows from and to these.
const LEAD: [f32; 2] = [0.1, 0.2];

pub(super) struct Negatives {
    /// For each tap, the directions of the exemplars and then of the negatives.
    directions: Vec<Tensor>,
    exemplars: usize,
}

impl Negatives {
    /// `None` if there are no negatives. Boxes are in patches.
    pub(super) fn new(
        features: &Features,
        exemplars: &[Rect],
        negatives: &[Rect],
    ) -> Result<Option<Self>> {
        if negatives.is_empty() {
            return Ok(None);
        }
        let (rows, columns, _) = features.map.dims3()?;
        let boxes: Vec<_> =
            exemplars.iter().chain(negatives).map(|rect| rect.zoomed(ZOOM)).collect();
        let weights = box_weights(&boxes, rows, columns, features.map.device())?;
        let direction = |tap| {
            let pooled = similarity::pool(tap, &weights)?;
            pooled.broadcast_div(&row_lengths(&pooled)?)? / TAPS as f64
        };
        let directions = features.taps.iter().map(direction).collect::<Result<_>>()?;
        Ok(Some(Self { directions, exemplars: exemplars.len() }))
    }

    /// (patches, boxes): the mean over the taps.
    pub(super) fn cosines(&self, features: &Features) -> Result<Tensor> {
        let (taps, directions) = (each_tap(&features.taps)?, each_tap(&self.directions)?);
        let [first, second, third] = [0, 1, 2].map(|tap| project(taps[tap], directions[tap]));
        (first? + second?)? + third?
    }

    pub(super) fn suppress(&self, scores: &ScoreMap, cosines: &[Vec<f32>]) -> ScoreMap {
        let nearest = |cosines: &[f32]| cosines.iter().copied().fold(f32::MIN, f32::max);
        let kept = |cosines: &Vec<f32>| {
            let (exemplars, negatives) = cosines.split_at(self.exemplars);
            let lead = nearest(negatives) - nearest(exemplars);
            ((LEAD[1] - lead) / (LEAD[1] - LEAD[0])).clamp(0.0, 1.0)
        };
        faded(scores, &cosines.iter().map(kept).collect::<Vec<_>>())
    }
}

/// Each hill of scores keeps the share of the patch under its top. Fading patch by patch could
/// hollow out an object, and leave a peak on either side.
fn faded(scores: &ScoreMap, kept: &[f32]) -> ScoreMap {
    let score = |[column, row]: [usize; 2]| scores[row][column];
    let uphill = |&cell: &[usize; 2]| {
        let higher = neighbours(scores, cell).filter(|&other| score(other) > score(cell));
        higher.max_by(|&a, &b| score(a).total_cmp(&score(b)))
    };
    let fade = |cell: [usize; 2]| {
        let [column, row] = successors(Some(cell), uphill).last().unwrap_or(cell);
        score(cell) * kept[row / 2 * (scores[row].len() / 2) + column / 2]
    };
    (0..scores.len()).map(|y| (0..scores[y].len()).map(|x| fade([x, y])).collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hill_fades_as_a_whole() {
        let scores = vec![vec![0.5, 0.6, 0.9, 0.7, 0.6, 0.2, 0.8, 0.4]];
        let faded = faded(&scores, &[1.0, 0.0, 1.0, 0.5]);
        assert_eq!(faded, [[0.0, 0.0, 0.0, 0.0, 0.0, 0.1, 0.4, 0.2]]);
    }
}
