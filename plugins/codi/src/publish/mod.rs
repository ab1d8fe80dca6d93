//! `codipublish` passes video through, raw or encoded, and sends each new result to a JSON Lines
//! file, an MQTT broker or a Prometheus endpoint. None of them can hold the video up.
//!
//! ```sh
//! gst-launch-1.0 filesrc location=examples/lot.webm ! decodebin ! videoconvert \
//!   ! codicount exemplars="$(cat examples/lot.boxes)" ! codipublish location=counts.jsonl ! fakesink
//! ```

use gst::{glib, prelude::*};

mod imp;
mod lines;
mod metrics;
mod mqtt;
mod outbox;
mod outputs;
mod settings;

glib::wrapper! {
    pub struct CodiPublish(ObjectSubclass<imp::CodiPublish>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(Some(plugin), "codipublish", gst::Rank::NONE, CodiPublish::static_type())
}

/// Posts warnings from any thread, for as long as the element lives.
#[derive(Clone)]
struct Warnings(glib::WeakRef<CodiPublish>);

impl Warnings {
    fn post(&self, text: &str) {
        if let Some(element) = self.0.upgrade() {
            gst::element_warning!(element, gst::ResourceError::Write, ("{text}"));
        }
    }
}

/// Runs a task on a thread of its own, where it may also block.
fn spawn<F: Future<Output = ()>>(
    name: &str,
    task: impl FnOnce() -> F + Send + 'static,
) -> std::io::Result<std::thread::JoinHandle<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::Builder::new().name(name.into()).spawn(move || runtime.block_on(task()))
}
