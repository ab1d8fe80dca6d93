//! The plot of a camera's history, for `camera.js`.

use anyhow::{Context, Result};
use jiff::tz::Offset;
use serde::Serialize;

use crate::{
    plot::{Drawing, Ink, Plot, Scale, TimeAxis},
    series::{DAY, HOUR, MINUTE, Span, Steps, growth, number, round_down, round_length},
    serve::{
        history::{Key, Quantity, Reader},
        query::Query,
    },
    time,
};

/// Pixels for a step, at least.
const MIN_STEP_WIDTH: f64 = 2.0;

#[derive(Serialize)]
pub struct Rendered {
    svg: String,
    /// The range, in words.
    period: String,
    summary: String,
    is_empty: bool,
    has_earlier: bool,
    readings: Vec<Reading>,
}

/// What the pointer shows for one step.
#[derive(Serialize)]
struct Reading {
    x: f64,
    time: String,
    /// Labels and their values.
    values: Vec<(&'static str, String)>,
}

/// The query has `range`, `to`, `zone` or `line`, and the viewer's `width` and `offset` from UTC.
pub fn plot(reader: &Reader, camera: &str, query: &Query) -> Result<Rendered> {
    let width = f64::from(query.number("width")?.unwrap_or(800).clamp(240, 4000));
    let offset = Offset::from_seconds(query.number("offset")?.unwrap_or(0)).context("offset")?;
    let (to, range) =
        (query.time("to")?.unwrap_or_else(time::now), query.length("range")?.unwrap_or(HOUR));
    let length = round_length(range * MIN_STEP_WIDTH / width);
    let steps = Steps { from: round_down(to - range, length, offset.seconds().into()), to, length };

    let (keys, recorded) = (reader.keys(camera)?, reader.extent(camera)?);
    let (zone, line) = (query.place("zone", &keys)?, query.place("line", &keys)?);
    let read =
        |place, quantity| reader.spans(&Key::new(camera, place, "", quantity), steps.from, to);
    let count = read(&zone, Quantity::Count)?;
    let plot = Plot::new(steps, TimeAxis::Clock(offset), &count, recorded.clone());
    let whole = |spans: &[Span]| {
        Steps { length: to - steps.from, ..steps }.resample(spans).next().flatten()
    };
    let (plot, free, summary) = if line.is_empty() {
        let plot = plot.with("Count", Ink::Count, &count).with(
            "Capacity",
            Ink::Capacity,
            &read(&zone, Quantity::Capacity)?,
        );
        let summary = whole(&count).map(|count| {
            format!("Mean {:.1}, lowest {}, highest {}", count.mean, count.min, count.max)
        });
        (plot, read(&zone, Quantity::Free)?, summary)
    } else {
        let inwards = growth(&read(&line, Quantity::In)?, steps.from);
        let outwards = growth(&read(&line, Quantity::Out)?, steps.from);
        let summary = whole(&inwards).zip(whole(&outwards)).map(|(inwards, outwards)| {
            format!("{} in and {} out in this time", inwards.last, outwards.last)
        });
        (plot.with("In", Ink::In, &inwards).with("Out", Ink::Out, &outwards), Vec::new(), summary)
    };

    let mut drawing = Drawing::new(width);
    let scale = plot.draw(&mut drawing, (0.4 * width).clamp(220.0, 260.0).round());
    let clock = |time, format| time::on_clock(time, offset, format);
    let end = if range < DAY { "%H:%M (UTC%:z)" } else { "%a %-d %b %H:%M (UTC%:z)" };
    Ok(Rendered {
        svg: drawing.svg().into_string(),
        period: format!("{} to {}", clock(steps.from, "%a %-d %b %H:%M"), clock(to, end)),
        is_empty: summary.is_none(),
        summary: summary.unwrap_or_default(),
        has_earlier: recorded.start < steps.from,
        readings: readings(&plot, &free, scale, offset),
    })
}

fn readings(plot: &Plot, free: &[Span], scale: Scale, offset: Offset) -> Vec<Reading> {
    let steps = plot.steps;
    let format = if steps.length < MINUTE { "%H:%M:%S" } else { "%H:%M" };
    let reading = |(index, ([start, end], free)): (usize, ([f64; 2], Option<Span>))| {
        let mut values = Vec::new();
        for curve in &plot.curves {
            let value = curve.values[index].map(|span| match curve.ink {
                Ink::Count => with_spread(span),
                _ => number(span.last),
            });
            if curve.ink == Ink::Capacity {
                values.push(("Free", free.map(with_spread)));
            }
            values.push((curve.name, value));
        }
        let known = plot.coverage[index].map(|span| (100.0 * span.known / (end - start)).floor());
        values.extend(
            known
                .filter(|&known| known < 100.0)
                .map(|known| ("Time known", Some(format!("{known}%")))),
        );
        let [day, from, to] = [(start, "%a %-d %b"), (start, format), (end, format)]
            .map(|(time, format)| time::on_clock(time, offset, format));
        Reading {
            x: scale.x(start.midpoint(end)),
            time: format!("{day}, {from} to {to}"),
            values: values
                .into_iter()
                .map(|(label, value)| (label, value.unwrap_or("unknown".into())))
                .collect(),
        }
    };
    steps.bounds().zip(steps.resample(free)).enumerate().map(reading).collect()
}

fn with_spread(Span { mean, min, max, .. }: Span) -> String {
    if min < max { format!("{mean:.1} ({min} to {max})") } else { number(mean) }
}
