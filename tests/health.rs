//! Spoilt and moved pictures of the sample lot, through the model to the report.

#[path = "common/lot.rs"]
mod lot;
#[path = "common/spoil.rs"]
mod spoil;

use codi::{Scene, SceneCounter, Unknown};
use image::imageops;
use lot::*;
use spoil::*;

fn rows() -> SceneCounter {
    counter(Scene::open("examples/lot.toml").unwrap())
}

#[test]
fn a_spoilt_still_is_unknown_even_as_the_first() {
    let report = still(&mut rows(), &relit(&LOT, 0.1, 170.0, 2.0));
    assert_eq!((report.unknown, report.count, report.free), (Some(Unknown::Blind), None, None));
    assert!(report.points.is_empty() && report.zones.iter().all(|zone| zone.free.is_none()));
}

#[test]
fn a_smear_costs_its_own_row_and_the_totals() {
    let report = still(&mut rows(), &smeared(&LOT, 184));
    assert_eq!((report.unknown, report.count, report.free), (Some(Unknown::Damaged), None, None));
    let zones: Vec<_> = report.zones.iter().map(|zone| (zone.free, zone.unknown)).collect();
    assert_eq!(zones, [(Some(3), None), (None, Some(Unknown::Damaged))]);
}

#[test]
fn a_brief_fault_is_held_a_long_one_is_unknown_and_no_car_departs() {
    let (mut counter, black) = (rows(), flat(&LOT, [0; 3]));
    let frames = [&*LOT, &black, &black, &*LOT].into_iter().chain([&black; 8]).chain([&*LOT]);
    let reports: Vec<_> =
        frames.map(|frame| counter.count(&picture(frame), SECOND).unwrap()).collect();
    assert_eq!(
        [1, 2, 3, 11, 12].map(|index| reports[index].free),
        [Some(6), Some(6), Some(6), None, Some(6)]
    );
    assert!(
        reports.iter().all(|report| report.departures.is_empty() && report.arrivals.is_empty())
    );
}

#[test]
fn exemplars_are_not_taken_from_a_corrupt_first_frame() {
    let mut counter = counter(Scene::from_boxes(EXEMPLARS, "", None).unwrap());
    let frames = [flat(&LOT, [0, 135, 0]), smeared(&LOT, 70), LOT.clone()];
    let results = frames.map(|frame| {
        counter
            .count(&picture(&frame), SECOND)
            .map(|report| report.count.ok_or(report.unknown))
            .unwrap()
    });
    assert_eq!(results, [Err(Some(Unknown::Blind)), Err(Some(Unknown::Damaged)), Ok(14)]);
}

#[test]
fn spaces_follow_a_nudge_and_are_drawn_where_they_now_are() {
    let mut counter = spaces();
    for nudge in [Nudge::new([30.0, -14.0], 0.0, 1.0), Nudge::new([-10.0, 8.0], 4.0, 0.92)] {
        let report = still(&mut counter, &nudge.of_image(&LOT));
        assert_eq!(
            (map_of(&report).as_str(), report.free),
            ("###.##.#.##.###.#.##", Some(6)),
            "{nudge:?}"
        );
        let ([x, y], [true_x, true_y]) =
            (report.zones[4].outline[0], nudge.of_point(&LOT, [262.0, 24.0]));
        assert!((x - true_x).hypot(y - true_y) < 5.0, "{x}, {y}");
        let [car_x, car_y] = nudge.of_point(&LOT, [349.0, 76.0]);
        assert!(report.points.iter().any(|point| (point.x - car_x).hypot(point.y - car_y) < 12.0));
    }
}

#[test]
fn a_nudge_in_a_stream_moves_no_car() {
    let mut counter = spaces();
    counter.count(&picture(&LOT), SECOND).unwrap();
    let nudged = picture(&Nudge::new([-40.0, 10.0], 0.0, 1.0).of_image(&LOT));
    for _ in 0..7 {
        let report = counter.count(&nudged, SECOND).unwrap();
        assert_eq!((report.free, report.arrivals.len(), report.departures.len()), (Some(6), 0, 0));
    }
}

#[test]
fn a_car_that_leaves_a_nudged_view_is_noticed() {
    let (mut counter, nudge) = (spaces(), Nudge::new([20.0, 10.0], 0.0, 1.0));
    let mut without_one = LOT.clone();
    imageops::replace(&mut without_one, &*imageops::crop_imm(&*LOT, 204, 20, 58, 112), 262, 20);
    let frames = [&*LOT, &*LOT, &without_one].map(|frame| picture(&nudge.of_image(frame)));
    assert_eq!(
        frames.map(|frame| counter.count(&frame, 10 * SECOND).unwrap().free),
        [6, 6, 7].map(Some)
    );
}

#[test]
fn a_crop_knows_the_spaces_that_it_shows() {
    let report = still(&mut spaces(), &imageops::crop_imm(&*LOT, 80, 0, 480, 360).to_image());
    assert_eq!(map_of(&report), "?##.##.#.??.###.#.#?");
    assert_eq!((report.unknown, report.free), (Some(Unknown::Moved), None));
}
