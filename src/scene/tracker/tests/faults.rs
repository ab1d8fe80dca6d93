//! Frames that a fault has spoilt, wholly or in part.

use super::*;

const LOT: [Rectangle; 5] = [
    ("row", None, [0., 0., 60., 100.]),
    ("a", Some(1), [10., 40., 20., 60.]),
    ("b", Some(1), [20., 40., 30., 60.]),
    ("c", Some(1), [40., 40., 50., 60.]),
    ("gate", None, [70., 0., 100., 100.]),
];
const CARS: [(f32, f32); 3] = [(17.0, 0.9), (45.0, 0.8), (80.0, 0.7)];
const FRAME: Duration = Duration::from_millis(40);
const MINUTE: Duration = Duration::from_secs(60);

fn parked() -> Camera {
    let mut camera = Camera::with_zones(&LOT);
    count(&mut camera, &CARS);
    camera
}

fn blind(camera: &mut Camera, elapsed: Duration) -> Option<Report> {
    let detections =
        SceneDetections::unknown(camera.scene.clone(), camera.generation, [100; 2], Unknown::Blind);
    let time = camera.tracker.predict(elapsed);
    camera.tracker.correct(time, &detections)
}

fn partly(
    camera: &mut Camera,
    spoilt: &[usize],
    objects: &[(f32, f32)],
    elapsed: Duration,
) -> Option<Report> {
    let mut detections = camera.detections(&[found(objects)], [100; 2]);
    let fault = |zone| spoilt.contains(&zone).then_some(Unknown::Damaged);
    detections.zone_faults = (0..LOT.len()).map(fault).collect();
    let time = camera.tracker.predict(elapsed);
    camera.tracker.correct(time, &detections)
}

#[test]
fn a_fault_is_held_for_five_seconds_and_causes_no_departures() {
    for (elapsed, held) in [(FRAME, 124), (SECOND, 4), (Duration::ZERO, 4), (5 * MINUTE, 0)] {
        for frames in [1, held + 20] {
            let mut camera = parked();
            for frame in 0..frames {
                let unknown = camera.scene.unknown(Unknown::Blind, 100, 100);
                assert_eq!(blind(&mut camera, elapsed), (frame >= held).then_some(unknown));
                assert!(camera.tracker.needs_retry());
            }
            let after = camera.update(&[found(&CARS)], [100; 2], elapsed);
            assert_eq!(
                (ids(&after.points), events(&after), after.free),
                (vec![1, 2, 3], 0, Some(1))
            );
            assert!(!camera.tracker.needs_retry());
        }
    }
}

#[test]
fn a_fault_begins_at_the_frame_before_the_first_that_shows_it() {
    let mut camera = parked();
    for _ in 0..249 {
        camera.tracker.predict(FRAME);
    }
    assert_eq!(blind(&mut camera, FRAME), None);
    // The counts are still slow ones, so the next shows a change.
    assert_eq!(ids(&count(&mut camera, &CARS[1..]).departures), [1]);
}

#[test]
fn with_no_result_to_hold_a_fault_is_unknown_at_once() {
    let withdrawals: [fn(&mut Camera); 4] = [
        |camera| camera.tracker = SceneTracker::default(),
        |camera| camera.tracker.reset(),
        |camera| camera.tracker.mark_gap(),
        |camera| camera.generation.settings += 1,
    ];
    for withdraw in withdrawals {
        let [mut whole, mut part] = [parked(), parked()];
        withdraw(&mut whole);
        withdraw(&mut part);
        assert_eq!(blind(&mut whole, FRAME).unwrap().unknown, Some(Unknown::Blind));
        assert_eq!(partly(&mut part, &[1], &CARS, FRAME).unwrap().unknown, Some(Unknown::Damaged));
    }
}

