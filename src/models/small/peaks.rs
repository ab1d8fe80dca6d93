//! From codi-small's maps to one point and one box for each object.

use std::collections::HashMap;

use crate::{
    Point, Rect,
    models::scores::{LOW_CONFIDENCE, Maps, Peaks, Plateau, ScoreMap, local_maxima},
};

/// Two peaks are one object if their boxes overlap this much, or if their centres are within this
/// share of the smaller width and height.
const MIN_DUPLICATE_IOU: f64 = 0.6;
const MAX_DUPLICATE_OFFSET: f64 = 0.3;
/// Either way, their centres are within this share of each one's size.
const DUPLICATE_REACH: f64 = 0.5;
/// The side, in cells, of the squares that kept boxes are looked up by.
const BUCKET: f64 = 4.0;

/// Scores are probabilities. A flat top is one peak, placed to a fraction of a cell.
pub(super) fn find(maps: &Maps, threshold: f32) -> Peaks {
    let cells = local_maxima(&maps.scores, LOW_CONFIDENCE * threshold, Plateau::FirstCell);
    let points = cells.into_iter().map(|cell| with_box(point(&maps.scores, cell), &maps.boxes));
    let sides = [maps.scores.first().map_or(0, Vec::len), maps.scores.len()];
    Peaks::split(without_duplicates(points, sides), threshold)
}

/// Moves a peak to the centre of the box that it names.
fn with_box(peak: Point, boxes: &[ScoreMap]) -> Point {
    let [heights, widths, down, across] = boxes else { return peak };
    let share = |logs: &ScoreMap, cells: usize| (sample(logs, &peak).exp() / cells as f32).min(1.0);
    let (width, height) = (share(widths, widths[0].len()), share(heights, heights.len()));
    Point {
        x: (peak.x + sample(across, &peak) * width).clamp(0.0, 1.0),
        y: (peak.y + sample(down, &peak) * height).clamp(0.0, 1.0),
        width: Some(width),
        height: Some(height),
        ..peak
    }
}

/// Bilinear interpolation.
fn sample(map: &ScoreMap, at: &Point) -> f32 {
    fn along<T>(cells: &[T], at: f32, value: impl Fn(&T) -> f32) -> f32 {
        let place = (at * cells.len() as f32 - 0.5).clamp(0.0, (cells.len() - 1) as f32);
        let [before, after] =
            [place.floor(), place.ceil()].map(|index| value(&cells[index as usize]));
        before + place.fract() * (after - before)
    }
    along(map, at.y, |line| along(line, at.x, |&value| value))
}

/// Non-maximum suppression. `points` come best first, on a map of so many columns and rows.
fn without_duplicates(points: impl Iterator<Item = Point>, sides: [usize; 2]) -> Vec<Point> {
    let [across, down] = sides.map(|cells| cells as f64 / BUCKET);
    let mut kept: HashMap<[usize; 2], Vec<Rect>> = HashMap::new();
    let is_new = |point: &Point| {
        let Some(rect) = Rect::around(point) else { return true };
        let near = rect.zoomed(2.0 * DUPLICATE_REACH).scaled(across, down);
        let columns = near.x as usize..=(near.x + near.width) as usize;
        let buckets = (near.y as usize..=(near.y + near.height) as usize)
            .flat_map(|row| columns.clone().map(move |column| [column, row]));
        let mut others = buckets.filter_map(|bucket| kept.get(&bucket)).flatten();
        if others.any(|&other| is_duplicate(rect, other)) {
            return false;
        }
        let bucket = [f64::from(point.x) * across, f64::from(point.y) * down];
        kept.entry(bucket.map(|at| at as usize)).or_default().push(rect);
        true
    };
    points.filter(is_new).collect()
}

fn is_duplicate(a: Rect, b: Rect) -> bool {
    a.iou(b) > MIN_DUPLICATE_IOU || a.offset_in(b).max(b.offset_in(a)) < MAX_DUPLICATE_OFFSET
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
        let Peaks { points, low_confidence, .. } = find(&Maps { scores, boxes: Vec::new() }, 0.3);
        let place = |at: &Point| ((at.x * 2000.0).round(), (at.y * 1000.0).round());
        let places: Vec<_> = points.iter().map(place).collect();
        assert_eq!(places, [(1560.0, 225.0), (330.0, 480.0), (50.0, 950.0)]);
        assert_eq!(low_confidence.iter().map(place).collect::<Vec<_>>(), [(1050.0, 750.0)]);
    }

    /// Every cell names a square of `side` cells, about `column` or else about itself.
    fn with_boxes(scores: ScoreMap, side: f32, column: Option<f32>) -> Maps {
        let map = |value: &dyn Fn(f32) -> f32| {
            vec![(0..scores[0].len()).map(|x| value(x as f32 + 0.5)).collect(); scores.len()]
        };
        let across = map(&|x| (column.unwrap_or(x) - x) / side);
        let boxes = vec![map(&|_| side.ln()), map(&|_| side.ln()), map(&|_| 0.0), across];
        Maps { scores, boxes }
    }

    #[test]
    fn peaks_that_name_one_box_are_one_object_at_its_centre() {
        let scores = blobs(&[(6.5, 4.5, 0.9), (12.5, 4.5, 0.7)]);
        let Peaks { points, low_confidence, .. } =
            find(&with_boxes(scores.clone(), 8.0, Some(10.0)), 0.3);
        let [point] = &points[..] else { panic!("{points:?}") };
        let Rect { x, y, width, height } = Rect::around(point).unwrap().scaled(20.0, 10.0);
        assert_eq!([x, y, width, height].map(|at| (at * 10.0).round()), [60.0, 5.0, 80.0, 80.0]);
        assert!(low_confidence.is_empty());
        assert_eq!(find(&with_boxes(scores, 8.0, None), 0.3).points.len(), 2);
    }

    #[test]
    fn a_flat_top_is_one_point_at_its_middle() {
        let points = find(&with_boxes(blobs(&[(5.0, 5.0, 1.0)]), 2.0, None), 0.3).points;
        let is_centred = |at: &Point| (at.x * 20.0 - 5.0).hypot(at.y * 10.0 - 5.0) < 1e-3;
        assert!(matches!(&points[..], [point] if is_centred(point)), "{points:?}");
    }
}
