//! `codicount` on a live source, and stopped in the middle of a count.

mod common;

use std::{
    fs,
    sync::{Mutex, mpsc},
    thread,
    time::Duration,
};

use codi::Unknown;
use common::{
    Rig, TIMEOUT, frame, info, info_with, problems,
    scene::{DISCS, EXEMPLARS, HEIGHT, WIDTH, assert_finds, scene},
};
use gst::{ClockTime, prelude::*};
use gst_video::{VideoFormat, VideoInfo};
use gstcodi::meta::Count;

/// A count that takes far longer than any test.
const ENDLESS: &str = "steps=1000";
/// So that a slow machine is not taken for a silent camera.
const AMPLE_AGE: u64 = 600_000_000_000;

fn rig(properties: &str) -> Rig {
    let mut rig = Rig::new(
        &format!("codicount exemplars=\"{EXEMPLARS}\" max-age={AMPLE_AGE} {properties}"),
        &info(VideoFormat::Rgb),
    );
    rig.harness.set_live(true);
    rig
}

fn pass(rig: &mut Rig, info: &VideoInfo, discs: &[(f32, f32)]) -> Count {
    Count::of_buffer(&rig.pass(frame(&scene(discs), info))).unwrap()
}

/// Plays one picture until a frame carries what is `wanted`.
fn play_until(
    rig: &mut Rig,
    info: &VideoInfo,
    discs: &[(f32, f32)],
    wanted: impl Fn(&Count) -> bool,
) -> Count {
    let frames = (0..TIMEOUT.mseconds() / 40).map(|_| {
        thread::sleep(Duration::from_millis(40));
        pass(rig, info, discs)
    });
    frames.into_iter().find(wanted).expect("it never came")
}

fn next_message(rig: &Rig) -> Count {
    rig.bus
        .iter_timed(TIMEOUT)
        .find_map(|message| Count::of_message(&message))
        .expect("no message came")
}

fn counted(rig: &Rig) -> u64 {
    rig.element.property::<gst::Structure>("stats").get("counted").unwrap()
}

/// Leaves the worker at work on a picture that it has not seen, after one result.
fn begin_second_count(rig: &mut Rig, info: &VideoInfo) {
    pass(rig, info, &DISCS);
    while next_message(rig).report.count.is_none() {}
    pass(rig, info, &DISCS[..8]);
    thread::sleep(Duration::from_millis(40));
}

fn flush(rig: &mut Rig) {
    rig.harness.push_event(gst::event::FlushStart::new());
    rig.harness.push_event(gst::event::FlushStop::new(true));
    rig.harness.push_event(gst::event::Segment::new(&gst::FormattedSegment::<ClockTime>::new()));
}

#[test]
fn frames_pass_as_unknown_and_then_carry_the_result_with_its_age() {
    let (mut rig, rgb) = (rig("inference-interval=1000"), info(VideoFormat::Rgb));
    let first = pass(&mut rig, &rgb, &DISCS);
    assert_eq!((first.report.count, first.report.steady, first.age), (None, None, None));
    assert_eq!(
        (first.report.unknown, rig.element.property::<i32>("count")),
        (Some(Unknown::Starting), -1)
    );
    assert_eq!(next_message(&rig), first);
    // The result is posted with no further frame.
    assert_eq!(next_message(&rig).report.count, Some(9));

    let [one, later] = [0, 1].map(|_| pass(&mut rig, &rgb, &DISCS));
    assert!(one.held && one.age > Some(ClockTime::ZERO) && later.age > one.age);
}

#[test]
fn the_last_sample_is_the_frame_that_was_counted_and_not_the_latest() {
    let mut rig = rig("inference-interval=1000 enable-last-sample=true");
    let rgb = info(VideoFormat::Rgb);
    pass(&mut rig, &rgb, &DISCS);
    while next_message(&rig).report.count.is_none() {}
    pass(&mut rig, &rgb, &DISCS[..3]);
    let buffer = rig.element.property::<gst::Sample>("last-sample").buffer_owned().unwrap();
    let count = Count::of_buffer(&buffer).unwrap();
    assert_eq!((count.report.count, count.held), (Some(9), false));
    assert!(common::image_of(&buffer, &rgb) == scene(&DISCS));
    flush(&mut rig);
    assert!(rig.element.property::<Option<gst::Sample>>("last-sample").is_none());
}

#[test]
fn silence_is_reported_without_a_buffer_and_counting_resumes() {
    let (mut rig, rgb) = (rig(""), info(VideoFormat::Rgb));
    pass(&mut rig, &rgb, &DISCS);
    while next_message(&rig).report.count.is_none() {}
    rig.element.set_property("max-age", 1u64);
    assert_eq!(next_message(&rig).report.unknown, Some(Unknown::Silent));
    let events = std::iter::from_fn(|| rig.harness.pull_event().ok());
    assert!(
        events
            .filter_map(|event| Count::of_event(&event))
            .any(|count| count.report.unknown == Some(Unknown::Silent))
    );
    assert_eq!(rig.element.property::<i32>("count"), -1);

    rig.element.set_property("max-age", AMPLE_AGE);
    assert_eq!(pass(&mut rig, &rgb, &DISCS[4..]).report.unknown, Some(Unknown::Stale));
    let resumed =
        play_until(&mut rig, &rgb, &DISCS[4..], |count| count.report.count.is_some()).report;
    assert_eq!((resumed.count, resumed.steady), (Some(5), Some(5)));
}

