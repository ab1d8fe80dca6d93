//! Maps of scores on the host, and their local maxima.

use candle_core::{Result, Tensor};

use crate::Point;

/// The share of the threshold that a low-confidence detection reaches.
pub(super) const LOW_CONFIDENCE: f32 = 0.5;

/// Rows of finite numbers.
pub(crate) type ScoreMap = Vec<Vec<f32>>;

/// What a model makes of a view, for one kind.
#[derive(Clone)]
pub(crate) struct Maps {
    pub scores: ScoreMap,
    /// Maps of the same size that describe the box at each cell, if the model predicts boxes.
    pub boxes: Vec<ScoreMap>,
}

impl Maps {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &ScoreMap> {
        [&self.scores].into_iter().chain(&self.boxes)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut ScoreMap> {
        [&mut self.scores].into_iter().chain(&mut self.boxes)
    }

    pub(crate) fn map(&self, each: impl Fn(&ScoreMap) -> ScoreMap) -> Self {
        Self { scores: each(&self.scores), boxes: self.boxes.iter().map(each).collect() }
    }
}

/// A map of NaN would pass for an empty picture.
pub(crate) fn check_scores<'a>(values: impl IntoIterator<Item = &'a f32>) -> Result<()> {
    let sum: f64 = values.into_iter().copied().map(f64::from).sum();
    if !(0.0..f64::from(u32::MAX)).contains(&sum.abs()) {
        candle_core::bail!(
            "its scores are not numbers: the weights are broken, or overflow at this precision"
        );
    }
    Ok(())
}

pub(super) fn download(scores: &Tensor) -> Result<ScoreMap> {
    let scores = scores.to_vec2()?;
    check_scores(scores.iter().flatten()).map(|()| scores)
}

/// The objects in a map, in fractions of its sides and the most confident first.
#[derive(Clone, Default)]
pub(crate) struct Peaks {
    pub points: Vec<Point>,
    /// Below the threshold. They keep an existing track from being lost.
    pub low_confidence: Vec<Point>,
    /// If the count is not the number of points.
    pub points_per_object: Option<f64>,
}

impl Peaks {
    /// Splits sorted `points` at `threshold`.
    pub(super) fn split(mut points: Vec<Point>, threshold: f32) -> Self {
        let low_confidence = points.split_off(points.partition_point(|at| at.score >= threshold));
        Self { points, low_confidence, points_per_object: None }
    }
}

/// Which cells of a flat top are maxima.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Plateau {
    FirstCell,
    AllCells,
}

/// Column and row of the cells of at least `min` that no neighbour exceeds, the highest first.
pub(super) fn local_maxima(scores: &ScoreMap, min: f32, plateau: Plateau) -> Vec<[usize; 2]> {
    let is_maximum = |&[column, row]: &[usize; 2]| {
        let score = scores[row][column];
        let wins_tie = |other| plateau == Plateau::AllCells || other >= (row, column);
        score >= min
            && neighbours(scores, [column, row])
                .all(|[x, y]| scores[y][x] < score || (scores[y][x] == score && wins_tie((y, x))))
    };
    let rows = scores.iter().enumerate();
    let cells = rows.flat_map(|(row, line)| (0..line.len()).map(move |column| [column, row]));
    highest_first(scores, cells.filter(is_maximum).collect())
}

/// A cell and those round it, row by row.
pub(super) fn neighbours(
    scores: &ScoreMap,
    [column, row]: [usize; 2],
) -> impl Iterator<Item = [usize; 2]> {
    let around = |index: usize, length: usize| index.saturating_sub(1)..length.min(index + 2);
    around(row, scores.len())
        .flat_map(move |y| around(column, scores[y].len()).map(move |x| [x, y]))
}

pub(super) fn highest_first(scores: &ScoreMap, mut cells: Vec<[usize; 2]>) -> Vec<[usize; 2]> {
    cells.sort_by(|&[ax, ay], &[bx, by]| scores[by][bx].total_cmp(&scores[ay][ax]));
    cells
}

pub(super) fn sum(scores: &[Vec<f32>]) -> f64 {
    scores.iter().flatten().copied().map(f64::from).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_undefined_map_is_an_error_and_not_an_empty_one() {
        assert!([f32::NAN, f32::INFINITY].iter().all(|bad| check_scores([&0.0, bad]).is_err()));
        assert!(check_scores(&[0.0, 0.5]).is_ok());
    }
}
