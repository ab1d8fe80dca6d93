//! A real RTSP server on loopback.

mod common;

use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use common::TIMEOUT;
use gst::{ClockTime, prelude::*};
use gstcodi::meta::Count;

const CARS: u32 = 14;
const RATE: u64 = 25;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The server, which is killed when it is dropped, and its URI.
fn camera() -> (Process, String) {
    let picture = in_project("examples/lot.jpg");
    let source = format!(
        "filesrc location={picture:?} ! jpegdec ! imagefreeze is-live=true ! video/x-raw,framerate={RATE}/1"
    );
    let mut server = Command::new(in_project("scripts/rtsp-server"));
    let mut server = Process(server.args(["0", &source]).stdout(Stdio::piped()).spawn().unwrap());
    let uri = BufReader::new(server.0.stdout.take().unwrap())
        .lines()
        .next()
        .expect("the server failed")
        .unwrap();
    (server, uri)
}

#[test]
fn every_frame_passes_while_few_are_counted_and_no_result_is_old() {
    const MAX_AGE: ClockTime = ClockTime::from_seconds(40);
    common::init();
    let (_server, uri) = camera();
    let pipeline = gst::parse::launch(&format!(
        "rtspsrc location={uri} protocols=tcp latency=200 ! decodebin ! videoconvert \
         ! codicount scene-file={:?} max-age={} ! codioverlay ! fakesink name=sink",
        in_project("examples/lot.toml"),
        MAX_AGE.nseconds(),
    ));
    let pipeline = pipeline.unwrap().downcast::<gst::Pipeline>().unwrap();
    let (sender, frames) = std::sync::mpsc::channel();
    pipeline.by_name("sink").unwrap().static_pad("sink").unwrap().add_probe(
        gst::PadProbeType::BUFFER,
        move |_, probe| {
            let _ = sender.send(
                probe.buffer().and_then(|buffer| Some((buffer.pts()?, Count::of_buffer(buffer)?))),
            );
            gst::PadProbeReturn::Ok
        },
    );
    pipeline.set_state(gst::State::Playing).unwrap();

    let (mut times, mut results) = (Vec::new(), Vec::new());
    while results.len() < 3 {
        let (pts, count) = frames.recv_timeout(TIMEOUT.into()).unwrap().unwrap();
        assert!(!times.is_empty() || count.report.count.is_none(), "the first frame waited");
        times.push(pts);
        assert!(pts - times[0] < TIMEOUT);
        if count.report.count.is_some() {
            assert!(count.age <= Some(MAX_AGE));
            assert_eq!((count.report.steady, count.report.free), (Some(CARS), Some(20 - CARS)));
            results.push(count.serial);
            results.dedup();
        }
    }
    pipeline.set_state(gst::State::Null).unwrap();
    let sent = (times[times.len() - 1] - times[0]).mseconds() * RATE / 1000;
    assert!(times.len() as u64 * 100 >= sent * 95, "{} of {sent} frames came through", times.len());
}
