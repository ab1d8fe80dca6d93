//! `codi count` and `codi snapshot`.

mod workdir;

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use codi::Point;
use image::{ImageEncoder, codecs::jpeg::JpegEncoder, imageops};
use serde_json::Value;
use workdir::{
    SAMPLE, SAMPLE_BOXES, Workdir, fails,
    scene::{DISCS, EXEMPLARS, HEIGHT, WIDTH, assert_finds, scene},
};

fn points(result: &Value) -> Vec<Point> {
    let number = |value: &Value| value.as_f64().unwrap() as f32;
    let points = result["points"].as_array().unwrap().iter();
    points.map(|p| Point::new(number(&p["x"]), number(&p["y"]), number(&p["score"]))).collect()
}

#[test]
fn bench_counts_in_each_stream_and_gives_its_figures() {
    let dir = Workdir::new();
    let line = format!("bench nine.png --exemplars {EXEMPLARS} --counts 2 --streams 2 --json");
    let output = dir.command(&format!("{line} --precision FULL --threads 1")).output().unwrap();
    let figures: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(figures["counts"], serde_json::json!([9, 9]));
    assert_eq!((&figures["streams"], &figures["arithmetic"]), (&2.into(), &"f32".into()));
    assert!(figures["longest_ms"].as_f64() >= figures["median_ms"].as_f64());

    let refused = dir.command(&format!("{line} --batch-size 65")).output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("from 1 to 64"));
}

/// A server on loopback that answers every request with `body`.
fn serve(body: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let head = format!(
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nETag: \"blob\"\r\nAccept-Ranges: none\r\nConnection: close\r\n\
                 X-Repo-Commit: ed25f3a31f01632728cabb09d1542f84ab7b0056\r\n\r\n",
                body.len()
            );
            let body = if request.first().is_some_and(|line| line.starts_with("HEAD")) {
                &[][..]
            } else {
                &body
            };
            // The client may hang up when it has seen enough.
            let _ = stream.write_all(&[head.as_bytes(), body].concat());
        }
    });
    address
}

#[test]
fn images_are_counted_in_order_and_annotated() {
    let dir = Workdir::new();
    let results = dir.results(&format!(
        "--exemplars {EXEMPLARS} --exemplar-image nine.png six.png nine.png --output out/"
    ));
    assert_eq!(results.iter().map(|r| &r["source"]).collect::<Vec<_>>(), ["six.png", "nine.png"]);
    assert_finds(&points(&results[0]), (WIDTH, HEIGHT), &DISCS[3..]);
    assert_finds(&points(&results[1]), (WIDTH, HEIGHT), &DISCS);
    let copy = image::open(dir.path("out/six.png")).unwrap().into_rgb8();
    for point in points(&results[0]) {
        assert_eq!(copy.get_pixel(point.x as u32, point.y as u32).0, [51, 255, 64]);
    }
    assert_eq!(fs::read_dir(dir.path("out")).unwrap().count(), 2);
}

#[test]
fn each_input_starts_afresh() {
    let dir = Workdir::new();
    let after_another = dir.timeless_results(&format!("--exemplars {EXEMPLARS} six.png nine.png"));
    assert_eq!(
        after_another[1..],
        dir.timeless_results(&format!("--exemplars {EXEMPLARS} nine.png"))
    );
}

#[test]
fn without_exemplars_each_input_has_its_own_kind() {
    let dir = Workdir::new();
    let tiled =
        workdir::scene::with_tiles(workdir::scene::scene(&DISCS[..2]), &workdir::scene::TILES);
    tiled.save(dir.path("tiles.png")).unwrap();
    assert_eq!(dir.succeeds("count nine.png tiles.png"), "nine.png: 9\ntiles.png: 8\n");
    assert_eq!(dir.succeeds("count tiles.png --exemplar-image nine.png"), "tiles.png: 2\n");
}

#[test]
fn images_follow_their_exif_orientation() {
    const TURN_CLOCKWISE: &[u8] =
        b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let (dir, mut jpeg) = (Workdir::new(), Vec::new());
    let mut encoder = JpegEncoder::new_with_quality(&mut jpeg, 95);
    encoder.set_exif_metadata(TURN_CLOCKWISE.to_vec()).unwrap();
    encoder.encode_image(&imageops::rotate270(&scene(&DISCS))).unwrap();
    fs::write(dir.path("PHONE.JPG"), &jpeg).unwrap();

    let results =
        dir.results(&format!("--exemplars {EXEMPLARS} PHONE.JPG http://{}/phone.jpg", serve(jpeg)));
    assert_eq!(results.len(), 2);
    for result in results {
        assert_eq!((&result["width"], &result["height"]), (&WIDTH.into(), &HEIGHT.into()));
        assert_finds(&points(&result), (WIDTH, HEIGHT), &DISCS);
    }
}

#[test]
fn a_video_is_counted_and_its_copy_has_every_frame() {
    let dir = Workdir::new();
    dir.succeeds("snapshot lot.webm first.png");
    for copy in ["copy.webm", "copy.MP4"] {
        let flags = format!(
            "--exemplars {SAMPLE_BOXES} --exemplar-image first.png --inference-interval 39"
        );
        let lines = dir.succeeds(&format!("count {flags} lot.webm --output {copy}"));
        assert_eq!(lines, "lot.webm frame 0 at 0.00 s: 14\nlot.webm frame 39 at 3.90 s: 15\n");
        dir.succeeds(&format!("snapshot {copy} last.png --frame 39"));
        fails(&mut dir.command(&format!("snapshot {copy} last.png --frame 40")), "it has 40");
    }
}

