//! One connection to a camera.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use gst::{ClockTime, MessageView, SeekFlags, prelude::*};
use gst_app::{AppSink, AppSinkCallbacks, AppSrc};

use crate::{
    input::Input,
    lock,
    pipeline::{Pipeline, error_in},
};

pub struct Feed {
    pipeline: Pipeline,
    is_file: bool,
    opened: Instant,
    last_frame: Arc<Mutex<Option<Instant>>>,
}

impl Feed {
    /// Its frames go to `counter` until it is dropped.
    pub fn open(uri: &str, counter: AppSrc) -> Result<Self> {
        let input = Input::new(uri.as_ref());
        let pipeline = Pipeline::decoding(&input.uri()?, "appsink name=sink")?;
        let (sink, last_frame): (AppSink, _) = (pipeline.element("sink")?, Arc::default());
        // A file or a playlist comes as fast as it is read.
        sink.set_sync(!uri.to_lowercase().starts_with("rtsp"));
        let heard = Arc::clone(&last_frame);
        let pass_on = move |sink: &AppSink| {
            let sample = sink.pull_sample().map_err(|_| gst::FlowError::Flushing)?;
            *lock(&heard) = Some(Instant::now());
            // The counter reports its own failures.
            counter.push_sample(&sample).or(Ok(gst::FlowSuccess::Ok))
        };
        sink.set_callbacks(AppSinkCallbacks::builder().new_sample(pass_on).build());
        if uri.to_lowercase().starts_with("rtsp://") {
            pipeline.element::<gst::Element>("source")?.connect("source-setup", false, use_tcp);
        }
        pipeline.play()?;
        Ok(Self { pipeline, is_file: input.path().is_some(), opened: Instant::now(), last_frame })
    }

    /// Whether a frame has come. Fails once the stream has broken, ended or stood for `patience`.
    /// A file begins again instead of ending.
    pub fn is_flowing(&self, patience: Duration) -> Result<bool> {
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
        let last_frame = *lock(&self.last_frame);
        let silence = last_frame.unwrap_or(self.opened).elapsed();
        ensure!(silence < patience, "no frame has come for {} s", patience.as_secs());
        Ok(last_frame.is_some())
    }
}

/// It passes firewalls, loses no packets under load, and tells at once when a camera has gone.
fn use_tcp(values: &[gst::glib::Value]) -> Option<gst::glib::Value> {
    let source = values.get(1)?.get::<gst::Element>().ok()?;
    if source.factory()?.name() == "rtspsrc" {
        source.set_property_from_str("protocols", "tcp");
    }
    None
}

/// `error` without `uri`, or any other that GStreamer has made of it.
pub fn without_uris(error: &anyhow::Error, uri: &str) -> anyhow::Error {
    let text = format!("{error:#}").replace(uri, "its uri");
    let words = text.split(' ').map(|word| if word.contains("://") { "its uri" } else { word });
    anyhow!(words.collect::<Vec<_>>().join(" "))
}
