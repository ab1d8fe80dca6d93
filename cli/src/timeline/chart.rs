//! `--plot`: the steady count over time, and under it the crossings of each line.

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use codi::Report;

use crate::{
    output,
    plot::{Drawing, Ink, Plot, TimeAxis},
    series::{Span, Steps},
    time::{self, Moment},
};

const WIDTH: f64 = 900.0;
const COUNT_HEIGHT: f64 = 360.0;
const LINE_HEIGHT: f64 = 220.0;
const PIXELS_PER_POINT: f64 = 1.5;
/// A longer name would push the date out of the heading.
const MAX_NAME_LENGTH: usize = 50;

/// A value holds until the next result.
#[derive(Default)]
struct Series {
    spans: Vec<Span>,
    holds: bool,
}

impl Series {
    fn add(&mut self, time: f64, value: Option<f64>) {
        let last = self.spans.last_mut().filter(|_| self.holds);
        let last = last.map(|last| *last = Span::constant(last.start, time, last.last));
        if last.and(self.spans.last()).map(|span| span.last) != value {
            self.spans.extend(value.map(|value| Span::constant(time, time, value)));
        }
        self.holds = value.is_some();
    }
}

pub(super) struct Chart {
    path: PathBuf,
    start: Option<Moment>,
    /// The first result's source, and whether it had a timestamp.
    first: Option<(String, bool)>,
    /// Of the last result.
    time: f64,
    count: Series,
    capacity: Series,
    lines: Vec<(String, [Series; 2])>,
}

fn is_svg(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg"))
}

/// Keeps the end, which tells two paths apart.
fn shortened(name: &str) -> String {
    match name.char_indices().nth_back(MAX_NAME_LENGTH) {
        Some((start @ 1.., _)) => format!("…{}", &name[start..]),
        _ => name.into(),
    }
}

impl Chart {
    pub(super) fn new(path: &Path, start: Option<Moment>) -> Result<Self> {
        let is_known = is_svg(path) || output::picture_format(path).is_ok();
        ensure!(
            is_known,
            "cannot save a plot as {path:?}: use .png, .svg, .jpg, .webp, .tiff or .bmp"
        );
        let (count, capacity, lines) = Default::default();
        Ok(Self { path: path.into(), start, first: None, time: 0.0, count, capacity, lines })
    }

    fn origin(&self) -> f64 {
        let start = self.start.filter(|_| matches!(self.first, Some((_, true))));
        start.map_or(0.0, |start| start.time.as_duration().as_secs_f64())
    }

    pub(super) fn add(&mut self, report: &Report, elapsed: Option<Duration>) {
        let (_, has_times) =
            self.first.get_or_insert_with(|| (report.source.clone(), elapsed.is_some()));
        let position = if *has_times {
            elapsed.unwrap_or_default().as_secs_f64()
        } else {
            report.frame as f64
        };
        self.time = self.time.max(self.origin() + position);
        self.count.add(self.time, report.steady.map(f64::from));
        self.capacity.add(self.time, report.capacity.map(f64::from));
        for line in report.lines.iter().filter(|_| report.total.is_some()) {
            if self.lines.iter().all(|(name, _)| *name != line.name) {
                self.lines.push((line.name.clone(), Default::default()));
            }
        }
        for (name, [inwards, outwards]) in &mut self.lines {
            let line = report.lines.iter().find(|line| line.name == *name);
            inwards.add(self.time, line.map(|line| line.r#in as f64));
            outwards.add(self.time, line.map(|line| line.out as f64));
        }
    }

    /// With no result there is no plot, and the input has failed.
    pub(super) fn save(mut self) -> Result<()> {
        let (from, Some((source, has_times))) = (self.origin(), self.first.take()) else {
            return Ok(());
        };
        // The last result gets a little room, so that it shows.
        let to = if self.time > from { self.time + (self.time - from) / 100.0 } else { from + 1.0 };
        let lines = self.lines.iter_mut().flat_map(|(_, series)| series);
        lines.chain([&mut self.count, &mut self.capacity]).for_each(|series| series.add(to, None));

        let (axis, caption) = match self.start {
            _ if !has_times => (TimeAxis::Frames, "by frame".into()),
            Some(Moment { offset, .. }) => (
                TimeAxis::Clock(offset),
                time::on_clock(from, offset, "from %a %-d %b %Y, %H:%M:%S (UTC%:z)"),
            ),
            None => (TimeAxis::Elapsed, "by time from its start".into()),
        };
        let steps = Steps { from, to, length: (to - from) / WIDTH };
        let plot = || Plot::new(steps, axis, &self.count.spans, from..to);
        let mut drawing = Drawing::on_paper(WIDTH);
        drawing.heading(format!("{}, {caption}", shortened(&source)));
        let count = plot().with("Count", Ink::Count, &self.count.spans);
        count
            .with("Capacity", Ink::Capacity, &self.capacity.spans)
            .draw(&mut drawing, COUNT_HEIGHT);
        for (name, [inwards, outwards]) in &self.lines {
            let [all_in, all_out] =
                [inwards, outwards].map(|series| series.spans.last().map_or(0.0, |span| span.last));
            drawing.heading(format!("{name}: {all_in} in, {all_out} out"));
            let line =
                plot().with("In", Ink::In, &inwards.spans).with("Out", Ink::Out, &outwards.spans);
            line.draw(&mut drawing, LINE_HEIGHT);
        }
        match is_svg(&self.path) {
            true => {
                output::save(&self.path, |file| Ok(file.write_all(drawing.svg().0.as_bytes())?))
            }
            false => output::save_picture(&drawing.picture(PIXELS_PER_POINT)?, &self.path),
        }
    }
}
