//! What `codi count` makes of its results over time: `--start-time`, `--csv` and `--plot`.

mod chart;
mod table;

use std::{
    borrow::Cow,
    fs,
    path::{self, Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Result, ensure};
use codi::Report;

use chart::Chart;
use table::Table;

use crate::{args, input::Input, output, time::Moment};

#[derive(Default)]
struct PresentInput {
    is_file: bool,
    is_picture: bool,
    /// The timestamp of its first result, in nanoseconds.
    first_pts: Option<u64>,
}

pub struct Timeline {
    start: Option<Moment>,
    input: PresentInput,
    table: Option<Table>,
    chart: Option<Chart>,
}

impl Timeline {
    /// Fails before any work if a file could not be written, or would replace one of `others`.
    pub fn new<'a>(
        args: &args::Count,
        inputs: &'a [Input],
        others: impl Iterator<Item = &'a Path>,
    ) -> Result<Self> {
        ensure!(args.start_time.is_none() || inputs.len() == 1, "--start-time takes one input");
        let is_one_video = matches!(inputs, [input] if !input.is_picture());
        ensure!(args.plot.is_none() || is_one_video, "--plot takes one video");
        let mut taken: Vec<_> = inputs.iter().filter_map(Input::path).chain(others).collect();
        for path in args.csv.iter().chain(&args.plot) {
            let file = resolved(path);
            let is_free = taken.iter().all(|other| resolved(other) != file);
            ensure!(is_free, "{path:?} would replace an input or another output");
            ensure!(!path.is_dir(), "{path:?} is a folder; name a file");
            taken.push(path);
        }
        let mut new_files = args.csv.iter().filter(|path| !path.exists()).chain(&args.plot);
        new_files.try_for_each(|path| output::draft(path).map(drop))?;
        Ok(Self {
            start: args.start_time,
            input: PresentInput::default(),
            table: args.csv.as_deref().map(Table::new),
            chart: args
                .plot
                .as_deref()
                .map(|path| Chart::new(path, args.start_time))
                .transpose()?,
        })
    }

    pub fn start_input(&mut self, input: &Input) {
        let (is_file, is_picture) = (input.path().is_some(), input.is_picture());
        self.input = PresentInput { is_file, is_picture, first_pts: None };
    }

    /// Records a result, and returns it with the time at which it was filmed.
    pub fn add<'a>(&mut self, report: &'a Report) -> Result<Cow<'a, Report>> {
        self.input.first_pts = self.input.first_pts.or(report.pts);
        let elapsed = |pts: Option<u64>| match pts.zip(self.input.first_pts) {
            Some((pts, first)) => Some(Duration::from_nanos(pts.saturating_sub(first))),
            None => self.input.is_picture.then_some(Duration::ZERO),
        };
        let mut report = Cow::Borrowed(report);
        if let Some(start) = self.start {
            let filmed = |pts| SystemTime::try_from(start.time).ok()?.checked_add(elapsed(pts)?);
            let report = report.to_mut();
            report.time = filmed(report.pts);
            for crossing in &mut report.crossings {
                crossing.time = filmed(crossing.pts);
            }
        }
        let elapsed = elapsed(report.pts);
        // When a file is counted says nothing of when it was filmed.
        let time = report.time.filter(|_| self.start.is_some() || !self.input.is_file);
        if let Some(table) = &mut self.table {
            table.add(&report, time, elapsed)?;
        }
        if let Some(chart) = &mut self.chart {
            chart.add(&report, elapsed);
        }
        Ok(report)
    }

    /// Whether `--start-time` could not be applied to this result.
    pub fn lacks_time(&self, report: &Report) -> bool {
        self.start.is_some() && report.time.is_none()
    }

    /// Saves the plot of as much as was counted.
    pub fn save_plot(&mut self) -> Result<()> {
        self.chart.take().map_or(Ok(()), Chart::save)
    }
}

/// Also for a file that is not there yet.
fn resolved(path: &Path) -> Option<PathBuf> {
    let in_folder = || {
        Some(fs::canonicalize(path::absolute(path).ok()?.parent()?).ok()?.join(path.file_name()?))
    };
    fs::canonicalize(path).ok().or_else(in_folder).or_else(|| Some(path.into()))
}
