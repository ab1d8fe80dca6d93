//! `codioverlay` draws a dot on each counted object, and the count in the top left corner.
//! Frames without a count pass unchanged.
//!
//! ```sh
//! gst-launch-1.0 filesrc location=examples/lot.webm ! decodebin ! videoconvert \
//!   ! codicount exemplars="$(cat examples/lot.boxes)" ! codioverlay ! videoconvert ! autovideosink
//! ```

use std::sync::LazyLock;

use gst::{glib, prelude::*};

mod composition;
mod draw;
mod imp;
mod mapping;
mod negotiation;
mod placement;
mod settings;
mod state;
mod text;
mod upstream;

static CAT: LazyLock<gst::DebugCategory> =
    LazyLock::new(|| crate::debug_category("codioverlay", "Count overlay"));

glib::wrapper! {
    pub struct CodiOverlay(ObjectSubclass<imp::CodiOverlay>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(Some(plugin), "codioverlay", gst::Rank::NONE, CodiOverlay::static_type())
}
