//! The paper's peak finder: the threshold is above the map's mean, every cell of a flat top counts,
//! and the count is normalised by the exemplars.

use crate::{
    Point, Rect,
    models::scores::{LOW_CONFIDENCE, Peaks, Plateau, ScoreMap, local_maxima, sum},
};

/// The targets are drawn a pixel up and left of the object, and then comes a cell's middle.
const OFFSET: f32 = 1.5;

/// Column and row of each peak, the highest first.
pub(super) fn cells(scores: &ScoreMap, threshold: f32) -> Vec<[usize; 2]> {
    local_maxima(scores, min_score(scores, threshold), Plateau::AllCells)
}

pub(super) fn find(scores: &ScoreMap, threshold: f32) -> Peaks {
    let point = |[column, row]: [usize; 2]| {
        let [x, y] = [(column, scores[row].len()), (row, scores.len())]
            .map(|(index, length)| ((index as f32 + OFFSET) / length as f32).min(1.0));
        Point::new(x, y, scores[row][column])
    };
    let points = cells(scores, LOW_CONFIDENCE * threshold).into_iter().map(point);
    Peaks::split(points.collect(), min_score(scores, threshold))
}

fn min_score(scores: &ScoreMap, threshold: f32) -> f32 {
    let mean = (sum(scores) / scores.iter().map(Vec::len).sum::<usize>() as f64) as f32;
    // Never the mean itself, or every cell of a blank map would count.
    (mean + threshold).max(mean.next_up())
}

/// Test-time normalisation: the number of peaks strictly inside each box if that is the same for
/// all, and else 1.
pub(super) fn per_box(cells: &[[usize; 2]], boxes: &[Rect]) -> usize {
    let within =
        |at: usize, start: f64, length: f64| start < at as f64 && (at as f64) < start + length;
    let mut counts = boxes.iter().map(|rect| {
        cells
            .iter()
            .filter(|&&[x, y]| within(x, rect.x, rect.width) && within(y, rect.y, rect.height))
            .count()
    });
    counts.next().filter(|&first| first > 0 && counts.all(|count| count == first)).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::blobs;

    #[test]
    fn points_lose_their_shift_and_stay_in_the_picture() {
        let points = find(&blobs(&[(3.5, 4.5, 0.9), (19.5, 9.5, 0.8)]), 0.1).points;
        let place = |at: &Point| ((at.x * 200.0).round(), (at.y * 100.0).round());
        assert_eq!(points.iter().map(place).collect::<Vec<_>>(), [(45.0, 55.0), (200.0, 100.0)]);
        assert!(cells(&vec![vec![0.3; 5]; 5], 0.0).is_empty());
    }
}
