//! What the overlay looks like.

use std::f64::consts::{FRAC_PI_2, TAU};

use cairo::{Context, Error};
use codi::{ClassCount, Point, Report, ZoneCount};
use kurbo::{Affine, Rect};

use super::{
    mapping::Mapping,
    settings::Settings,
    text::{self, Row, UNKNOWN},
};

const BLACK: u32 = 0x000000;
const WHITE: u32 = 0xffffff;
const FREE: u32 = 0x5ce68a;
const FULL: u32 = 0xff5a4e;
const PLATE_OPACITY: f64 = 0.78;
const ZONE_OPACITY: f64 = 0.13;
/// Of zones' labels, relative to the count.
const LABEL_SIZE: f64 = 0.5;

/// The distance between the stripes of an unknown zone, in widths of its outline.
const STRIPE_SPACING: f64 = 9.0;
/// The share of the frame's width that the totals may cover.
const MAX_SUMMARY_WIDTH: f64 = 0.7;
/// How often a label is moved down to clear the totals, and the labels of other zones.
const MAX_LABEL_MOVES: usize = 4;

/// All that is drawn. Two that are equal look the same.
#[derive(PartialEq)]
pub(super) struct Content {
    report: Report,
    /// `None` if the dots and zones have no known place.
    mapping: Option<Mapping>,
    settings: Settings,
}

impl Content {
    pub(super) fn new(report: &Report, mapping: Option<Mapping>, settings: Settings) -> Self {
        let mut report = report.clone();
        (report.source, report.frame, report.pts, report.time) = Default::default();
        (report.estimate, report.arrivals, report.departures) = Default::default();
        for point in report.points.iter_mut().chain(&mut report.lingering) {
            (point.id, point.dwell) = (None, None);
        }
        Self { report, mapping, settings }
    }
}

struct Painter<'a> {
    context: &'a Context,
    report: &'a Report,
    settings: &'a Settings,
    mapping: Mapping,
    font: pango::FontDescription,
    size: [f64; 2],
}

/// Sizes follow the frame's, down to what is still legible.
pub(super) fn draw(context: &Context, content: &Content, size: [f64; 2]) -> Result<(), Error> {
    let Content { report, mapping, settings } = content;
    let painter = Painter {
        context,
        report,
        settings,
        mapping: mapping.unwrap_or(Mapping::IDENTITY),
        font: pango::FontDescription::from_string(&settings.font),
        size,
    };
    let side = (size[0] * size[1]).sqrt();
    let text_size = match f64::from(painter.font.size()) / f64::from(pango::SCALE) {
        0.0 => (side / 20.0).max(14.0),
        // A size in the font's description is for a frame of 1280×720.
        given => given.clamp(1.0, 200.0) * side / 960.0,
    };
    if mapping.is_some() {
        painter.zones((side / 420.0).max(1.0))?;
        painter.dots(side)?;
    }
    let rows = text::summary(report, settings);
    let letters = rows.iter().map(|row| row.text.chars().count()).max().unwrap_or(0);
    let row_size = (text_size * if rows.len() > 1 { 0.7 } else { 1.0 })
        .min(0.6 * size[1] / rows.len() as f64)
        .min(MAX_SUMMARY_WIDTH * size[0] / (0.65 * letters as f64 + 2.0))
        .max(8.0);
    let mut plates = vec![painter.plate(&rows, row_size, |_| [0.3 * row_size; 2])?];
    // A single space has no label: its colour shows its state.
    for zone in report.zones.iter().filter(|zone| mapping.is_some() && zone.capacity != Some(1)) {
        plates.extend(painter.label(zone, (text_size * LABEL_SIZE).max(10.0), &plates)?);
    }
    Ok(())
}