#[test]
fn a_video_with_sound_is_read_and_sound_alone_is_named() {
    let dir = Workdir::new();
    for pipeline in [
        "videotestsrc num-buffers=2 ! openh264enc ! h264parse ! mp4mux name=mux ! filesink location=both.mp4 \
         audiotestsrc num-buffers=2 ! avenc_aac ! mux.",
        "audiotestsrc num-buffers=2 ! wavenc ! filesink location=sound.wav",
    ] {
        let mut launch = std::process::Command::new("gst-launch-1.0");
        assert!(
            launch
                .current_dir(dir.path("."))
                .args(pipeline.split_whitespace())
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    dir.succeeds("snapshot both.mp4 second.png --frame 1");
    fails(&mut dir.command("snapshot sound.wav first.png"), "no video");
}

#[test]
fn a_scene_file_gives_the_same_for_a_picture_and_for_the_element() {
    let dir = Workdir::new();
    fs::write(dir.path("lot.jpg"), include_bytes!("../../examples/lot.jpg")).unwrap();
    fs::write(dir.path("lot.toml"), include_bytes!("../../examples/lot.toml")).unwrap();
    dir.succeeds("snapshot lot.webm last.png --frame 39");
    // Under this name it is decoded as a video of one frame.
    fs::copy(dir.path("last.png"), dir.path("last.video")).unwrap();
    let results = dir.results("--scene-file lot.toml last.png last.video");
    for key in ["count", "free", "classes", "zones", "points"] {
        assert_eq!(results[0][key], results[1][key]);
    }
    let line = dir.succeeds("count --scene-file lot.toml last.png");
    assert_eq!(line, "last.png: 15, north row 8 / 10, south row 7 / 10, 5 free\n");
    fails(
        &mut dir.command("count --scene-file lot.toml last.png -o lot.jpg"),
        "would replace an input",
    );
}

#[test]
fn uris_are_counted_and_named_without_secrets() {
    let (dir, address) = (Workdir::new(), serve(SAMPLE.to_vec()));
    let inputs = format!(
        "http://me:secret@{address}/lot.webm?key=secret file://{}",
        dir.path("lot.webm").display()
    );
    let results =
        dir.results(&format!("--exemplars {SAMPLE_BOXES} --inference-period 60000000000 {inputs}"));
    assert_eq!(results[0]["source"], format!("http://{address}/lot.webm"));
    assert_eq!((results.len(), &results[0]["points"]), (2, &results[1]["points"]));
}

#[test]
fn an_installed_plugin_may_be_loaded_already() {
    let (dir, name) = (Workdir::new(), "libgstcodi.so");
    let built = std::env::current_exe().unwrap().with_file_name(name);
    std::os::unix::fs::symlink(built, dir.path(name)).unwrap();
    let mut command =
        dir.command(&format!("count --exemplars {EXEMPLARS} nine.png --output counted.png"));
    command.env("GST_PLUGIN_PATH", dir.path(".")).env("GST_REGISTRY", dir.path("registry"));
    let output = command.env("GST_REGISTRY_FORK", "no").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn a_bad_input_does_not_stop_the_others() {
    let dir = Workdir::new();
    fs::write(dir.path("notes.txt"), "Nothing to see here.\n").unwrap();
    for (input, named) in [
        ("absent.mp4", "absent.mp4: cannot open"),
        ("absent.jpg", "absent.jpg"),
        ("notes.txt", "notes.txt"),
        (".", "folder"),
    ] {
        let counted = fails(
            &mut dir.command(&format!("count --exemplars {EXEMPLARS} {input} nine.png")),
            named,
        );
        assert_eq!(counted, "nine.png: 9\n");
    }
}

#[test]
fn mistakes_are_named_and_touch_no_file() {
    let dir = Workdir::new();
    fs::write(dir.path("old.webm"), "kept").unwrap();
    for (line, named) in [
        ("count nine.png --negative-exemplars 1,1,9,9", "need exemplars"),
        ("count nine.png --exemplars 1,2,3", "\"1,2,3\""),
        ("count nine.png --exemplars -50,0,9,9", "outside the 321×243"),
        ("count lot.webm --exemplars 900,0,9,9 --output old.webm", "900,0,9,9"),
        ("count lot.webm --exemplars 1,2,3,4 --model absent --output old.webm", "\"absent\""),
        ("count lot.webm --exemplars 1,2,3,4 --threshold 2", "threshold \"2\""),
        ("count nine.png --exemplars 1,2,3,4 --device cuda:99", "cuda:99"),
        ("count nine.png --exemplars 1,2,3,4 --output ./nine.png", "would replace an input"),
        ("count nine.png six.png --exemplars 1,2,3,4 --output one.png", "must be a folder"),
        ("count nine.png nine.png --exemplars 1,2,3,4 --output out/", "both be saved"),
        ("count lot.webm --exemplars 1,2,3,4 --output copy.png", ".webm, .mkv or .mp4"),
        ("snapshot nine.png nine.png", "would replace the input"),
        ("snapshot lot.webm frame.txt", "frame.txt"),
    ] {
        assert_eq!(fails(&mut dir.command(line), named), "");
    }
    assert_eq!(fs::read(dir.path("old.webm")).unwrap(), b"kept");
    assert_eq!(fs::read_dir(dir.path(".")).unwrap().count(), 4);
}

#[test]
fn a_download_that_fails_or_is_damaged_says_what_to_do() {
    let dir = Workdir::new();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    for (hub, remedy) in
        [(closed, "`backbone` setting"), (serve(b"not weights".to_vec()), "wrong or damaged file")]
    {
        let mut command = dir.command("count nine.png --exemplars 1,2,3,4");
        fails(
            command
                .env("HF_HUB_CACHE", dir.path("cache"))
                .env("HF_ENDPOINT", format!("http://{hub}")),
            remedy,
        );
    }
}
