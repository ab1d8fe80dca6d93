//! A JSON Lines file.

use std::{fs::File, io};

use codi::Report;

pub(super) struct Lines {
    file: File,
    /// Old lines go only when there is a new one, so a run that fails to start loses nothing.
    holds_old_lines: bool,
}

impl Lines {
    pub(super) fn open(path: &str, append: bool) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(path)?;
        Ok(Self { holds_old_lines: !append && file.metadata()?.is_file(), file })
    }

    pub(super) fn write(&mut self, report: &Report) -> io::Result<()> {
        if std::mem::take(&mut self.holds_old_lines) {
            self.file.set_len(0)?;
        }
        report.write_json_line(&self.file)
    }
}
