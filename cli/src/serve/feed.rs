//! One connection to a camera.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use gst::{BufferFlags, ClockTime, MessageView, SeekFlags, prelude::*};
use gst_app::{AppSink, AppSinkCallbacks};
use gst_video::VideoMeta;

use super::{
    bus::{self, Messages},
    counting::Counting,
};
use crate::{
    lock,
    pipeline::{Pipeline, error_in},
    source::Source,
};

/// A pipeline apart from the counter's, so that its errors, flushes and EOS never reach that.
pub struct Feed {
    pipeline: Pipeline,
    messages: Messages,
    output: Arc<Mutex<Output>>,
}

#[derive(Clone, Copy)]
pub struct Plan {
    /// Whether to take one frame only, to leave the descriptors to other cameras.
    pub is_visit: bool,
    /// The timestamp of a frame that comes alone. Its own would not say when it was taken.
    pub timestamp: ClockTime,
}

pub enum Event {
    /// The first frame that is not corrupted has gone to the counter.
    FirstFrame,
    Ended,
    Failed(anyhow::Error),
}

struct Output {
    /// `None` once disconnected.
    counting: Option<Arc<Counting>>,
    /// When the last frame came, or else when the feed was opened.
    last_activity: Instant,
    has_frame: bool,
}

impl Feed {
    pub fn open(source: &Source, counting: Arc<Counting>, plan: Plan) -> Result<Self> {
        let (mut pipeline, (bus, mut messages)) =
            (source.decoding("appsink name=sink enable-last-sample=false")?, bus::new());
        pipeline.report_to(bus);
        pipeline.connect_deep_element_added(|_, _, element| limit_threads(element));
        let sink: AppSink = pipeline.element("sink")?;
        sink.set_caps(counting.caps().as_ref());
        // Without the clock, a file or a playlist would come as fast as it is read.
        sink.set_sync(!source.is_rtsp());
        sink.static_pad("sink").inspect(accept_any_stride);

        let (counting, last_activity) = (Some(counting), Instant::now());
        let output = Arc::new(Mutex::new(Output { counting, last_activity, has_frame: false }));
        let (shared, source) = (output.clone(), source.clone());
        let forward = move |sink: &AppSink| {
            let sample = sink.pull_sample().map_err(|_| gst::FlowError::Flushing)?;
            let timestamp = (plan.is_visit || source.is_still()).then_some(plan.timestamp);
            if lock(&shared).take(sample, timestamp) {
                let first_frame = gst::Structure::new_empty("first-frame");
                let _ = sink.post_message(gst::message::Application::new(first_frame));
            }
            Ok(gst::FlowSuccess::Ok)
        };
        sink.set_callbacks(AppSinkCallbacks::builder().new_sample(forward).build());
        pipeline.play().map_err(|failure| messages.cause_of(failure))?;
        Ok(Self { pipeline, messages, output })
    }

    pub async fn next_event(&mut self) -> Event {
        while let Some(message) = self.messages.next().await {
            match message.view() {
                MessageView::Application(_) => return Event::FirstFrame,
                MessageView::Eos(_) => break,
                MessageView::Error(_) => return Event::Failed(error_in(&message)),
                _ => {}
            }
        }
        Event::Ended
    }

    pub fn has_frame(&self) -> bool {
        lock(&self.output).has_frame
    }

    pub fn check_frames_come(&self, timeout: Duration) -> Result<()> {
        let silence = lock(&self.output).last_activity.elapsed();
        ensure!(silence < timeout, "no frame has come for {} s", timeout.as_secs());
        Ok(())
    }

    /// Returns whether it could.
    pub fn rewind(&self) -> bool {
        self.pipeline.seek_simple(SeekFlags::FLUSH, ClockTime::ZERO).is_ok()
    }

    /// No frame reaches the counter after this returns.
    pub fn disconnect(&self) {
        lock(&self.output).counting = None;
    }
}

impl Output {
    /// A frame with a `timestamp` comes alone. Returns whether this is the first good frame.
    fn take(&mut self, sample: gst::Sample, timestamp: Option<ClockTime>) -> bool {
        let (Some(caps), Some(mut buffer)) = (sample.caps_owned(), sample.buffer_owned()) else {
            return false;
        };
        self.last_activity = Instant::now();
        let is_first = !self.has_frame && !buffer.flags().contains(BufferFlags::CORRUPTED);
        self.has_frame |= is_first;
        if timestamp.is_some() {
            if !is_first {
                return false;
            }
            // The counter keeps its last frame, which would keep the decoder's pool open.
            let Ok(copy) = buffer.copy_deep() else { return false };
            buffer = copy;
            buffer.make_mut().set_pts(timestamp);
        }
        self.counting.iter().for_each(|counting| counting.push(&caps, buffer.clone()));
        is_first
    }
}

/// With this a decoder can hand over its own frames, where it would copy each into a second pool.
/// No pool is offered: libav 1.22 would then negotiate again on every frame of 1080p.
fn accept_any_stride(pad: &gst::Pad) {
    pad.add_probe(gst::PadProbeType::QUERY_DOWNSTREAM | gst::PadProbeType::PUSH, |_, info| {
        let Some(gst::QueryViewMut::Allocation(query)) = info.query_mut().map(|it| it.view_mut())
        else {
            return gst::PadProbeReturn::Ok;
        };
        query.add_allocation_meta::<VideoMeta>(None);
        gst::PadProbeReturn::Handled
    });
}

/// By default each of libav's decoders starts a thread for each core.
fn limit_threads(element: &gst::Element) {
    const MAX_DECODER_THREADS: i32 = 2;
    if element.factory().is_some_and(|factory| factory.name().starts_with("avdec_"))
        && element.has_property("max-threads")
    {
        element.set_property("max-threads", MAX_DECODER_THREADS);
    }
}

/// `error` without `uri`, or any URI that GStreamer has derived from it.
pub fn without_uris(error: &anyhow::Error, uri: &str) -> anyhow::Error {
    let text = format!("{error:#}").replace(uri, "its uri");
    let is_uri = |word: &str| word.contains("://") && !word.ends_with("://");
    let words = text.split(' ').map(|word| if is_uri(word) { "its uri" } else { word });
    anyhow!(words.collect::<Vec<_>>().join(" "))
}
