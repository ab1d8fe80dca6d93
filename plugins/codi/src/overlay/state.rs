//! Caches the rendered overlay for as long as it would look the same.

use std::error::Error;

use codi::Report;
use gst_video::{VideoFrameRef, VideoInfo, VideoOverlayComposition, VideoOverlayCompositionMeta};

use super::{CAT, CodiOverlay, composition, draw, settings::Settings};
use crate::{meta::Count, video};

/// Scaling rounds sizes, and so changes a frame's shape a little.
const SHAPE_TOLERANCE: f64 = 0.02;
/// After a caps change, the current result and the one being counted still have the old shape.
const RESULTS_OF_OLD_SHAPE: u8 = 2;

pub(super) struct State {
    info: VideoInfo,
    /// Whether downstream draws the composition.
    attaches: bool,
    rendered: Option<Rendered>,
    /// Of the last result whose shape was checked.
    checked_serial: Option<u64>,
    /// How many more results may have another shape; `None` once that has been reported.
    tolerated_mismatches: Option<u8>,
}

struct Rendered {
    report: Report,
    settings: Settings,
    composition: VideoOverlayComposition,
}

impl State {
    pub(super) fn new(info: VideoInfo, attaches: bool, follows_other_caps: bool) -> Self {
        let tolerated_mismatches = Some(if follows_other_caps { RESULTS_OF_OLD_SHAPE } else { 0 });
        Self { info, attaches, rendered: None, checked_serial: None, tolerated_mismatches }
    }

    /// Renders again only if the content has changed. The serial plays no part: a new result may
    /// look the same, and an element upstream may move the points of an old one.
    pub(super) fn overlay(
        &mut self,
        element: &CodiOverlay,
        buffer: &mut gst::BufferRef,
        count: &Count,
        settings: Settings,
    ) -> Result<(), Box<dyn Error>> {
        let report = draw::visible_part(&count.report);
        let rendered = match self.rendered.take() {
            Some(rendered) if rendered.report == report && rendered.settings == settings => {
                gst::trace!(CAT, obj = element, "Reusing the overlay for result {}", count.serial);
                rendered
            }
            _ => {
                gst::debug!(CAT, obj = element, "Rendering result {}", count.serial);
                let composition =
                    composition::render(&report, &settings, &self.info, !self.attaches)?;
                Rendered { report, settings, composition }
            }
        };
        let Rendered { composition, .. } = self.rendered.insert(rendered);
        if self.attaches {
            let _ = VideoOverlayCompositionMeta::add(buffer, composition);
        } else {
            composition.blend(&mut VideoFrameRef::from_buffer_ref_writable(buffer, &self.info)?)?;
        }
        Ok(())
    }

    /// Whether to warn that the counted frame had another shape. It is true once for these caps.
    pub(super) fn detects_other_shape(&mut self, count: &Count) -> bool {
        let is_new = self.checked_serial.replace(count.serial) != Some(count.serial);
        let Some(tolerated) = self.tolerated_mismatches else { return false };
        let shape = |width, height, par| f64::from(width) * video::ratio(par) / f64::from(height);
        let counted = shape(count.report.width, count.report.height, count.pixel_aspect);
        let change = shape(self.info.width(), self.info.height(), self.info.par()) / counted;
        if is_new && count.report.count.is_some() && (change - 1.0).abs() > SHAPE_TOLERANCE {
            self.tolerated_mismatches = tolerated.checked_sub(1);
        }
        self.tolerated_mismatches.is_none()
    }
}
