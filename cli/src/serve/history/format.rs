//! The history's file format: `schema.sql`, in SQLite.

use anyhow::{Result, bail};
use rusqlite::{Connection, Row};

use crate::series::Span;

/// "codi" in ASCII.
const APPLICATION_ID: i32 = 0x636f_6469;
const VERSION: i32 = 1;

/// Selects a series by the four parameters of [`super::Key::columns`].
pub(super) const BY_KEY: &str = "camera = ?1 AND place = ?2 AND class = ?3 AND quantity = ?4";
/// What [`span_in`] reads.
pub(super) const SPAN_COLUMNS: &str = "start, stop, mean, known, min, max, last";

/// Returns false for an empty file, and fails on one that is not this release's to use.
pub(super) fn has_tables(database: &Connection) -> Result<bool> {
    let number = |name| database.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    match (number("application_id")?, number("user_version")?) {
        (APPLICATION_ID, VERSION) => Ok(true),
        (APPLICATION_ID, version) => {
            bail!("it has version {version}, and this release reads {VERSION}")
        }
        (0, 0) if number("schema_version")? == 0 => Ok(false),
        _ => bail!("it is another program's database"),
    }
}

pub(super) fn create_tables(database: &Connection) -> rusqlite::Result<()> {
    database.pragma_update(None, "application_id", APPLICATION_ID)?;
    database.pragma_update(None, "user_version", VERSION)?;
    database.execute_batch(include_str!("schema.sql"))
}

pub(super) fn span_in(row: &Row) -> rusqlite::Result<Span> {
    let span = Span::constant(row.get(0)?, row.get(1)?, row.get(2)?);
    Ok(match row.get(3)? {
        Some(known) => {
            Span { known, min: row.get(4)?, max: row.get(5)?, last: row.get(6)?, ..span }
        }
        None => span,
    })
}
