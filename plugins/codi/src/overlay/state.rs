//! What the overlay keeps for frames of one set of caps.

use gst_video::VideoInfo;

use super::{
    CAT, CodiOverlay,
    draw::Painter,
    placement::Placement,
    render::{Canvas, Result},
    settings::Settings,
    upstream::Route,
};
use crate::meta::Count;

pub(super) struct State {
    info: VideoInfo,
    /// Whether downstream draws the composition.
    attaches: bool,
    placement: Placement,
    painter: Painter,
    /// With the font that it is for.
    canvas: Option<(String, Canvas)>,
    has_warned: bool,
}

impl State {
    /// `earlier` is the state for the caps before these.
    pub(super) fn new(info: VideoInfo, attaches: bool, earlier: Option<&Self>) -> Self {
        Self {
            info,
            attaches,
            placement: Placement::new(earlier.is_some()),
            painter: Painter::default(),
            canvas: None,
            has_warned: earlier.is_some_and(|earlier| earlier.has_warned),
        }
    }

    /// Returns a warning the first time that dots and zones cannot be placed.
    pub(super) fn overlay(
        &mut self,
        element: &CodiOverlay,
        buffer: &mut gst::BufferRef,
        route: &Route,
        count: &Count,
        settings: Settings,
    ) -> Result<Option<String>> {
        let (mapping, warning) = match self.placement.place(route, buffer, &self.info, count) {
            Ok(mapping) => (Some(mapping), None),
            Err(unplaced) => (None, unplaced.warning.filter(|_| !self.has_warned)),
        };
        self.has_warned |= warning.is_some();
        let mut canvas = match self.canvas.take() {
            Some((font, canvas)) if font == settings.font => canvas,
            _ => {
                gst::debug!(CAT, obj = element, "Rendering anew, in {:?}", settings.font);
                Canvas::new(&self.info, self.attaches, &settings.font)?
            }
        };
        gst::trace!(CAT, obj = element, "Drawing result {} at {mapping:?}", count.serial);
        self.painter.draw(
            &mut canvas,
            &count.report,
            mapping,
            &settings,
            buffer.pts().map(Into::into),
        )?;
        canvas.finish(buffer)?;
        self.canvas = Some((settings.font, canvas));
        Ok(warning)
    }
}
