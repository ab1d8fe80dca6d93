//! `codi bench`: times `codicount` on frames that were decoded beforehand.

mod figures;
mod stream;

use std::{
    io::{self, Write},
    thread,
    time::Instant,
};

use anyhow::{Context, Result, anyhow, ensure};

use figures::{Figures, Usage};
use stream::Stream;

use crate::{args, input::Input, source::Source};

/// Decoding stops at this size, and the decoded frames are repeated.
const MAX_FRAME_BYTES: usize = 1 << 30;

pub fn run(args: &args::Bench) -> Result<()> {
    let options = args.subject.count_options(&args.inference);
    let mut model = args.inference.model_options();
    model.batch_size = args.batch_size as usize;
    args.subject.scene()?.check(&model, &options)?;
    let input = Input::new(&args.input);
    let frames = decode(&input, 1 + args.counts as usize).context(input.name)?;

    let start = Instant::now();
    let mut streams = Vec::new();
    let mut first_count = None;
    for _ in 0..args.streams {
        let mut stream = Stream::new(args, &frames)?;
        stream.count()?;
        first_count.get_or_insert(start.elapsed());
        streams.push(stream);
    }

    let usage = Usage::from_now();
    let timings = thread::scope(|scope| {
        let threads: Vec<_> = streams
            .iter_mut()
            .map(|stream| scope.spawn(|| (0..args.counts).map(|_| stream.count()).collect()))
            .collect();
        let timings = threads
            .into_iter()
            .map(|thread| thread.join().map_err(|_| anyhow!("a stream crashed"))?);
        timings.collect::<Result<Vec<Vec<_>>>>()
    })?;
    let stats = streams.first().context("there is no stream")?.stats();
    let figures = Figures::new(&stats, first_count.unwrap_or_default(), &timings, &usage)?;
    match args.json {
        true => writeln!(io::stdout(), "{}", serde_json::to_string(&figures)?)?,
        false => write!(io::stdout(), "{figures}")?,
    }
    Ok(())
}

/// In I420, as from a camera.
fn decode(input: &Input, max_frames: usize) -> Result<Vec<gst::Sample>> {
    let ending = "video/x-raw,format=I420 ! appsink name=sink sync=false max-buffers=1";
    let pipeline = Source::new(input)?.decoding(ending)?;
    let (sink, mut frames, mut bytes) = (pipeline.element("sink")?, Vec::new(), 0);
    pipeline.play()?;
    while frames.len() < max_frames
        && bytes < MAX_FRAME_BYTES
        && let Some(sample) = pipeline.pull(&sink)?
    {
        // A copy, since a decoder's buffer pool is limited.
        let (caps, frame) = sample.caps_owned().zip(sample.buffer()).context("a frame is empty")?;
        frames.push(gst::Sample::builder().buffer(&frame.copy_deep()?).caps(&caps).build());
        bytes += frame.size();
    }
    ensure!(!frames.is_empty(), "it has no frame");
    Ok(frames)
}
