//! Caches the rendered overlay for as long as it would look the same.

use std::error::Error;

use gst_video::{VideoFrameRef, VideoInfo, VideoOverlayComposition, VideoOverlayCompositionMeta};

use super::{
    CAT, CodiOverlay, composition, draw::Content, placement::Placement, settings::Settings,
    upstream::Route,
};
use crate::meta::Count;

pub(super) struct State {
    info: VideoInfo,
    /// Whether downstream draws the composition.
    attaches: bool,
    placement: Placement,
    rendered: Option<(Content, VideoOverlayComposition)>,
    has_warned: bool,
}

impl State {
    /// `earlier` is the state for the caps before these.
    pub(super) fn new(info: VideoInfo, attaches: bool, earlier: Option<&Self>) -> Self {
        Self {
            info,
            attaches,
            placement: Placement::new(earlier.is_some()),
            rendered: None,
            has_warned: earlier.is_some_and(|earlier| earlier.has_warned),
        }
    }

    /// Renders again only if the content has changed. The serial plays no part: a new result may
    /// look the same, and an element upstream may move the points of an old one.
    ///
    /// Returns a warning the first time that dots and zones cannot be placed.
    pub(super) fn overlay(
        &mut self,
        element: &CodiOverlay,
        buffer: &mut gst::BufferRef,
        route: &Route,
        count: &Count,
        settings: Settings,
    ) -> Result<Option<String>, Box<dyn Error>> {
        let (mapping, warning) = match self.placement.place(route, buffer, &self.info, count) {
            Ok(mapping) => (Some(mapping), None),
            Err(unplaced) => (None, unplaced.warning.filter(|_| !self.has_warned)),
        };
        self.has_warned |= warning.is_some();
        let content = Content::new(&count.report, mapping, settings);
        let composition = match self.rendered.take() {
            Some((rendered, composition)) if rendered == content => {
                gst::trace!(CAT, obj = element, "Reusing the overlay for result {}", count.serial);
                composition
            }
            _ => {
                gst::debug!(CAT, obj = element, "Rendering result {} at {mapping:?}", count.serial);
                composition::render(&content, &self.info, !self.attaches)?
            }
        };
        let (_, composition) = self.rendered.insert((content, composition));
        if self.attaches {
            let _ = VideoOverlayCompositionMeta::add(buffer, composition);
        } else {
            composition.blend(&mut VideoFrameRef::from_buffer_ref_writable(buffer, &self.info)?)?;
        }
        Ok(warning)
    }
}
