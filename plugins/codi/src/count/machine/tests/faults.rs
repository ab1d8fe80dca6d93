//! Frames that are blind, damaged or flagged as corrupted.

use super::*;

const CARS: [f64; 2] = [20.0, 70.0];

/// After one count, with a period of ten seconds.
fn counting(mode: Mode) -> Script {
    let mut script = Script::new(mode);
    script.machine.settings.period = Duration::from_secs(10);
    script.machine.settings.max_age = Duration::from_secs(20);
    script.count(0, &CARS);
    for time in 1..10 {
        assert!(script.frame(time).job.is_none());
    }
    script
}

fn blind(script: &mut Script, time: u64) -> Outcome {
    assert!(script.frame(time).job.is_some(), "frame {time} is not analysed");
    script.reply(time, analysis(Err(Unknown::Blind)))
}

fn corrupted(script: &mut Script, time: u64) -> Outcome {
    let mut buffer = gst::Buffer::new();
    buffer.make_mut().set_flags(gst::BufferFlags::CORRUPTED);
    let running_time = Some(ClockTime::from_seconds(time));
    let outcome = script.send(time, Event::Frame { buffer: &buffer, running_time });
    assert!(outcome.job.is_none());
    outcome
}

fn assert_holds(outcome: &Outcome, seconds: u64) {
    let Count { report, held, age, .. } = outcome.carried();
    assert_eq!((report.count, report.frame, *held), (Some(2), 0, true));
    assert_eq!((*age, outcome.results.len()), (Some(ClockTime::from_seconds(seconds)), 0));
}

fn assert_unchanged(outcome: &Outcome) {
    let report = &outcome.results[0];
    assert_eq!((ids(&report.points), report.steady), (vec![1, 2], Some(2)));
    assert!(report.arrivals.is_empty() && report.departures.is_empty());
}

#[test]
fn a_brief_fault_holds_the_result_and_is_tried_again_in_a_second() {
    let mut script = counting(Mode::Blocking);
    assert_holds(&blind(&mut script, 10), 10);
    assert_holds(&blind(&mut script, 11), 11);
    assert_unchanged(&script.count(12, &CARS));
    assert!(script.frame(13).job.is_none());
}

#[test]
fn a_lasting_fault_is_unknown_after_five_seconds_and_never_stale() {
    for mode in [Mode::Blocking, Mode::Live] {
        let mut script = counting(mode);
        for time in 10..60 {
            // A file has a result for each analysed frame, and a camera for each change.
            let is_posted = time == 14 || (time > 14 && mode == Mode::Blocking);
            let expected = [Err(Unknown::Blind)];
            assert_eq!(blind(&mut script, time).states(), expected[..usize::from(is_posted)]);
            assert_eq!(script.send(time, Event::Tick).states(), []);
            assert_eq!(script.machine.count(), (time < 14).then_some(2));
        }
        // The first frames miss a car, and counts stay frequent until that is settled.
        let first = &script.count(60, &CARS[..1]).results[0];
        assert_eq!((first.steady, first.departures.len()), (Some(2), 0));
        assert_unchanged(&script.count(61, &CARS));
        assert!(script.frame(62).job.is_none());
    }
}

#[test]
fn one_bad_snapshot_or_a_bad_frame_after_a_seek_is_unknown_at_once() {
    let mut script = Script::new(Mode::Blocking);
    script.count(0, &CARS);
    assert_eq!(blind(&mut script, 300).states(), [Err(Unknown::Blind)]);
    assert_unchanged(&script.count(600, &CARS));
    script.send(600, Event::NewStream);
    assert_eq!(blind(&mut script, 601).carried().report.unknown, Some(Unknown::Blind));
}

#[test]
fn a_fault_in_a_file_without_timestamps_is_timed_by_the_frame_rate() {
    for (rate, held) in [(0, 124), (2, 9)] {
        let mut script = Script::new(Mode::Blocking);
        let info = VideoInfo::builder(VideoFormat::Rgb, 100, 100).fps((rate, 1)).build().unwrap();
        script.send(0, Event::Caps(info));
        let mut count = |objects| {
            script.send(0, Event::Frame { buffer: &gst::Buffer::new(), running_time: None });
            script.reply(0, analysis(objects)).carried().report.count
        };
        count(Ok(&CARS));
        assert_eq!((0..200).position(|_| count(Err(Unknown::Blind)).is_none()), Some(held));
    }
}

#[test]
fn flagged_frames_are_held_and_then_damaged_without_being_analysed() {
    for mode in [Mode::Blocking, Mode::Live] {
        let mut script = counting(mode);
        (10..14).for_each(|time| assert_holds(&corrupted(&mut script, time), time));
        assert_eq!(corrupted(&mut script, 14).states(), [Err(Unknown::Damaged)]);
        for time in 15..60 {
            let outcome = corrupted(&mut script, time);
            assert_eq!(outcome.carried().report.unknown, Some(Unknown::Damaged));
            assert!(outcome.results.is_empty());
        }
        assert_unchanged(&script.count(60, &CARS));

        let mut script = Script::loading(mode);
        assert_eq!(corrupted(&mut script, 0).carried().report.unknown, Some(Unknown::Damaged));
        script.ready(0);
        assert_eq!(script.count(0, &CARS).states(), [Ok(2)]);
    }
}

#[test]
fn zones_in_plain_view_keep_their_counts_and_their_age() {
    let text = "version = 1\n[[class]]\nname = 'car'\nexemplars = '1,1,10,10'\n\
                [[zone]]\nname = 'west'\npoints = [[0, 0], [50, 0], [50, 99], [0, 99]]\n\
                [[zone]]\nname = 'east'\npoints = [[50, 0], [99, 0], [99, 99], [50, 99]]";
    let picture = codi::Picture::from_rgb(100, 100, 300, &[0; 30_000]).unwrap();
    let scene = Scene::from_toml(text, "lot.toml", picture).unwrap();
    for mode in [Mode::Blocking, Mode::Live] {
        let mut script = Script::new(mode);
        script.machine.settings.period = Duration::from_secs(1);
        for time in [0, 1] {
            let mut analysis = analysis(Ok(&CARS));
            analysis.detections.scene = scene.clone();
            analysis.detections.zone_faults = vec![Some(Unknown::Blind), None];
            assert!(script.frame(time).job.is_some());
            let outcome = script.reply(time, analysis);
            let Report { zones, classes, points, .. } = &*outcome.results[0];
            assert_eq!(outcome.states(), [Err(Unknown::Blind)]);
            assert_eq!([zones[0].count, zones[1].count, classes[0].count], [None, Some(1), None]);
            assert_eq!(ids(points), [1]);
        }
        assert_eq!(script.frame(1).carried().age, Some(ClockTime::ZERO));
    }
}
