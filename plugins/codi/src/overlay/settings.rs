//! The properties of `codioverlay`.

use crate::properties::{self, Properties};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Settings {
    pub font: String,
    pub steady: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { font: "Sans Bold".into(), steady: true }
    }
}

type Property = properties::Property<Settings>;

impl Properties for Settings {
    const TABLE: &[Property] = &[
        Property::playing(
            "font-desc",
            "Font description",
            "Pango font. A size is in pixels at 1280x720, and scales with the frame",
            |s| &mut s.font,
        ),
        Property::playing(
            "steady",
            "Steady",
            "Show the steady counts instead of those of the latest frame",
            |s| &mut s.steady,
        ),
    ];
}
