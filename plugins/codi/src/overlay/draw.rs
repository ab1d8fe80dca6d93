//! What the overlay looks like.

use std::f64::consts::{FRAC_PI_2, TAU};

use cairo::{Context, Error};
use codi::{ClassCount, Point, Report, Unknown, ZoneCount};

use super::settings::Settings;

const BLACK: u32 = 0x000000;
const WHITE: u32 = 0xffffff;
const FREE: u32 = 0x5ce68a;
const FULL: u32 = 0xff5a4e;
const UNKNOWN: u32 = 0xb4b8c0;
const PLATE_OPACITY: f64 = 0.78;
const ZONE_OPACITY: f64 = 0.13;
/// Of zones' labels, relative to the count.
const LABEL_SIZE: f64 = 0.5;

/// A line of text, after a dot as its legend.
struct Row {
    dot: Option<u32>,
    text: String,
}

struct Painter<'a> {
    context: &'a Context,
    report: &'a Report,
    settings: &'a Settings,
    font: pango::FontDescription,
    size: [f64; 2],
}

/// `report` without what is never drawn. Two reports that are equal after this look the same.
pub(super) fn visible_part(report: &Report) -> Report {
    let mut visible = report.clone();
    (visible.source, visible.frame, visible.pts, visible.time) = Default::default();
    (visible.estimate, visible.arrivals, visible.departures) = Default::default();
    for point in visible.points.iter_mut().chain(&mut visible.lingering) {
        (point.id, point.dwell) = (None, None);
    }
    visible
}

/// Sizes follow the frame's, down to what is still legible.
pub(super) fn draw(
    context: &Context,
    report: &Report,
    settings: &Settings,
    size: [f64; 2],
) -> Result<(), Error> {
    let painter = Painter {
        context,
        report,
        settings,
        font: pango::FontDescription::from_string(&settings.font),
        size,
    };
    let side = (size[0] * size[1]).sqrt();
    let text_size = match f64::from(painter.font.size()) / f64::from(pango::SCALE) {
        0.0 => (side / 20.0).max(14.0),
        // A size in the font's description is for a frame of 1280×720.
        given => given.clamp(1.0, 200.0) * side / 960.0,
    };
    report.zones.iter().try_for_each(|zone| painter.zone(zone, (side / 420.0).max(1.0)))?;
    painter.dots(side)?;
    // A single space has no label: its colour shows its state.
    for zone in report.zones.iter().filter(|zone| zone.capacity != Some(1)) {
        painter.label(zone, (text_size * LABEL_SIZE).max(10.0))?;
    }
    let rows = painter.summary();
    let text_size = (text_size * if rows.len() > 1 { 0.7 } else { 1.0 })
        .min(0.6 * size[1] / rows.len() as f64)
        .max(8.0);
    painter.plate(&rows, text_size, |_| [0.3 * text_size; 2])
}

impl Painter<'_> {
    fn place(&self, [x, y]: [f32; 2]) -> [f64; 2] {
        let (width, height) = (self.report.width.max(1), self.report.height.max(1));
        [
            f64::from(x) / f64::from(width) * self.size[0],
            f64::from(y) / f64::from(height) * self.size[1],
        ]
    }

    fn colour(&self, colour: u32, opacity: f64) {
        let [_, red, green, blue] = colour.to_be_bytes().map(|part| f64::from(part) / 255.0);
        self.context.set_source_rgba(red, green, blue, opacity);
    }

    fn shown_count(&self, count: Option<u32>, steady: Option<u32>) -> Option<u32> {
        if self.settings.steady { steady } else { count }
    }

    fn zone_colour(&self, zone: &ZoneCount) -> u32 {
        match (self.shown_count(zone.count, zone.steady), zone.capacity) {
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

    fn zone(&self, zone: &ZoneCount, line: f64) -> Result<(), Error> {
        let (context, colour) = (self.context, self.zone_colour(zone));
        zone.outline
            .iter()
            .map(|&corner| self.place(corner))
            .for_each(|[x, y]| context.line_to(x, y));
        context.close_path();
        context.set_line_join(cairo::LineJoin::Round);
        self.colour(colour, ZONE_OPACITY);
        context.fill_preserve()?;
        for (colour, opacity, width) in [(BLACK, 0.35, 2.0 * line), (colour, 0.95, line)] {
            self.colour(colour, opacity);
            context.set_line_width(width);
            context.stroke_preserve()?;
        }
        context.new_path();
        Ok(())
    }

    /// On the zone's highest edge, where it hides the least.
    fn label(&self, zone: &ZoneCount, size: f64) -> Result<(), Error> {
        let corners: Vec<_> = zone.outline.iter().map(|&corner| self.place(corner)).collect();
        let middles = corners
            .iter()
            .zip(corners.iter().cycle().skip(1))
            .map(|(a, b)| [0, 1].map(|axis| (a[axis] + b[axis]) / 2.0));
        let Some(anchor) = middles.min_by(|a, b| a[1].total_cmp(&b[1])) else { return Ok(()) };
        let text = format!(
            "{}   {}",
            zone.name,
            out_of(self.shown_count(zone.count, zone.steady), zone.capacity)
        );
        self.plate(
            &[Row { dot: zone.capacity.map(|_| self.zone_colour(zone)), text }],
            size,
            |plate| {
                [0, 1].map(|axis| {
                    (anchor[axis] - plate[axis] / 2.0).min(self.size[axis] - plate[axis]).max(0.0)
                })
            },
        )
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
            let centre = self.place([point.x, point.y]);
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

    fn summary(&self) -> Vec<Row> {
        let report = self.report;
        if let Some(reason) = report.unknown {
            let why = match reason {
                Unknown::Starting => "starting",
                Unknown::Silent => "no signal",
                _ => "no recent count",
            };
            return vec![Row { dot: Some(UNKNOWN), text: format!("?  {why}") }];
        }
        let class = |class: &ClassCount| Row {
            dot: Some(class.colour),
            text: format!(
                "{}  {}",
                out_of(self.shown_count(class.count, class.steady), None),
                class.name
            ),
        };
        let mut rows: Vec<_> = report.classes.iter().map(class).collect();
        if rows.is_empty() {
            rows.push(Row {
                dot: Some(ClassCount::COLOURS[0]),
                text: out_of(self.shown_count(report.count, report.steady), None),
            });
        }
        let free = |zone: &ZoneCount| {
            Some(zone.capacity?.saturating_sub(self.shown_count(zone.count, zone.steady)?))
        };
        let free = report.zones.iter().filter_map(free).reduce(u32::saturating_add);
        rows.extend(free.map(|free| Row { dot: None, text: format!("{free}  free") }));
        rows
    }

    /// `corner` gives its top left, from its width and height.
    fn plate(
        &self,
        rows: &[Row],
        size: f64,
        corner: impl Fn([f64; 2]) -> [f64; 2],
    ) -> Result<(), Error> {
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
        context.status()
    }
}

fn out_of(count: Option<u32>, capacity: Option<u32>) -> String {
    let count = count.map_or("?".into(), |count| count.to_string());
    capacity.map_or_else(|| count.clone(), |capacity| format!("{count} / {capacity}"))
}
