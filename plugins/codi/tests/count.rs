//! `codicount` in a harness.

mod common;

use common::{
    FORMATS, Rig, frame, info, info_with, problems,
    scene::{DISCS, EXEMPLARS, HEIGHT, TILES, WIDTH, assert_finds, scene, with_tiles},
    start_error,
};
use gst::{ClockTime, prelude::*};
use gst_video::{VideoFormat, VideoInfo};
use gstcodi::meta::Count;

const SIZE: (u32, u32) = (WIDTH, HEIGHT);

fn rig(properties: &str) -> Rig {
    Rig::new(&format!("codicount exemplars=\"{EXEMPLARS}\" {properties}"), &info(VideoFormat::Rgb))
}

fn count(rig: &mut Rig, discs: &[(f32, f32)], milliseconds: u64) -> Count {
    let mut buffer = frame(&scene(discs), &info(VideoFormat::Rgb));
    buffer.make_mut().set_pts(ClockTime::from_mseconds(milliseconds));
    Count::of_buffer(&rig.pass(buffer)).unwrap()
}

fn count_as(rig: &mut Rig, info: &VideoInfo) -> std::sync::Arc<codi::Report> {
    rig.set_caps(info);
    let input = frame(&scene(&DISCS), info);
    let output = rig.pass(input.copy_deep().unwrap());
    assert!(output.map_readable().unwrap() == input.map_readable().unwrap(), "the pixels changed");
    Count::of_buffer(&output).unwrap().report
}

#[test]
fn every_format_with_padded_rows_and_an_odd_size() {
    let mut rig = rig("");
    for format in FORMATS.into_iter().rev() {
        assert_finds(&count_as(&mut rig, &info(format)).points, SIZE, &DISCS);
    }
}

#[test]
fn colorimetry_is_read_from_the_caps() {
    let mut rig = rig("");
    count(&mut rig, &DISCS, 0);
    let [bt601, full_range_bt709] =
        [",colorimetry=bt601", ",colorimetry=1:3:5:1"].map(|c| info_with(VideoFormat::I420, c));
    let expected = count_as(&mut rig, &bt601);
    assert_finds(&count_as(&mut rig, &full_range_bt709).points, SIZE, &DISCS);
    // The same bytes are another picture under other caps.
    let mislabelled = Count::of_buffer(&rig.pass(frame(&scene(&DISCS), &bt601))).unwrap();
    assert_ne!(mislabelled.report.points[0].score, expected.points[0].score);
}

#[test]
fn boxes_follow_a_new_size_and_pixel_aspect_ratio() {
    let mut rig = rig("");
    count(&mut rig, &DISCS, 0);
    let wide =
        count_as(&mut rig, &info_with(VideoFormat::Nv12, ",width=1284,pixel-aspect-ratio=1/4"));
    assert_eq!((wide.width, wide.height), (4 * WIDTH, HEIGHT));
    assert_finds(&wide.points, (wide.width, wide.height), &DISCS);
}

#[test]
fn frames_between_counts_hold_the_last_result() {
    let mut rig = rig("inference-interval=3 source-id=north");
    assert_eq!(rig.element.property::<i32>("count"), -1);
    let counts: Vec<_> =
        (0..5).map(|index| count(&mut rig, &DISCS[index..], 100 * index as u64)).collect();
    let summary: Vec<_> =
        counts.iter().map(|c| (c.held, c.report.frame, c.report.count.unwrap())).collect();
    assert_eq!(summary, [(false, 0, 9), (true, 0, 9), (true, 0, 9), (false, 3, 6), (true, 3, 6)]);
    assert_eq!(
        (counts[4].report.source.as_str(), counts[4].report.pts),
        ("north", Some(300_000_000))
    );

    let messages: Vec<_> =
        rig.bus.iter().filter_map(|message| Count::of_message(&message)).collect();
    assert_eq!(messages, [counts[0].clone(), counts[3].clone()]);
    assert_eq!(counts[2].age, Some(ClockTime::from_mseconds(200)));
    assert_eq!(rig.element.property::<i32>("count"), 6);
    let stats = rig.element.property::<gst::Structure>("stats");
    assert_eq!((stats.get("frames"), stats.get("counted")), (Ok(5u64), Ok(2u64)));
    assert!(["cpu", "cuda:0"].contains(&stats.get("device").unwrap()));
}