impl Painter<'_> {
    fn in_fractions(&self, [x, y]: [f32; 2]) -> kurbo::Point {
        let (width, height) = (self.report.width.max(1), self.report.height.max(1));
        (f64::from(x) / f64::from(width), f64::from(y) / f64::from(height)).into()
    }

    /// From fractions of the frame's sides.
    fn to_units(&self) -> Affine {
        Affine::scale_non_uniform(self.size[0], self.size[1])
    }

    fn visible(&self) -> Rect {
        self.to_units().transform_rect_bbox(self.mapping.visible)
    }

    /// The zone's corners and their bounds, unless it is out of view.
    fn outline(&self, zone: &ZoneCount) -> Option<(Vec<kurbo::Point>, Rect)> {
        let place = self.to_units() * self.mapping.affine;
        let corners: Vec<_> =
            zone.outline.iter().map(|&corner| place * self.in_fractions(corner)).collect();
        let first = Rect::from_points(*corners.first()?, *corners.first()?);
        let bounds = corners.iter().fold(first, |bounds, &corner| bounds.union_pt(corner));
        let bounds = bounds.intersect(self.visible());
        (bounds.area() > 0.0 && corners.iter().all(|corner| corner.is_finite()))
            .then_some((corners, bounds))
    }

    fn colour(&self, colour: u32, opacity: f64) {
        let [_, red, green, blue] = colour.to_be_bytes().map(|part| f64::from(part) / 255.0);
        self.context.set_source_rgba(red, green, blue, opacity);
    }

    fn zone_colour(&self, zone: &ZoneCount) -> u32 {
        match (self.settings.shown_in(zone), zone.capacity) {
            (None, _) => UNKNOWN,
            (_, None) => WHITE,
            (Some(count), Some(capacity)) => {
                if count < capacity {
                    FREE
                } else {
                    FULL
                }
            }
        }
    }

    fn zones(&self, line: f64) -> Result<(), Error> {
        let (context, visible) = (self.context, self.visible());
        context.save()?;
        context.rectangle(visible.x0, visible.y0, visible.width(), visible.height());
        context.clip();
        let outline = |zone| Some((zone, self.outline(zone)?));
        let mut zones: Vec<_> = self.report.zones.iter().filter_map(outline).collect();
        // The largest first, so that a known space is not under the stripes of its unknown row.
        zones.sort_by(|(_, a), (_, b)| b.1.area().total_cmp(&a.1.area()));
        let is_known = |zone| self.settings.shown_in(zone).is_some();
        for (zone, (corners, bounds)) in zones.iter().skip_while(|(zone, _)| is_known(zone)) {
            self.erase(corners)?;
            if !is_known(zone) {
                self.hatch(corners, *bounds, line)?;
            }
        }
        for (zone, (corners, _)) in &zones {
            self.trace(corners);
            self.colour(self.zone_colour(zone), ZONE_OPACITY);
            context.fill_preserve()?;
            self.stroke(self.zone_colour(zone), line)?;
        }
        context.restore()
    }

    fn trace(&self, corners: &[kurbo::Point]) {
        corners.iter().for_each(|corner| self.context.line_to(corner.x, corner.y));
        self.context.close_path();
    }

    /// Grey alone would look like an empty space on asphalt.
    fn hatch(&self, corners: &[kurbo::Point], bounds: Rect, line: f64) -> Result<(), Error> {
        let (context, spacing) = (self.context, STRIPE_SPACING * line);
        context.save()?;
        self.trace(corners);
        context.clip();
        // Each stripe is where x + y is a multiple of the spacing, so those of all zones line up.
        let [first, last] =
            [bounds.x0 + bounds.y0, bounds.x1 + bounds.y1].map(|sum| (sum / spacing) as i32);
        for sum in (first..=last).map(|stripe| f64::from(stripe) * spacing) {
            context.move_to(sum - bounds.y0, bounds.y0);
            context.line_to(sum - bounds.y1, bounds.y1);
        }
        self.stroke(UNKNOWN, line)?;
        context.restore()
    }

    fn erase(&self, corners: &[kurbo::Point]) -> Result<(), Error> {
        self.trace(corners);
        self.context.set_operator(cairo::Operator::Clear);
        self.context.fill().inspect(|()| self.context.set_operator(cairo::Operator::Over))
    }

    /// Edged in black, to show on any background.
    fn stroke(&self, colour: u32, line: f64) -> Result<(), Error> {
        let context = self.context;
        context.set_line_join(cairo::LineJoin::Round);
        for (colour, opacity, width) in [(BLACK, 0.35, 2.0 * line), (colour, 0.95, line)] {
            self.colour(colour, opacity);
            context.set_line_width(width);
            context.stroke_preserve()?;
        }
        context.new_path();
        Ok(())
    }

    /// On the zone's highest edge, where it hides the least, and below any of `plates` there.
    fn label(&self, zone: &ZoneCount, size: f64, plates: &[Rect]) -> Result<Option<Rect>, Error> {
        let Some((corners, bounds)) = self.outline(zone) else { return Ok(None) };
        let in_view = corners.iter().map(|corner| {
            let (x, y) = (corner.x.max(bounds.x0), corner.y.max(bounds.y0));
            kurbo::Point::new(x.min(bounds.x1), y.min(bounds.y1))
        });
        let middles = in_view.clone().zip(in_view.cycle().skip(1)).map(|(a, b)| a.midpoint(b));
        let Some(anchor) = middles.min_by(|a, b| a.y.total_cmp(&b.y)) else { return Ok(None) };
        let corner = |[width, height]: [f64; 2]| {
            let left = (anchor.x - width / 2.0).min(self.size[0] - width).max(0.0);
            let mut top = (anchor.y - height / 2.0).min(self.size[1] - height).max(0.0);
            for _ in 0..MAX_LABEL_MOVES {
                let plate = Rect::new(left, top, left + width, top + height);
                let Some(other) = plates.iter().find(|other| other.overlaps(plate)) else { break };
                top = other.y1 + 1.0;
            }
            [left, top]
        };
        let dot = zone.capacity.map(|_| self.zone_colour(zone));
        self.plate(&[Row { dot, text: text::label(zone, self.settings) }], size, corner).map(Some)
    }

    fn dots(&self, side: f64) -> Result<(), Error> {
        let Report { points, lingering, classes, .. } = self.report;
        // In a crowd, dots shrink so that they hide neither each other nor the objects.
        let spacing = side / (points.len() as f64).sqrt().max(1.0);
        let radius = (side / 140.0).min(spacing / 8.0).max(2.5);
        let colour = |point: &Point| {
            let class = classes.iter().find(|class| point.class.as_ref() == Some(&class.name));
            class.map_or(ClassCount::COLOURS[0], |class| class.colour)
        };
        for point in points.iter().chain(lingering.iter().filter(|_| self.settings.steady)) {
            let Some(at) = self.mapping.place(self.in_fractions([point.x, point.y])) else {
                continue;
            };
            let centre = [at.x * self.size[0], at.y * self.size[1]];
            self.dot(centre, radius, colour(point))?;
            // A track that the last count missed is drawn as a ring.
            if point.score == 0.0 {
                self.disc(centre, 0.6 * radius, BLACK)?;
            }
        }
        Ok(())
    }

    /// Ringed in black, to show on any background.
    fn dot(&self, centre: [f64; 2], radius: f64, colour: u32) -> Result<(), Error> {
        self.disc(centre, 1.3 * radius, BLACK)?;
        self.disc(centre, radius, colour)
    }

    fn disc(&self, [x, y]: [f64; 2], radius: f64, colour: u32) -> Result<(), Error> {
        self.context.arc(x, y, radius, 0.0, TAU);
        self.colour(colour, 1.0);
        self.context.fill()
    }

    /// `corner` gives its top left, from its width and height. Returns what it covers.
    fn plate(
        &self,
        rows: &[Row],
        size: f64,
        corner: impl Fn([f64; 2]) -> [f64; 2],
    ) -> Result<Rect, Error> {
        let (context, mut font) = (self.context, self.font.clone());
        font.set_absolute_size(size * f64::from(pango::SCALE));
        let layout = |row: &Row| {
            let layout = pangocairo::functions::create_layout(context);
            layout.set_font_description(Some(&font));
            layout.set_text(&row.text);
            layout
        };
        // Laid out on pixels that are not square, the letters would be spaced wrongly.
        let matrix = context.matrix();
        context.identity_matrix();
        let layouts: Vec<_> = rows.iter().map(layout).collect();
        context.set_matrix(matrix);
        let largest = |side: fn((i32, i32)) -> i32| {
            layouts.iter().map(|layout| side(layout.pixel_size())).max().map_or(0.0, f64::from)
        };
        let (padding, line) = (0.35 * size, largest(|size| size.1));
        let indent = if rows.iter().any(|row| row.dot.is_some()) { size } else { padding };
        let [width, height] =
            [indent + largest(|size| size.0) + padding, line * rows.len() as f64 + 0.2 * size];
        let ([left, top], round) = (corner([width, height]), 0.25 * size);

        let (near, far) =
            ([left + round, top + round], [left + width - round, top + height - round]);
        for (quarter, [x, y]) in
            (0..).map(f64::from).zip([far, [near[0], far[1]], near, [far[0], near[1]]])
        {
            context.arc(x, y, round, quarter * FRAC_PI_2, (quarter + 1.0) * FRAC_PI_2);
        }
        self.colour(BLACK, PLATE_OPACITY);
        context.fill()?;
        for (index, (row, layout)) in (0..).map(f64::from).zip(rows.iter().zip(&layouts)) {
            let y = top + 0.1 * size + index * line;
            if let Some(colour) = row.dot {
                self.dot([left + 0.52 * size, y + line / 2.0], 0.2 * size, colour)?;
            }
            context.move_to(left + indent, y);
            self.colour(WHITE, 1.0);
            pangocairo::functions::show_layout(context, layout);
            context.new_path();
        }
        context.status().map(|()| Rect::new(left, top, left + width, top + height))
    }
}
