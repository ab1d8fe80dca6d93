//! The places that each kind of label may have, the best first.

use kurbo::{Line, Point, Rect, Size, Vec2};

use super::{
    clutter::{Place, Side},
    view::{View, moved_into},
};

/// Only the longest edges of an outline are tried.
const MAX_EDGES: usize = 6;
/// How far along an edge a label may be: flush with either end, or in the middle.
const SHARES: [f64; 3] = [0.0, 1.0, 0.5];

/// The corners of the frame, and then the middles of its sides.
pub(super) fn of_summary(view: &View, size: Size) -> Vec<Place> {
    let room = view.frame.inflate(-margin(view), -margin(view));
    let slack = (room.size() - size).to_vec2();
    let shares =
        [(0., 0.), (1., 0.), (0., 1.), (1., 1.), (0.5, 0.), (0.5, 1.), (0., 0.5), (1., 0.5)];
    let place = |(x, y): (f64, f64)| {
        Rect::from_origin_size(room.origin() + Vec2::new(x * slack.x, y * slack.y), size)
    };
    shares.map(|share| moved_into(view.frame, place(share)).into()).into()
}

/// Outside its edges, the highest first, and then inside them.
pub(super) fn of_zone(view: &View, corners: &[Point], size: Size) -> Vec<Place> {
    let mut edges = sides(view, corners);
    edges.sort_by(|(a, _), (b, _)| a.midpoint().y.total_cmp(&b.midpoint().y));
    let mut places = Vec::new();
    for sign in [1.0, -1.0] {
        for &(edge, outwards) in &edges {
            places.extend(SHARES.map(|share| {
                beside(view, along(edge, share, size), sign * outwards, size, gap(view))
            }));
        }
    }
    places.into_iter().map(Place::from).collect()
}

/// At its two shortest edges, where a car leaves room: inside, astride, outside, and in the corners.
pub(super) fn of_space(view: &View, corners: &[Point], size: Size) -> Vec<Place> {
    let mut edges = sides(view, corners);
    edges.reverse();
    edges.truncate(2);
    edges.sort_by(|(a, _), (b, _)| a.midpoint().y.total_cmp(&b.midpoint().y));
    let mut places = Vec::new();
    let ways = [
        (0.5, Side::Inside, view.stroke()),
        (0.5, Side::Inside, -0.4 * size.height),
        (0.5, Side::Outside, 0.0),
        (0.0, Side::Inside, 0.0),
        (1.0, Side::Inside, 0.0),
    ];
    for (share, side, gap) in ways {
        places.extend(edges.iter().map(|&(edge, outwards)| {
            let towards = if matches!(side, Side::Inside) { -outwards } else { outwards };
            Place {
                bounds: beside(view, along(edge, share, size), towards, size, gap),
                of_space: Some(side),
            }
        }));
    }
    places
}

/// Past its ends, where nothing crosses it, then to either side of it, and then past its arrows.
pub(super) fn of_line(view: &View, points: &[Point], size: Size) -> Vec<Place> {
    let mut places = Vec::new();
    if let ([start, second, ..], [.., before, end]) = (points, points) {
        for (&end, &inner) in [(end, before), (start, second)] {
            let place = beside(view, end, direction(Line::new(inner, end)), size, 2.0 * gap(view));
            // One that the frame's edge has pushed back would lie on the line.
            places.extend((!place.inflate(1.0, 1.0).contains(clamped(view, end))).then_some(place));
        }
    }
    let edges = longest(view, points.iter().zip(points.iter().skip(1)));
    let (near, far) = (2.0 * gap(view), 1.5 * view.arrow_length());
    for (share, gap) in [(0.0, near), (1.0, near), (0.0, far), (1.0, far), (0.5, far)] {
        for &edge in &edges {
            let (at, normal) = (along(edge, share, size), direction(edge).turn_90());
            let upwards = if normal.y > 0.0 { -normal } else { normal };
            places.extend([upwards, -upwards].map(|side| beside(view, at, side, size, gap)));
        }
    }
    places.into_iter().map(Place::from).collect()
}

/// The longest first, cut to the view, and without those that have no length.
pub(super) fn longest<'a>(
    view: &View,
    ends: impl Iterator<Item = (&'a Point, &'a Point)>,
) -> Vec<Line> {
    let mut edges: Vec<_> =
        ends.filter_map(|(&from, &to)| cut(Line::new(from, to), view.visible)).collect();
    edges.sort_by(|a, b| (b.p1 - b.p0).hypot2().total_cmp(&(a.p1 - a.p0).hypot2()));
    edges.truncate(MAX_EDGES);
    edges
}

pub(super) fn direction(line: Line) -> Vec2 {
    Some((line.p1 - line.p0).normalize())
        .filter(|unit| unit.is_finite())
        .unwrap_or(Vec2::new(1.0, 0.0))
}

/// The part of `line` that is in `bounds`, if it has any length.
pub(super) fn cut(line: Line, bounds: Rect) -> Option<Line> {
    let (Line { p0, p1 }, mut first, mut last) = (line, 0.0f64, 1.0f64);
    for (start, end, min, max) in
        [(p0.x, p1.x, bounds.x0, bounds.x1), (p0.y, p1.y, bounds.y0, bounds.y1)]
    {
        if start != end {
            let [one, other] = [min, max].map(|edge| (edge - start) / (end - start));
            (first, last) = (first.max(one.min(other)), last.min(one.max(other)));
        } else if !(min..=max).contains(&start) {
            return None;
        }
    }
    (first < last && p0 != p1).then(|| Line::new(p0.lerp(p1, first), p0.lerp(p1, last)))
}

/// A polygon's longest edges in the view, each with its outward normal.
fn sides(view: &View, corners: &[Point]) -> Vec<(Line, Vec2)> {
    let inside: Vec<_> = corners.iter().map(|&corner| clamped(view, corner)).collect();
    let ends = || inside.iter().zip(inside.iter().cycle().skip(1));
    let area: f64 = ends().map(|(from, to)| from.to_vec2().cross(to.to_vec2())).sum();
    let with_normal = |edge| (edge, -area.signum() * direction(edge).turn_90());
    longest(view, ends()).into_iter().map(with_normal).collect()
}

fn clamped(view: &View, point: Point) -> Point {
    let Rect { x0, y0, x1, y1 } = view.visible;
    Point::new(point.x.max(x0).min(x1), point.y.max(y0).min(y1))
}

/// The point of `edge` that a label is level with, from its left or upper end.
fn along(edge: Line, share: f64, size: Size) -> Point {
    let edge = if edge.p0.x + edge.p0.y <= edge.p1.x + edge.p1.y { edge } else { edge.reversed() };
    let (unit, length) = (direction(edge), edge.p0.distance(edge.p1));
    let half = half_extent(size, unit).min(length / 2.0);
    edge.p0 + (half + share * (length - 2.0 * half)) * unit
}

/// Clear of `at` by `gap`, towards the unit vector `side`.
fn beside(view: &View, at: Point, side: Vec2, size: Size, gap: f64) -> Rect {
    moved_into(
        view.frame.inflate(-view.stroke(), -view.stroke()),
        Rect::from_center_size(at + (half_extent(size, side) + gap) * side, size),
    )
}

fn half_extent(size: Size, unit: Vec2) -> f64 {
    (unit.x.abs() * size.width + unit.y.abs() * size.height) / 2.0
}

fn gap(view: &View) -> f64 {
    2.0 * view.stroke()
}

fn margin(view: &View) -> f64 {
    (view.side / 100.0).round()
}
