use std::{
    error::Error,
    sync::{LazyLock, Mutex},
    time::{Duration, Instant},
};

use codi::Report;
use gst::{glib, prelude::*, subclass::prelude::*};
use gst_base::{
    prelude::*,
    subclass::{BaseTransformMode, prelude::*},
};

use super::{
    engine::Engine,
    pace::Moment,
    rgb::ToRgb,
    settings::{ExemplarMode, Settings},
};
use crate::{lock, meta::Count, video};

static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new("codicount", gst::DebugColorFlags::empty(), Some("Object counter"))
});

/// The streaming thread's own. It is locked during a count, so properties never read it.
struct State {
    engine: Engine,
    to_rgb: Option<ToRgb>,
    /// The name for results when `source-id` is not set.
    upstream_name: String,
    frames: u64,
    last: Option<(Moment, Count)>,
}

#[derive(Default)]
struct Stats {
    device: Option<codi::Device>,
    count: Option<u32>,
    frames: u64,
    counted: u64,
    count_time: Duration,
}

#[derive(Default)]
pub struct CodiCount {
    settings: Mutex<Settings>,
    state: Mutex<Option<State>>,
    stats: Mutex<Stats>,
}

impl CodiCount {
    /// The frame's result, new or held, and the error of a change that had to be refused.
    fn process(
        &self,
        buffer: &gst::BufferRef,
        settings: &Settings,
    ) -> Result<(Count, Option<codi::Error>), Box<dyn Error>> {
        let mut state = lock(&self.state);
        let state = state.as_mut().ok_or("a frame came before the element was started")?;
        let now = Moment { frame: state.frames, pts: buffer.pts(), arrival: Instant::now() };
        state.frames += 1;
        lock(&self.stats).frames = state.frames;
        if let Some((counted, count)) = &state.last
            && !now.is_due_after(*counted, settings.interval, settings.period)
        {
            return Ok((Count { held: true, ..count.clone() }, None));
        }

        let to_rgb = state.to_rgb.as_ref().ok_or("a frame came before its caps")?;
        let picture = to_rgb.picture(buffer)?;
        let (tally, refusal) = state.engine.count(&settings.task, &picture)?;
        let source = settings.source_id.as_ref().unwrap_or(&state.upstream_name);
        let mut report = Report::new(source, picture.width(), picture.height(), tally);
        (report.frame, report.pts) = (now.frame, now.pts.map(gst::ClockTime::nseconds));

        let mut stats = lock(&self.stats);
        (stats.count, stats.count_time) = (Some(report.count), now.arrival.elapsed());
        stats.counted += 1;
        gst::debug!(
            CAT,
            imp = self,
            "Counted {} in frame {} in {:?}",
            report.count,
            now.frame,
            stats.count_time
        );
        let count = Count::new(report, to_rgb.input.par());
        state.last = Some((now, count.clone()));
        Ok((count, refusal))
    }

    fn upstream_name(&self) -> String {
        let mut query = gst::query::Uri::new();
        let uri = self.obj().sink_pad().peer_query(&mut query).then(|| query.uri()).flatten();
        uri.map_or_else(|| self.obj().name().into(), |uri| crate::name_for_uri(&uri))
    }

    fn warn_if_pinning_on_live_video(&self, settings: &Settings) {
        let mut query = gst::query::Latency::new();
        if settings.task.exemplar_image.is_none()
            && settings.task.exemplars.parse().is_ok_and(|boxes: codi::Boxes| !boxes.is_empty())
            && settings.task.exemplar_mode == ExemplarMode::Pinned
            && self.obj().sink_pad().peer_query(&mut query)
            && query.result().0
        {
            gst::element_imp_warning!(
                self,
                gst::LibraryError::Settings,
                ("The exemplars come from the first frame of a live source, so after a restart \
                  their boxes may hold something else. Save a frame with `codi snapshot`, and set \
                  exemplar-image")
            );
        }
    }

    fn stats(&self) -> gst::Structure {
        let stats = lock(&self.stats);
        gst::Structure::builder("application/x-codicount-stats")
            .field("device", stats.device.map(|device| device.to_string()))
            .field("frames", stats.frames)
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
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(Settings::properties);
        &PROPERTIES
    }

    fn set_property(&self, _id: usize, value: &glib::Value, pspec: &glib::ParamSpec) {
        if lock(&self.settings).set(pspec.name(), value).is_none() {
            gst::error!(CAT, imp = self, "Cannot set {} to {value:?}", pspec.name());
        }
    }

    fn property(&self, _id: usize, pspec: &glib::ParamSpec) -> glib::Value {
        match pspec.name() {
            "count" => lock(&self.stats).count.map_or(-1, |count| count as i32).to_value(),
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
        video::raw_pad_templates()
    }
}

impl BaseTransformImpl for CodiCount {
    const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let settings = lock(&self.settings).clone();
        let engine = Engine::start(&settings)
            .map_err(|error| gst::error_msg!(gst::LibraryError::Settings, ("{error}")))?;
        gst::info!(CAT, imp = self, "Counting on {}", engine.device());
        *lock(&self.stats) = Stats { device: Some(engine.device()), ..Stats::default() };
        *lock(&self.state) = Some(State {
            engine,
            to_rgb: None,
            upstream_name: String::new(),
            frames: 0,
            last: None,
        });
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *lock(&self.state) = None;
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        let to_rgb = ToRgb::new(gst_video::VideoInfo::from_caps(caps)?)?;
        let upstream_name = self.upstream_name();
        if let Some(state) = lock(&self.state).as_mut() {
            (state.to_rgb, state.upstream_name) = (Some(to_rgb), upstream_name);
        }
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
        // What follows may show something else, so no result is held over.
        if matches!(event.type_(), gst::EventType::FlushStop | gst::EventType::StreamStart)
            && let Some(state) = lock(&self.state).as_mut()
        {
            state.last = None;
        }
        self.parent_sink_event(event)
    }

    fn src_event(&self, event: gst::Event) -> bool {
        // Told that frames are late, a decoder would skip some that are due.
        event.type_() == gst::EventType::Qos || self.parent_src_event(event)
    }

    fn transform_ip(
        &self,
        buffer: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let settings = lock(&self.settings).clone();
        let fail = |error: &dyn Error| {
            gst::element_imp_error!(self, gst::StreamError::Failed, ("{error}"));
            gst::FlowError::Error
        };
        let (count, refusal) = self.process(buffer, &settings).map_err(|error| fail(&*error))?;
        count.attach(buffer).map_err(|error| fail(&error))?;
        if let Some(error) = refusal {
            gst::element_imp_warning!(
                self,
                gst::LibraryError::Settings,
                ("Keeping the earlier settings: {error}")
            );
        }
        if !count.held {
            if count.report.frame == 0 {
                self.warn_if_pinning_on_live_video(&settings);
            }
            self.obj().notify("count");
            if settings.post_messages {
                self.post_message(count.to_message(self.obj().upcast_ref()));
            }
        }
        Ok(gst::FlowSuccess::Ok)
    }
}
