//! The properties of `codioverlay`.

use crate::properties::{self, Properties};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Settings {
    pub font: String,
    pub steady: bool,
    pub points: bool,
    pub boxes: bool,
    pub trails: bool,
    pub ids: bool,
    pub zones: bool,
    pub lines: bool,
    pub totals: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            font: "Sans Bold".into(),
            steady: true,
            points: true,
            boxes: false,
            trails: false,
            ids: false,
            zones: true,
            lines: true,
            totals: true,
        }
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
        Property::playing("show-points", "Show points", "Draw a dot on each object", |s| {
            &mut s.points
        }),
        Property::playing(
            "show-boxes",
            "Show boxes",
            "Draw each object's box, or a dot if the model gives none",
            |s| &mut s.boxes,
        ),
        Property::playing(
            "show-trails",
            "Show trails",
            "Draw the path that each object has just taken",
            |s| &mut s.trails,
        ),
        Property::playing("show-ids", "Show ids", "Write each object's track id above it", |s| {
            &mut s.ids
        }),
        Property::playing(
            "show-zones",
            "Show zones",
            "Draw the zones with their counts, and the spaces with their numbers",
            |s| &mut s.zones,
        ),
        Property::playing("show-lines", "Show lines", "Draw the lines with their arrows", |s| {
            &mut s.lines
        }),
        Property::playing(
            "show-totals",
            "Show totals",
            "Write the totals of the frame and of each line",
            |s| &mut s.totals,
        ),
    ];
}
