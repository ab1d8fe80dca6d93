//! One `codicount`, fed a frame at a time.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gst::{ClockTime, prelude::*};
use gst_app::{AppSink, AppSrc};
use gstcodi::meta::Count;

use crate::{args, pipeline::Pipeline};

pub struct Stream<'a> {
    pipeline: Pipeline,
    counter: gst::Element,
    source: AppSrc,
    sink: AppSink,
    frames: std::iter::Cycle<std::slice::Iter<'a, gst::Sample>>,
    time: ClockTime,
}

pub struct Timing {
    pub count: Option<u32>,
    pub time: Duration,
}

impl<'a> Stream<'a> {
    pub fn new(args: &args::Bench, frames: &'a [gst::Sample]) -> Result<Self> {
        let pipeline = Pipeline::new(
            "appsrc name=source format=time ! codicount name=counter mode=blocking post-messages=false \
             ! appsink name=sink sync=false",
        )?;
        let counter = pipeline.element("counter")?;
        args.subject.apply(&args.inference, &counter);
        counter.set_property("batch-size", args.batch_size);
        pipeline.play()?;
        Ok(Self {
            counter,
            source: pipeline.element("source")?,
            sink: pipeline.element("sink")?,
            pipeline,
            frames: frames.iter().cycle(),
            time: ClockTime::ZERO,
        })
    }

    pub fn count(&mut self) -> Result<Timing> {
        let sample = self.frames.next().context("there is no frame")?;
        let mut frame = sample.buffer().context("a frame is empty")?.copy();
        frame.make_mut().set_pts(self.time);
        self.time = self.time.saturating_add(frame.duration().unwrap_or(ClockTime::SECOND));
        self.source.set_caps(sample.caps_owned().as_ref());

        let start = Instant::now();
        // If it is refused, the cause is on the bus.
        let _ = self.source.push_buffer(frame);
        let counted = self.pipeline.pull(&self.sink)?.context("the counter gave no frame")?;
        let time = start.elapsed();
        let count = counted.buffer().and_then(Count::of_buffer).and_then(|meta| meta.report.count);
        Ok(Timing { count, time })
    }

    pub fn stats(&self) -> gst::Structure {
        self.counter.property("stats")
    }
}
