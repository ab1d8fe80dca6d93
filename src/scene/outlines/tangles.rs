//! Puts in order the corners of a polygon that crosses itself.

use kurbo::{Line, Point};

use crate::analytics::polygon::Corners;

/// An outline that needs more passes, or has more crossings than corners, is a scribble.
const MAX_PASSES: usize = 8;
/// A hand that overshoots a corner changes the area by less than this share, with a loop that is
/// less than this share of the outline.
const MAX_SLIP: f64 = 0.1;
/// Of a cross product, so that sides which only touch do not cross.
const TOUCH_TOLERANCE: f64 = 1e-6;

/// Returns whether that has changed the shape enough to tell the user. It leaves corners that are
/// no points as they are.
pub(super) fn untangle(corners: &mut Corners) -> Result<bool, String> {
    let point = |corner: &Vec<f64>| match corner[..] {
        [x, y] => Some(Point::new(x, y)),
        _ => None,
    };
    let Some(mut points) = corners.iter().map(point).collect::<Option<Vec<_>>>() else {
        return Ok(false);
    };
    let (drawn, mut has_large_loop) = (area(&points), false);
    let passes = (0..MAX_PASSES).map(|_| uncross(&mut points, &mut has_large_loop));
    if passes.take_while(|&crossings| crossings <= corners.len()).all(|crossings| crossings > 0) {
        return Err("the polygon crosses itself: give its points in order around it".into());
    }
    *corners = points.iter().map(|point| vec![point.x, point.y]).collect();
    Ok(has_large_loop || (area(&points) - drawn).abs() > MAX_SLIP * area(&points))
}

/// Reverses the path between each two sides that cross (2-opt). Returns how many did.
fn uncross(points: &mut [Point], has_large_loop: &mut bool) -> usize {
    let mut crossings = 0;
    for first in 0..points.len() {
        for second in first + 2..points.len() {
            let side = |from: usize| [points[from], points[(from + 1) % points.len()]];
            if straddles(side(first), side(second)) && straddles(side(second), side(first)) {
                *has_large_loop = *has_large_loop || !is_slip(points, first, second);
                points[first + 1..=second].reverse();
                crossings += 1;
            }
        }
    }
    crossings
}

/// Whether one of the two loops is short, where the sides from these two corners cross.
fn is_slip(points: &[Point], first: usize, second: usize) -> bool {
    let side = |from: usize| Line::new(points[from], points[(from + 1) % points.len()]);
    let Some(crossing) = side(first).crossing_point(side(second)) else { return true };
    let outline: f64 = (0..points.len()).map(|from| side(from).length()).sum();
    let between: f64 = (first + 1..second).map(|from| side(from).length()).sum();
    let inner = crossing.distance(points[first + 1]) + between + points[second].distance(crossing);
    inner.min(outline - inner) < MAX_SLIP * outline
}

/// Whether the ends of `side` are on opposite sides of `line`.
fn straddles(side: [Point; 2], line: [Point; 2]) -> bool {
    let [from, to] = side.map(|end| (line[1] - line[0]).cross(end - line[0]));
    from.min(to) < -TOUCH_TOLERANCE && from.max(to) > TOUCH_TOLERANCE
}

pub(super) fn area(points: &[Point]) -> f64 {
    let sides = points.iter().zip(points.iter().cycle().skip(1));
    sides.map(|(from, to)| from.to_vec2().cross(to.to_vec2())).sum::<f64>().abs() / 2.0
}
