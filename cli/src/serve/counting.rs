//! A camera's `codicount`. It outlives each connection to the camera, and so keeps the pinned
//! exemplars, the tracks and the totals.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};
use gst::{ClockTime, Pad, State, event, prelude::*};

use super::{list::Entry, status::Status};
use crate::{lock, pipeline::Pipeline};

pub struct Counting {
    _pipeline: Pipeline,
    pub counter: gst::Element,
    /// Joins the frames of successive connections into one live stream. A live `codicount` never
    /// blocks, so they are pushed on the decoder's thread, with no queue.
    inlet: Pad,
    phase: Mutex<Phase>,
    status: Arc<Status>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// It waits for [`Counting::start`].
    Stopped,
    /// Its settings are good. It takes no thread until a frame comes.
    Idle {
        has_result: bool,
    },
    Counting,
    Closed,
}

impl Counting {
    pub fn new(entry: &Entry, bus: gst::Bus, status: Arc<Status>) -> Result<Self> {
        let mut pipeline = Pipeline::new(
            "codicount name=counter mode=live ! fakesink sync=false async=false enable-last-sample=false",
        )?;
        pipeline.report_to(bus);
        let counter: gst::Element = pipeline.element("counter")?;
        // It starts and stops apart from the pipeline, whose bus would drop its last results.
        counter.set_locked_state(true);
        entry.settings.apply(&counter);
        counter.set_property("source-id", &entry.name);
        pipeline.play()?;
        let inlet = Pad::builder(gst::PadDirection::Src).query_function(answer_as_live).build();
        inlet.link(&counter.static_pad("sink").context("codicount has no sink pad")?)?;
        Ok(Self { _pipeline: pipeline, counter, inlet, phase: Phase::Stopped.into(), status })
    }

    /// Checks its settings and its scene, if it is stopped. The cause of a failure is on the bus.
    pub fn start(&self) -> Result<()> {
        let mut phase = lock(&self.phase);
        if *phase == Phase::Stopped {
            let checked = self.counter.set_state(State::Paused);
            self.shut_down();
            checked?;
            *phase = Phase::Idle { has_result: false };
        }
        Ok(())
    }

    pub fn stop(&self) {
        self.halt(Phase::Stopped);
    }

    /// For good. Its last result says that the count is unknown.
    pub fn close(&self) {
        self.halt(Phase::Closed);
    }

    /// Makes the count unknown at once. No frame may be on its way.
    pub fn source_lost(&self) {
        let mut phase = lock(&self.phase);
        match *phase {
            Phase::Counting => self.counter.emit_by_name::<()>("source-lost", &[]),
            // Only the counter can give a result that lists the scene's zones and lines.
            Phase::Idle { has_result: false } => {
                let is_good = self.play().is_ok();
                self.shut_down();
                *phase = if is_good { Phase::Idle { has_result: true } } else { Phase::Stopped };
            }
            _ => {}
        }
    }

    /// The counter reports any failure on its bus.
    pub fn push(&self, caps: &gst::Caps, buffer: gst::Buffer) {
        let mut phase = lock(&self.phase);
        *phase = match *phase {
            Phase::Stopped | Phase::Closed => return,
            Phase::Idle { .. } if self.play().is_err() => Phase::Stopped,
            _ => Phase::Counting,
        };
        let earlier = self.inlet.current_caps();
        if earlier.as_ref() != Some(caps) {
            self.inlet.push_event(event::Caps::new(caps));
        }
        if earlier.is_none() {
            self.inlet.push_event(event::Segment::new(&gst::FormattedSegment::<ClockTime>::new()));
        }
        let _ = self.inlet.push(buffer);
    }

    /// What the counter accepts.
    pub fn caps(&self) -> Option<gst::Caps> {
        Some(self.inlet.peer()?.pad_template_caps())
    }

    pub fn scene_file(&self) -> Option<String> {
        self.counter.property("scene-file")
    }

    /// `None` if it is automatic.
    pub fn max_age(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.counter.property("max-age"))).filter(|age| !age.is_zero())
    }

    fn play(&self) -> Result<()> {
        let played = self.counter.set_state(State::Playing);
        played.inspect_err(|_| self.shut_down())?;
        self.inlet.set_active(true)?;
        self.inlet.push_event(event::StreamStart::new("camera"));
        self.status.attach(&self.counter);
        Ok(())
    }

    fn shut_down(&self) {
        // Going down cannot be refused, and there is nothing else to try.
        let _ = self.counter.set_state(State::Null);
        let _ = self.inlet.set_active(false);
    }

    fn halt(&self, next: Phase) {
        let mut phase = lock(&self.phase);
        self.shut_down();
        if *phase != Phase::Closed {
            *phase = next;
        }
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        self.close();
    }
}

fn answer_as_live(pad: &Pad, parent: Option<&gst::Object>, query: &mut gst::QueryRef) -> bool {
    match query.view_mut() {
        gst::QueryViewMut::Latency(latency) => {
            latency.set(true, ClockTime::ZERO, ClockTime::NONE);
            true
        }
        _ => Pad::query_default(pad, parent, query),
    }
}
