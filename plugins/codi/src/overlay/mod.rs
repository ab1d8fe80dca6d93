//! `codioverlay` marks each counted object, and draws the zones, the lines and the totals.
//! Frames without a count pass unchanged.
//!
//! ```sh
//! gst-launch-1.0 filesrc location=examples/lot.webm ! decodebin ! videoconvert \
//!   ! codicount exemplars="$(cat examples/lot.boxes)" ! codioverlay ! videoconvert ! autovideosink
//! ```

use std::sync::LazyLock;

use gst::{glib, prelude::*};

mod clutter;
pub mod colours;
mod draw;
mod imp;
mod label;
mod labels;
mod mapping;
mod negotiation;
mod objects;
mod outlines;
mod placement;
mod places;
mod render;
mod settings;
mod state;
mod text;
mod trails;
mod upstream;
mod view;

static CAT: LazyLock<gst::DebugCategory> =
    LazyLock::new(|| crate::debug_category("codioverlay", "Count overlay"));

glib::wrapper! {
    pub struct CodiOverlay(ObjectSubclass<imp::CodiOverlay>)
        @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Element::register(Some(plugin), "codioverlay", gst::Rank::NONE, CodiOverlay::static_type())
}
