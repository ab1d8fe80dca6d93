use std::sync::{LazyLock, Mutex};

use gst::{glib, prelude::*, subclass::prelude::*};
use gst_base::{
    prelude::*,
    subclass::{BaseTransformMode, prelude::*},
};

use super::{CAT, negotiation, settings::Settings, state::State, upstream::Route};
use crate::{
    lock,
    meta::{Count, FingerprintReader},
    properties::Properties,
    video,
};

#[derive(Default)]
pub struct CodiOverlay {
    settings: Mutex<Settings>,
    state: Mutex<Option<State>>,
    _fingerprints: FingerprintReader,
}

#[glib::object_subclass]
impl ObjectSubclass for CodiOverlay {
    const NAME: &'static str = "GstCodiOverlay";
    type Type = super::CodiOverlay;
    type ParentType = gst_base::BaseTransform;
}

impl ObjectImpl for CodiOverlay {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(Settings::specs);
        &PROPERTIES
    }

    fn set_property(&self, _id: usize, value: &glib::Value, pspec: &glib::ParamSpec) {
        lock(&self.settings).set(pspec, value);
    }

    fn property(&self, _id: usize, pspec: &glib::ParamSpec) -> glib::Value {
        lock(&self.settings).get(pspec)
    }
}

impl GstObjectImpl for CodiOverlay {}

impl ElementImpl for CodiOverlay {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "Count overlay",
                "Filter/Editor/Video",
                "Draws the objects, zones, lines and totals from codicount",
                crate::AUTHOR,
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<Vec<gst::PadTemplate>> = LazyLock::new(|| {
            video::pad_templates(
                &video::raw_caps(),
                &negotiation::plain_or_composed(&video::raw_caps()),
            )
        });
        &TEMPLATES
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

    fn transform_caps(
        &self,
        direction: gst::PadDirection,
        caps: &gst::Caps,
        filter: Option<&gst::Caps>,
    ) -> Option<gst::Caps> {
        let other = match direction {
            gst::PadDirection::Sink => negotiation::plain_or_composed(caps),
            _ => negotiation::plain(caps),
        };
        Some(filter.map_or(other.clone(), |filter| {
            filter.intersect_with_mode(&other, gst::CapsIntersectMode::First)
        }))
    }

    fn fixate_caps(
        &self,
        direction: gst::PadDirection,
        caps: &gst::Caps,
        offers: gst::Caps,
    ) -> gst::Caps {
        let chosen = (direction == gst::PadDirection::Sink)
            .then(|| negotiation::choose(self.obj().src_pad(), &offers));
        self.parent_fixate_caps(direction, caps, chosen.flatten().unwrap_or(offers))
    }

    fn set_caps(&self, input: &gst::Caps, output: &gst::Caps) -> Result<(), gst::LoggableError> {
        let info = video::info_within_limits(self.obj().upcast_ref(), input)?;
        let attaches = negotiation::is_composed(output);
        let method = if attaches { "Attaching a composition" } else { "Blending" };
        gst::info!(CAT, imp = self, "{method} for {output}");
        let mut state = lock(&self.state);
        *state = Some(State::new(info, attaches, state.as_ref()));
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
            gst::trace!(CAT, imp = self, "Passing a frame that has no count");
            return Ok(gst::FlowSuccess::Ok);
        };
        let settings = lock(&self.settings).clone();
        let route = Route::to(self.obj().sink_pad());
        // Messages are posted without the lock.
        let drawn = {
            let mut state = lock(&self.state);
            let state = state.as_mut().ok_or(gst::FlowError::NotNegotiated)?;
            state.overlay(&self.obj(), buffer, &route, &count, settings)
        };
        if let Ok(Some(warning)) = &drawn {
            gst::element_imp_warning!(self, gst::StreamError::Format, ("{warning}"));
        }
        drawn.map(|_| gst::FlowSuccess::Ok).map_err(|error| {
            gst::element_imp_error!(
                self,
                gst::StreamError::Failed,
                ("Cannot draw the count: {error}")
            );
            gst::FlowError::Error
        })
    }
}
