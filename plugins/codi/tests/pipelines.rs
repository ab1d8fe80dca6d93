//! Whole pipelines, run by gst-launch with the plugin as it is installed.

mod common;

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use kurbo::{BezPath, ParamCurveNearest, Point, Shape};
use serde_json::Value;

fn launch(folder: &Path, pipeline: &str) {
    let plugin = common::plugin_folder();
    let output = Command::new("gst-launch-1.0")
        .current_dir(folder)
        .env("GST_PLUGIN_PATH", plugin.path())
        .args(pipeline.split_whitespace())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn results(folder: &Path) -> Vec<Value> {
    let text = fs::read_to_string(folder.join("counts.jsonl")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn linked(name: &str, target: PathBuf) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(fs::canonicalize(target).unwrap(), folder.path().join(name))
        .unwrap();
    folder
}

#[test]
fn a_real_parking_lot() {
    const INTERVAL: usize = 13;
    const EMPTY_FRAMES: usize = 14;
    const MARGIN: f64 = 7.0;
    const MAE: f64 = 1.2;
    let Some(shared) = env::var_os("CODI_SHARED") else {
        // Not `eprintln!`, which the test runner would swallow.
        return writeln!(std::io::stderr(), "SKIPPED a_real_parking_lot: CODI_SHARED is not set")
            .unwrap();
    };
    let folder = linked("data", Path::new(&shared).join("data"));
    launch(
        folder.path(),
        &format!(
            "filesrc location=data/clips/ufpr05-day.mp4 ! decodebin ! videoconvert \
             ! codicount exemplars=315,114,88,46;402,251,103,57;726,53,53,57 \
               exemplar-image=data/eval/ufpr05/reference.jpg inference-interval={INTERVAL} \
             ! codipublish location=counts.jsonl ! codioverlay ! videoconvert ! vp8enc deadline=1 \
             ! webmmux ! filesink location=counted.webm"
        ),
    );
    assert!(fs::metadata(folder.path().join("counted.webm")).unwrap().len() > 100_000);

    let table = fs::read_to_string(folder.path().join("data/clips/ufpr05-day.csv")).unwrap();
    let occupied =
        table.lines().skip(1).map(|row| row.rsplit(',').next().unwrap().parse::<usize>().unwrap());
    let occupied: Vec<_> = occupied.enumerate().step_by(INTERVAL).collect();
    let results = results(folder.path());
    assert_eq!(results.len(), occupied.len());
    let spaces = marked_spaces(&folder.path().join("data/eval/ufpr05/annotations.json"));
    let mut errors = Vec::new();
    for (result, (frame, occupied)) in results.iter().zip(occupied) {
        assert_eq!(
            (&result["source"], &result["frame"]),
            (&"ufpr05-day.mp4".into(), &frame.into())
        );
        let points = result["points"].as_array().unwrap();
        assert!(frame >= EMPTY_FRAMES || points.is_empty(), "frame {frame}: {points:?}");
        // The table has the marked spaces only, and some cars stand outside them.
        let places =
            points.iter().map(|p| Point::new(p["x"].as_f64().unwrap(), p["y"].as_f64().unwrap()));
        let near = |at| {
            spaces.segments().any(|side| side.nearest(at, 1e-6).distance_sq <= MARGIN * MARGIN)
        };
        errors
            .push(places.filter(|&at| spaces.contains(at) || near(at)).count().abs_diff(occupied));
    }
    assert!(errors.iter().sum::<usize>() as f64 <= MAE * errors.len() as f64, "{errors:?}");
}

fn marked_spaces(annotations: &Path) -> BezPath {
    let labels: Value = serde_json::from_slice(&fs::read(annotations).unwrap()).unwrap();
    let mut outlines = BezPath::new();
    for corners in
        serde_json::from_value::<Vec<Vec<(f64, f64)>>>(labels["images"][0]["region"].clone())
            .unwrap()
    {
        outlines.move_to(corners[0]);
        corners[1..].iter().for_each(|&corner| outlines.line_to(corner));
        outlines.close_path();
    }
    outlines
}

#[test]
fn every_due_frame_is_counted_in_front_of_a_display() {
    let folder = linked("examples", Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples"));
    let boxes = fs::read_to_string(folder.path().join("examples/lot.boxes")).unwrap();
    // The offset makes every frame late, however fast the machine is.
    launch(
        folder.path(),
        &format!(
            "filesrc location=examples/lot.webm ! decodebin ! videoconvert \
             ! codicount exemplars={boxes} inference-interval=8 ! codipublish location=counts.jsonl \
             ! codioverlay ! videoconvert ! fakesink sync=true qos=true max-lateness=5000000 ts-offset=-10000000000"
        ),
    );
    let counted: Vec<_> =
        results(folder.path()).iter().map(|result| result["pts"].as_u64().unwrap()).collect();
    assert_eq!(counted, [0, 1, 2, 3, 4].map(|index| index * 800_000_000));
}

#[test]
fn the_python_example_reads_the_meta() {
    let (examples, plugins) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples"), common::plugin_folder());
    let mut example = Command::new(examples.join("read_meta.py"));
    let output = example
        .current_dir(&examples)
        .args(["lot.webm", "lot.toml"])
        .env("GST_PLUGIN_PATH", plugins.path())
        .output();
    let printed = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(
        printed.starts_with("frame 0: 14\n  north row: 3 free\n  south row: 3 free\nframe 10: 14"),
        "{printed}"
    );
}
