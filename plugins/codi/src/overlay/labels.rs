//! Writes the totals, and the labels of lines, zones and spaces, clear of the objects.

use std::time::Duration;

use codi::{Report, ZoneCount};
use kurbo::{ParamCurve, Point, Rect};

use super::{
    clutter::{Clutter, Obstacle, Place, Slot},
    colours::{FREE, PLATE, UNKNOWN, WHITE},
    label::Label,
    outlines::{self, Outlines},
    places,
    render::{Canvas, Result},
    settings::Settings,
    text::{self, Phrase, Span},
    view::{View, bounds_of},
};

// Each is a share of the size of the totals, and a least size.
const LINE_SIZE: (f64, f64) = (0.85, 11.0);
const ZONE_SIZE: (f64, f64) = (0.68, 10.0);
const SPACE_SIZE: (f64, f64) = (0.48, 9.0);
const MIN_TEXT_SIZE: f64 = 8.0;
/// The shares of the frame's width and height that a label may cover.
const MAX_WIDTH: f64 = 0.92;
const MAX_HEIGHT: f64 = 0.4;
/// The share of a space's bounds that its number may cover. A smaller space has none.
const MAX_SPACE_SHARE: f64 = 0.4;
/// How many lines that are not drawn have their totals in the summary.
const MAX_SUMMARY_LINES: usize = 8;

/// Where the labels were in the last frame.
#[derive(Default)]
pub(super) struct Slots {
    summary: Slot,
    /// By their indices in the report.
    lines: Vec<Slot>,
    zones: Vec<Slot>,
}

pub(super) struct Writer<'a> {
    pub canvas: &'a mut Canvas,
    pub view: &'a View,
    pub settings: &'a Settings,
    pub clutter: Clutter,
    pub now: Duration,
}

impl Writer<'_> {
    /// The most important first: a label that has no place clear of the others is left out.
    pub(super) fn write(
        mut self,
        report: &Report,
        outlines: &Outlines,
        slots: &mut Slots,
    ) -> Result<()> {
        slots.lines.resize(report.lines.len(), Slot::default());
        slots.zones.resize(report.zones.len(), Slot::default());
        self.avoid(outlines);
        let has_totals = self.settings.totals && text::has_totals(report);
        if self.settings.totals {
            let mut phrases = text::summary(report, self.settings);
            let lines = report.lines.iter().enumerate();
            let unseen = lines.filter(|&(index, _)| {
                has_totals && outlines.lines.iter().all(|line| line.0 != index)
            });
            for (_, line) in unseen.take(MAX_SUMMARY_LINES) {
                phrases.push(text::line(line, true, None).into_iter().flatten().collect());
            }
            let label = self.fitted(&phrases, self.view.text_size)?;
            self.place(&places::of_summary(self.view, label.size), label, &mut slots.summary)?;
        }
        for (index, line, points) in &outlines.lines {
            let inwards = outlines::segments(self.view, points)
                .first()
                .map(|&segment| outlines::inwards(segment));
            let label =
                self.fitted(&text::line(line, has_totals, inwards), self.size(LINE_SIZE))?;
            self.place(
                &places::of_line(self.view, points, label.size),
                label,
                &mut slots.lines[*index],
            )?;
        }
        for (index, zone, corners) in outlines.zones.iter().filter(|(_, zone, _)| !is_space(zone)) {
            let label = self.fitted(&text::zone(zone, self.settings), self.size(ZONE_SIZE))?;
            self.place(
                &places::of_zone(self.view, corners, label.size),
                label,
                &mut slots.zones[*index],
            )?;
        }
        for (index, zone, corners) in outlines.zones.iter().filter(|(_, zone, _)| is_space(zone)) {
            self.number(zone, corners, &mut slots.zones[*index])?;
        }
        Ok(())
    }

    fn avoid(&mut self, outlines: &Outlines) {
        for (_, zone, corners) in
            outlines.zones.iter().filter(|(_, zone, _)| zone.capacity.is_some())
        {
            let obstacle = if is_space(zone) { Obstacle::Space } else { Obstacle::Zone };
            self.clutter.add_polygon(corners, obstacle);
        }
        let side = self.clutter.cell_side;
        for segment in
            outlines.lines.iter().flat_map(|(_, _, points)| outlines::segments(self.view, points))
        {
            let steps = (segment.p0.distance(segment.p1) / side).ceil();
            for step in 0..=steps as u32 {
                let at = segment.eval(f64::from(step) / steps);
                self.clutter.add(Rect::from_center_size(at, (side, side)), Obstacle::Line);
            }
        }
    }

    /// A free space's number is dark on light and a taken one's light on dark, so that they differ
    /// by more than green and red.
    fn number(&mut self, space: &ZoneCount, corners: &[Point], slot: &mut Slot) -> Result<()> {
        let (ink, plate) = match self.settings.free_in(space) {
            Some(0) => (WHITE, PLATE),
            Some(_) => (PLATE, FREE),
            None => (UNKNOWN, PLATE),
        };
        let room = bounds_of(corners).intersect(self.view.visible).size();
        let size = self.size(SPACE_SIZE).min(room.min_side() / 2.5).max(SPACE_SIZE.1);
        let label = Label::tag(self.canvas, Span::Number(text::space(space), ink), size, plate)?;
        if label.size.area() > MAX_SPACE_SHARE * room.area() {
            return Ok(());
        }
        self.place(&places::of_space(self.view, corners, label.size), label, slot)
    }

    fn size(&self, (share, least): (f64, f64)) -> f64 {
        (share * self.view.text_size).max(least)
    }

    /// In smaller letters than `size` if it would cover too much.
    fn fitted(&mut self, phrases: &[Phrase], mut size: f64) -> Result<Label> {
        let (max_width, max_height) =
            (MAX_WIDTH * self.view.frame.width(), MAX_HEIGHT * self.view.frame.height());
        loop {
            let label = Label::new(self.canvas, phrases, size, max_width)?;
            if size <= MIN_TEXT_SIZE
                || label.size.width <= max_width && label.size.height <= max_height
            {
                return Ok(label);
            }
            size = (0.85 * size).max(MIN_TEXT_SIZE);
        }
    }

    fn place(&mut self, places: &[Place], label: Label, slot: &mut Slot) -> Result<()> {
        let place = slot.choose(places, &self.clutter, self.now);
        let Some(place) = place.filter(|&place| !self.clutter.has_label(place)) else {
            return Ok(());
        };
        self.clutter.add(place, Obstacle::Label);
        label.draw(self.canvas, place.origin())
    }
}

fn is_space(zone: &ZoneCount) -> bool {
    zone.capacity == Some(1)
}
