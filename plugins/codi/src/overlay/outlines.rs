//! The zones and lines that are in view, and how they look.

use codi::{LineCount, Report, ZoneCount};
use kurbo::{Line, ParamCurve, Point, Vec2};

use super::{
    colours::{LINE, OUT, ZONE},
    places,
    render::{Fill, Outline},
    settings::Settings,
    text,
    view::{View, bounds_of},
};

/// Each has its index in the report, and its points on the canvas.
#[derive(Default)]
pub(super) struct Outlines<'a> {
    pub zones: Vec<(usize, &'a ZoneCount, Vec<Point>)>,
    pub lines: Vec<(usize, &'a LineCount, Vec<Point>)>,
}

impl<'a> Outlines<'a> {
    pub(super) fn new(view: &View, report: &'a Report, settings: &Settings) -> Self {
        let zones = report.zones.iter().enumerate().filter(|_| settings.zones);
        let lines = report.lines.iter().enumerate().filter(|_| settings.lines);
        let line = |(index, line): (usize, &'a LineCount)| {
            let mut points = view.outline(&line.outline)?;
            // So that `in` stays on the same side of the picture.
            if view.is_mirrored() {
                points.reverse();
            }
            Some((index, line, points))
        };
        Self {
            zones: zones
                .filter_map(|(index, zone)| Some((index, zone, view.outline(&zone.outline)?)))
                .collect(),
            lines: lines.filter_map(line).collect(),
        }
    }

    /// From the bottom up.
    pub(super) fn drawn(&self, view: &View, settings: &Settings) -> Vec<Outline> {
        let mut zones: Vec<_> = self.zones.iter().collect();
        // The largest first, so that a known space is not under the stripes of its unknown row.
        zones.sort_by_cached_key(|(_, _, corners)| -bounds_of(corners).area() as i64);
        let zone = |(_, zone, corners): &(_, &ZoneCount, Vec<Point>)| {
            let (colour, fill) = match (settings.count_in(zone), settings.free_in(zone)) {
                (None, _) => (text::colour_of(None), Fill::Stripes),
                (_, None) => (ZONE, Fill::Clear),
                (_, free) => (text::colour_of(free), Fill::Tint),
            };
            Outline::Zone { corners: corners.clone(), width: view.stroke(), colour, fill }
        };
        let mut outlines: Vec<_> = zones.into_iter().map(zone).collect();
        let length = view.arrow_length();
        for (_, _, points) in &self.lines {
            for (rank, edge) in segments(view, points).into_iter().enumerate() {
                if rank > 0 && edge.p0.distance(edge.p1) < 4.0 * length {
                    break;
                }
                let (tail, reach) = (edge.eval(0.5), length * inwards(edge));
                outlines.push(Outline::Arrow { tail, reach, colour: LINE });
                outlines.push(Outline::Arrow { tail, reach: -reach, colour: OUT });
            }
            outlines.push(Outline::Line {
                points: points.clone(),
                width: 1.0 + 1.2 * view.stroke(),
                colour: LINE,
            });
        }
        outlines
    }
}

/// A line's longest segments in the view, the longest first.
pub(super) fn segments(view: &View, points: &[Point]) -> Vec<Line> {
    places::longest(view, points.iter().zip(points.iter().skip(1)))
}

/// The unit vector along which an object crosses `segment` inwards.
pub(super) fn inwards(segment: Line) -> Vec2 {
    places::direction(segment).turn_90()
}
