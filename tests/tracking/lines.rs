//! What counts as a crossing, and what becomes of the totals.

use std::time::Duration;

use codi::{Direction, Unknown};

use super::{world::ball, *};

/// The totals of one ball whose x goes through these frames and values.
fn totals_along(entries: &str, knots: &[(f64, f64)]) -> [u64; 3] {
    let frames = knots[knots.len() - 1].0 as u32 + 14;
    totals(&run(&mut camera(entries), frames, |frame| vec![ball(between(knots, frame), 100.0)]))
}

#[test]
fn an_object_that_waits_or_sways_on_a_line_counts_once() {
    let waits = [(0., 100.), (20., 160.), (120., 160.), (140., 220.)];
    let sways = (0..8).map(|turn| (20. + 9. * f64::from(turn), [169., 151.][turn as usize % 2]));
    let sways = [vec![(0., 100.)], sways.collect(), vec![(110., 220.)]].concat();
    assert_eq!([totals_along(LINE, &waits), totals_along(LINE, &sways)], [[1, 0, 1]; 2]);
}

#[test]
fn an_object_that_turns_back_counts_both_ways_only_if_it_had_crossed() {
    assert_eq!(totals_along(LINE, &[(0., 100.), (30., 220.), (60., 100.)]), [1, 1, 1]);
    assert_eq!(totals_along(LINE, &[(0., 100.), (30., 157.), (60., 100.)]), [0, 0, 1]);
}

#[test]
fn the_jitter_of_a_parked_object_is_no_crossing() {
    let (mut camera, frame) = (camera(LINE), Frame::floor(SIZE).with(&[ball(160.0, 100.0)]));
    let found = |frame: usize| [ball([155.0, 165.0][frame / 13 % 2], 100.0)];
    let reports: Vec<_> = (0..130).map(|at| camera.show(&frame, Ok(&found(at)))).collect();
    assert_eq!(totals(&reports), [0, 0, 1]);
}

#[test]
fn a_crossing_has_the_time_at_which_it_happened_even_before_the_first_detection() {
    for (interval, delay, reported) in [(5, 0, 31), (50, 0, 50), (50, 20, 70)] {
        let mut camera = camera(LINE);
        (camera.interval, camera.delay) = (interval, delay);
        let reports = run(&mut camera, 90, |frame| vec![ball(342.0 - 6.0 * frame, 100.0)]);
        let events = reports.iter().enumerate().filter(|(_, report)| !report.crossings.is_empty());
        let [(at, report)] = events.collect::<Vec<_>>()[..] else { panic!("every {interval}") };
        let crossing = &report.crossings[0];
        assert_eq!((at, crossing.frame, crossing.pts), (reported, 31, Some(1_240_000_000)));
        assert_eq!((&*crossing.line, crossing.direction, crossing.id), ("gate", Direction::Out, 1));
        let class = &report.lines[0].classes[0];
        assert_eq!((crossing.class.as_ref(), class.out), (Some(&class.name), 1));
    }
}

#[test]
fn a_line_turns_with_its_points_and_has_ends() {
    let across = [(0., 40.), (40., 280.)];
    for (points, expected) in [
        ("[160, 0], [160, 200]", [0, 1, 1]),
        ("[160, 80], [160, 0]", [0, 0, 1]),
        ("[130, 200], [160, 100], [160, 100], [130, 0]", [1, 0, 1]),
        ("[100, 150], [100, 50], [220, 50], [220, 150]", [1, 1, 1]),
    ] {
        let line = format!("[[line]]\nname = 'gate'\npoints = [{points}]");
        assert_eq!(totals_along(&line, &across), expected, "{points}");
    }
}

#[test]
fn zones_do_not_hide_an_object_from_a_line_but_an_ignored_area_does() {
    let across = [(0., 130.), (30., 190.)];
    let zone = "[[zone]]\nname = 'far'\npoints = [[0, 150], [320, 150], [320, 200], [0, 200]]";
    let ignored = "[[ignore]]\npoints = [[110, 60], [220, 60], [220, 140], [110, 140]]";
    let totals = [zone, ignored].map(|area| totals_along(&format!("{LINE}{area}"), &across));
    assert_eq!(totals, [[1, 0, 1], [0, 0, 0]]);
}

