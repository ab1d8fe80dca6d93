//! `codicount` counts the objects that look like the exemplars, and attaches the result to each
//! frame as a [`Count`](crate::meta::Count). It leaves the pixels as they are.
//!
//! ```sh
//! gst-launch-1.0 -m filesrc location=examples/lot.webm ! decodebin ! videoconvert \
//!   ! codicount exemplars="$(cat examples/lot.boxes)" ! fakesink
//! ```

use std::sync::LazyLock;

use gst::{glib, prelude::*};

mod board;
mod choices;
mod detections;
mod engine;
mod frames;
mod imp;
mod pace;
mod properties;
mod session;
mod settings;
mod worker;

static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new("codicount", gst::DebugColorFlags::empty(), Some("Object counter"))
});

glib::wrapper! {
    pub struct CodiCount(ObjectSubclass<imp::CodiCount>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(Some(plugin), "codicount", gst::Rank::NONE, CodiCount::static_type())
}