#[test]
fn frames_flagged_as_corrupted_are_not_counted() {
    let (mut rig, rgb) = (rig("inference-interval=1000"), info(VideoFormat::Rgb));
    let mut blank = frame(&scene(&[]), &rgb);
    blank.make_mut().set_flags(gst::BufferFlags::CORRUPTED);
    assert_eq!(Count::of_buffer(&rig.pass(blank)).unwrap().report.unknown, Some(Unknown::Damaged));
    let first = play_until(&mut rig, &rgb, &DISCS, |count| count.report.count.is_some()).report;
    assert!(first.frame > 0 && first.count == Some(9), "{first:?}");
}

#[test]
fn rotated_frames_get_one_warning() {
    let (mut rig, rgb) = (rig("mode=blocking"), info(VideoFormat::Rgb));
    let turned = info_with(VideoFormat::Rgb, &format!(",width={HEIGHT},height={WIDTH}"));
    pass(&mut rig, &rgb, &DISCS);
    rig.set_caps(&turned);
    for _ in 0..2 {
        pass(&mut rig, &turned, &DISCS);
    }
    assert_eq!(problems(&rig.bus).iter().filter(|text| text.contains("videoflip")).count(), 1);
}

#[test]
fn a_count_older_than_max_age_is_never_shown() {
    let (mut rig, rgb) = (rig("max-age=1000"), info(VideoFormat::Rgb));
    while counted(&rig) < 2 {
        assert_eq!(play_until(&mut rig, &rgb, &DISCS, |_| true).report.count, None);
    }
    assert_eq!(problems(&rig.bus).iter().filter(|text| text.contains("max-age")).count(), 1);
}

#[test]
fn no_result_from_before_a_flush_appears_after_it() {
    let (mut rig, rgb) = (rig(""), info(VideoFormat::Rgb));
    begin_second_count(&mut rig, &rgb);
    flush(&mut rig);
    rig.bus.iter().for_each(drop);
    assert_eq!(pass(&mut rig, &rgb, &DISCS[5..]).report.unknown, Some(Unknown::Starting));
    let after =
        play_until(&mut rig, &rgb, &DISCS[5..], |count| count.report.count.is_some()).report;
    assert_eq!((after.count, after.steady, after.departures.len()), (Some(4), Some(4), 0));
    assert!(
        rig.bus
            .iter()
            .filter_map(|message| Count::of_message(&message))
            .all(|count| count.report.count <= Some(4))
    );
}

#[test]
fn the_resolution_and_format_change_in_the_middle_of_a_count() {
    let (mut rig, rgb) = (rig(""), info(VideoFormat::Rgb));
    begin_second_count(&mut rig, &rgb);
    let larger = info_with(VideoFormat::Nv12, ",width=642,height=486");
    rig.set_caps(&larger);
    let held = pass(&mut rig, &larger, &DISCS).report;
    assert_eq!((held.width, held.height, held.steady), (WIDTH, HEIGHT, Some(9)));
    let report = play_until(&mut rig, &larger, &DISCS, |count| count.report.width == 642).report;
    assert_finds(&report.points, (642, 486), &DISCS);
    assert!(report.points.iter().all(|point| point.id <= Some(9)), "the objects were lost");
}

#[test]
fn a_pause_withdraws_the_count_and_playing_counts_at_once() {
    let (mut rig, rgb) = (rig("inference-interval=100000"), info(VideoFormat::Rgb));
    play_until(&mut rig, &rgb, &DISCS, |count| count.report.count.is_some());
    rig.element.set_state(gst::State::Paused).unwrap();
    assert_eq!(pass(&mut rig, &rgb, &DISCS).report.unknown, Some(Unknown::Silent));
    rig.element.set_state(gst::State::Playing).unwrap();
    let resumed = play_until(&mut rig, &rgb, &DISCS, |count| count.report.count.is_some());
    assert_eq!((resumed.report.steady, counted(&rig)), (Some(9), 2));
}

#[test]
fn the_source_lost_signal_withdraws_the_count_and_keeps_the_tracks() {
    let (mut rig, rgb) = (rig("inference-interval=100000"), info(VideoFormat::Rgb));
    play_until(&mut rig, &rgb, &DISCS, |count| count.report.count.is_some());
    rig.element.emit_by_name::<()>("source-lost", &[]);
    assert_eq!(rig.element.property::<i32>("count"), -1);
    while next_message(&rig).report.unknown != Some(Unknown::Silent) {}
    let back = play_until(&mut rig, &rgb, &DISCS[4..], |count| count.report.count.is_some()).report;
    assert_eq!((back.steady, back.arrivals.len(), back.departures.len()), (Some(5), 0, 4));
}

