use std::sync::{Arc, LazyLock, Mutex};

use gst::{
    glib::{self, subclass::Signal},
    prelude::*,
    subclass::prelude::*,
};
use gst_base::{
    prelude::*,
    subclass::{BaseTransformMode, prelude::*},
};

use super::{CAT, driver::Driver, machine::Event, regions, settings::Settings};
use crate::{
    lock,
    meta::{Count, Fingerprint},
    properties::Properties,
    video,
};

#[derive(Default)]
pub struct CodiCount {
    driver: Arc<Driver>,
    info: Mutex<Option<gst_video::VideoInfo>>,
}

impl CodiCount {
    /// The answers are reliable only once frames flow.
    fn query_upstream(&self) {
        let (mut latency, mut uri) = (gst::query::Latency::new(), gst::query::Uri::new());
        let is_live = self.obj().sink_pad().peer_query(&mut latency) && latency.result().0;
        let uri = self.obj().sink_pad().peer_query(&mut uri).then(|| uri.uri()).flatten();
        self.driver
            .send(Event::Upstream { is_live, name: uri.map(|uri| crate::name_for_uri(&uri)) });
    }

    fn stats(&self) -> gst::Structure {
        let (stats, live) =
            self.driver.with_machine(|machine| (machine.stats(), machine.is_live()));
        gst::Structure::builder("application/x-codicount-stats")
            .field("device", stats.device.map(|device| device.to_string()))
            .field("arithmetic", stats.arithmetic)
            .field("live", live == Some(true))
            .field("frames", stats.frames)
            .field("counted", stats.counted)
            .field("count-time", stats.count_time.as_nanos() as u64)
            .field("refused", self.driver.with_machine(|machine| machine.refused.clone()))
            .build()
    }
}

fn action_signal(name: &str, action: fn(&Driver)) -> Signal {
    let handler = move |values: &[glib::Value]| {
        action(&values.first()?.get::<super::CodiCount>().ok()?.imp().driver);
        None
    };
    Signal::builder(name).action().class_handler(handler).build()
}

/// Its argument is a result, as the structure of a message.
fn restore_totals_signal() -> Signal {
    let handler = |values: &[glib::Value]| {
        let element = values.first()?.get::<super::CodiCount>().ok()?;
        let fields = values.get(1)?.get::<gst::Structure>().ok();
        match fields.and_then(|fields| Count::of_structure(&fields)) {
            Some(count) => element.imp().driver.send(Event::RestoreTotals(&count.report)),
            None => gst::element_warning!(
                element,
                gst::LibraryError::Settings,
                ("restore-totals takes the structure of a codicount message")
            ),
        }
        None
    };
    let signal = Signal::builder("restore-totals").param_types([gst::Structure::static_type()]);
    signal.action().class_handler(handler).build()
}

#[glib::object_subclass]
impl ObjectSubclass for CodiCount {
    const NAME: &'static str = "GstCodiCount";
    type Type = super::CodiCount;
    type ParentType = gst_base::BaseTransform;
}

impl ObjectImpl for CodiCount {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(|| {
            let count = glib::ParamSpecInt::builder("count")
                .nick("Count")
                .blurb("Number of objects in the latest result (-1 = unknown)")
                .minimum(-1)
                .default_value(-1);
            let stats = glib::ParamSpecBoxed::builder::<gst::Structure>("stats")
                .nick("Statistics")
                .blurb("The device in use, the frames seen and counted, and the last count's time");
            let sample = glib::ParamSpecBoxed::builder::<gst::Sample>("last-sample")
                .nick("Last sample")
                .blurb("With enable-last-sample, the frame that was last counted, with its result");
            let read_only = vec![
                count.read_only().build(),
                stats.read_only().build(),
                sample.read_only().build(),
            ];
            [Settings::specs(), read_only].concat()
        });
        &PROPERTIES
    }

    fn signals() -> &'static [Signal] {
        static SIGNALS: LazyLock<[Signal; 4]> = LazyLock::new(|| {
            [
                action_signal("choose-again", |driver| driver.send(Event::ChooseAgain)),
                action_signal("source-lost", |driver| driver.send_and_wait(Event::SourceLost)),
                action_signal("reset-totals", |driver| driver.send(Event::ResetTotals)),
                restore_totals_signal(),
            ]
        });
        &*SIGNALS
    }

    fn set_property(&self, _id: usize, value: &glib::Value, pspec: &glib::ParamSpec) {
        gst::debug!(CAT, imp = self, "Setting {} to {value:?}", pspec.name());
        self.driver.with_machine(|machine| machine.settings.set(pspec, value));
    }

    fn property(&self, _id: usize, pspec: &glib::ParamSpec) -> glib::Value {
        match pspec.name() {
            "count" => {
                let count = self.driver.with_machine(|machine| machine.count());
                count.map_or(-1, |count| count as i32).to_value()
            }
            "stats" => self.stats().to_value(),
            "last-sample" => self.driver.last_sample().to_value(),
            _ => self.driver.with_machine(|machine| machine.settings.get(pspec)),
        }
    }
}