#[test]
fn the_period_is_in_stream_time_and_a_flush_ends_it() {
    let mut rig = rig("inference-period=1000000000 post-messages=false");
    let held = [0, 999, 1000, 1500].map(|milliseconds| count(&mut rig, &DISCS, milliseconds).held);
    assert_eq!(held, [false, true, false, true]);
    rig.harness.push_event(gst::event::FlushStart::new());
    rig.harness.push_event(gst::event::FlushStop::new(true));
    rig.harness.push_event(gst::event::Segment::new(&gst::FormattedSegment::<ClockTime>::new()));
    assert!(!count(&mut rig, &DISCS, 1600).held);
    assert!(rig.bus.iter().all(|message| Count::of_message(&message).is_none()));
}

#[test]
fn exemplars_come_from_the_exemplar_image() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("reference.png");
    scene(&DISCS).save(&path).unwrap();
    let mut rig = rig(&format!("exemplar-image={path:?} mode=blocking"));
    rig.harness.set_live(true);
    assert_finds(&count(&mut rig, &DISCS[3..], 0).report.points, SIZE, &DISCS[3..]);
    assert_eq!(problems(&rig.bus), [""; 0]);
}

#[test]
fn a_live_source_without_an_exemplar_image_gets_one_warning() {
    let mut rig = rig("mode=blocking");
    rig.harness.set_live(true);
    count(&mut rig, &DISCS, 0);
    count(&mut rig, &DISCS, 40);
    assert!(matches!(&problems(&rig.bus)[..], [warning] if warning.contains("exemplar-image")));
}

#[test]
fn changes_while_playing_keep_the_pinned_picture_and_survive_mistakes() {
    let mut rig = rig("");
    count(&mut rig, &DISCS, 0);
    rig.element.set_property("threshold", 1.0);
    assert_eq!(count(&mut rig, &DISCS, 0).report.count, Some(0));
    rig.element.set_property("threshold", -1.0);
    assert_eq!(count(&mut rig, &DISCS[3..], 0).report.count, Some(6));
    rig.element.set_property("exemplars", "900,900,10,10");
    assert_eq!([0, 1].map(|_| count(&mut rig, &DISCS, 0).report.count), [Some(9); 2]);
    assert!(matches!(&problems(&rig.bus)[..], [warning] if warning.contains("900,900,10,10")));
    assert_eq!(rig.element.property::<String>("exemplars"), EXEMPLARS);
    rig.element.set_property("exemplars", "96,121,28,28");
    assert!(count(&mut rig, &DISCS[3..], 0).report.points.iter().all(|point| point.id > Some(9)));
}

#[test]
fn a_raised_threshold_changes_the_steady_count_at_once() {
    let mut rig = rig("");
    let first = count(&mut rig, &DISCS, 0).report;
    rig.element.set_property("threshold", f64::from(first.points[0].score + 1.0) / 2.0);
    let report = count(&mut rig, &DISCS, 40).report;
    assert_eq!((first.steady, report.count, report.steady), (Some(9), Some(0), Some(0)));
}

#[test]
fn a_frame_flagged_as_corrupted_holds_the_result_and_then_is_damaged() {
    let mut rig = rig("");
    count(&mut rig, &DISCS, 0);
    let [brief, lasting] = [40, 5000].map(|milliseconds| {
        let mut buffer = frame(&scene(&DISCS[..3]), &info(VideoFormat::Rgb));
        buffer.make_mut().set_pts(ClockTime::from_mseconds(milliseconds));
        buffer.make_mut().set_flags(gst::BufferFlags::CORRUPTED);
        Count::of_buffer(&rig.pass(buffer)).unwrap()
    });
    assert_eq!((brief.report.count, brief.held), (Some(9), true));
    assert_eq!(
        (lasting.report.count, lasting.report.unknown),
        (None, Some(codi::Unknown::Damaged))
    );
    let after = count(&mut rig, &DISCS, 5040).report;
    assert_eq!((after.steady, after.arrivals.len() + after.departures.len()), (Some(9), 0));
}

