use std::sync::{Arc, LazyLock, Mutex};

use gst::{glib, prelude::*, subclass::prelude::*};
use gst_base::subclass::{BaseTransformMode, prelude::*};

use super::{Warnings, outbox::OUTPUTS, outputs::Outputs, settings::Settings};
use crate::{lock, meta::Count, video};

#[derive(Default)]
pub struct CodiPublish {
    settings: Mutex<Settings>,
    /// They outlast `stop`, for `stats`.
    outputs: Mutex<Option<Arc<Outputs>>>,
}

impl CodiPublish {
    fn outputs(&self) -> Option<Arc<Outputs>> {
        lock(&self.outputs).clone()
    }

    fn publish(&self, buffer: &gst::BufferRef) -> Result<gst::FlowSuccess, gst::FlowError> {
        let outputs = self.outputs().ok_or(gst::FlowError::Flushing)?;
        Count::of_buffer_if(buffer, |source, serial| outputs.is_new(source, serial))
            .inspect(|count| outputs.publish(count));
        Ok(gst::FlowSuccess::Ok)
    }

    fn stats(&self) -> gst::Structure {
        let totals = self.outputs().map(|outputs| outputs.totals()).unwrap_or_default();
        let mut stats = gst::Structure::new_empty("application/x-codipublish-stats");
        for (output, totals) in OUTPUTS.into_iter().zip(totals) {
            stats.set(format!("{output}-sent"), totals.sent);
            stats.set(format!("{output}-dropped"), totals.dropped);
        }
        stats
    }
}

#[glib::object_subclass]
impl ObjectSubclass for CodiPublish {
    const NAME: &'static str = "GstCodiPublish";
    type Type = super::CodiPublish;
    type ParentType = gst_base::BaseTransform;
}

impl ObjectImpl for CodiPublish {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(Settings::properties);
        &PROPERTIES
    }

    fn set_property(&self, _id: usize, value: &glib::Value, pspec: &glib::ParamSpec) {
        lock(&self.settings).set(pspec.name(), value);
    }

    fn property(&self, _id: usize, pspec: &glib::ParamSpec) -> glib::Value {
        match pspec.name() {
            "stats" => self.stats().to_value(),
            name => lock(&self.settings).get(name),
        }
    }
}

impl GstObjectImpl for CodiPublish {}

impl ElementImpl for CodiPublish {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "Count publisher",
                "Filter/Metadata/Video",
                "Sends the results from codicount to a JSON Lines file, MQTT or Prometheus",
                crate::AUTHOR,
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<Vec<gst::PadTemplate>> =
            LazyLock::new(|| video::pad_templates(&gst::Caps::new_any(), &gst::Caps::new_any()));
        &TEMPLATES
    }
}

impl BaseTransformImpl for CodiPublish {
    const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = true;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = true;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let settings = lock(&self.settings).clone();
        let outputs = Outputs::open(&settings, Warnings(self.obj().downgrade()))
            .map_err(|cause| gst::error_msg!(gst::ResourceError::Settings, ("{cause}")))?;
        *lock(&self.outputs) = Some(outputs.into());
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        self.outputs().inspect(|outputs| outputs.close());
        Ok(())
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        match (self.outputs(), Count::of_event(&event)) {
            (Some(outputs), Some(count)) => outputs.publish(&count),
            // A program may read the file as soon as it hears of the end.
            (Some(outputs), None) if event.type_() == gst::EventType::Eos => outputs.drain(),
            _ => {}
        }
        self.parent_sink_event(event)
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        self.publish(buffer)
    }

    fn transform_ip_passthrough(
        &self,
        buffer: &gst::Buffer,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        self.publish(buffer)
    }
}
