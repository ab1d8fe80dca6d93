use std::{
    error::Error,
    sync::{Arc, LazyLock, Mutex},
    thread,
};

use codi::ExemplarMode;
use gst::{
    glib::{self, subclass::Signal},
    prelude::*,
    subclass::prelude::*,
};
use gst_base::{
    prelude::*,
    subclass::{BaseTransformMode, prelude::*},
};

use super::{
    CAT, detections, engine::Reading, properties, session::Session, settings::Settings, worker,
};
use crate::{lock, video};

#[derive(Default)]
pub struct CodiCount {
    settings: Arc<Mutex<Settings>>,
    /// It outlasts `stop`, for the read-only properties.
    session: Mutex<Option<Arc<Session>>>,
}

impl CodiCount {
    fn session(&self) -> Option<Arc<Session>> {
        lock(&self.session).clone()
    }

    /// Fails at once on what can be told without the model, which loads while video flows.
    fn start_session(&self) -> Result<(), Box<dyn Error>> {
        let settings = lock(&self.settings).clone();
        let (reading, options) = (Reading::of(&settings.task.subject)?, settings.model_options()?);
        reading.scene.check(&options, &settings.task.options)?;

        let session =
            Arc::new(Session::new(&self.obj(), self.settings.clone(), reading.scene.clone()));
        *lock(&self.session) = Some(session.clone());
        let (working, watching) = (session.clone(), session.clone());
        let named = |name: &str| thread::Builder::new().name(name.into());
        named("codi-count")
            .spawn(move || worker::run(&working, &options, reading, settings.task))
            .and_then(|_| named("codi-announce").spawn(move || watching.watch()))
            .inspect_err(|_| session.stop())?;
        Ok(())
    }

    /// Upstream can be asked only once it gives frames.
    fn meet_source(&self, session: &Session, settings: &Settings) {
        let (mut latency, mut uri) = (gst::query::Latency::new(), gst::query::Uri::new());
        let is_live = self.obj().sink_pad().peer_query(&mut latency) && latency.result().0;
        let uri = self.obj().sink_pad().peer_query(&mut uri).then(|| uri.uri()).flatten();
        let pins_first_frame = session.change(|state| {
            state.live.get_or_insert(is_live);
            state.upstream_name =
                uri.map_or_else(|| self.obj().name().into(), |uri| crate::name_for_uri(&uri));
            state.stream.frames == 0 && state.board.scene.pins_first_picture()
        });
        if is_live
            && pins_first_frame
            && settings.task.options.exemplar_mode == ExemplarMode::Pinned
        {
            gst::element_imp_warning!(
                self,
                gst::LibraryError::Settings,
                ("The exemplars come from the first frame of a live source, so after a restart \
                  their boxes may hold something else. Make a scene file with `codi pick`, or set \
                  exemplar-image")
            );
        }
    }

    fn count(&self) -> Option<u32> {
        self.session()?.state().board.shown.as_ref()?.count.report.count
    }

    fn stats(&self) -> gst::Structure {
        let (stats, frames, live) = self.session().map_or_else(Default::default, |session| {
            let state = session.state();
            (state.stats, state.stream.frames, state.live)
        });
        gst::Structure::builder("application/x-codicount-stats")
            .field("device", stats.runs_on.map(|(device, _)| device.to_string()))
            .field("arithmetic", stats.runs_on.map(|(_, numbers)| numbers))
            .field("live", live == Some(true))
            .field("frames", frames)
            .field("counted", stats.counted)
            .field("count-time", stats.count_time.as_nanos() as u64)
            .build()
    }
}

#[glib::object_subclass]
impl ObjectSubclass for CodiCount {
    const NAME: &'static str = "GstCodiCount";
    type Type = super::CodiCount;
    type ParentType = gst_base::BaseTransform;
}

impl ObjectImpl for CodiCount {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(properties::all);
        &PROPERTIES
    }

    fn signals() -> &'static [Signal] {
        static SIGNALS: LazyLock<[Signal; 1]> = LazyLock::new(|| {
            let choose_again = |values: &[glib::Value]| {
                let element = values.first()?.get::<super::CodiCount>().ok()?;
                lock(&element.imp().settings).task.choices += 1;
                None
            };
            [Signal::builder("choose-again").action().class_handler(choose_again).build()]
        });
        &*SIGNALS
    }

    fn set_property(&self, _id: usize, value: &glib::Value, pspec: &glib::ParamSpec) {
        if lock(&self.settings).set(pspec.name(), value).is_none() {
            gst::error!(CAT, imp = self, "Cannot set {} to {value:?}", pspec.name());
        }
    }

    fn property(&self, _id: usize, pspec: &glib::ParamSpec) -> glib::Value {
        match pspec.name() {
            "count" => self.count().map_or(-1, |count| count as i32).to_value(),
            "stats" => self.stats().to_value(),
            name => lock(&self.settings).get(name).unwrap_or_else(|| pspec.default_value().clone()),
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
        match (self.session(), transition) {
            (Some(session), gst::StateChange::PausedToPlaying) => session.play(),
            (Some(session), gst::StateChange::PlayingToPaused) => session.pause(),
            // Before the pads wait for a frame that waits for its count.
            (Some(session), gst::StateChange::PausedToReady) => session.stop(),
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
        self.start_session()
            .map_err(|error| gst::error_msg!(gst::LibraryError::Settings, ("{error}")))
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        self.session().inspect(|session| session.stop());
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        let info = video::info_within_limits(self.obj().upcast_ref(), caps)?;
        self.session().inspect(|session| session.state().stream.info = Some(info));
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
        match (self.session(), event.type_()) {
            (Some(session), gst::EventType::FlushStart) => session.start_afresh(true),
            (Some(session), gst::EventType::FlushStop | gst::EventType::StreamStart) => {
                session.start_afresh(false)
            }
            (Some(session), gst::EventType::Eos) => session.fall_silent(),
            _ => {}
        }
        self.parent_sink_event(event)
    }

    fn src_event(&self, event: gst::Event) -> bool {
        // Told that frames are late, a decoder would skip some that are due.
        let is_blocking =
            || self.session().is_none_or(|session| session.state().live != Some(true));
        (event.type_() == gst::EventType::Qos && is_blocking()) || self.parent_src_event(event)
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let (session, settings) =
            (self.session().ok_or(gst::FlowError::Flushing)?, lock(&self.settings).clone());
        if session.state().upstream_name.is_empty() {
            self.meet_source(&session, &settings);
        }
        let segment = self.obj().segment().downcast::<gst::ClockTime>().ok();
        let time =
            segment.and_then(|segment| segment.to_running_time(buffer.pts())).or(buffer.pts());
        let (shown, info) = session.pass(buffer, time, &settings)?;

        if settings.region_meta {
            detections::attach_regions(&shown.detections, &info, buffer);
        }
        let analytics = detections::attach_analytics(&shown.detections, &info, buffer);
        analytics.and_then(|()| shown.count.attach(buffer)).map_err(|error| {
            gst::element_imp_error!(self, gst::StreamError::Failed, ("{error}"));
            gst::FlowError::Error
        })?;
        if session.state().live == Some(false) {
            session.announce();
        }
        Ok(gst::FlowSuccess::Ok)
    }
}
