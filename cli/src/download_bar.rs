//! Shows the library's downloads on standard error.

use std::{
    io::{self, Write},
    sync::Mutex,
};

use codi::DownloadStage;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::lock;

const TEMPLATE: &str = "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left";

/// Call it before the plugin is registered, whose plainer observer would take its place.
pub fn install() {
    let bar = Mutex::new(None);
    codi::observe_downloads(move |event| match event.stage {
        DownloadStage::Receiving { bytes, total } => {
            let mut bar = lock(&bar);
            let bar = bar.get_or_insert_with(new_bar);
            bar.set_length(total.unwrap_or(bytes));
            bar.set_position(bytes);
        }
        DownloadStage::Ended => *lock(&bar) = None,
        _ => drop(writeln!(io::stderr(), "{event}")),
    });
}

/// Shown on a terminal only.
fn new_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}
