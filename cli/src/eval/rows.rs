//! The CSV file. Each row is written at once, so that a run that is cut off keeps its work.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::Serialize;

use super::{metrics::Outcome, sets::Sample};
use crate::spreadsheet::as_text;

#[derive(Serialize)]
struct Row {
    set: String,
    image: String,
    shots: usize,
    seed: u64,
    labelled: usize,
    predicted: f64,
    error: f64,
    points: usize,
    matched: usize,
}

pub struct Rows {
    path: PathBuf,
    /// Opened for the first row: until then an earlier file stays as it is.
    writer: Option<csv::Writer<File>>,
}

impl Rows {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), writer: None }
    }

    pub fn write(
        &mut self,
        set: &str,
        shots: usize,
        seed: u64,
        sample: &Sample,
        outcome: &Outcome,
    ) -> Result<()> {
        let row = Row {
            set: as_text(set),
            image: as_text(&sample.name),
            shots,
            seed,
            labelled: sample.objects.len(),
            predicted: outcome.predicted,
            error: outcome.error(),
            points: outcome.points.len(),
            matched: outcome.hits(),
        };
        let write = || -> Result<()> {
            let writer = match &mut self.writer {
                Some(writer) => writer,
                unopened => unopened.insert(csv::Writer::from_path(&self.path)?),
            };
            writer.serialize(row)?;
            Ok(writer.flush()?)
        };
        write().with_context(|| format!("cannot write {:?}", self.path))
    }
}
