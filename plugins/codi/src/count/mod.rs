//! `codicount` counts the objects that look like the exemplars, and attaches the result to each
//! frame as a [`Count`](crate::meta::Count). It leaves the pixels as they are.
//!
//! ```sh
//! gst-launch-1.0 -m filesrc location=examples/lot.webm ! decodebin ! videoconvert \
//!   ! codicount exemplars="$(cat examples/lot.boxes)" ! fakesink
//! ```

use std::sync::LazyLock;

use gst::{glib, prelude::*};

mod detector;
mod driver;
mod enums;
mod files;
mod frames;
mod imp;
mod last_sample;
mod loader;
mod machine;
mod regions;
mod settings;
mod worker;

pub(crate) use settings::Settings;

static CAT: LazyLock<gst::DebugCategory> =
    LazyLock::new(|| crate::debug_category("codicount", "Object counter"));

glib::wrapper! {
    pub struct CodiCount(ObjectSubclass<imp::CodiCount>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(Some(plugin), "codicount", gst::Rank::NONE, CodiCount::static_type())
}
