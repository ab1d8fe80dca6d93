//! `codi doctor`: what this machine lacks, and how to get it.

mod finding;
mod gstreamer;
mod model;

use std::io::{self, Write};

use anyhow::{Result, ensure};

use finding::Verdict;

use crate::args;

pub fn run(args: &args::Doctor) -> Result<()> {
    let mut failures = 0;
    for finding in gstreamer::findings().into_iter().chain(model::findings(&args.options())) {
        writeln!(io::stdout(), "{finding}")?;
        failures += usize::from(finding.verdict == Verdict::Missing);
    }
    ensure!(failures == 0, "fix what is marked MISSING: counting needs it");
    Ok(())
}
