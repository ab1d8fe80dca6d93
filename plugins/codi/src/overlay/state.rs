//! Keeps one drawing for as long as its result and the caps last.

use std::error::Error;

use gst_video::{VideoFrameRef, VideoInfo, VideoOverlayComposition, VideoOverlayCompositionMeta};

use super::{composition, draw::Style};
use crate::{meta::Count, video};

/// Scaling rounds sizes, and so changes a frame's shape a little.
const SHAPE_TOLERANCE: f64 = 0.02;
/// When the caps change, the result that is shown and the one under way are of the old shape.
const RESULTS_OF_OLD_SHAPE: u8 = 2;

pub(super) struct State {
    info: VideoInfo,
    /// Whether downstream draws the composition.
    attaches: bool,
    drawn: Option<Drawn>,
    /// How many more results may have another shape; `None` once that has been reported.
    patience: Option<u8>,
}

struct Drawn {
    serial: u64,
    style: Style,
    composition: VideoOverlayComposition,
}

impl State {
    pub(super) fn new(info: VideoInfo, attaches: bool, follows_other_caps: bool) -> Self {
        let patience = Some(if follows_other_caps { RESULTS_OF_OLD_SHAPE } else { 0 });
        Self { info, attaches, drawn: None, patience }
    }

    /// Returns the size of the counted frame, once for these caps, if its shape is another.
    pub(super) fn overlay(
        &mut self,
        buffer: &mut gst::BufferRef,
        style: &Style,
    ) -> Result<Option<[u32; 2]>, Box<dyn Error>> {
        let (mut is_drawn, mut other_shape) = (false, None);
        let new = Count::of_buffer_if(buffer, |_, serial| {
            is_drawn = self
                .drawn
                .as_ref()
                .is_some_and(|drawn| drawn.serial == serial && drawn.style == *style);
            !is_drawn
        });
        if let Some(count) = &new {
            let composition =
                composition::render(&count.report, style, &self.info, !self.attaches)?;
            self.drawn = Some(Drawn { serial: count.serial, style: style.clone(), composition });
            other_shape = self
                .notices_other_shape(count)
                .then_some([count.report.width, count.report.height]);
        }
        match self.drawn.as_ref().filter(|_| is_drawn || new.is_some()) {
            Some(drawn) if self.attaches => {
                let _ = VideoOverlayCompositionMeta::add(buffer, &drawn.composition);
            }
            Some(drawn) => drawn
                .composition
                .blend(&mut VideoFrameRef::from_buffer_ref_writable(buffer, &self.info)?)?,
            None => {}
        }
        Ok(other_shape)
    }

    fn notices_other_shape(&mut self, count: &Count) -> bool {
        let shape = |width, height, par| f64::from(width) * video::ratio(par) / f64::from(height);
        let counted = shape(count.report.width, count.report.height, count.pixel_aspect);
        let change = shape(self.info.width(), self.info.height(), self.info.par()) / counted;
        let (Some(patience), Some(_)) = (self.patience, count.report.count) else { return false };
        if (change - 1.0).abs() > SHAPE_TOLERANCE {
            self.patience = patience.checked_sub(1);
        }
        self.patience.is_none()
    }
}
