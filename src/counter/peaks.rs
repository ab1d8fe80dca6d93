//! Finds the local maxima of a map of scores, to a fraction of a cell.

use crate::Point;

/// The peaks of `scores`, a map that covers `width` × `height` pixels, the highest first.
pub(crate) fn find(scores: &[Vec<f32>], threshold: f32, width: u32, height: u32) -> Vec<Point> {
    let mut points = Vec::new();
    for (row, line) in scores.iter().enumerate() {
        for (column, &score) in line.iter().enumerate() {
            if score >= threshold && is_peak(scores, row, column) {
                let x = vertex(column, line.len(), |column| line[column]);
                let y = vertex(row, scores.len(), |row| scores[row][column]);
                points.push(Point::new(x * width as f32, y * height as f32, score));
            }
        }
    }
    points.sort_by(|a, b| b.score.total_cmp(&a.score));
    points
}

/// Of equal neighbours only the first is a peak, so that a flat top is one object.
fn is_peak(scores: &[Vec<f32>], row: usize, column: usize) -> bool {
    let around = |index: usize, length: usize| index.saturating_sub(1)..length.min(index + 2);
    let own = scores[row][column];
    around(row, scores.len()).all(|y| {
        around(column, scores[y].len())
            .all(|x| scores[y][x] < own || (scores[y][x] == own && (y, x) >= (row, column)))
    })
}

/// The top of the Gaussian through a peak and its two neighbours, as a fraction of the line.
fn vertex(index: usize, length: usize, score: impl Fn(usize) -> f32) -> f32 {
    let mut offset = 0.0;
    if index > 0 && index + 1 < length {
        let [before, own, after] = [index - 1, index, index + 1].map(|at| score(at).max(1e-6).ln());
        offset = (after - before) / (2.0 * (2.0 * own - before - after)).max(1e-6);
    }
    (index as f32 + 0.5 + offset) / length as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blobs(centres: &[(f32, f32, f32)]) -> Vec<Vec<f32>> {
        let score = |x: f32, y: f32| {
            let blob = |&(cx, cy, top): &(f32, f32, f32)| {
                top * (-(x - cx).powi(2) - (y - cy).powi(2)).exp()
            };
            centres.iter().map(blob).fold(0.0, f32::max)
        };
        (0..10).map(|y| (0..20).map(|x| score(x as f32 + 0.5, y as f32 + 0.5)).collect()).collect()
    }

    #[test]
    fn peaks_are_sub_cell_sorted_and_thresholded() {
        let scores =
            blobs(&[(3.3, 4.8, 0.7), (15.6, 2.25, 0.9), (10.5, 7.5, 0.2), (0.5, 9.5, 0.5)]);
        let found: Vec<_> =
            find(&scores, 0.3, 2000, 1000).iter().map(|p| (p.x.round(), p.y.round())).collect();
        assert_eq!(found, [(1560.0, 225.0), (330.0, 480.0), (50.0, 950.0)]);
    }

    #[test]
    fn a_flat_top_is_one_point_at_its_middle() {
        let points = find(&blobs(&[(5.0, 5.0, 1.0)]), 0.3, 20, 10);
        assert!(matches!(points[..], [p] if (p.x - 5.0).hypot(p.y - 5.0) < 1e-3), "{points:?}");
    }

    #[test]
    fn empty_and_undefined_maps_have_no_peaks() {
        assert_eq!(find(&[], 0.0, 1, 1), []);
        assert_eq!(find(&[vec![f32::NAN; 3]], 0.0, 1, 1), []);
    }
}
