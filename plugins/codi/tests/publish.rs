//! `codipublish` in a harness.

mod common;

use std::{fs, path::Path};

use codi::{Point, Report};
use common::{Rig, complaints, frame, info, scene::scene, start_error};
use gst_check::Harness;
use gst_video::VideoFormat;
use gstcodi::meta::Count;
use serde_json::{Value, json};

fn counted(number: u64, held: bool) -> gst::Buffer {
    let mut report = Report::new("lot \"A\"", 1280, 720, vec![Point::new(359.2, 137.0, 0.91)]);
    (report.frame, report.pts) = (number, Some(number * 1000));
    let mut count = Count::new(report, (1, 1).into());
    (count.held, count.serial) = (held, number);
    let mut buffer = frame(&scene(&[]), &info(VideoFormat::Rgb));
    buffer.make_mut().set_pts(gst::ClockTime::from_seconds(number));
    count.attach(buffer.make_mut()).unwrap();
    buffer
}

fn rig(properties: &str) -> Rig {
    Rig::new(&format!("codipublish {properties}"), &info(VideoFormat::Rgb))
}

fn lines(path: &Path) -> Vec<Value> {
    fs::read_to_string(path)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn each_result_is_written_once_and_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("counts.jsonl");
    let mut rig = rig(&format!("location={path:?}"));
    rig.pass(gst::Buffer::new());
    for (number, held) in [(0, false), (0, false), (0, true), (3, true), (6, false)] {
        assert!(Count::of_buffer(&rig.pass(counted(number, held))).is_some());
    }
    let expected = [0, 3, 6].map(|frame| json!({
        "source": "lot \"A\"", "frame": frame, "pts": frame * 1000, "width": 1280, "height": 720,
        "count": 1, "steady": 1, "points": [{"x": 359.2, "y": 137.0, "score": 0.91}],
    }));
    assert_eq!(lines(&path), expected);
}

#[test]
fn results_survive_conversion_scaling_and_encoding() {
    let folder = tempfile::tempdir().unwrap();
    let (path, info) = (folder.path().join("counts.jsonl"), info(VideoFormat::Rgb));
    let mut harness = Harness::new_parse(&format!(
        "videoconvert ! videoscale ! video/x-raw,width=160,height=120 ! jpegenc ! codipublish location={path:?}"
    ));
    harness.set_src_caps(info.to_caps().unwrap());
    harness.push_and_pull(counted(0, false)).unwrap();
    assert_eq!(lines(&path)[0]["points"][0]["x"], 359.2);
}

#[test]
fn old_lines_stay_until_there_is_a_new_one_or_for_good_with_append() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("counts.jsonl");
    fs::write(&path, "1\n2\n").unwrap();
    drop(rig(&format!("location={path:?}")));
    assert_eq!(lines(&path).len(), 2);
    rig(&format!("location={path:?} append=true")).pass(counted(0, false));
    assert_eq!(lines(&path).len(), 3);
    rig(&format!("location={path:?}")).pass(counted(0, false));
    assert_eq!(lines(&path).len(), 1);
}

#[test]
fn a_file_that_cannot_be_written_is_an_error() {
    assert!(start_error("codipublish").contains("location"));
    assert!(
        start_error("codipublish location=/absent/counts.jsonl").contains("/absent/counts.jsonl")
    );
    let mut rig = rig("location=/dev/full");
    assert_eq!(rig.harness.push(counted(0, false)), Err(gst::FlowError::Error));
    assert!(complaints(&rig.bus).concat().contains("No space left"));
}

#[test]
fn an_event_is_written_with_no_buffer_and_older_buffers_add_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("counts.jsonl");
    let mut rig = rig(&format!("location={path:?}"));
    let buffer = counted(7, true);
    let mut fields = gst::meta::CustomMeta::from_buffer(&buffer, gstcodi::meta::META_NAME)
        .unwrap()
        .structure()
        .to_owned();
    fields.set_name(gstcodi::meta::MESSAGE_NAME);
    fields.remove_fields(["count", "steady"]);
    fields.set("unknown", "silent");
    assert!(rig.harness.push_event(gst::event::CustomDownstreamOob::new(fields)));
    rig.pass(counted(6, true));
    assert!(
        matches!(&lines(&path)[..], [only] if only["count"].is_null() && only["unknown"] == "silent")
    );
}
