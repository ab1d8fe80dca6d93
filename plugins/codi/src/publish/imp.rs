use std::sync::{Arc, LazyLock, Mutex};

use gst::{
    glib::{self, subclass::Signal},
    prelude::*,
    subclass::prelude::*,
};
use gst_base::subclass::{BaseTransformMode, prelude::*};

use super::{Reporter, publisher::Publisher, settings::Settings, status};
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
        if publisher.is_flushing() {
            Err(gst::FlowError::Flushing)
        } else {
            Ok(gst::FlowSuccess::Ok)
        }
    }

    fn stats(&self) -> gst::Structure {
        status::stats(self.publisher().as_deref().map_or(&[], Publisher::destinations))
    }

    fn on_event(&self, publisher: &Publisher, event: &gst::Event) {
        match event.type_() {
            gst::EventType::FlushStart => publisher.set_flushing(true),
            gst::EventType::FlushStop => publisher.set_flushing(false),
            // A program may read the file as soon as it gets EOS.
            gst::EventType::Eos => publisher.drain().unwrap_or_else(|cause| {
                gst::element_imp_error!(self, gst::ResourceError::Write, ("{cause}"));
            }),
            _ => Count::of_event(event).iter().for_each(|count| publisher.publish(count)),
        }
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
                .blurb("The health of the file and the broker, and the results sent and dropped");
            [Settings::specs(), vec![stats.read_only().build()]].concat()
        });
        &PROPERTIES
    }

    fn signals() -> &'static [Signal] {
        static SIGNALS: LazyLock<[Signal; 1]> = LazyLock::new(|| {
            let remove = |arguments: &[glib::Value]| {
                let element: super::CodiPublish = arguments.first()?.get().ok()?;
                element.imp().publisher()?.remove_source(arguments.get(1)?.get().ok()?);
                None
            };
            let signal = Signal::builder("remove-source").param_types([glib::Type::STRING]);
            [signal.action().class_handler(remove).build()]
        });
        &*SIGNALS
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

    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        // The streaming thread may be waiting for a queue, and the pads wait for that thread.
        if transition == gst::StateChange::PausedToReady {
            self.publisher().inspect(|publisher| publisher.set_flushing(true));
        }
        self.parent_change_state(transition)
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
        self.publisher().inspect(|publisher| self.on_event(publisher, &event));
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
