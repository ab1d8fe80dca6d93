use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    process::{Command, Stdio},
};

use gstcodi::meta::Count;

use crate::{
    carrying, common::start_error, eventually, free_port, report, rig, two_zones, unknown,
    with_totals,
};

const LABEL: &str = r#"{source="lot \"A\"/#1""#;

/// Its samples, once `promtool` has found no fault.
fn scrape(port: u16) -> Vec<String> {
    let (mut stream, mut response) =
        (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    let (_, text) = response.split_once("\r\n\r\n").unwrap();
    let promtool =
        Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn();
    let mut promtool = promtool.expect("scripts/test puts promtool on the PATH");
    promtool.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success(), "{text}");
    let samples = text.lines().filter(|line| !line.starts_with('#'));
    samples.map(|line| line.replace(LABEL, "{").replace("{}", "").replace("{,", "{")).collect()
}

fn value(samples: &[String], series: &str) -> Option<f64> {
    let prefix = format!("codi_{series} ");
    samples.iter().find_map(|line| line.strip_prefix(&prefix)?.parse().ok())
}

#[test]
fn counts_are_there_only_while_they_are_known() {
    let port = free_port();
    let mut rig = rig(&format!("metrics-address={port} location=/dev/full"));
    [0, 10].into_iter().for_each(|frame| rig.publish(report(frame)));
    eventually("drops", || rig.stat("file-dropped") == 2);
    let samples = scrape(port);
    for (series, expected) in [
        ("known", 1.0),
        ("objects", 1.0),
        ("class_steady_objects{class=\"car\"}", 1.0),
        ("free_spaces", 2.0),
        ("zone_free_spaces{zone=\"row +\"}", 2.0),
        ("zone_capacity_spaces{zone=\"row +\"}", 3.0),
        ("last_inference_seconds", 0.25),
        ("inference_seconds_total", 0.5),
        ("counted_frames_total", 2.0),
        ("skipped_frames_total", 9.0),
        ("dropped_results_total{output=\"file\"}", 2.0),
    ] {
        assert_eq!(value(&samples, series), Some(expected), "{series} in {samples:#?}");
    }

    rig.publish(unknown());
    let samples = scrape(port);
    assert!(!samples.iter().any(|line| line.contains("objects") || line.contains("free")));
    assert_eq!(value(&samples, "known"), Some(0.0));
    // The reports' times are in 1970.
    assert!(value(&samples, "result_age_seconds") > Some(1e9));
}

#[test]
fn a_crossing_that_comes_before_a_late_count_is_no_counted_frame() {
    let port = free_port();
    let mut rig = rig(&format!("metrics-address={port}"));
    let values = || {
        let samples = scrape(port);
        ["counted_frames_total", "skipped_frames_total", "last_inference_seconds"]
            .map(|series| value(&samples, series))
    };
    rig.publish(report(100));
    rig.pass(carrying(&Count::new(with_totals(report(115), 1), (1, 1).into())));
    assert_eq!(values(), [1.0, 100.0, 0.25].map(Some));
    rig.publish(with_totals(report(110), 1));
    assert_eq!(values(), [2.0, 109.0, 0.25].map(Some));
}

#[test]
fn elements_share_an_address_until_the_last_has_stopped() {
    let port = free_port();
    let mut rigs = ["north", "south"].map(|name| {
        let (mut rig, mut report) = (rig(&format!("metrics-address=127.0.0.1:{port}")), report(0));
        report.source = name.into();
        rig.publish(report);
        Some(rig)
    });
    let known = || {
        ["north", "south"].map(|name| value(&scrape(port), &format!("known{{source={name:?}}}")))
    };
    assert_eq!(known(), [Some(1.0); 2]);
    rigs[0].take().unwrap().stop();
    assert_eq!(known(), [None, Some(1.0)]);
    rigs[1].take().unwrap().stop();
    let _taken = TcpListener::bind(("127.0.0.1", port)).unwrap();
    assert!(start_error(&format!("codipublish metrics-address={port}")).contains("in use"));
}

#[test]
fn a_spoilt_zone_has_its_reason_and_no_counts() {
    let port = free_port();
    let mut rig = rig(&format!("metrics-address={port}"));
    [false, true].into_iter().for_each(|is_blind| rig.publish(two_zones(is_blind)));
    let samples = scrape(port);
    for (series, expected) in [
        ("known", Some(0.0)),
        (r#"unknown{reason="blind"}"#, Some(1.0)),
        ("free_spaces", None),
        (r#"zone_known{zone="far"}"#, Some(0.0)),
        (r#"zone_unknown{zone="far",reason="blind"}"#, Some(1.0)),
        (r#"zone_free_spaces{zone="far"}"#, None),
        (r#"zone_known{zone="row +"}"#, Some(1.0)),
        (r#"zone_unknown{zone="row +",reason="blind"}"#, None),
        (r#"zone_free_spaces{zone="row +"}"#, Some(2.0)),
        ("counted_frames_total", Some(2.0)),
    ] {
        assert_eq!(value(&samples, series), expected, "{series} in {samples:#?}");
    }
    rig.publish(two_zones(false));
    assert!(!scrape(port).iter().any(|line| line.contains("reason")));
}

#[test]
fn totals_are_counters_that_stay_through_a_gap_and_fall_at_a_reset() {
    let port = free_port();
    let mut rig = rig(&format!("metrics-address={port}"));
    let totals = || {
        let samples = scrape(port);
        [
            "distinct_objects_total",
            r#"class_distinct_objects_total{class="car"}"#,
            r#"line_crossings_total{line="gate",direction="in"}"#,
            r#"line_class_crossings_total{line="gate",class="car",direction="out"}"#,
            "gaps_total",
            "downtime_seconds_total",
        ]
        .map(|series| value(&samples, series))
    };
    let mut gap = with_totals(unknown(), 5);
    (gap.gaps, gap.downtime) = (Some(1), Some(1_500_000_000));
    for (report, expected) in [
        (with_totals(report(0), 5), [5.0, 5.0, 5.0, 2.0, 0.0, 0.0]),
        (gap, [5.0, 5.0, 5.0, 2.0, 1.0, 1.5]),
        (unknown(), [5.0, 5.0, 5.0, 2.0, 1.0, 1.5]),
        (with_totals(report(1), 0), [0.0; 6]),
    ] {
        rig.publish(report);
        assert_eq!(totals(), expected.map(Some));
    }
}
