//! `codipublish` passes video through, raw or encoded, and sends each new result to a JSON Lines
//! file, an MQTT broker or a Prometheus endpoint. None of them can hold up a live video.
//!
//! ```sh
//! gst-launch-1.0 filesrc location=examples/lot.webm ! decodebin ! videoconvert \
//!   ! codicount exemplars="$(cat examples/lot.boxes)" ! codipublish location=counts.jsonl ! fakesink
//! ```

use std::{fmt, sync::LazyLock};

use gst::{glib, prelude::*};

mod destination;
mod file;
mod imp;
mod metrics;
mod mqtt;
mod output;
mod publisher;
mod queue;
mod runtime;
mod settings;
mod shared;
mod status;

pub(crate) use settings::Settings;
pub use status::{OutputStatus, outputs_of};

static CAT: LazyLock<gst::DebugCategory> =
    LazyLock::new(|| crate::debug_category("codipublish", "Count publisher"));

glib::wrapper! {
    pub struct CodiPublish(ObjectSubclass<imp::CodiPublish>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(Some(plugin), "codipublish", gst::Rank::NONE, CodiPublish::static_type())
}

/// Logs and posts warnings for the element from any thread, for as long as the element lives.
#[derive(Clone)]
struct Reporter(glib::WeakRef<CodiPublish>);

impl Reporter {
    fn debug(&self, text: fmt::Arguments) {
        if let Some(element) = self.0.upgrade() {
            gst::debug!(CAT, obj = element, "{text}");
        }
    }

    fn warn(&self, text: &str) {
        if let Some(element) = self.0.upgrade() {
            gst::element_warning!(element, gst::ResourceError::Write, ("{text}"));
        }
    }
}
