//! `/history.csv`.

use anyhow::{Result, ensure};

use super::{
    history::{Key, Quantity, Reader},
    query::Query,
};
use crate::{
    series::{Span, Steps, number, round_down, round_length},
    spreadsheet::{as_text, heading},
    time,
};

/// Without a `step`, the shortest round one that gives no more rows than this.
const DEFAULT_ROWS: f64 = 10_000.0;
const MAX_CELLS: usize = 10_000_000;
const COLUMNS: [&str; 9] =
    ["time", "camera", "zone", "count", "free", "capacity", "min", "max", "known"];

/// A row for each step. What is unknown is an empty cell.
pub fn csv(reader: &Reader, camera: &str, query: &Query) -> Result<Vec<u8>> {
    query.allow(&["camera", "zone", "from", "to", "step"])?;
    let keys = reader.keys(camera)?;
    let (zone, steps) = (query.place("zone", &keys)?, steps(reader, camera, query)?);
    let extras = if zone.is_empty() { extra_columns(keys) } else { Vec::new() };
    ensure!(
        steps.count().saturating_mul(COLUMNS.len() + extras.len()) <= MAX_CELLS,
        "that is more than {MAX_CELLS} cells: give a longer step, or a shorter range"
    );

    let keys = [Quantity::Count, Quantity::Free, Quantity::Capacity]
        .map(|quantity| Key::new(camera, &zone, "", quantity));
    let series = keys.iter().chain(&extras).map(|key| reader.spans(key, steps.from, steps.to));
    let series = series.collect::<Result<Vec<_>>>()?;
    let mut series: Vec<_> = series.iter().map(|spans| steps.resample(spans)).collect();

    let mut writer = csv::Writer::from_writer(Vec::new());
    let headings = extras.iter().map(|key| heading(&[&key.place, &key.class, key.quantity.name()]));
    writer.write_record(COLUMNS.map(String::from).into_iter().chain(headings))?;
    for [start, end] in steps.bounds() {
        let row: Vec<_> = series.iter_mut().map(|steps| steps.next().flatten()).collect();
        let cell = |index: usize, value: fn(Span) -> f64| {
            row[index].map(value).map(number).unwrap_or_default()
        };
        let extra = |(index, key): (usize, &Key)| match key.quantity {
            Quantity::Count => cell(keys.len() + index, |span| span.mean),
            _ => cell(keys.len() + index, |span| span.last),
        };
        let cells = [
            time::in_utc(start),
            as_text(camera),
            as_text(&zone),
            cell(0, |count| count.mean),
            cell(1, |free| free.mean),
            cell(2, |capacity| capacity.last),
            cell(0, |count| count.min),
            cell(0, |count| count.max),
            number(row[0].map_or(0.0, |count| count.known / (end - start))),
        ];
        writer.write_record(cells.into_iter().chain(extras.iter().enumerate().map(extra)))?;
    }
    Ok(writer.into_inner()?)
}

/// The range is cut to what has been recorded. Steps count from `from`, or else from midnight.
fn steps(reader: &Reader, camera: &str, query: &Query) -> Result<Steps> {
    let (from, to, recorded) = (query.time("from")?, query.time("to")?, reader.extent(camera)?);
    ensure!(from.zip(to).is_none_or(|(from, to)| from <= to), "from is later than to");
    let first = from.map_or(recorded.start, |from| from.max(recorded.start));
    let to = to.map_or(recorded.end, |to| to.min(recorded.end));
    let length = query.length("step")?.unwrap_or_else(|| round_length((to - first) / DEFAULT_ROWS));
    let offset = from.map_or_else(|| time::local_offset(to).seconds().into(), |from| -from);
    let from = if first < to { round_down(first, length, offset) } else { to };
    Ok(Steps { from, to, length })
}

/// The totals and the lines, and each class if there are several.
fn extra_columns(mut keys: Vec<Key>) -> Vec<Key> {
    let has_classes =
        keys.iter().any(|key| key.quantity == Quantity::Count && !key.class.is_empty());
    keys.retain(|key| match key.quantity {
        Quantity::Count => !key.class.is_empty(),
        Quantity::Total | Quantity::In | Quantity::Out => has_classes || key.class.is_empty(),
        _ => false,
    });
    keys
}
