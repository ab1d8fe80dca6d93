//! What `mode=live` adds to a frame's way, and how long a flush and a stop take in mid-count.

use std::{
    error::Error,
    thread,
    time::{Duration, Instant},
};

use codi::{Point, Report};
use gst::prelude::*;
use gst_check::Harness;
use gstcodi::meta::Count;

const FRAMES: usize = 250;
const FRAME_TIME: Duration = Duration::from_millis(40);

fn main() -> Result<(), Box<dyn Error>> {
    gst::init()?;
    gstcodi::plugin_register_static()?;
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");
    let counter = format!("codicount mode=live scene-file=\"{examples}/lot.toml\"");
    for (width, height) in [(1280, 720), (3840, 2160)] {
        let mut source = Harness::new_parse(&format!(
            "filesrc location=\"{examples}/lot.jpg\" ! jpegdec ! videoconvert ! videoscale \
             ! capsfilter caps=video/x-raw,format=I420,width={width},height={height}"
        ));
        source.play();
        let (frame, caps) =
            (source.pull()?, source.sinkpad().and_then(|pad| pad.current_caps()).ok_or("no caps")?);
        for elements in [counter.clone(), format!("{counter} ! codioverlay")] {
            let mut harness = Harness::new_parse(&elements);
            harness.set_src_caps(caps.clone());
            let mut times = Vec::new();
            for _ in 0..FRAMES {
                let input = frame.copy_deep()?;
                times.push(timed(|| harness.push_and_pull(input)));
                thread::sleep(FRAME_TIME);
            }
            times.sort();
            let flush = timed(|| {
                harness.push_event(gst::event::FlushStart::new())
                    && harness.push_event(gst::event::FlushStop::new(true))
            });
            harness.push_event(gst::event::Segment::new(
                &gst::FormattedSegment::<gst::ClockTime>::new(),
            ));
            harness.push_and_pull(frame.copy_deep()?)?;
            thread::sleep(FRAME_TIME);
            let stop =
                timed(|| harness.element().map(|element| element.set_state(gst::State::Null)));
            println!(
                "{width}×{height} {}: median {:.2?}, 99th percentile {:.2?}, flush {flush:.2?}, stop {stop:.2?}",
                elements.replace(&counter, "codicount"),
                times[FRAMES / 2],
                times[FRAMES * 99 / 100],
            );
        }
    }
    for points in [100, 1000, 5000] {
        let mut point = Point::new(1.0, 1.0, 1.0);
        (point.id, point.dwell) = (Some(1), Some(1));
        let count = Count::new(Report::new("", 9, 9, vec![point; points]), (1, 1).into());
        let attach = |_| {
            let mut buffer = gst::Buffer::new();
            timed(|| count.attach(buffer.make_mut()))
        };
        let mut times: Vec<_> = (0..FRAMES).map(attach).collect();
        times.sort();
        println!("attaching {points} points: median {:.2?}", times[FRAMES / 2]);
    }
    Ok(())
}

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    let _outcome = work();
    start.elapsed()
}
