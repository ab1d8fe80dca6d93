//! Counts objects of any kind in video: `codicount` counts, `codioverlay` draws the result and
//! `codipublish` sends it on. [`meta`] reads it in a program.

use std::sync::{Mutex, MutexGuard, PoisonError};

use gst::glib;

mod address;
mod count;
pub mod meta;
mod overlay;
mod properties;
mod publish;
mod source_name;
#[doc(hidden)]
pub mod unstable;
mod uri;
mod video;

#[doc(hidden)]
pub use address::{listen, socket_address};
#[doc(hidden)]
pub use source_name::name_for_uri;
#[doc(hidden)]
pub use uri::UriParts;

const AUTHOR: &str = "The gst-codi project";

/// Ignores poisoning: GStreamer already shuts down an element that has panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A first download can take minutes, and `gst-launch-1.0` shows no debug log by default.
fn announce_download(event: &codi::DownloadEvent) {
    use std::io::Write;
    if matches!(event.stage, codi::DownloadStage::Waiting | codi::DownloadStage::Started) {
        let _ = writeln!(std::io::stderr(), "{event}");
    }
}

fn debug_category(name: &str, description: &str) -> gst::DebugCategory {
    gst::DebugCategory::new(name, gst::DebugColorFlags::empty(), Some(description))
}

fn plugin_init(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    codi::observe_downloads(announce_download);
    meta::register();
    count::register(plugin)?;
    overlay::register(plugin)?;
    publish::register(plugin)
}

gst::plugin_define!(
    codi,
    env!("CARGO_PKG_DESCRIPTION"),
    plugin_init,
    env!("CARGO_PKG_VERSION"),
    "MIT/X11",
    env!("CARGO_PKG_NAME"),
    env!("CARGO_PKG_NAME"),
    "gst-codi"
);