#[test]
fn added_boxes_are_on_the_pinned_frame() {
    let mut rig = rig("");
    count(&mut rig, &DISCS, 0);
    rig.element.set_property("negative-exemplars", "87,16,26,26");
    rig.element.set_property("exemplars", format!("{EXEMPLARS};96,121,28,28"));
    assert_finds(&count(&mut rig, &DISCS[3..], 0).report.points, SIZE, &DISCS[3..]);
    assert_eq!(problems(&rig.bus), [""; 0]);
}

#[test]
fn without_exemplars_a_kind_is_kept_until_the_signal() {
    let info = info(VideoFormat::Rgb);
    let mut rig = Rig::new("codicount", &info);
    assert_eq!(count(&mut rig, &DISCS, 0).report.count, Some(9));
    let tiled = |rig: &mut Rig| {
        let frame = frame(&with_tiles(scene(&DISCS[..2]), &TILES), &info);
        Count::of_buffer(&rig.pass(frame)).unwrap().report
    };
    assert_finds(&tiled(&mut rig).points, SIZE, &DISCS[..2]);
    rig.element.emit_by_name::<()>("choose-again", &[]);
    assert_finds(&tiled(&mut rig).points, SIZE, &TILES);
}

#[test]
fn qos_events_are_dropped_in_blocking_mode() {
    let mut rig = rig("");
    count(&mut rig, &DISCS, 0);
    while rig.harness.try_pull_upstream_event().is_some() {}
    let late = gst::event::Qos::new(gst::QOSType::Underflow, 20.0, 60_000_000_000, ClockTime::ZERO);
    assert!(rig.harness.push_upstream_event(late));
    rig.harness.push_upstream_event(gst::event::Reconfigure::new());
    assert_eq!(rig.harness.try_pull_upstream_event().unwrap().type_(), gst::EventType::Reconfigure);
    assert!(!count(&mut rig, &DISCS, 40).held);
}

#[test]
fn an_empty_string_restores_a_default() {
    common::init();
    let element = gst::ElementFactory::make("codicount").build().unwrap();
    for (name, default) in
        [("model", Some("codi-small")), ("scene-file", None), ("source-id", None)]
    {
        element.set_property(name, "other");
        assert_eq!(element.property::<String>(name), "other");
        element.set_property(name, "");
        assert_eq!(element.property::<Option<String>>(name).as_deref(), default);
    }
}

#[test]
fn bad_settings_stop_the_start_and_are_named() {
    for (properties, named) in [
        ("negative-exemplars=\"1,2,3,4\"", "need exemplars"),
        ("exemplars=\"1,2,3\"", "\"1,2,3\""),
        ("exemplars=\"1,2,0,4\"", "no area"),
        ("exemplars=\"1,2,3,4\" negative-exemplars=\"1,2\"", "invalid negative exemplars"),
        ("exemplars=\"1,2,3,4\" exemplar-image=/absent/100%s.jpg", "/absent/100%s.jpg"),
        ("exemplars=\"1,2,3,4\" model=/absent/weights", "/absent/weights"),
        ("exemplars=\"1,2,3,4\" backbone=/absent/folder", "/absent/folder"),
        ("exemplars=\"1,2,3,4\" device=cuda:99", "cuda:99"),
        ("scene-file=/absent/lot.toml", "/absent/lot.toml"),
        ("scene-file=lot.toml exemplars=\"1,2,3,4\"", "leave kind, exemplars"),
        ("exemplars=\"1,2,3,4\" device=abacus", "abacus"),
    ] {
        let error = start_error(&format!("codicount {properties}"));
        assert!(error.contains(named), "{error}");
    }
}

