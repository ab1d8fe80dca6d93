//! A file's results all arrive, or the pipeline fails.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::Command,
    thread,
    time::Duration,
};

use gst::prelude::*;
use gst_video::VideoFormat;

use crate::{
    broker::Broker,
    carrying,
    common::{Rig, frame, info, scene},
    count, eventually, report, rig,
};

fn blocking(frame: u64) -> gst::Buffer {
    let mut count = count(report(frame));
    count.blocking = true;
    carrying(&count)
}

impl Rig {
    pub fn count_file(&mut self, frames: std::ops::Range<u64>) {
        frames.for_each(|frame| _ = self.pass(blocking(frame)));
    }

    /// Ends the stream, and returns the error if there is one.
    pub fn end(&mut self) -> Option<String> {
        self.harness.push_event(gst::event::Eos::new());
        self.bus.iter().find_map(|message| match message.view() {
            gst::MessageView::Error(error) => Some(error.error().to_string()),
            _ => None,
        })
    }
}

fn pipe(folder: &tempfile::TempDir) -> PathBuf {
    let path = folder.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    path
}

#[test]
fn a_broker_gets_every_result_of_a_file_in_order() {
    let broker = Broker::started("max_queued_messages 10000");
    let results = broker.subscribe("codi/+/result");
    let mut rig = broker.rig("max-queue-bytes=5000");
    rig.count_file(0..6000);
    assert_eq!(rig.end(), None);
    assert_eq!([rig.stat("mqtt-sent"), rig.stat("mqtt-dropped")], [6000, 0]);
    for (frame, message) in (0..6000).zip(results) {
        assert_eq!(message.payload, serde_json::to_vec(&report(frame)).unwrap());
    }
}

#[test]
fn a_broker_that_restarts_costs_a_file_no_result() {
    let mut broker = Broker::started("");
    let mut rig = broker.rig("max-queue-bytes=5000");
    rig.count_file(0..50);
    broker.signal("STOP");
    let counting = thread::spawn(move || {
        rig.count_file(50..200);
        (rig.end(), rig.stat("mqtt-sent"))
    });
    broker.kill();
    broker.start("");
    assert_eq!(counting.join().unwrap(), (None, 200));
}

#[test]
fn a_slow_reader_gets_every_result_even_if_the_end_takes_long() {
    let folder = tempfile::tempdir().unwrap();
    let path = pipe(&folder);
    let mut rig = rig(&format!("location={path:?}"));
    let reader = thread::spawn(move || {
        let lines = BufReader::new(File::open(path).unwrap()).lines();
        lines.inspect(|_| thread::sleep(Duration::from_millis(3))).count()
    });
    rig.count_file(0..1200);
    assert_eq!(rig.end(), None);
    rig.stop();
    assert_eq!(reader.join().unwrap(), 1200);
}

#[test]
fn an_absent_broker_fails_the_pipeline_once_the_file_is_whole() {
    let broker = Broker::new();
    let path = broker.folder.path().join("counts.jsonl");
    let mut rig = broker.rig(&format!("location={path:?} max-queue-bytes=5000"));
    rig.count_file(0..300);
    let error = rig.end().unwrap();
    assert!(error.contains(": 300; Connection refused") && !error.contains("jsonl"), "{error}");
    assert_eq!(std::fs::read_to_string(path).unwrap().lines().count(), 300);
}

#[test]
fn a_full_disk_fails_only_a_counter_in_blocking_mode() {
    for (mode, fails) in [("auto", true), ("live", false)] {
        let info = info(VideoFormat::Rgb);
        let description = format!(
            "codicount mode={mode} threads=1 exemplars=\"{}\" ! codipublish location=/dev/full",
            scene::EXEMPLARS
        );
        let (bin, bus) =
            (gst::parse::bin_from_description(&description, true).unwrap(), gst::Bus::new());
        bin.set_bus(Some(&bus));
        let mut harness = gst_check::Harness::with_element(&bin, Some("sink"), Some("src"));
        harness.set_live(false);
        let mut rig = Rig { harness, element: bin.upcast(), bus };
        rig.set_caps(&info);
        rig.pass(frame(&scene::scene(&scene::DISCS), &info));
        assert_eq!(rig.end().is_some_and(|error| error.contains("No space left")), fails, "{mode}");
    }
}

#[test]
fn a_flush_or_a_stop_ends_the_wait() {
    for is_flush in [true, false] {
        let broker = Broker::new();
        let rig = broker.rig("max-queue-bytes=1");
        let pad = rig.element.static_pad("sink").unwrap();
        thread::scope(|scope| {
            let waiting = scope.spawn(|| pad.chain(blocking(0)));
            eventually("an attempt", || rig.status().problem.is_some());
            assert!(!waiting.is_finished());
            if is_flush {
                _ = pad.send_event(gst::event::FlushStart::new())
            } else {
                rig.stop()
            }
            assert_eq!(waiting.join().unwrap(), Err(gst::FlowError::Flushing));
        });
    }
}
