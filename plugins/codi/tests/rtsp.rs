//! A real RTSP server on loopback.

mod common;

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use common::{PATIENCE, plugin_folder};
use gst::{ClockTime, prelude::*};
use gstcodi::meta::Count;
use serde_json::Value;

const CARS: u32 = 14;
const RATE: u64 = 25;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

struct Process(Child, &'static str);

impl Drop for Process {
    fn drop(&mut self) {
        let _ =
            Command::new("sh").arg("-c").arg(format!("kill -{} {}", self.1, self.0.id())).status();
        let _ = self.0.wait();
    }
}

/// The server, which is killed when it is dropped, and its URI.
fn camera(port: &str) -> (Process, String) {
    let picture = in_project("examples/lot.jpg");
    let source = format!(
        "filesrc location={picture:?} ! jpegdec ! imagefreeze is-live=true ! video/x-raw,framerate={RATE}/1"
    );
    let mut server = Command::new(in_project("scripts/rtsp-server"));
    let mut server =
        Process(server.args([port, &source]).stdout(Stdio::piped()).spawn().unwrap(), "KILL");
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
    let (_server, uri) = camera("0");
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
        let (pts, count) = frames.recv_timeout(PATIENCE.into()).unwrap().unwrap();
        assert!(!times.is_empty() || count.report.count.is_none(), "the first frame waited");
        times.push(pts);
        assert!(pts - times[0] < PATIENCE);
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

#[test]
fn the_documented_pipeline_outlasts_its_camera() {
    let ((server, uri), folder) = (camera("0"), plugin_folder());
    let lines = folder.path().join("counts.jsonl");
    let mut watcher = Command::new(in_project("examples/watch-camera"));
    watcher
        .arg(&uri)
        .arg(in_project("examples/lot.toml"))
        .arg(&lines)
        .arg("inference-period=2000000000");
    let _watcher = Process(
        watcher.env("GST_PLUGIN_PATH", folder.path()).stderr(Stdio::null()).spawn().unwrap(),
        "TERM",
    );
    let wait_for = |key: &str, value: Value| {
        let has_it = |_| {
            thread::sleep(Duration::from_millis(100));
            let text = fs::read_to_string(&lines).unwrap_or_default();
            text.lines()
                .last()
                .and_then(|line| serde_json::from_str::<Value>(line).ok())
                .is_some_and(|last| last[key] == value)
        };
        assert!((0..PATIENCE.mseconds() / 100).any(has_it), "{key} never became {value}");
    };
    wait_for("count", CARS.into());
    drop(server);
    wait_for("unknown", "silent".into());
    let _server = camera(uri.rsplit([':', '/']).nth(1).unwrap());
    wait_for("count", CARS.into());
    assert!(!fs::read_to_string(&lines).unwrap().contains(r#""count":0"#));
}