#[test]
fn a_box_off_the_first_frame_and_a_short_buffer_are_errors() {
    let info = info(VideoFormat::Rgb);
    let mut rig = Rig::new("codicount exemplars=\"400,10,20,20\"", &info);
    assert_eq!(rig.harness.push(frame(&scene(&DISCS), &info)), Err(gst::FlowError::Error));
    assert!(problems(&rig.bus).concat().contains("\"400,10,20,20\": it lies outside the 321×243"));
    let mut rig = self::rig("");
    assert_eq!(rig.harness.push(gst::Buffer::with_size(10).unwrap()), Err(gst::FlowError::Error));
    assert!(problems(&rig.bus).concat().contains("10 bytes"));
}

#[test]
fn a_scene_file_is_read_again_when_it_is_saved_and_a_bad_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scene.toml");
    scene(&DISCS).save(folder.path().join("first.png")).unwrap();
    let save = |zone: &str| {
        let class = format!("[[class]]\nname = 'ball'\nexemplars = '{EXEMPLARS}'");
        std::fs::write(
            &path,
            format!("version = 1\nexemplar-image = 'first.png'\n{class}\n{zone}"),
        )
        .unwrap();
    };
    save("");
    let mut rig = Rig::new(&format!("codicount scene-file={path:?}"), &info(VideoFormat::Rgb));
    let mut next = || count(&mut rig, &DISCS, 0).report.count.unwrap();
    assert_eq!(next(), 9);
    save("[[zone]]\nname = 'top'\npoints = [[0, 0], [321, 0], [321, 100], [0, 100]]");
    assert_eq!(next(), 3);
    save("[[zone]]\nname = top");
    assert_eq!([next(), next()], [3, 3]);
    assert!(matches!(&problems(&rig.bus)[..], [warning] if warning.contains("line 7")));

    rig.element.set_property("scene-file", "/absent.toml");
    assert_eq!([0, 1].map(|_| count(&mut rig, &DISCS, 0).report.count), [Some(3); 2]);
    assert!(matches!(&problems(&rig.bus)[..], [warning] if warning.contains("/absent.toml")));
}

#[test]
fn counting_goes_on_through_any_timestamps_and_dwell_never_falls() {
    let (mut rig, mut dwell) = (rig("inference-period=1000"), None);
    for (index, seconds) in
        [Some(50), Some(52), Some(1), None, None, Some(0), Some(3)].into_iter().enumerate()
    {
        if index == 5 {
            let mut segment = gst::FormattedSegment::<ClockTime>::new();
            segment.set_base(ClockTime::from_seconds(60));
            rig.harness.push_event(gst::event::Segment::new(&segment));
        }
        let mut buffer = frame(&scene(&DISCS), &info(VideoFormat::Rgb));
        buffer.make_mut().set_pts(seconds.map(ClockTime::from_seconds));
        let count = Count::of_buffer(&rig.pass(buffer)).unwrap();
        assert!(!count.held && count.report.points[0].dwell > dwell, "frame {index}");
        dwell = count.report.points[0].dwell;
    }
    assert!(dwell >= Some(5_000_000_000));
}

#[test]
fn regions_of_interest_have_their_objects_size() {
    let buffer = rig("region-meta=true").pass(frame(&scene(&DISCS), &info(VideoFormat::Rgb)));
    let regions: Vec<_> = buffer
        .iter_meta::<gst_video::VideoRegionOfInterestMeta>()
        .map(|region| region.rect())
        .collect();
    assert!(
        regions
            .iter()
            .all(|&(_, _, width, height)| width.abs_diff(28).max(height.abs_diff(28)) <= 3),
        "{regions:?}"
    );
    let centres: Vec<_> = regions
        .iter()
        .map(|&(x, y, ..)| codi::Point::new(x as f32 + 14.0, y as f32 + 14.0, 1.0))
        .collect();
    assert_finds(&centres, SIZE, &DISCS);
}

#[test]
fn frames_past_the_limit_are_refused_by_their_caps() {
    for element in [format!("codicount exemplars=\"{EXEMPLARS}\""), "codioverlay".into()] {
        let rig = Rig::new(&element, &info_with(VideoFormat::I420, ",width=8193"));
        assert!(problems(&rig.bus).concat().contains("8193×243 are too large"));
    }
}
