//! Writes the history file. One process does so at a time.

use std::{
    fs::{DirBuilder, File, TryLockError},
    os::unix::fs::DirBuilderExt,
    path::Path,
    time::Duration,
};

use anyhow::{Result, anyhow};
use rusqlite::{Connection, OpenFlags, config::DbConfig};

use super::{format, recorder::Changes};

/// Another process writes the file.
#[derive(Debug)]
pub(super) struct InUse;

impl std::fmt::Display for InUse {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("another `codi serve` is writing it")
    }
}

pub(super) struct Store {
    pub database: Connection,
    _lock: File,
}

impl Store {
    /// Makes the file if there is none. The values that an earlier run has left open end at its
    /// last sample, however that run ended.
    pub(super) fn open(path: &Path) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path.with_file_name(""))?;
        // SQLite locks only for a transaction, and two runs must not take turns.
        let lock = File::create(path.with_added_extension("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => anyhow!(InUse),
            TryLockError::Error(error) => error.into(),
        })?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let mut database = Connection::open_with_flags(path, flags)?;
        database.busy_timeout(Duration::from_secs(1))?;
        let has_tables = format::has_tables(&database)?;
        // A commit survives a crash of the process without a sync, and readers never block it.
        database.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8000000",
        )?;
        // The log's files stay: without them, nothing could be read on a full or read-only disk.
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let transaction = database.transaction()?;
        if !has_tables {
            format::create_tables(&transaction)?;
        }
        transaction.execute_batch(
            "INSERT OR REPLACE INTO spans (series, start, stop, mean)
                 SELECT id, since, recorded, value FROM series, progress WHERE since < recorded;
             UPDATE series SET since = NULL WHERE since IS NOT NULL",
        )?;
        transaction.commit()?;
        Ok(Self { database, _lock: lock })
    }

    /// Saves all or nothing.
    pub(super) fn save(&mut self, changes: &Changes) -> rusqlite::Result<()> {
        let transaction = self.database.transaction()?;
        let mut set_latest = transaction.prepare(
            "INSERT INTO series (camera, place, class, quantity, value, since) VALUES (?, ?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET value = excluded.value, since = excluded.since",
        )?;
        for (key, latest) in &changes.latest {
            let [camera, place, class, quantity] = key.columns();
            set_latest.execute((camera, place, class, quantity, latest.value, latest.since))?;
        }
        let mut add_span = transaction.prepare(&format!(
            "INSERT OR REPLACE INTO spans (series, start, stop, mean) SELECT id, ?5, ?6, ?7 FROM series WHERE {}",
            format::BY_KEY
        ))?;
        for (key, span) in &changes.spans {
            let [camera, place, class, quantity] = key.columns();
            add_span.execute((camera, place, class, quantity, span.start, span.end, span.mean))?;
        }
        transaction.execute("UPDATE progress SET recorded = ?", [changes.time])?;
        drop((set_latest, add_span));
        transaction.commit()
    }

    /// Empties the log into the file, so that a copy of the file alone is complete.
    pub(super) fn close(self) -> rusqlite::Result<()> {
        self.database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
    }
}
