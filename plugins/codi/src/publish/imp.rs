use std::sync::{Arc, LazyLock, Mutex};

use gst::{glib, prelude::*, subclass::prelude::*};
use gst_base::subclass::{BaseTransformMode, prelude::*};

use super::{Reporter, output::OUTPUTS, publisher::Publisher, settings::Settings};
use crate::{lock, meta::Count, properties::Properties, video};

#[derive(Default)]
pub struct CodiPublish {
    settings: Mutex<Settings>,
    /// Kept after `stop`, for `stats`.
    publisher: Mutex<Option<Arc<Publisher>>>,
}

impl CodiPublish {
    fn publisher(&self) -> Option<Arc<Publisher>> {
        lock(&self.publisher).clone()
    }

    fn publish(&self, buffer: &gst::BufferRef) -> Result<gst::FlowSuccess, gst::FlowError> {
        let publisher = self.publisher().ok_or(gst::FlowError::Flushing)?;
        Count::of_buffer_if(buffer, |source, serial| publisher.is_new(source, serial))
            .inspect(|count| publisher.publish(count));
        Ok(gst::FlowSuccess::Ok)
    }

    fn stats(&self) -> gst::Structure {
        let publisher = self.publisher();
        let mut stats = gst::Structure::new_empty("application/x-codipublish-stats");
        for output in OUTPUTS.iter().filter_map(|kind| kind.queue) {
            let totals =
                publisher.as_ref().map(|publisher| publisher.totals(output)).unwrap_or_default();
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
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(|| {
            let stats = glib::ParamSpecBoxed::builder::<gst::Structure>("stats")
                .nick("Statistics")
                .blurb("Numbers of results sent and dropped, for each queued output");
            [Settings::specs(), vec![stats.read_only().build()]].concat()
        });
        &PROPERTIES
    }

    fn set_property(&self, _id: usize, value: &glib::Value, pspec: &glib::ParamSpec) {
        lock(&self.settings).set(pspec, value);
    }

    fn property(&self, _id: usize, pspec: &glib::ParamSpec) -> glib::Value {
        match pspec.name() {
            "stats" => self.stats().to_value(),
            _ => lock(&self.settings).get(pspec),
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
        let publisher = Publisher::open(&settings, Reporter(self.obj().downgrade()))
            .map_err(|cause| gst::error_msg!(gst::ResourceError::Settings, ("{cause}")))?;
        *lock(&self.publisher) = Some(publisher.into());
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        self.publisher().inspect(|publisher| publisher.close());
        Ok(())
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        match (self.publisher(), Count::of_event(&event)) {
            (Some(publisher), Some(count)) => publisher.publish(&count),
            // A program may read the file as soon as it gets EOS.
            (Some(publisher), None) if event.type_() == gst::EventType::Eos => publisher.drain(),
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
