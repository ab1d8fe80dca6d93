//! Merges the detections of a fine canvas and a coarse one, so that each object comes once.

use super::detections::Detections;
use crate::{Point, Rect};

/// The fine canvas's boxes are oversized from so many times the side at which the coarse one starts.
const MAX_FINE_SIDE: f64 = 1.55;
/// Boxes of the two canvases are one object from this overlap. A box that lies this far within a
/// large one, and is oversized or scores this much less, is a part of it.
const MIN_SAME_IOU: f64 = 0.45;
const MIN_PART_INSIDE: f64 = 0.7;
const MIN_PART_DEFICIT: f32 = 0.15;
/// The coarse canvas takes close neighbours for one object. A box is such a group if objects that
/// lie this far within it, and are not its parts, cover this share of it.
const MIN_MEMBER_INSIDE: f64 = 0.5;
const MIN_GROUP_COVER: f64 = 0.25;

/// The coarse canvas reports objects from `min_side` on, as a share of the picture's.
pub(super) fn merged(fine: Detections, coarse: &Detections, min_side: f64) -> Detections {
    let large = boxed(coarse).filter(|(rect, ..)| rect.side() >= min_side);
    let mut small: Vec<_> = boxed(&fine).collect();
    let is_oversized = |rect: Rect| rect.side() > MAX_FINE_SIDE * min_side;
    let mut kept = Vec::new();
    for (rect, point, confident) in large {
        let is_same = |other: Rect| other.iou(rect) >= MIN_SAME_IOU;
        if small.iter().any(|(other, rival, _)| is_same(*other) && rival.score >= point.score) {
            continue;
        }
        let inside = |other: Rect, share: f64| other.overlap(rect) >= share * other.area();
        let stays = |&(other, rival, _): &(Rect, &Point, bool)| {
            let yields = is_oversized(other) || rival.score + MIN_PART_DEFICIT <= point.score;
            !(is_same(other) || (confident && inside(other, MIN_PART_INSIDE) && yields))
        };
        let members =
            small.iter().filter(|it| it.2 && inside(it.0, MIN_MEMBER_INSIDE) && stays(it));
        let covered: f64 = members.map(|(other, ..)| other.overlap(rect)).sum();
        if covered < MIN_GROUP_COVER * rect.area() {
            small.retain(stays);
            kept.push((rect, point, confident));
        }
    }
    kept.append(&mut small);
    kept.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));
    let [points, low_confidence] = [true, false].map(|wanted| {
        let chosen = kept.iter().filter(|&&(.., confident)| confident == wanted);
        chosen.map(|&(_, point, _)| point.clone()).collect()
    });
    Detections { points, low_confidence, ..fine }
}

/// Each point with its box, and whether it is confident.
fn boxed(found: &Detections) -> impl Iterator<Item = (Rect, &Point, bool)> {
    let points = found.points.iter().map(|point| (point, true));
    let points = points.chain(found.low_confidence.iter().map(|point| (point, false)));
    points.map(|(point, confident)| (Rect::around(point).unwrap_or_default(), point, confident))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Squares, as centre, side and score.
    fn found(squares: &[[f32; 4]]) -> Detections {
        let point = |&[x, y, side, score]: &[f32; 4]| Point {
            width: Some(side),
            height: Some(side),
            ..Point::new(x, y, score)
        };
        let (points, low_confidence) = squares.iter().map(point).partition(|at| at.score >= 0.5);
        Detections { points, low_confidence, points_per_object: None, size: [0.1; 2] }
    }

    #[test]
    fn each_object_comes_once_from_the_canvas_that_suits_it() {
        let [far, wheel, middling] =
            [[0.1, 0.1, 0.05, 0.9], [0.6, 0.7, 0.1, 0.6], [0.2, 0.8, 0.16, 0.8]];
        let [near, faint] = [[0.7, 0.6, 0.5, 0.85], [0.1, 0.4, 0.15, 0.3]];
        let coarse = found(&[near, [0.21, 0.8, 0.17, 0.7], [0.1, 0.1, 0.06, 0.7], faint]);
        let all = merged(found(&[far, middling, wheel]), &coarse, 0.13);
        let expected = found(&[far, near, middling, faint]);
        assert_eq!((all.points, all.low_confidence), (expected.points, expected.low_confidence));
    }

    #[test]
    fn neighbours_are_no_large_object_but_one_behind_it_does_not_hide_it() {
        let large = [0.5, 0.5, 0.24, 0.7];
        let pair = [[0.45, 0.45, 0.1, 0.8], [0.55, 0.55, 0.1, 0.65]];
        assert_eq!(merged(found(&pair), &found(&[large]), 0.2).points, found(&pair).points);
        let behind = [0.42, 0.42, 0.08, 0.8];
        let both = merged(found(&[behind]), &found(&[large]), 0.2);
        assert_eq!(both.points, found(&[behind, large]).points);
    }
}