#[test]
fn it_stops_while_downstream_is_blocked() {
    let (mut rig, (sender, blocked)) = (rig(""), std::sync::mpsc::channel());
    let source = rig.element.static_pad("src").unwrap();
    let events = gst::PadProbeType::BLOCK | gst::PadProbeType::EVENT_DOWNSTREAM;
    pass(&mut rig, &info(VideoFormat::Rgb), &DISCS);
    source.add_probe(events, move |_, _| {
        let _ = sender.send(());
        gst::PadProbeReturn::Ok
    });
    blocked.recv_timeout(TIMEOUT.into()).unwrap();
    assert_eq!(rig.element.set_state(gst::State::Null), Ok(gst::StateChangeSuccess::Success));
}

#[test]
fn a_flush_and_a_stop_end_a_blocking_count() {
    let mut rig = rig(&format!("mode=blocking {ENDLESS}"));
    let (pad, element) = (rig.element.static_pad("sink").unwrap(), rig.element.clone());
    for stops in [false, true] {
        let (pad, buffer) = (pad.clone(), frame(&scene(&DISCS), &info(VideoFormat::Rgb)));
        let pushing = thread::spawn(move || pad.chain(buffer));
        let stats = || element.property::<gst::Structure>("stats");
        while stats().get::<u64>("frames") != Ok(1 + u64::from(stops))
            || stats().get::<&str>("device").is_err()
        {
            thread::sleep(Duration::from_millis(20));
        }
        if stops {
            element.set_state(gst::State::Null).map(drop).unwrap()
        } else {
            flush(&mut rig)
        }
        assert_eq!(pushing.join().unwrap(), Err(gst::FlowError::Flushing));
    }
    assert_eq!(counted(&rig), 0);
}

#[test]
fn a_hundred_starts_and_stops_and_it_still_counts() {
    common::init();
    let folder = tempfile::tempdir().unwrap();
    let (image, lines) = (folder.path().join("scene.png"), folder.path().join("counts.jsonl"));
    scene(&DISCS).save(&image).unwrap();
    let pipeline = gst::parse::launch(&format!(
        "filesrc location={image:?} ! pngdec ! videoconvert ! imagefreeze is-live=true \
         ! codicount exemplars=\"{EXEMPLARS}\" exemplar-image={image:?} ! codipublish location={lines:?} \
         ! codioverlay ! fakesink"
    ))
    .unwrap();
    let bus = pipeline.bus().unwrap();
    for cycle in 0..100 {
        pipeline.set_state(gst::State::Playing).unwrap();
        // Stopped at once, while it loads, and while it counts.
        thread::sleep(Duration::from_millis(if cycle % 25 == 0 { 700 } else { cycle % 10 * 5 }));
        assert_eq!(problems(&bus), [""; 0]);
        pipeline.set_state(gst::State::Null).unwrap();
    }
    pipeline.set_state(gst::State::Playing).unwrap();
    let mut counts =
        bus.iter_timed(TIMEOUT).filter_map(|message| Count::of_message(&message)?.report.count);
    assert_eq!(counts.next(), Some(9));
    pipeline.set_state(gst::State::Null).unwrap();
    let last = fs::read_to_string(lines).unwrap().lines().last().unwrap().to_owned();
    assert!(last.contains(r#""count":null,"steady":null,"unknown":"silent""#), "{last}");
}

/// Blocks the timer thread in a `notify::count` handler, until the sender is dropped.
fn stall_the_listener(rig: &mut Rig) -> mpsc::Sender<()> {
    let ((release, released), (enter, entered)) = (mpsc::channel(), mpsc::channel());
    let released = Mutex::new(released);
    rig.element.connect_notify(Some("count"), move |_, _| {
        let _ = (enter.send(()), released.lock().unwrap().recv());
    });
    pass(rig, &info(VideoFormat::Rgb), &DISCS);
    entered.recv().unwrap();
    release
}

#[test]
fn a_stop_does_not_wait_for_a_handler_that_waits_for_it() {
    let mut rig = rig(ENDLESS);
    let _stalled = stall_the_listener(&mut rig);
    let (element, (stop, stopped)) = (rig.element.clone(), mpsc::channel());
    thread::spawn(move || stop.send(element.set_state(gst::State::Null)));
    assert!(stopped.recv_timeout(TIMEOUT.into()).is_ok_and(|outcome| outcome.is_ok()));
}

#[test]
fn no_frame_overtakes_an_earlier_result_while_a_listener_is_stalled() {
    let (mut rig, rgb) = (rig(""), info(VideoFormat::Rgb));
    let _stalled = stall_the_listener(&mut rig);
    let counted = play_until(&mut rig, &rgb, &DISCS, |count| count.report.count.is_some());
    rig.element.set_property("max-age", 1u64);
    assert!(pass(&mut rig, &rgb, &DISCS).serial > counted.serial);
    let mut events = std::iter::from_fn(|| rig.harness.try_pull_event());
    assert!(
        events.any(
            |event| Count::of_event(&event).is_some_and(|count| count.serial == counted.serial)
        )
    );
}
