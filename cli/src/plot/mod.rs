//! Plots of counts over time, for the pages of `codi serve` and for `codi count --plot`.

mod axes;
mod marks;

use std::ops::Range;

use kurbo::{BezPath, Point, Rect, Shape};

pub use axes::TimeAxis;
use marks::{Anchor, Mark};
pub use marks::{Drawing, Ink};

use crate::series::{Span, Steps, number};

/// The height of a row of text.
const ROW: f64 = 24.0;
/// About the width of a character.
const CHARACTER: f64 = 7.0;

pub struct Curve {
    pub name: &'static str,
    pub ink: Ink,
    /// One for each step.
    pub values: Vec<Option<Span>>,
}

pub struct Plot {
    pub steps: Steps,
    pub axis: TimeAxis,
    pub curves: Vec<Curve>,
    /// The count in each step. Time that it does not cover is shaded.
    pub coverage: Vec<Option<Span>>,
    /// Time outside this is left blank.
    recorded: Range<f64>,
}

impl Plot {
    /// With no curves yet. `count` says when the camera could see.
    pub fn new(steps: Steps, axis: TimeAxis, count: &[Span], recorded: Range<f64>) -> Self {
        let coverage = steps.resample(count).collect();
        Self { steps, axis, curves: Vec::new(), coverage, recorded }
    }

    /// A curve that has no value in any step is left out.
    pub fn with(mut self, name: &'static str, ink: Ink, spans: &[Span]) -> Self {
        let values: Vec<_> = self.steps.resample(spans).collect();
        if values.iter().any(Option::is_some) {
            self.curves.push(Curve { name, ink, values });
        }
        self
    }

    /// Adds the plot to the foot of `drawing`, and returns where its values lie.
    pub fn draw(&self, drawing: &mut Drawing, height: f64) -> Scale {
        let highest = self.curves.iter().flat_map(|curve| curve.values.iter().flatten());
        let ticks = axes::count_ticks(highest.map(|span| span.max).fold(0.0, f64::max));
        let top = ticks.last().copied().unwrap_or(1.0);
        let area = drawing.extend(height);
        let left = 14.0 + CHARACTER * number(top).len() as f64;
        let frame = Rect::new(area.x0 + left, area.y0 + ROW + 10.0, area.x1 - 8.0, area.y1 - ROW);
        let (scale, marks) = (Scale { frame, steps: self.steps, top }, &mut drawing.marks);

        let gaps = self.gaps(scale);
        marks.extend(self.legend(Point::new(frame.x0, area.y0 + ROW / 2.0), !gaps.is_empty()));
        marks.extend(gaps);
        for tick in ticks {
            let y = scale.y(tick).round() + 0.5;
            marks.push(Mark::line((frame.x0, y), (frame.x1, y), Ink::Grid, 1.0));
            marks.push(Mark::text((frame.x0 - 8.0, y), Anchor::End, number(tick)));
        }
        for (time, label) in self.axis.ticks(self.steps.from..self.steps.to, frame.width()) {
            let (x, reach) = (scale.x(time).round() + 0.5, CHARACTER * label.len() as f64 / 2.0);
            marks.push(Mark::line((x, frame.y1), (x, frame.y1 + 5.0), Ink::Label, 1.0));
            let centre = x.max(area.x0 + reach).min(area.x1 - reach);
            marks.push(Mark::text((centre, frame.y1 + 16.0), Anchor::Middle, label));
        }
        marks.extend(self.curves.iter().rev().flat_map(|curve| curve.marks(scale)));
        scale
    }

    /// Unknown time is shaded where it was. Within a summary that is not known, so the whole
    /// of it is shaded by the unknown share.
    fn gaps(&self, scale: Scale) -> Vec<Mark> {
        const OPACITY: f64 = 0.2;
        let (mut gaps, mut time) = (Vec::new(), self.steps.from.max(self.recorded.start));
        let mut shade = |start: f64, end: f64, share: f64| {
            if end - start > 1e-6 && share > 1e-6 {
                let (x0, x1) = (scale.x(start), scale.x(end));
                let area = Rect::new(x0, scale.frame.y0, x1.max(x0 + 1.0), scale.frame.y1);
                gaps.push(Mark::Fill {
                    path: area.to_path(0.1),
                    ink: Ink::Gap,
                    opacity: OPACITY * share,
                });
            }
        };
        for span in self.coverage.iter().flatten() {
            shade(time, span.start, 1.0);
            shade(span.start, span.end, 1.0 - span.known / span.length());
            time = span.end;
        }
        shade(time, self.steps.to.min(self.recorded.end), 1.0);
        gaps
    }

