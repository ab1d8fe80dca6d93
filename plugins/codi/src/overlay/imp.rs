use std::{
    error::Error,
    sync::{LazyLock, Mutex},
};

use codi::Report;
use gst::{glib, subclass::prelude::*};
use gst_base::subclass::{BaseTransformMode, prelude::*};
use gst_video::{VideoFrameRef, VideoInfo, VideoOverlayComposition};

use super::composition;
use crate::{lock, meta::Count, video};

/// Scaling rounds sizes, and so changes a frame's shape a little.
const SHAPE_TOLERANCE: f64 = 0.02;

struct State {
    info: VideoInfo,
    /// Held results are drawn once.
    drawn: Option<(Report, VideoOverlayComposition)>,
    warned_of_shape: bool,
}

impl State {
    fn blend(&mut self, report: Report, buffer: &mut gst::BufferRef) -> Result<(), Box<dyn Error>> {
        let composition = match self.drawn.take() {
            Some((drawn, composition)) if drawn == report => composition,
            _ => composition::render(&report, &self.info)?,
        };
        composition.blend(&mut VideoFrameRef::from_buffer_ref_writable(buffer, &self.info)?)?;
        self.drawn = Some((report, composition));
        Ok(())
    }

    /// True once for these caps, if the counted frame looked wider or narrower than they do.
    fn notices_other_shape(&mut self, count: &Count) -> bool {
        let shape = |width, height, par| f64::from(width) * video::ratio(par) / f64::from(height);
        let counted = shape(count.report.width, count.report.height, count.pixel_aspect);
        let change = shape(self.info.width(), self.info.height(), self.info.par()) / counted;
        (change - 1.0).abs() > SHAPE_TOLERANCE
            && !std::mem::replace(&mut self.warned_of_shape, true)
    }
}

#[derive(Default)]
pub struct CodiOverlay {
    state: Mutex<Option<State>>,
}

#[glib::object_subclass]
impl ObjectSubclass for CodiOverlay {
    const NAME: &'static str = "GstCodiOverlay";
    type Type = super::CodiOverlay;
    type ParentType = gst_base::BaseTransform;
}

impl ObjectImpl for CodiOverlay {}

impl GstObjectImpl for CodiOverlay {}

impl ElementImpl for CodiOverlay {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "Count overlay",
                "Filter/Editor/Video",
                "Draws the points and the count from codicount",
                crate::AUTHOR,
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        video::raw_pad_templates()
    }
}

impl BaseTransformImpl for CodiOverlay {
    const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *lock(&self.state) = None;
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        let info = VideoInfo::from_caps(caps)?;
        *lock(&self.state) = Some(State { info, drawn: None, warned_of_shape: false });
        Ok(())
    }

    fn propose_allocation(
        &self,
        decided: Option<&gst::query::Allocation>,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        self.parent_propose_allocation(decided, query).inspect(|()| video::refuse_crop_meta(query))
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let Some(count) = Count::of_buffer(buffer) else {
            return Ok(gst::FlowSuccess::Ok);
        };
        let (width, height) = (count.report.width, count.report.height);
        let (other_shape, blended) = match lock(&self.state).as_mut() {
            Some(state) => (state.notices_other_shape(&count), state.blend(count.report, buffer)),
            None => return Err(gst::FlowError::NotNegotiated),
        };
        if other_shape {
            gst::element_imp_warning!(
                self,
                gst::StreamError::Format,
                ("The frame was counted at {width}×{height} and has another shape now, so the \
                  points may be misplaced. Crop, rotate and add borders before codicount")
            );
        }
        blended.map(|()| gst::FlowSuccess::Ok).map_err(|error| {
            gst::element_imp_error!(
                self,
                gst::StreamError::Failed,
                ("Cannot draw the count: {error}")
            );
            gst::FlowError::Error
        })
    }
}
