//! `codipublish` passes video through, raw or encoded, and writes each new result to a file as
//! one line of JSON.
//!
//! ```sh
//! gst-launch-1.0 filesrc location=examples/lot.webm ! decodebin ! videoconvert \
//!   ! codicount exemplars="$(cat examples/lot.boxes)" ! codipublish location=counts.jsonl ! fakesink
//! ```

use gst::{glib, prelude::*};

mod imp;
mod lines;

glib::wrapper! {
    pub struct CodiPublish(ObjectSubclass<imp::CodiPublish>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(Some(plugin), "codipublish", gst::Rank::NONE, CodiPublish::static_type())
}
