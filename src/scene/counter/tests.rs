//! Steadiness, on scripted points: objects are 10 pixels wide in a picture of 100.

use super::*;
use crate::{Exemplars, Point, scene::area::tests::zones};

const THRESHOLD: f32 = 0.4;

fn memory() -> Memory {
    Memory::new(Exemplars::none().into())
}

/// From (x, score) along one row.
fn found(objects: &[(f32, f32)]) -> Detections {
    let points = objects.iter().map(|&(x, score)| Point::new(x / 100.0, 0.5, score));
    let (points, low_confidence) = points.partition(|point| point.score >= THRESHOLD);
    Detections { points, low_confidence, points_per_object: None, size: [0.1; 2] }
}

fn count(memory: &mut Memory, objects: &[(f32, f32)]) -> Report {
    memory.update(&[found(objects)], [100; 2], Duration::from_secs(1))
}

/// The steady counts of one object with these scores, where 0 is not found at all.
fn steady(scores: &[f32]) -> Vec<u32> {
    let mut memory = memory();
    let mut step = |&score: &f32| {
        count(&mut memory, &[(50.0, score)][..usize::from(score > 0.0)]).steady.unwrap()
    };
    scores.iter().map(&mut step).collect()
}

#[test]
fn a_real_change_shows_on_the_third_count() {
    assert_eq!(steady(&[0.0, 0.9, 0.9, 0.9, 0.0, 0.0, 0.0]), [0, 0, 0, 1, 1, 1, 0]);
    assert_eq!(
        steady(&[0.9, 0.25, 0.25, 0.25]),
        [1, 1, 1, 0],
        "a low_confidence trace keeps no sure object"
    );
}

#[test]
fn flicker_changes_nothing() {
    assert_eq!(steady(&[0.45, 0.3, 0.3, 0.3, 0.3, 0.0, 0.0, 0.41, 0.0]), [1; 9]);
    assert_eq!(steady(&[0.3, 0.5, 0.5, 0.3, 0.5, 0.0, 0.5]), [0; 7]);
}

#[test]
fn faint_points_do_not_keep_an_object_for_ever() {
    assert_eq!(steady(&[[0.45].as_slice(), &[0.3; 110]].concat()).last(), Some(&0));
}

#[test]
fn ids_and_dwell_outlast_a_miss_and_events_come_once() {
    let mut memory = memory();
    let first = count(&mut memory, &[(20.0, 0.9), (60.0, 0.8)]);
    assert_eq!((first.steady, first.arrivals.len()), (Some(2), 0));
    let second = count(&mut memory, &[(62.0, 0.9), (90.0, 0.8)]);
    assert_eq!(
        (second.points[0].id, second.lingering[0].id),
        (first.points[1].id, first.points[0].id)
    );
    count(&mut memory, &[(64.0, 0.9), (90.0, 0.8)]);
    let fourth = count(&mut memory, &[(66.0, 0.9), (90.0, 0.8)]);
    assert_eq!(fourth.points[0].dwell, Some(3_000_000_000));
    assert_eq!(
        (fourth.departures[0].id, fourth.arrivals[0].id),
        (first.points[0].id, second.points[1].id)
    );
    let fifth = count(&mut memory, &[(66.0, 0.9), (90.0, 0.8)]);
    assert_eq!((fifth.steady, fifth.arrivals.len() + fifth.departures.len()), (Some(2), 0));
}

#[test]
fn an_object_on_a_zone_edge_stays_in_its_zone() {
    let mut memory = memory();
    let halves = [0.0, 50.0].map(|x| [(x, 0.0), (x + 50.0, 0.0), (x + 50.0, 100.0), (x, 100.0)]);
    memory.scene.areas = zones(&[&halves[0], &halves[1]]).into();
    let mut step = |x| {
        let Report { zones, arrivals, departures, .. } = count(&mut memory, &[(x, 0.9)]);
        [
            zones[1].count.unwrap(),
            zones[1].steady.unwrap(),
            (arrivals.len() + departures.len()) as u32,
        ]
    };
    assert_eq!(
        [49.0, 51.0, 49.0, 52.0, 54.0, 49.0].map(&mut step),
        [[0, 0, 0], [1, 0, 0], [0, 0, 0], [1, 0, 0], [1, 1, 2], [0, 1, 0]]
    );
    // Standing just over the edge, it is counted in one zone and not in both.
    assert_eq!([49.0; 4].map(|x| count(&mut memory, &[(x, 0.9)]).steady), [Some(1); 4]);
}

#[test]
fn objects_too_fast_to_follow_are_still_counted() {
    let mut memory = memory();
    let counts = [0.0, 10.0, 20.0, 30.0, 40.0]
        .map(|x| count(&mut memory, &[(x, 0.9), (x + 55.0, 0.9)]).steady);
    assert_eq!(counts, [Some(2); 5]);
}

#[test]
fn after_a_gap_the_next_count_is_believed() {
    let mut memory = memory();
    let before = count(&mut memory, &[(20.0, 0.9), (40.0, 0.8), (60.0, 0.8)]);
    memory.tracker.outdate();
    let after = count(&mut memory, &[(20.0, 0.9), (90.0, 0.8)]);
    assert_eq!((after.steady, after.arrivals.len(), after.departures.len()), (Some(2), 1, 2));
    assert_eq!(after.points[0].id, before.points[0].id);
}

#[test]
fn five_thousand_objects_keep_their_ids() {
    let points = (0..5000u16)
        .map(|at| Point::new(f32::from(at % 100) / 100.0, f32::from(at / 100) / 50.0, 0.9));
    let (crowd, mut memory) =
        ([Detections { points: points.collect(), size: [0.01; 2], ..found(&[]) }], memory());
    let [first, second] = [0, 1].map(|_| memory.update(&crowd, [4000; 2], Duration::ZERO));
    assert_eq!((second.steady, second), (Some(5000), first));
}

fn cars_and_vans() -> Memory {
    let mut memory = memory();
    let class = memory.scene.classes[0].clone();
    memory.scene.classes = ["car", "van"]
        .map(|name| crate::scene::Class { name: Some(name.into()), ..class.clone() })
        .into();
    memory
}

#[test]
fn an_object_whose_class_wavers_is_still_one_object() {
    let mut memory = cars_and_vans();
    memory.update(&[found(&[]), found(&[])], [100; 2], Duration::ZERO);
    let step = |class: usize| {
        let mut both = [found(&[]), found(&[])];
        both[class] = found(&[(50.0, 0.9)]);
        let report = memory.update(&both, [100; 2], Duration::ZERO);
        assert_eq!((report.points[0].id, report.classes[class].count), (Some(1), Some(1)));
        [0, 1].map(|class| report.classes[class].steady.unwrap())
    };
    assert_eq!([0, 1, 0, 1, 1, 1].map(step), [[0, 0], [0, 0], [1, 0], [1, 0], [1, 0], [0, 1]]);
}

#[test]
fn an_object_has_one_class() {
    let mut memory = cars_and_vans();
    let found =
        [found(&[(20.0, 0.9), (50.0, 0.5)]), found(&[(21.0, 0.6), (52.0, 0.8), (80.0, 0.7)])];
    let report = memory.update(&found, [100; 2], Duration::ZERO);
    assert_eq!(
        report.classes.iter().map(|class| class.count).collect::<Vec<_>>(),
        [Some(1), Some(2)]
    );
}
