//! Results on standard output; progress and errors on standard error.

use std::io::{self, Write};

use anyhow::{Context, Result};
use codi::{Report, Unknown};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// The bar's steps for each input.
const STEPS: u64 = 1000;

pub struct Printer {
    json: bool,
    bar: ProgressBar,
    finished_inputs: u64,
}

/// Standard output is closed or full, so counting further is pointless.
#[derive(Debug)]
pub struct CannotPrint;

impl std::fmt::Display for CannotPrint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("cannot print the result")
    }
}

impl Printer {
    pub fn new(json: bool, inputs: usize) -> Result<Self> {
        let bar = progress_bar(inputs as u64 * STEPS)?;
        Ok(Self { json, bar, finished_inputs: 0 })
    }

    pub fn result(&self, report: &Report) -> Result<()> {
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

    pub fn print_error(&self, error: &anyhow::Error) {
        self.bar.suspend(|| print_error(error));
    }
}

/// The count, then the steady count, classes, zones and free spaces where they add anything.
fn summary(report: &Report) -> String {
    let Some(count) = report.count else {
        return format!("unknown ({})", report.unknown.map_or("", Unknown::name));
    };
    let steady =
        report.steady.filter(|&steady| steady != count).map(|steady| format!("steady {steady}"));
    let classes = report.classes.iter().filter(|_| report.classes.len() > 1);
    let classes = classes.filter_map(|class| Some(format!("{} {}", class.name, class.steady?)));
    // Single spaces are too many to list, and appear in the total of free ones.
    let zones = report.zones.iter().filter(|zone| zone.capacity != Some(1)).filter_map(|zone| {
        let capacity = zone.capacity.map(|capacity| format!(" / {capacity}")).unwrap_or_default();
        Some(format!("{} {}{capacity}", zone.name, zone.steady?))
    });
    let parts = [count.to_string()].into_iter().chain(steady).chain(classes).chain(zones);
    parts.chain(report.free.map(|free| format!("{free} free"))).collect::<Vec<_>>().join(", ")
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
        let _ = writeln!(io::stderr(), "codi: {error:#}");
    }
}
