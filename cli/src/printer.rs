//! Results on standard output; progress and errors on standard error.

use std::{
    cell::RefCell,
    collections::HashSet,
    io::{self, Write},
};

use anyhow::{Context, Result, anyhow};
use codi::{LineCount, Report, Unknown, ZoneCount};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::timeline::Timeline;

/// The bar's steps for each input.
const STEPS: u64 = 1000;

pub struct Printer {
    json: bool,
    bar: ProgressBar,
    finished_inputs: u64,
    warnings: RefCell<HashSet<String>>,
    pub timeline: RefCell<Timeline>,
}

/// Standard output or the CSV file is closed or full, so counting further is pointless.
#[derive(Debug)]
pub struct CannotPrint;

impl std::fmt::Display for CannotPrint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("cannot print the result")
    }
}

impl Printer {
    pub fn new(json: bool, inputs: usize, timeline: Timeline) -> Result<Self> {
        let bar = progress_bar(inputs as u64 * STEPS)?;
        Ok(Self {
            json,
            bar,
            finished_inputs: 0,
            warnings: RefCell::default(),
            timeline: timeline.into(),
        })
    }

    pub fn result(&self, report: &Report) -> Result<()> {
        let report = &*self.timeline.borrow_mut().add(report).context(CannotPrint)?;
        if self.timeline.borrow().lacks_time(report) {
            self.warn_once("--start-time gives no time to frames that have no timestamp");
        }
        let (Report { source, frame, .. }, count) = (report, summary(report));
        let printed = self.bar.suspend(|| match report.pts {
            _ if self.json => report.write_json_line(io::stdout()),
            Some(pts) => writeln!(
                io::stdout(),
                "{source} frame {frame} at {:.2} s: {count}",
                pts as f64 / 1e9
            ),
            None => writeln!(io::stdout(), "{source}: {count}"),
        });
        printed.context(CannotPrint)
    }

    /// `share` is how much of the present input is done.
    pub fn progress(&self, name: &str, share: f64) {
        self.bar.set_message(name.to_owned());
        self.bar.set_position(
            self.finished_inputs * STEPS + (share.clamp(0.0, 1.0) * STEPS as f64) as u64,
        );
    }

    pub fn finish_input(&mut self, name: &str) {
        self.progress(name, 1.0);
        self.finished_inputs += 1;
    }

    /// Each input would repeat those of the scene.
    pub fn warn_once(&self, warning: &str) {
        if self.warnings.borrow_mut().insert(warning.into()) {
            self.print_error(&anyhow!("warning: {warning}"));
        }
    }

    pub fn print_error(&self, error: &anyhow::Error) {
        self.bar.suspend(|| print_error(error));
    }
}

/// The count, then the steady count, classes, zones and free spaces and totals where they add anything.
fn summary(report: &Report) -> String {
    let total = match report.count {
        Some(count) => count.to_string(),
        None => format!("unknown ({})", report.unknown.map_or("", Unknown::name)),
    };
    if !report.has_counts() {
        return [total].into_iter().chain(totals(report)).collect::<Vec<_>>().join(", ");
    }
    let steady = report.steady.filter(|_| report.steady != report.count);
    let steady = steady.map(|steady| format!("steady {steady}"));
    let classes = report.classes.iter().filter(|_| report.classes.len() > 1);
    let classes = classes.filter_map(|class| Some(format!("{} {}", class.name, class.steady?)));
    let parts = [total].into_iter().chain(steady).chain(classes).chain(zone_summaries(report));
    let parts = parts.chain(report.free.map(|free| format!("{free} free")));
    parts.chain(totals(report)).collect::<Vec<_>>().join(", ")
}

