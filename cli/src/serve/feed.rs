//! One connection to a camera.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use gst::{ClockTime, MessageView, SeekFlags, prelude::*};
use gst_app::{AppSink, AppSinkCallbacks};

use super::counting::Inlet;
use crate::{
    input::Input,
    lock,
    pipeline::{Pipeline, error_in},
};

/// A pipeline apart from the counter's, so that its errors, flushes and EOS never reach that.
pub struct Feed {
    pipeline: Pipeline,
    is_file: bool,
    output: Arc<Mutex<Output>>,
}

struct Output {
    /// `None` once disconnected.
    inlet: Option<Inlet>,
    /// When the last frame came, or else when the feed was opened.
    last_activity: Instant,
}

impl Feed {
    pub fn open(uri: &str, inlet: Inlet) -> Result<Self> {
        let input = Input::new(uri.as_ref());
        let pipeline = Pipeline::decoding(&input.uri()?, "appsink name=sink")?;
        let sink: AppSink = pipeline.element("sink")?;
        sink.set_caps(inlet.caps().as_ref());
        // Without the clock, a file or a playlist would come as fast as it is read.
        sink.set_sync(!uri.to_lowercase().starts_with("rtsp"));
        let output = Output { inlet: Some(inlet), last_activity: Instant::now() };
        let output = Arc::new(Mutex::new(output));
        let shared = output.clone();
        let forward = move |sink: &AppSink| {
            let sample = sink.pull_sample().map_err(|_| gst::FlowError::Flushing)?;
            let mut output = lock(&shared);
            output.last_activity = Instant::now();
            output.inlet.iter().for_each(|inlet| inlet.push(&sample));
            Ok(gst::FlowSuccess::Ok)
        };
        sink.set_callbacks(AppSinkCallbacks::builder().new_sample(forward).build());
        if uri.to_lowercase().starts_with("rtsp://") {
            pipeline.element::<gst::Element>("source")?.connect("source-setup", false, use_tcp);
        }
        pipeline.play()?;
        Ok(Self { pipeline, is_file: input.path().is_some(), output })
    }

    /// Fails once the stream has broken, ended, or given no frame for `timeout`. A file is rewound
    /// instead of ending.
    pub fn check(&self, timeout: Duration) -> Result<()> {
        for message in self.pipeline.bus.iter() {
            match message.view() {
                MessageView::Error(_) => return Err(error_in(&message)),
                MessageView::Eos(_) => {
                    let rewind = || self.pipeline.seek_simple(SeekFlags::FLUSH, ClockTime::ZERO);
                    ensure!(self.is_file && rewind().is_ok(), "the stream has ended");
                }
                _ => {}
            }
        }
        let silence = lock(&self.output).last_activity.elapsed();
        ensure!(silence < timeout, "no frame has come for {} s", timeout.as_secs());
        Ok(())
    }

    /// No frame reaches the inlet after this returns.
    pub fn disconnect(&self) {
        lock(&self.output).inlet = None;
    }
}

/// TCP passes firewalls, loses no packets under load, and shows at once when a camera has gone.
fn use_tcp(values: &[gst::glib::Value]) -> Option<gst::glib::Value> {
    let source = values.get(1)?.get::<gst::Element>().ok()?;
    if source.factory()?.name() == "rtspsrc" {
        source.set_property_from_str("protocols", "tcp");
    }
    None
}

/// `error` without `uri`, or any URI that GStreamer has derived from it.
pub fn without_uris(error: &anyhow::Error, uri: &str) -> anyhow::Error {
    let text = format!("{error:#}").replace(uri, "its uri");
    let words = text.split(' ').map(|word| if word.contains("://") { "its uri" } else { word });
    anyhow!(words.collect::<Vec<_>>().join(" "))
}