    fn legend(&self, mut at: Point, has_gaps: bool) -> Vec<Mark> {
        const SAMPLE: f64 = 16.0;
        let entries = self.curves.iter().map(|curve| (curve.name, curve.ink));
        let mut marks = Vec::new();
        for (name, ink) in entries.chain(has_gaps.then_some(("Unknown", Ink::Gap))) {
            let swatch = Rect::new(at.x, at.y - 5.0, at.x + SAMPLE, at.y + 5.0).to_path(0.1);
            marks.push(match ink {
                Ink::Gap => Mark::Fill { path: swatch, ink, opacity: 0.35 },
                _ => Mark::line(at, (at.x + SAMPLE, at.y), ink, 2.0),
            });
            marks.push(Mark::text((at.x + SAMPLE + 6.0, at.y), Anchor::Start, name.into()));
            at.x += SAMPLE + 22.0 + CHARACTER * name.len() as f64;
        }
        marks
    }
}

impl Curve {
    /// A total has its value at the end of the step, and anything else its mean.
    fn value(&self, span: &Span) -> f64 {
        if matches!(self.ink, Ink::In | Ink::Out) { span.last } else { span.mean }
    }

    fn marks(&self, scale: Scale) -> Vec<Mark> {
        let known: Vec<_> = self.values.iter().flatten().collect();
        let [mut line, mut area, mut spread] = [(); 3].map(|()| BezPath::new());
        for run in known.chunk_by(|earlier, later| later.start <= earlier.end) {
            let level = |span: &&Span| {
                [span.start, span.end]
                    .map(|time| Point::new(scale.x(time), scale.y(self.value(span))))
            };
            let corners: Vec<_> = run.iter().flat_map(level).collect();
            let (first, last) = (corners[0], corners[corners.len() - 1]);
            line.move_to(first);
            area.move_to((first.x, scale.frame.y1));
            for &corner in &corners {
                line.line_to(corner);
                area.line_to(corner);
            }
            area.line_to((last.x, scale.frame.y1));
        }
        for span in known.iter().filter(|span| span.min < span.max) {
            let [x0, x1] = [span.start, span.end].map(|time| scale.x(time));
            spread.extend(Rect::new(x0, scale.y(span.max), x1, scale.y(span.min)).to_path(0.1));
        }
        let ink = self.ink;
        let fills = [(area, 0.16), (spread, 0.3)].into_iter().filter(|_| ink == Ink::Count);
        let fills = fills.map(|(path, opacity)| Mark::Fill { path, ink, opacity });
        fills.chain([Mark::Stroke { path: line, ink, width: 1.75 }]).collect()
    }
}

/// From times and values to pixels.
#[derive(Clone, Copy)]
pub struct Scale {
    pub frame: Rect,
    steps: Steps,
    top: f64,
}

impl Scale {
    pub fn x(self, time: f64) -> f64 {
        let share = (time - self.steps.from) / (self.steps.to - self.steps.from);
        tenths(self.frame.x0 + share * self.frame.width())
    }

    pub fn y(self, value: f64) -> f64 {
        tenths(self.frame.y1 - value / self.top * self.frame.height())
    }
}

/// Keeps an SVG short.
fn tenths(pixels: f64) -> f64 {
    (10.0 * pixels).round() / 10.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_drawn_against_its_capacity_and_a_gap_breaks_the_line() {
        let count = [Span::constant(0.0, 40.0, 8.0), Span::constant(60.0, 100.0, 8.0)];
        let steps = Steps { from: 0.0, to: 100.0, length: 10.0 };
        let plot = Plot::new(steps, TimeAxis::Elapsed, &count, 0.0..100.0)
            .with("Count", Ink::Count, &count)
            .with("Capacity", Ink::Capacity, &[Span::constant(0.0, 100.0, 30.0)]);
        let scale = plot.draw(&mut Drawing::new(600.0), 300.0);
        assert!((scale.frame.y1 - scale.y(8.0)) / scale.frame.height() < 0.3);

        let Some(Mark::Stroke { path, .. }) = plot.curves[0].marks(scale).pop() else { panic!() };
        assert_eq!(path.to_svg().matches('M').count(), 2);
        let [Mark::Fill { path, .. }] = &plot.gaps(scale)[..] else { panic!() };
        let gap = path.bounding_box();
        assert_eq!([gap.x0, gap.x1], [scale.x(40.0), scale.x(60.0)]);
    }
}
