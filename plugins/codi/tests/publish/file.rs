use std::{fs, path::Path, process::Command};

use gst_check::Harness;
use gst_video::VideoFormat;
use gstcodi::meta::Count;
use serde_json::{Value, json};

use crate::{
    SOURCE, carrying,
    common::{frame, info, scene::scene, start_error},
    count, eventually, report, rig, unknown,
};

fn lines(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_result_is_written_once_while_the_stream_runs() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("counts.jsonl");
    let mut rig = rig(&format!("location={path:?}"));
    rig.pass(gst::Buffer::new());
    let counts = [0, 3, 6].map(|frame| count(report(frame)));
    for index in [0, 0, 1, 0, 2] {
        assert!(Count::of_buffer(&rig.pass(carrying(&counts[index]))).is_some());
    }
    eventually("three lines", || rig.stat("file-sent") == 3);
    let expected = [0, 3, 6].map(|frame| json!({
        "source": SOURCE, "frame": frame, "pts": null, "time": format!("1970-01-01T00:00:0{frame}.000Z"),
        "width": 1280, "height": 720, "count": 1, "steady": 1, "capacity": 3, "free": 2,
        "classes": [{"name": "car", "count": 1, "steady": 1}],
        "zones": [{"name": "row +", "count": 1, "steady": 1, "capacity": 3, "free": 2}],
        "points": [{"x": 359.2, "y": 137.0, "score": 0.91}],
    }));
    assert_eq!(lines(&path), expected);
}

#[test]
fn results_survive_conversion_scaling_and_encoding_and_are_written_by_the_end() {
    let folder = tempfile::tempdir().unwrap();
    let (path, info) = (folder.path().join("counts.jsonl"), info(VideoFormat::Rgb));
    let mut harness = Harness::new_parse(&format!(
        "videoconvert ! videoscale ! video/x-raw,width=160,height=120 ! jpegenc ! codipublish location={path:?}"
    ));
    harness.set_src_caps(info.to_caps().unwrap());
    let mut buffer = frame(&scene(&[]), &info);
    count(report(0)).attach(buffer.make_mut()).unwrap();
    harness.push_and_pull(buffer).unwrap();
    harness.push_event(gst::event::Eos::new());
    assert_eq!(lines(&path)[0]["points"][0]["x"], 359.2);
}

#[test]
fn old_lines_stay_except_for_a_truncated_result() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("counts.jsonl");
    for (old, kept) in [("1\n2\n", 2), ("1\n2", 2), ("1\n{\"source\":\"a\",\"fr", 1), ("{\"so", 0)]
    {
        fs::write(&path, old).unwrap();
        let mut rig = rig(&format!("location={path:?}"));
        rig.publish(report(0));
        rig.stop();
        assert_eq!(lines(&path).len(), kept + 1, "{old:?}");
    }
}

#[test]
fn a_file_may_be_moved_away_while_it_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let [path, moved] = ["counts.jsonl", "old.jsonl"].map(|name| folder.path().join(name));
    let mut rig = rig(&format!("location={path:?}"));
    rig.publish(report(0));
    eventually("a line", || rig.stat("file-sent") == 1);
    fs::rename(&path, &moved).unwrap();
    rig.publish(report(1));
    rig.stop();
    assert_eq!([&lines(&moved)[0]["frame"], &lines(&path)[0]["frame"]], [0, 1]);
}

#[test]
fn a_file_that_cannot_be_made_is_an_error() {
    assert!(start_error("codipublish").contains("location"));
    let error = start_error("codipublish location=/absent/counts.jsonl");
    assert!(error.contains("/absent/counts.jsonl"));
}

#[test]
fn a_full_disk_drops_results_and_no_frames() {
    let mut rig = rig("location=/dev/full");
    (0..5).for_each(|frame| rig.publish(report(frame)));
    assert!(rig.await_warning("dropped so far").contains("No space left"));
    rig.stop();
    assert_eq!([rig.stat("file-sent"), rig.stat("file-dropped")], [0, 5]);
}

#[test]
fn a_pipe_without_a_reader_does_not_block_the_video() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    let mut rig = rig(&format!("location={path:?} max-queue-bytes=10000"));
    (0..5000).for_each(|frame| rig.publish(report(frame)));
    assert!(rig.stat("file-dropped") > 1000);
    rig.stop();
    assert_eq!(rig.stat("file-sent") + rig.stat("file-dropped"), 5000);
}

#[test]
fn an_event_is_written_with_no_buffer_and_older_buffers_add_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("counts.jsonl");
    let mut rig = rig(&format!("location={path:?}"));
    let older = count(report(6));
    assert!(rig.harness.push_event(count(unknown()).to_event()));
    rig.pass(carrying(&older));
    rig.stop();
    assert!(
        matches!(&lines(&path)[..], [only] if only["count"].is_null() && only["unknown"] == "silent")
    );
}
