//! codi-small's scores are probabilities. A flat top is one object, placed to a fraction of a cell.

use crate::{
    Point,
    models::scores::{LOW_CONFIDENCE, Peaks, Plateau, ScoreMap, local_maxima},
};

pub(super) fn find(scores: &ScoreMap, threshold: f32) -> Peaks {
    let cells = local_maxima(scores, LOW_CONFIDENCE * threshold, Plateau::FirstCell);
    Peaks::split(cells.into_iter().map(|cell| point(scores, cell)).collect(), threshold)
}

/// In fractions of the map's sides.
pub(super) fn point(scores: &ScoreMap, [column, row]: [usize; 2]) -> Point {
    let line = &scores[row];
    let x = vertex(column, line.len(), |column| line[column]);
    Point::new(x, vertex(row, scores.len(), |row| scores[row][column]), line[column])
}

/// The top of the Gaussian through a peak and its two neighbours, as a fraction of the line.
fn vertex(index: usize, length: usize, score: impl Fn(usize) -> f32) -> f32 {
    let mut offset = 0.0;
    if index > 0 && index + 1 < length {
        let [before, top, after] = [index - 1, index, index + 1].map(|at| score(at).max(1e-6).ln());
        offset = (after - before) / (2.0 * (2.0 * top - before - after)).max(1e-6);
    }
    (index as f32 + 0.5 + offset) / length as f32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::blobs;

    #[test]
    fn peaks_are_sub_cell_sorted_and_thresholded() {
        let scores =
            blobs(&[(3.3, 4.8, 0.7), (15.6, 2.25, 0.9), (10.5, 7.5, 0.2), (0.5, 9.5, 0.5)]);
        let Peaks { points, low_confidence, .. } = find(&scores, 0.3);
        let place = |at: &Point| ((at.x * 2000.0).round(), (at.y * 1000.0).round());
        let places: Vec<_> = points.iter().map(place).collect();
        assert_eq!(places, [(1560.0, 225.0), (330.0, 480.0), (50.0, 950.0)]);
        assert_eq!(low_confidence.iter().map(place).collect::<Vec<_>>(), [(1050.0, 750.0)]);
    }

    #[test]
    fn a_flat_top_is_one_point_at_its_middle() {
        let points = find(&blobs(&[(5.0, 5.0, 1.0)]), 0.3).points;
        let is_centred = |at: &Point| (at.x * 20.0 - 5.0).hypot(at.y * 10.0 - 5.0) < 1e-3;
        assert!(matches!(&points[..], [point] if is_centred(point)), "{points:?}");
    }
}
