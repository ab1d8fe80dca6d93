//! Reads the history file, as it was at one moment.

use std::{
    collections::HashMap,
    ops::Range,
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::Result;
use codi::Report;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row};

use super::{
    format::{self, BY_KEY, SPAN_COLUMNS},
    key::{Key, Quantity, set_total},
};
use crate::series::Span;

/// When a series last had a value, as a column of a query on `series` and `progress`.
const LAST_TIME: &str = "iif(since IS NULL, (SELECT stop FROM spans WHERE series = id ORDER BY start DESC LIMIT 1), recorded)";

/// What a camera takes over when it starts.
#[derive(Clone, Default)]
pub struct Earlier {
    /// The last result that had totals. From a file, it has only those and their time.
    pub totals: Arc<Report>,
    pub last_count: Option<SystemTime>,
}

pub struct Reader {
    database: Connection,
    /// The time of the last sample.
    pub recorded: f64,
}

impl Reader {
    /// A file that is not there yet has no records.
    pub(super) fn open(path: &Path) -> Result<Self> {
        let open = || Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
        let database = match path.is_file().then(open).transpose()? {
            Some(database) if format::has_tables(&database)? => database,
            _ => {
                let empty = Connection::open_in_memory()?;
                format::create_tables(&empty).map(|()| empty)?
            }
        };
        database.execute_batch("BEGIN")?;
        let recorded = database.query_one("SELECT recorded FROM progress", [], |row| row.get(0))?;
        Ok(Self { database, recorded })
    }

    pub fn cameras(&self) -> Result<Vec<String>> {
        let mut query = self.database.prepare("SELECT DISTINCT camera FROM series")?;
        Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Every series that the camera has had, by place and class.
    pub fn keys(&self, camera: &str) -> Result<Vec<Key>> {
        let mut query = self.database.prepare(
            "SELECT camera, place, class, quantity FROM series WHERE camera = ? ORDER BY place, class, quantity",
        )?;
        let keys = query.query_map([camera], key_in)?;
        Ok(keys.filter_map(Result::transpose).collect::<Result<_, _>>()?)
    }

    /// From the camera's first record to the last sample of any camera.
    pub fn extent(&self, camera: &str) -> Result<Range<f64>> {
        let first: Option<f64> = self.database.query_one(
            "SELECT min(coalesce((SELECT min(start) FROM spans WHERE series = id), since))
             FROM series WHERE camera = ? AND place = ''",
            [camera],
            |row| row.get(0),
        )?;
        Ok(first.unwrap_or(self.recorded)..self.recorded)
    }

    /// The spans that begin before `to`, from the last that has begun by `from`.
    pub fn spans(&self, key: &Key, from: f64, to: f64) -> Result<Vec<Span>> {
        let query = format!("SELECT id, value, since FROM series WHERE {BY_KEY}");
        let series = self.database.query_one(&query, key.columns(), |row| row.try_into());
        let Some::<(i64, f64, Option<f64>)>((id, value, since)) = series.optional()? else {
            return Ok(Vec::new());
        };
        let mut query = self.database.prepare(&format!(
            "SELECT {SPAN_COLUMNS} FROM spans WHERE series = ?1 AND start < ?3
             AND start >= coalesce((SELECT max(start) FROM spans WHERE series = ?1 AND start <= ?2), ?2)
             ORDER BY start"
        ))?;
        let mut spans: Vec<_> =
            query.query_map((id, from, to), format::span_in)?.collect::<Result<_, _>>()?;
        if let Some(start) = since.filter(|&start| start < to.min(self.recorded)) {
            let place = spans.partition_point(|span| span.start < start);
            spans.insert(place, Span::constant(start, self.recorded, value));
        }
        Ok(spans)
    }

    /// By camera.
    pub(super) fn earlier(&self) -> Result<HashMap<String, Earlier>> {
        let mut query = self.database.prepare(&format!(
            "SELECT camera, place, class, quantity, value, {LAST_TIME} FROM series, progress
             WHERE place = '' OR quantity IN ('in', 'out')"
        ))?;
        let (mut rows, mut cameras) = (query.query([])?, HashMap::<_, Earlier>::new());
        while let Some(row) = rows.next()? {
            let Some(key) = key_in(row)? else { continue };
            let since_1970 = row
                .get::<_, Option<f64>>(5)?
                .and_then(|time| Duration::try_from_secs_f64(time).ok());
            let time = since_1970.and_then(|time| UNIX_EPOCH.checked_add(time));
            let earlier = cameras.entry(key.camera.clone()).or_default();
            let totals = Arc::make_mut(&mut earlier.totals);
            set_total(totals, &key, row.get(4)?);
            match key.quantity {
                Quantity::Count => earlier.last_count = earlier.last_count.max(time),
                Quantity::Total => totals.time = totals.time.max(time),
                _ => {}
            }
        }
        Ok(cameras)
    }
}

/// `None` for a quantity that a later release has added.
fn key_in(row: &Row) -> rusqlite::Result<Option<Key>> {
    let (camera, place, class, quantity): (_, _, _, String) = row.try_into()?;
    Ok(Quantity::named(&quantity).map(|quantity| Key { camera, place, class, quantity }))
}
