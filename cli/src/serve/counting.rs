//! A camera's `codicount ! codipublish`. It outlives each connection to the camera, and so keeps
//! the pinned exemplars and the track ids.

use std::time::Duration;

use anyhow::{Context, Result};
use gst::{ClockTime, Pad, State, event, prelude::*};
use gstcodi::meta::Count;

use super::{list::Entry, settings::Settings};
use crate::pipeline::Pipeline;

const SINK: &str = "fakesink name=sink sync=false async=false";

pub struct Counting {
    pub pipeline: Pipeline,
    /// It starts and stops apart from the pipeline, so that publishing outlasts its failures.
    counter: gst::Element,
    pub inlet: Inlet,
}

impl Counting {
    /// The publisher runs from now on, and the counter from [`Self::start_counter`].
    pub fn new(entry: &Entry, publish: &Settings) -> Result<Self> {
        let publisher = if publish.is_empty() { "" } else { "codipublish name=publisher ! " };
        let pipeline =
            Pipeline::new(&format!("codicount name=counter mode=live ! {publisher}{SINK}"))?;
        let counter: gst::Element = pipeline.element("counter")?;
        counter.set_locked_state(true);
        entry.settings.apply(&counter);
        counter.set_property("source-id", &entry.name);
        pipeline.by_name("publisher").inspect(|publisher| publish.apply(publisher));
        pipeline.play()?;
        Ok(Self { inlet: Inlet::linked_to(&counter)?, pipeline, counter })
    }

    pub fn start_counter(&self) -> Result<()> {
        self.pipeline.play_element(&self.counter).inspect_err(|_| self.stop_counter())?;
        self.inlet.0.set_active(true)?;
        self.inlet.0.push_event(event::StreamStart::new("camera"));
        Ok(())
    }

    pub fn stop_counter(&self) {
        // Going down cannot be refused, and there is nothing else to try.
        let _ = self.counter.set_state(State::Null);
        let _ = self.inlet.0.set_active(false);
    }

    pub fn scene_file(&self) -> Option<String> {
        self.counter.property("scene-file")
    }

    pub fn max_age(&self) -> Duration {
        Duration::from_nanos(self.counter.property("max-age"))
    }

    /// Makes the count unknown at once. No frame may be on its way to the inlet.
    pub fn source_lost(&self) {
        self.counter.emit_by_name::<()>("source-lost", &[]);
    }

    /// For a result that the counter cannot give, because it has not started.
    pub fn publish(&self, count: &Count) {
        let publisher = self.pipeline.by_name("publisher");
        if let Some(pad) = publisher.and_then(|publisher| publisher.static_pad("sink")) {
            pad.send_event(count.to_event());
        }
    }

    /// Unlike a drop, this leaves the publisher's last warnings on the bus.
    pub fn close(&self) {
        self.stop_counter();
        let _ = self.pipeline.set_state(State::Ready);
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        self.stop_counter();
    }
}

/// A playing `codipublish` with no input, if there is anywhere to publish to.
pub fn idle_publisher(settings: &Settings) -> Result<Option<Pipeline>> {
    if settings.is_empty() {
        return Ok(None);
    }
    let pipeline = Pipeline::new(&format!("codipublish name=publisher ! {SINK}"))?;
    settings.apply(&pipeline.element("publisher")?);
    pipeline.play().map(|()| Some(pipeline))
}

/// Joins the frames of successive connections into one live stream. A live `codicount` never
/// blocks, so they are pushed on the decoder's thread, with no queue.
#[derive(Clone)]
pub struct Inlet(Pad);

impl Inlet {
    fn linked_to(counter: &gst::Element) -> Result<Self> {
        let pad = Pad::builder(gst::PadDirection::Src)
            .query_function(|pad, parent, query| match query.view_mut() {
                gst::QueryViewMut::Latency(latency) => {
                    latency.set(true, ClockTime::ZERO, ClockTime::NONE);
                    true
                }
                _ => Pad::query_default(pad, parent, query),
            })
            .build();
        pad.link(&counter.static_pad("sink").context("codicount has no sink pad")?)?;
        Ok(Self(pad))
    }

    /// What the counter accepts.
    pub fn caps(&self) -> Option<gst::Caps> {
        Some(self.0.peer()?.pad_template_caps())
    }

    /// The counter reports any failure on its own bus.
    pub fn push(&self, sample: &gst::Sample) {
        let (Some(caps), Some(buffer)) = (sample.caps_owned(), sample.buffer_owned()) else {
            return;
        };
        let earlier = self.0.current_caps();
        if earlier.as_ref() != Some(&caps) {
            self.0.push_event(event::Caps::new(&caps));
        }
        if earlier.is_none() {
            self.0.push_event(event::Segment::new(&gst::FormattedSegment::<ClockTime>::new()));
        }
        let _ = self.0.push(buffer);
    }
}
