//! `--csv`. Each row is written at once, so that a run that is cut off keeps its work.

use std::{
    collections::HashMap,
    fs::File,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use codi::Report;

use crate::spreadsheet::{as_text, heading};

/// Of a column: a zone or a line, a class, and a quantity.
type Name = [String; 3];

pub(super) struct Table {
    path: PathBuf,
    /// Opened for the first row, which sets the columns. Until then an earlier file stays as it is.
    writer: Option<(csv::Writer<File>, Vec<Name>)>,
}

impl Table {
    pub(super) fn new(path: &Path) -> Self {
        Self { path: path.into(), writer: None }
    }

    pub(super) fn add(
        &mut self,
        report: &Report,
        time: Option<SystemTime>,
        elapsed: Option<Duration>,
    ) -> Result<()> {
        let mut write = || {
            let cells = cells(report, time.map(jiff::Timestamp::try_from).transpose()?, elapsed);
            let (writer, columns) = match &mut self.writer {
                Some(opened) => opened,
                unopened => {
                    let mut writer = csv::Writer::from_path(&self.path)?;
                    let columns: Vec<_> = cells.iter().map(|(name, _)| name.clone()).collect();
                    writer.write_record(
                        columns.iter().map(|name| heading(&name.each_ref().map(String::as_str))),
                    )?;
                    unopened.insert((writer, columns))
                }
            };
            let mut cells: HashMap<_, _> = cells.into_iter().collect();
            writer.write_record(
                columns.iter().map(|name| cells.remove(name).flatten().unwrap_or_default()),
            )?;
            anyhow::Ok(writer.flush()?)
        };
        write().with_context(|| format!("cannot write {:?}", self.path))
    }
}

/// What is unknown is `None`.
fn cells(
    report: &Report,
    time: Option<jiff::Timestamp>,
    elapsed: Option<Duration>,
) -> Vec<(Name, Option<String>)> {
    fn text(number: Option<impl ToString>) -> Option<String> {
        number.map(|number| number.to_string())
    }
    let mut cells = Vec::new();
    let mut add = |name: [&str; 3], value| cells.push((name.map(String::from), value));
    for (quantity, value) in [
        ("time", time.map(|time| format!("{time:.3}"))),
        ("seconds", elapsed.map(|time| format!("{:.3}", time.as_secs_f64()))),
        ("frame", text(Some(report.frame))),
        ("source", Some(as_text(&report.source))),
        ("count", text(report.count)),
        ("steady", text(report.steady)),
        ("free", text(report.free)),
        ("capacity", text(report.capacity)),
        ("total", text(report.total)),
        ("unknown", text(report.unknown.map(|reason| reason.name()))),
    ] {
        add(["", "", quantity], value);
    }
    for class in report.classes.iter().filter(|_| report.classes.len() > 1) {
        add(["", &class.name, "steady"], text(class.steady));
    }
    for line in &report.lines {
        let classes = line.classes.iter().filter(|_| line.classes.len() > 1);
        let classes = classes.map(|class| (&class.name[..], class.r#in, class.out));
        for (class, inwards, outwards) in [("", line.r#in, line.out)].into_iter().chain(classes) {
            add([&line.name, class, "in"], text(report.total.and(Some(inwards))));
            add([&line.name, class, "out"], text(report.total.and(Some(outwards))));
        }
    }
    for zone in &report.zones {
        add([&zone.name, "", "steady"], text(zone.steady));
        if zone.capacity.is_some_and(|capacity| capacity > 1) {
            add([&zone.name, "", "free"], text(zone.free));
        }
    }
    cells
}
