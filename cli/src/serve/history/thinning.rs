//! Bounds the history's size: old spans are summed up, and past a limit the oldest are deleted.

use std::time::{Duration, Instant};

use rusqlite::{Connection, Result};

use super::format::{SPAN_COLUMNS, span_in};
use crate::series::{DAY, HOUR, MINUTE, Span, round_down};

/// Spans that are older than the first are summed up over steps of the second.
const TIERS: [(f64, f64); 3] = [(DAY, MINUTE), (8.0 * DAY, 10.0 * MINUTE), (35.0 * DAY, HOUR)];
/// A step keeps this many gaps as they are. With more, the short ones only lessen its `known`.
const MAX_GAPS: usize = 10;
pub(super) const MAX_BYTES: i64 = 1 << 30;
const PERIOD: f64 = HOUR;
/// A pass over all series is spread over many turns, so that the sampling goes on.
const TURN: Duration = Duration::from_millis(200);

pub(super) struct Thinning {
    max_bytes: i64,
    pass: Option<Pass>,
}

struct Pass {
    /// Of the last pass.
    earlier: f64,
    time: f64,
    /// Spans that have ended by then are deleted.
    expiry: Option<f64>,
    /// The id of the last series that is done.
    series: i64,
}

impl Thinning {
    pub(super) fn new(max_bytes: i64) -> Self {
        Self { max_bytes, pass: None }
    }

    /// Works for one turn if a pass is due. Returns whether more remains.
    pub(super) fn advance(&mut self, database: &mut Connection, now: f64) -> Result<bool> {
        let transaction = database.transaction()?;
        let earlier: f64 =
            transaction.query_one("SELECT thinned FROM progress", [], |row| row.get(0))?;
        let is_due = (now - earlier).abs() >= PERIOD;
        // A pass that fails starts again.
        let due = is_due.then_some(Pass { earlier, time: now, expiry: None, series: 0 });
        let Some(mut pass) = self.pass.take().or(due) else { return Ok(false) };
        let next = if pass.advance(&transaction)? {
            Some(pass)
        } else {
            transaction.execute("UPDATE progress SET thinned = ?", [pass.time])?;
            let expiry = self.expiry(&transaction, now)?;
            expiry.map(|_| Pass { earlier: pass.time, expiry, series: 0, ..pass })
        };
        transaction.commit()?;
        self.pass = next;
        Ok(self.pass.is_some())
    }

    /// If the file is too large, the end of the oldest tenth of its time.
    fn expiry(&self, database: &Connection, now: f64) -> Result<Option<f64>> {
        let number = |name| database.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
        if (number("page_count")? - number("freelist_count")?) * number("page_size")?
            <= self.max_bytes
        {
            return Ok(None);
        }
        let query = "SELECT min((SELECT stop FROM spans WHERE series = id ORDER BY start LIMIT 1)) FROM series";
        let oldest: Option<f64> = database.query_one(query, [], |row| row.get(0))?;
        Ok(oldest.map(|oldest| oldest + (now - oldest).max(0.0) / 10.0))
    }
}

impl Pass {
    /// Returns whether series remain.
    fn advance(&mut self, database: &Connection) -> Result<bool> {
        let deadline = Instant::now() + TURN;
        let mut next = database.prepare("SELECT min(id) FROM series WHERE id > ?")?;
        let mut select = database.prepare(&format!(
            "SELECT {SPAN_COLUMNS} FROM spans WHERE series = ? AND start >= ? AND start < ? ORDER BY start"
        ))?;
        let mut delete = database.prepare(
            "DELETE FROM spans WHERE series = ?1 AND start >= ?2 AND start < ?3 AND stop <= ?3",
        )?;
        let mut insert = database.prepare(&format!(
            "INSERT OR REPLACE INTO spans (series, {SPAN_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        ))?;
        while let Some(series) = next.query_one([self.series], |row| row.get(0))? {
            if let Some(expiry) = self.expiry {
                delete.execute((series, f64::MIN, expiry))?;
            }
            for (age, step) in TIERS {
                let [from, to] =
                    [self.earlier, self.time].map(|time| round_down(time - age, step, 0.0));
                let spans =
                    select.query_map((series, from, to), span_in)?.collect::<Result<Vec<_>>>()?;
                for Span { start, end, known, mean, min, max, last } in summaries(&spans, step) {
                    delete.execute((series, start, end))?;
                    insert.execute((series, start, end, mean, known, min, max, last))?;
                }
            }
            self.series = series;
            if Instant::now() > deadline {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Each stands for several spans within one step. A span that reaches into the next step stays.
fn summaries(spans: &[Span], step: f64) -> Vec<Span> {
    let step_of = |span: &Span| round_down(span.start, step, 0.0);
    let share_a_step = |a: &Span, b: &Span| step_of(a) == step_of(b) && b.end <= step_of(b) + step;
    let mut summaries = Vec::new();
    for spans in spans.chunk_by(share_a_step) {
        let gaps = spans.windows(2).filter(|pair| pair[0].end < pair[1].start).count();
        let bridged = if gaps > MAX_GAPS { step / MAX_GAPS as f64 } else { 0.0 };
        let runs = spans.chunk_by(|a, b| (0.0..=bridged).contains(&(b.start - a.end)));
        let runs = runs.filter(|run| run.len() > 1);
        summaries.extend(runs.filter_map(|run| run.iter().copied().reduce(Span::merged)));
    }
    summaries
}