/// The lines' totals, and the distinct objects. Without lines, nothing until an object has left.
fn totals(report: &Report) -> Vec<String> {
    let has_left = |&total: &u64| report.steady.is_some_and(|steady| total > u64::from(steady));
    let Some(total) = report.total.filter(|total| has_left(total) || !report.lines.is_empty())
    else {
        return Vec::new();
    };
    let line = |line: &LineCount| format!("{} {} in, {} out", line.name, line.r#in, line.out);
    let gaps = report.gaps.map(|gaps| {
        let seconds = report.downtime.unwrap_or(0) as f64 / 1e9;
        format!("{gaps} {} of {seconds:.1} s", if gaps == 1 { "gap" } else { "gaps" })
    });
    report.lines.iter().map(line).chain([format!("total {total}")]).chain(gaps).collect()
}

/// Single spaces are too many to list. They appear in the total of free ones, unless some are unknown.
pub fn zone_summaries(report: &Report) -> Vec<String> {
    let (spaces, zones): (Vec<_>, Vec<_>) =
        report.zones.iter().partition(|zone| zone.capacity == Some(1));
    let summary = |zone: &ZoneCount| match (zone.steady, zone.capacity) {
        (Some(steady), Some(capacity)) => format!("{} {steady} / {capacity}", zone.name),
        (Some(steady), None) => format!("{} {steady}", zone.name),
        (None, _) => format!("{} unknown", zone.name),
    };
    let unknown = spaces.iter().filter(|space| space.steady.is_none()).count();
    let unknown = (unknown > 0).then(|| format!("{unknown} of {} spaces unknown", spaces.len()));
    zones.into_iter().map(summary).chain(unknown).collect()
}

/// Whether the result comes from a look at a frame, even one that has given no count.
pub fn is_of_a_frame(report: &Report) -> bool {
    !matches!(report.unknown, Some(Unknown::Starting | Unknown::Stale | Unknown::Silent))
}

/// Shown on a terminal only.
pub fn progress_bar(length: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg:30!} {wide_bar} {percent}%, {eta} left")?;
    Ok(ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear))
}

pub fn print_error(error: &anyhow::Error) {
    // A reader that closes the pipe early, such as `head`, is not an error.
    let cause = error.root_cause().downcast_ref::<io::Error>();
    if cause.is_none_or(|cause| cause.kind() != io::ErrorKind::BrokenPipe) {
        let _ = writeln!(io::stderr(), "codi: {}", crate::secrets::hidden(&format!("{error:#}")));
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// A known row, and a row and a single space that the camera cannot see.
    pub fn partly_blind() -> Report {
        let zone = |name: &str, capacity, steady: Option<u32>| {
            let mut zone = ZoneCount::new(name.into(), Some(capacity), Vec::new());
            (zone.count, zone.steady) = (steady, steady);
            zone.free = steady.map(|steady| capacity - steady);
            zone.unknown = steady.is_none().then_some(Unknown::Blind);
            zone
        };
        let mut report = Report::default();
        (report.unknown, report.capacity) = (Some(Unknown::Blind), Some(20));
        report.time = Some(std::time::SystemTime::now());
        report.zones = vec![
            zone("north", 10, Some(7)),
            zone("south", 10, None),
            zone("space 1", 1, Some(0)),
            zone("space 2", 1, None),
        ];
        report
    }

    #[test]
    fn good_zones_keep_their_numbers_beside_unknown_ones() {
        let mut report = partly_blind();
        let line = "unknown (blind), north 7 / 10, south unknown, 1 of 2 spaces unknown";
        assert_eq!(summary(&report), line);
        report.zones.retain(|zone| zone.unknown.is_some());
        assert_eq!(summary(&report), "unknown (blind)");
    }

    #[test]
    fn totals_are_given_with_lines_or_once_an_object_has_left() {
        let mut report = Report::new("", 9, 9, vec![codi::Point::default(); 2]);
        report.total = Some(2);
        assert_eq!(summary(&report), "2");
        report.total = Some(5);
        assert_eq!(summary(&report), "2, total 5");
        report.lines = vec![LineCount::new("gate".into(), Vec::new())];
        (report.lines[0].r#in, report.gaps, report.downtime) = (3, Some(1), Some(2_500_000_000));
        (report.count, report.steady, report.unknown) = (None, None, Some(Unknown::Blind));
        assert_eq!(summary(&report), "unknown (blind), gate 3 in, 0 out, total 5, 1 gap of 2.5 s");
    }
}
