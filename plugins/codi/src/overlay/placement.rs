//! Decides where dots and zones belong in each frame, or that this cannot be known.

use gst_video::VideoInfo;

use super::{
    mapping::Mapping,
    upstream::{Route, is_same_aspect},
};
use crate::{
    meta::{Count, Fingerprint},
    video,
};

/// The share of a fingerprint's edges that must be where a mapping puts them.
const MIN_AGREEMENT: f64 = 0.7;
/// After a caps change, the current result and the one being counted still have the old shape.
const RESULTS_OF_OLD_SHAPE: u8 = 2;

/// Nothing but the totals can be drawn.
pub(super) struct Unplaced {
    /// `None` if it will pass by itself.
    pub warning: Option<String>,
}

/// For frames of one set of caps.
pub(super) struct Placement {
    /// The last frame's.
    mapping: Option<Mapping>,
    /// Whether the last fingerprint that could tell has contradicted the route.
    is_contradicted: bool,
    /// The serial of the last result of another shape, and how many more such are expected.
    old_shape: (Option<u64>, u8),
}

impl Placement {
    pub(super) fn new(follows_other_caps: bool) -> Self {
        let expected = if follows_other_caps { RESULTS_OF_OLD_SHAPE + 1 } else { 0 };
        Self { mapping: None, is_contradicted: false, old_shape: (None, expected) }
    }

    pub(super) fn place(
        &mut self,
        route: &Route,
        buffer: &gst::BufferRef,
        info: &VideoInfo,
        count: &Count,
    ) -> Result<Mapping, Unplaced> {
        if let Some(warp) = &route.warp {
            return Err(moved_by(warp));
        }
        self.check_shape(route, count)?;
        let fingerprint = Fingerprint::of_buffer(buffer);
        let agreement = |mapping: Mapping| {
            fingerprint.as_ref()?.agreement(buffer, info, |point| mapping.place(point))
        };
        // Frames that were in a queue when a property changed are still as the old value left them.
        let mapping = match self.mapping.filter(|&last| last != route.mapping) {
            Some(last) if agreement(last) > agreement(route.mapping).or(Some(MIN_AGREEMENT)) => {
                last
            }
            _ => route.mapping,
        };
        let is_certain = route.has_counter && route.unfamiliar.is_empty();
        self.is_contradicted = !is_certain
            && match agreement(mapping) {
                Some(share) => share < MIN_AGREEMENT,
                None => self.is_contradicted || route.suspect.is_some(),
            };
        self.mapping = Some(mapping);
        match (&route.suspect, &route.unfamiliar[..]) {
            _ if !self.is_contradicted => Ok(mapping),
            (Some(suspect), _) => Err(moved_by(suspect)),
            (None, []) => Err(moved_earlier(count)),
            (None, names) => Err(moved_by(&names.join(" or "))),
        }
    }

    fn check_shape(&mut self, route: &Route, count: &Count) -> Result<(), Unplaced> {
        let (width, height) = (f64::from(count.report.width), f64::from(count.report.height));
        let counted = width * video::ratio(count.pixel_aspect) / height;
        if width * height == 0.0
            || route.first_aspect.is_none_or(|aspect| is_same_aspect(aspect, counted))
        {
            return Ok(());
        }
        let (serial, expected) = &mut self.old_shape;
        if serial.replace(count.serial) != Some(count.serial) {
            *expected = expected.saturating_sub(1);
        }
        match route.has_counter || *expected > 0 {
            true => Err(Unplaced { warning: None }),
            false => Err(moved_earlier(count)),
        }
    }
}

fn moved_by(name: &str) -> Unplaced {
    let warning = format!(
        "No dots or zones are drawn, since {name} changes the picture in a way that cannot be \
         followed. Put it before codicount, or after codioverlay"
    );
    Unplaced { warning: Some(warning) }
}

fn moved_earlier(count: &Count) -> Unplaced {
    let (width, height) = (count.report.width, count.report.height);
    let warning = format!(
        "No dots or zones are drawn, since the picture has been moved after it was counted at \
         {width}×{height}, by an element that codioverlay cannot reach. Put videoflip, videocrop \
         and videobox before codicount, or after codioverlay"
    );
    Unplaced { warning: Some(warning) }
}
