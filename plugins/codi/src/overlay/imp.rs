use std::sync::{LazyLock, Mutex};

use gst::{glib, prelude::*, subclass::prelude::*};
use gst_base::{
    prelude::*,
    subclass::{BaseTransformMode, prelude::*},
};

use super::{draw::Style, negotiation, state::State};
use crate::{lock, video};

#[derive(Default)]
pub struct CodiOverlay {
    style: Mutex<Style>,
    state: Mutex<Option<State>>,
}

#[glib::object_subclass]
impl ObjectSubclass for CodiOverlay {
    const NAME: &'static str = "GstCodiOverlay";
    type Type = super::CodiOverlay;
    type ParentType = gst_base::BaseTransform;
}

impl ObjectImpl for CodiOverlay {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(|| {
            let default = Style::default();
            vec![
                glib::ParamSpecString::builder("font-desc")
                    .nick("Font description")
                    .blurb("A Pango font; a size in it is in pixels of a 1280x720 frame, and follows the resolution")
                    .default_value(default.font.as_str())
                    .mutable_playing()
                    .build(),
                glib::ParamSpecBoolean::builder("steady")
                    .nick("Steady")
                    .blurb("Show the steady counts, not those of the latest frame alone")
                    .default_value(default.steady)
                    .mutable_playing()
                    .build(),
            ]
        });
        &PROPERTIES
    }

    fn set_property(&self, _id: usize, value: &glib::Value, pspec: &glib::ParamSpec) {
        let mut style = lock(&self.style);
        match pspec.name() {
            "font-desc" => style.font = value.get().unwrap_or(Style::default().font),
            "steady" => style.steady = value.get().unwrap_or_default(),
            _ => {}
        }
    }

    fn property(&self, _id: usize, pspec: &glib::ParamSpec) -> glib::Value {
        let style = lock(&self.style);
        match pspec.name() {
            "font-desc" => style.font.to_value(),
            "steady" => style.steady.to_value(),
            _ => pspec.default_value().clone(),
        }
    }
}

impl GstObjectImpl for CodiOverlay {}

impl ElementImpl for CodiOverlay {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "Count overlay",
                "Filter/Editor/Video",
                "Draws the points, zones and counts from codicount",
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
        let mut state = lock(&self.state);
        *state = Some(State::new(info, negotiation::is_composed(output), state.is_some()));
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
        let style = lock(&self.style).clone();
        let drawn = lock(&self.state)
            .as_mut()
            .ok_or(gst::FlowError::NotNegotiated)?
            .overlay(buffer, &style);
        match drawn {
            Ok(None) => {}
            Ok(Some([width, height])) => gst::element_imp_warning!(
                self,
                gst::StreamError::Format,
                ("The frame was counted at {width}×{height} and has another shape now, so the \
                  points may be misplaced. Crop, rotate and add borders before codicount")
            ),
            Err(error) => {
                gst::element_imp_error!(
                    self,
                    gst::StreamError::Failed,
                    ("Cannot draw the count: {error}")
                );
                return Err(gst::FlowError::Error);
            }
        }
        Ok(gst::FlowSuccess::Ok)
    }
}