impl GstObjectImpl for CodiCount {}

impl ElementImpl for CodiCount {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            gst::subclass::ElementMetadata::new(
                "Object counter",
                "Filter/Analyzer/Video",
                "Counts the objects that look like a few examples",
                crate::AUTHOR,
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<Vec<gst::PadTemplate>> =
            LazyLock::new(|| video::pad_templates(&video::raw_caps(), &video::raw_caps()));
        &TEMPLATES
    }

    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        match transition {
            gst::StateChange::PausedToPlaying => self.driver.send(Event::Play),
            gst::StateChange::PlayingToPaused => self.driver.send_and_wait(Event::Pause),
            // Release a blocked frame first: deactivating the pads waits for the streaming thread.
            gst::StateChange::PausedToReady => self.driver.send(Event::Stop),
            _ => {}
        }
        self.parent_change_state(transition)
    }
}

impl BaseTransformImpl for CodiCount {
    const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        self.driver.start(&self.obj()).map_err(|error| {
            self.driver.stop();
            gst::error_msg!(gst::LibraryError::Settings, ("{error}"))
        })
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        self.driver.stop();
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        let info = video::info_within_limits(self.obj().upcast_ref(), caps)?;
        *lock(&self.info) = Some(info.clone());
        self.driver.send(Event::Caps(info));
        Ok(())
    }

    fn propose_allocation(
        &self,
        decided: Option<&gst::query::Allocation>,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        self.parent_propose_allocation(decided, query).inspect(|()| video::refuse_crop_meta(query))
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        match event.type_() {
            // Do not wait here: flush-start is what unblocks the posting thread.
            gst::EventType::FlushStart => self.driver.send(Event::FlushStart),
            // Do not post earlier results after a flush.
            gst::EventType::FlushStop | gst::EventType::StreamStart => {
                self.driver.send_and_wait(Event::NewStream);
            }
            gst::EventType::Eos => self.driver.drain(&self.obj()),
            _ => {}
        }
        self.parent_sink_event(event)
    }

    fn src_event(&self, event: gst::Event) -> bool {
        // In blocking mode, QoS would make a decoder drop frames that are due.
        if event.type_() == gst::EventType::Qos
            && self.driver.with_machine(|machine| machine.is_live() != Some(true))
        {
            gst::trace!(CAT, imp = self, "Dropping a QoS event");
            return true;
        }
        self.parent_src_event(event)
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        if self.driver.with_machine(|machine| machine.needs_upstream()) {
            self.query_upstream();
        }
        let segment = self.obj().segment().downcast::<gst::ClockTime>().ok();
        let running_time =
            segment.and_then(|segment| segment.to_running_time(buffer.pts())).or(buffer.pts());
        let result = self.driver.process_frame(&self.obj(), buffer, running_time)?;

        if result.region_meta {
            regions::attach_region_metas(&result.regions, result.frame_size, buffer);
        }
        let analytics = regions::attach_analytics(&result.regions, result.frame_size, buffer);
        analytics.and_then(|()| result.count.attach(buffer)).map_err(|error| {
            gst::element_imp_error!(self, gst::StreamError::Failed, ("{error}"));
            gst::FlowError::Error
        })?;
        if let Some(info) = &*lock(&self.info) {
            Fingerprint::attach(buffer, info);
        }
        Ok(gst::FlowSuccess::Ok)
    }
}