#[test]
fn totals_outlast_an_unknown_spell_and_a_new_stream_and_report_each_as_a_gap() {
    let mut camera = camera(LINE);
    let arrives = |frame: f64| vec![ball(between(&[(0., 100.), (30., 220.)], frame), 100.0)];
    let before = run(&mut camera, 53, arrives);
    assert_eq!((totals(&before), before[52].gaps), ([1, 0, 1], None));

    let black = Frame { size: SIZE, pixels: vec![0; SIZE[0] * SIZE[1]] };
    let blind: Vec<_> = (0..13 * 20).map(|_| camera.show(&black, Err(Unknown::Blind))).collect();
    let last = blind.last().unwrap();
    assert_eq!((last.count, totals(&blind), last.gaps), (None, [1, 0, 1], Some(1)));
    let after = run(&mut camera, 39, |_| arrives(30.0));
    let gap = (after[38].gaps, after[38].downtime);
    assert_eq!((totals(&after), gap), ([1, 0, 1], (Some(1), Some(21 * 520_000_000))));

    camera.tracker.reset();
    let anew = run(&mut camera, 39, |_| vec![ball(220.0, 100.0), ball(50.0, 50.0)]);
    assert_eq!((totals(&anew), anew[38].gaps), ([1, 0, 2], Some(2)));
}

#[test]
fn video_that_stalls_is_a_gap_for_a_line() {
    for (seconds, stalls, delay, gaps) in
        [(1, 1, 0, None), (4, 1, 0, Some(1)), (4, 1, 12, Some(1)), (2, 30, 0, Some(1))]
    {
        let (mut camera, parked) = (camera(LINE), |_| vec![ball(100.0, 100.0)]);
        camera.delay = delay;
        run(&mut camera, 30, parked);
        for _ in 0..stalls {
            camera.stall = Duration::from_secs(seconds);
            run(&mut camera, 1, parked);
        }
        let last = run(&mut camera, 60, parked).pop().unwrap();
        let downtime = last.downtime.map(|nanoseconds| nanoseconds / 1_000_000_000);
        assert_eq!((last.gaps, last.total), (gaps, Some(1)));
        let unseen = seconds * stalls;
        assert!(downtime.is_none_or(|time| (unseen..=unseen + 2).contains(&time)), "{downtime:?}");
    }
}

#[test]
fn totals_are_reset_and_restored() {
    let there_and_back = [(0., 100.), (30., 220.), (40., 220.), (70., 100.)];
    let from = |start: f64| move |frame| vec![ball(between(&there_and_back, start + frame), 100.0)];
    let mut first = camera(LINE);
    let stored = run(&mut first, 40, from(0.0)).pop().unwrap();
    first.tracker.reset_totals();
    let reset = run(&mut first, 40, from(40.0));
    assert_eq!((totals(&reset), reset[0].resets), ([0, 1, 0], Some(1)));

    let mut second = camera(LINE);
    second.tracker.restore_totals(&stored, Duration::from_secs(3));
    let restored = run(&mut second, 40, from(40.0));
    let last = &restored[39];
    assert_eq!(
        (totals(&restored), last.gaps, last.downtime),
        ([1, 1, 1], Some(1), Some(3e9 as u64))
    );
    assert_eq!((last.classes[0].total, last.lines[0].classes[0].r#in), (Some(1), 1));
}

#[test]
fn a_bad_line_is_refused_with_its_cause() {
    let many: String = (0..65).map(|number| LINE.replace("gate", &number.to_string())).collect();
    let with = |points: &str| format!("[[line]]\nname = 'gate'\npoints = [{points}]");
    for (entries, cause) in [
        (with("[1, 2]"), "2 to 256 points, and this has 1"),
        (with("[0, 0.5], [1, 0.5]"), "give its points in pixels"),
        (with("[9, 9], [9, 9]"), "no length"),
        (with("[9, 9], [9, nan]"), "is not a point"),
        (with("[400, 9], [500, 9]"), "outside the 320×200 picture"),
        (LINE.repeat(2), "used twice"),
        (many, "more than 64 lines"),
    ] {
        let message = world::scene(SIZE, &entries).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("line "), "{message}");
    }
}