#[test]
fn a_view_that_returns_is_trusted_for_what_it_shows_before_what_it_lacks() {
    let mut camera = parked();
    blind(&mut camera, MINUTE).unwrap();
    // One car is faint, one is missed, one has gone and one is new.
    let first = count(&mut camera, &[(17.0, 0.25), (25.0, 0.9)]);
    assert_eq!(
        (first.free, ids(&first.arrivals), ids(&first.departures)),
        (Some(0), vec![4], vec![])
    );
    assert!(camera.tracker.needs_retry());
    let later = [0; 2].map(|_| count(&mut camera, &[(17.0, 0.25), (25.0, 0.9), (45.0, 0.8)]));
    assert_eq!((events(&later[0]), ids(&later[1].departures)), (0, vec![3]));
    assert!(!camera.tracker.needs_retry());
}

#[test]
fn a_lasting_fault_in_one_zone_is_not_retried_early() {
    let mut camera = parked();
    assert!(partly(&mut camera, &[1], &CARS, FRAME).is_none() && camera.tracker.needs_retry());
    assert!(partly(&mut camera, &[1], &CARS, MINUTE).is_some() && !camera.tracker.needs_retry());
}

#[test]
fn a_spoilt_zone_costs_only_the_numbers_that_need_it() {
    let space = partly(&mut parked(), &[1], &CARS, MINUTE).unwrap();
    assert_eq!(zone_numbers(&space), [None, None, Some(1), Some(0), Some(1)]);
    let reasons: Vec<_> = space.zones.iter().map(|zone| zone.unknown.is_some()).collect();
    assert_eq!(
        (reasons, space.unknown),
        (vec![true, true, false, false, false], Some(Unknown::Damaged))
    );
    assert_eq!(
        [space.count, space.steady, space.free, space.capacity],
        [None, None, None, Some(3)]
    );
    assert_eq!((ids(&space.points), space.lingering.len()), (vec![2, 3], 0));

    for zone in [0, 4] {
        let report = partly(&mut parked(), &[zone], &CARS, MINUTE).unwrap();
        assert_eq!([report.zones[zone].count, report.count, report.free], [None, None, Some(1)]);
    }
}

#[test]
fn tracks_in_a_spoilt_zone_are_frozen_while_the_others_go_on() {
    let mut camera = parked();
    // The first car is hidden and the damage looks like one, while a car parks right beside it.
    let seen = [(11.0, 0.9), (23.0, 0.9), (80.0, 0.7)];
    let reports: Vec<_> = (0..20).map(|_| partly(&mut camera, &[1], &seen, SECOND)).collect();
    assert_eq!(reports.iter().position(Option::is_some), Some(4));
    let reports: Vec<_> = reports.into_iter().flatten().collect();
    let all = |list: fn(&Report) -> &[Point]| -> Vec<_> {
        reports.iter().flat_map(|report| ids(list(report))).collect()
    };
    assert_eq!(
        (all(|report| &report.arrivals), all(|report| &report.departures)),
        (vec![4], vec![2])
    );

    let after = count(&mut camera, &[(17.0, 0.95), (23.0, 0.9), (80.0, 0.7)]);
    assert_eq!((ids(&after.points), events(&after), after.free), (vec![1, 4, 3], 0, Some(1)));
    assert_eq!(after.points[0].dwell, Some(21_000_000_000));
}

#[test]
fn a_zone_that_is_seen_for_the_first_time_is_right_at_once_and_has_no_arrivals() {
    let mut camera = Camera::with_zones(&LOT);
    partly(&mut camera, &[1], &CARS, FRAME).unwrap();
    let after = count(&mut camera, &CARS);
    assert_eq!((after.steady, after.free, events(&after)), (Some(3), Some(1), 0));
}

#[test]
fn a_fault_that_spreads_is_held_afresh_but_never_for_longer() {
    let mut camera = parked();
    partly(&mut camera, &[1], &CARS, MINUTE).unwrap();
    let spoilt = [&[1, 2][..], &[1, 3], &[1, 4], &[1, 2], &[1, 3], &[1, 3]];
    let held = spoilt.map(|spoilt| partly(&mut camera, spoilt, &CARS, SECOND).is_none());
    assert_eq!(held, [true, true, true, true, false, false]);
}
