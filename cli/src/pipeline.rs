//! GStreamer, with the plugin's elements linked in.

use std::{
    ops::Deref,
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use gst::{glib, prelude::*};

use crate::source;

pub const POLL: gst::ClockTime = gst::ClockTime::from_mseconds(100);

/// `decodebin` can lose an error that comes while it is being put together.
const MAX_START_TIME: Duration = Duration::from_secs(30);

pub fn init() -> Result<()> {
    static READY: LazyLock<Result<()>> = LazyLock::new(|| {
        gst::init()?;
        // Without its scanner, GStreamer loads an installed plugin into this process.
        if !gst::Registry::get().find_plugin("codi").is_some_and(|plugin| plugin.is_loaded()) {
            gstcodi::plugin_register_static()?;
        }
        Ok(())
    });
    READY.as_ref().map(|_| ()).map_err(|error| anyhow!("cannot start GStreamer: {error}"))
}

/// A pipeline that is shut down when it is dropped.
pub struct Pipeline {
    pipeline: gst::Pipeline,
    pub bus: gst::Bus,
    /// When it was made, if it decodes a file. Other sources may take any time.
    opened_file: Option<Instant>,
}

impl Pipeline {
    /// Users' text never goes into `description`: it is set as properties afterwards.
    pub fn new(description: &str) -> Result<Self> {
        init()?;
        let element = gst::parse::launch_full(description, None, gst::ParseFlags::FATAL_ERRORS)
            .context("a GStreamer plugin is missing; `codi doctor` says how to get it")?;
        let pipeline: gst::Pipeline = element.downcast().ok().context("not a pipeline")?;
        Ok(Self {
            bus: pipeline.bus().context("the pipeline has no bus")?,
            pipeline,
            opened_file: None,
        })
    }

    /// Gives its messages to `bus` from now on.
    pub fn report_to(&mut self, bus: gst::Bus) {
        self.pipeline.set_bus(Some(&bus));
        self.bus = bus;
    }

    /// Decodes the video at `uri`, turns it upright and hands it to `rest`. Inputs go through
    /// [`crate::source::Source`], which also sets up the source.
    pub fn decoding(uri: &str, rest: &str) -> Result<Self> {
        let mut pipeline = Self::new(&format!(
            "uridecodebin name=source caps=video/x-raw(ANY) expose-all-streams=false ! videoconvert name=decoded \
             ! videoflip name=flip video-direction=180 ! videoconvert ! {rest}"
        ))?;
        pipeline.element::<gst::Element>("source")?.set_property("uri", uri);
        // It passes upright frames through, with no copy, only once its direction has changed.
        pipeline.element::<gst::Element>("flip")?.set_property_from_str("video-direction", "auto");
        let is_file = glib::filename_from_uri(uri).is_ok_and(|(path, _)| path.is_file());
        pipeline.opened_file = is_file.then(Instant::now);
        Ok(pipeline)
    }

    pub fn element<T: IsA<gst::Element>>(&self, name: &str) -> Result<T> {
        let element = self.by_name(name).and_then(|element| element.dynamic_cast().ok());
        element.with_context(|| format!("the pipeline has no {name}"))
    }

    pub fn play(&self) -> Result<()> {
        self.play_element(self.pipeline.upcast_ref())
    }

    /// For the pipeline itself or one of its elements. The error is the cause from the bus.
    pub fn play_element(&self, element: &gst::Element) -> Result<()> {
        if let Err(failure) = element.set_state(gst::State::Playing) {
            self.check()?;
            return Err(failure.into());
        }
        Ok(())
    }

    /// Fails if a file has given neither video nor an error for too long.
    pub fn check_started(&self) -> Result<()> {
        if self.opened_file.is_some_and(|time| time.elapsed() > MAX_START_TIME) {
            let pad = self.element::<gst::Element>("decoded")?.static_pad("sink");
            let has_video = pad.is_some_and(|pad| pad.has_current_caps());
            ensure!(
                has_video,
                "it is damaged: GStreamer found no video in it in {MAX_START_TIME:?}"
            );
        }
        Ok(())
    }

    /// Fails with the first error on the bus, and drops the messages before it.
    fn check(&self) -> Result<()> {
        self.bus
            .iter_filtered(&[gst::MessageType::Error])
            .next()
            .map_or(Ok(()), |message| Err(error_in(&message)))
    }

    /// The next frame at `sink`, or `None` at the end.
    pub fn pull(&self, sink: &gst_app::AppSink) -> Result<Option<gst::Sample>> {
        loop {
            let sample = sink.try_pull_sample(POLL);
            if sample.is_some() {
                return Ok(sample);
            }
            self.check()?;
            self.check_started()?;
            // An appsink that has not started yet also says that it is at the end.
            if sink.is_eos() && sink.current_state() >= gst::State::Paused {
                return Ok(None);
            }
        }
    }
}

/// Rewords an error message for a user who did not write the pipeline.
pub fn error_in(message: &gst::Message) -> anyhow::Error {
    let gst::MessageView::Error(message) = message.view() else {
        return anyhow!("the pipeline failed");
    };
    let error = message.error();
    if let Some(cause) = source::explain(message) {
        anyhow!(cause)
    } else if error.matches(gst::StreamError::TypeNotFound) {
        anyhow!("it is not a picture or a video ({error})")
    } else if error.matches(gst::CoreError::MissingPlugin)
        || error.matches(gst::StreamError::CodecNotFound)
    {
        anyhow!("it has no video that the installed GStreamer plugins can read; see `codi doctor`")
    } else if error.matches(gst::StreamError::Demux) {
        anyhow!("it is damaged, or its recording was not finished ({error})")
    } else if error.matches(gst::ResourceError::OpenReadWrite) {
        anyhow!("cannot connect to it")
    } else {
        anyhow!("{error}")
    }
}

impl Deref for Pipeline {
    type Target = gst::Pipeline;

    fn deref(&self) -> &gst::Pipeline {
        &self.pipeline
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // Nothing is left to do about a failure here.
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}
