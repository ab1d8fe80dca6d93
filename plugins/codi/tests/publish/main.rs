//! `codipublish` in a harness, with a real broker and `promtool`.

mod blocking;
mod broker;
#[path = "../common/mod.rs"]
mod common;
mod file;
mod home_assistant;
mod metrics;
mod mqtt;
mod refusals;
mod sources;
mod tls;
mod totals;

use std::{
    net::TcpListener,
    thread,
    time::{Duration, Instant, UNIX_EPOCH},
};

use codi::{ClassCount, LineClassCount, LineCount, Point, Report, Unknown, ZoneCount};
use common::{Rig, TIMEOUT, info, problems};
use gst::prelude::*;
use gst_video::VideoFormat;
use gstcodi::{
    meta::Count,
    unstable::{OutputStatus, outputs_of},
};

/// It has characters that are special in topics, labels and JSON.
const SOURCE: &str = "lot \"A\"/#1";

fn rig(properties: &str) -> Rig {
    Rig::new(&format!("codipublish {properties}"), &info(VideoFormat::Rgb))
}

/// One car, in a zone for three.
fn report(frame: u64) -> Report {
    let mut report = Report::new(SOURCE, 1280, 720, vec![Point::new(359.2, 137.0, 0.91)]);
    (report.frame, report.time) = (frame, Some(UNIX_EPOCH + Duration::from_secs(frame)));
    let mut class = ClassCount::new("car".into(), 0);
    let mut zone = ZoneCount::new("row +".into(), Some(3), Vec::new());
    [class.count, class.steady, zone.count, zone.steady] = [Some(1); 4];
    (zone.free, report.free, report.capacity) = (Some(2), Some(2), Some(3));
    (report.classes, report.zones) = (vec![class], vec![zone]);
    report
}

fn unknown() -> Report {
    let mut report = Report::default();
    (report.source, report.unknown) = (SOURCE.into(), Some(Unknown::Silent));
    report.classes = vec![ClassCount::new("car".into(), 0)];
    report
}

/// As [`report`], with a second zone that is known or that the camera cannot see.
fn two_zones(is_blind: bool) -> Report {
    let mut report = report(0);
    let mut far = ZoneCount::new("far".into(), Some(5), Vec::new());
    if is_blind {
        (report.unknown, far.unknown) = (Some(Unknown::Blind), Some(Unknown::Blind));
        [report.count, report.steady, report.free] = [None; 3];
        report.classes = vec![ClassCount::new("car".into(), 0)];
    } else {
        [far.count, far.steady, far.free, report.free] = [0, 0, 5, 7].map(Some);
    }
    report.capacity = Some(8);
    report.zones.push(far);
    report
}

/// With a line that `total` cars have crossed inwards, and half as many outwards.
fn with_totals(mut report: Report, total: u64) -> Report {
    let (mut line, mut cars) =
        (LineCount::new("gate".into(), Vec::new()), LineClassCount::new("car".into()));
    (cars.r#in, cars.out) = (total, total / 2);
    (line.r#in, line.out, line.classes) = (cars.r#in, cars.out, vec![cars]);
    (report.total, report.classes[0].total, report.lines) = (Some(total), Some(total), vec![line]);
    report
}

fn count(report: Report) -> Count {
    let mut count = Count::new(report, (1, 1).into());
    count.count_time = Some(gst::ClockTime::from_mseconds(250));
    count
}

fn carrying(count: &Count) -> gst::Buffer {
    let mut buffer = gst::Buffer::new();
    count.attach(buffer.make_mut()).unwrap();
    buffer
}

impl Rig {
    fn publish(&mut self, report: Report) {
        self.pass(carrying(&count(report)));
    }

    fn stat(&self, name: &str) -> u64 {
        self.element.property::<gst::Structure>("stats").get(name).unwrap()
    }

    /// Of the first output.
    fn status(&self) -> OutputStatus {
        outputs_of(&self.element).remove(0)
    }

    /// Returns all warnings up to that one.
    fn await_warning(&self, text: &str) -> String {
        let mut all = String::new();
        eventually(text, || {
            all += &problems(&self.bus).join("\n");
            all.contains(text)
        });
        all
    }

    fn stop(&self) {
        self.element.set_state(gst::State::Null).unwrap();
    }
}

#[track_caller]
fn eventually(what: &str, mut has_come: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_come() {
        assert!(start.elapsed().as_secs() < TIMEOUT.seconds(), "timed out waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

fn free_port() -> u16 {
    free_ports(1)[0]
}

fn free_ports(count: usize) -> Vec<u16> {
    let listeners: Vec<_> = (0..count).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    listeners.iter().map(|listener| listener.local_addr().unwrap().port()).collect()
}
