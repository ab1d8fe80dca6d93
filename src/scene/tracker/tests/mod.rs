//! Tracking and analytics on scripted detections. Objects are 10 pixels wide in a picture of 100.

mod faults;
mod steadiness;
mod zones;

use std::time::Duration;

use super::*;
use crate::{
    Exemplars, Point, Scene, Unknown,
    analytics::zones::tests::{Rectangle, rectangles},
    detect::Detections,
};

const THRESHOLD: f32 = 0.4;
const SECOND: Duration = Duration::from_secs(1);

struct Camera {
    scene: Scene,
    tracker: SceneTracker,
    generation: Generation,
}

impl Camera {
    fn new() -> Self {
        Self::with_zones(&[])
    }

    fn with_zones(zones: &[Rectangle]) -> Self {
        let scene = Scene { areas: rectangles(zones).into(), ..Exemplars::none().into() };
        Self { scene, tracker: SceneTracker::default(), generation: Generation::default() }
    }

    fn detections(&self, by_class: &[Detections], frame: [u32; 2]) -> SceneDetections {
        SceneDetections::new(self.scene.clone(), self.generation, frame, by_class)
    }

    fn update(&mut self, by_class: &[Detections], frame: [u32; 2], elapsed: Duration) -> Report {
        let time = self.tracker.predict(elapsed);
        self.tracker.correct(time, &self.detections(by_class, frame)).unwrap()
    }
}

/// From (x, score) along one row.
fn found(objects: &[(f32, f32)]) -> Detections {
    let points = objects.iter().map(|&(x, score)| Point::new(x / 100.0, 0.5, score));
    let (points, low_confidence) = points.partition(|point| point.score >= THRESHOLD);
    Detections { points, low_confidence, points_per_object: None, size: [0.1; 2] }
}

fn count(camera: &mut Camera, objects: &[(f32, f32)]) -> Report {
    camera.update(&[found(objects)], [100; 2], SECOND)
}

/// Each zone's `free`, or else its steady count.
fn zone_numbers(report: &Report) -> Vec<Option<u32>> {
    report.zones.iter().map(|zone| zone.free.or(zone.steady)).collect()
}

fn ids(points: &[Point]) -> Vec<u64> {
    points.iter().filter_map(|point| point.id).collect()
}

fn events(report: &Report) -> usize {
    report.arrivals.len() + report.departures.len()
}

#[test]
fn ids_and_dwell_outlast_a_miss_and_events_come_once() {
    let mut camera = Camera::new();
    let first = count(&mut camera, &[(20.0, 0.9), (60.0, 0.8)]);
    assert_eq!((first.steady, first.arrivals.len()), (Some(2), 0));
    let second = count(&mut camera, &[(62.0, 0.9), (90.0, 0.8)]);
    assert_eq!(
        (second.points[0].id, second.lingering[0].id),
        (first.points[1].id, first.points[0].id)
    );
    count(&mut camera, &[(64.0, 0.9), (90.0, 0.8)]);
    let fourth = count(&mut camera, &[(66.0, 0.9), (90.0, 0.8)]);
    assert_eq!(fourth.points[0].dwell, Some(3_000_000_000));
    assert_eq!(
        (fourth.departures[0].id, fourth.arrivals[0].id),
        (first.points[0].id, second.points[1].id)
    );
    let fifth = count(&mut camera, &[(66.0, 0.9), (90.0, 0.8)]);
    assert_eq!((fifth.steady, fifth.arrivals.len() + fifth.departures.len()), (Some(2), 0));
}

#[test]
fn objects_too_fast_to_track_are_still_counted() {
    let mut camera = Camera::new();
    let counts = [0.0, 10.0, 20.0, 30.0, 40.0]
        .map(|x| count(&mut camera, &[(x, 0.9), (x + 55.0, 0.9)]).steady);
    assert_eq!(counts, [Some(2); 5]);
}

#[test]
fn after_a_gap_one_count_confirms_and_deletes_tracks() {
    let mut camera = Camera::new();
    let before = count(&mut camera, &[(20.0, 0.9), (40.0, 0.8), (60.0, 0.8)]);
    camera.tracker.mark_gap();
    let after = count(&mut camera, &[(20.0, 0.9), (90.0, 0.8)]);
    assert_eq!((after.steady, after.arrivals.len(), after.departures.len()), (Some(2), 1, 2));
    assert_eq!(after.points[0].id, before.points[0].id);
}

#[test]
fn five_thousand_objects_keep_their_ids() {
    let points = (0..5000u16)
        .map(|at| Point::new(f32::from(at % 100) / 100.0, f32::from(at / 100) / 50.0, 0.9));
    let (crowd, mut camera) =
        ([Detections { points: points.collect(), size: [0.01; 2], ..found(&[]) }], Camera::new());
    let [first, second] = [0, 1].map(|_| camera.update(&crowd, [4000; 2], Duration::ZERO));
    assert_eq!((second.steady, second), (Some(5000), first));
}

fn cars_and_vans() -> Camera {
    let mut camera = Camera::new();
    let class = camera.scene.classes[0].clone();
    camera.scene.classes = ["car", "van"]
        .map(|name| crate::scene::Class { name: Some(name.into()), ..class.clone() })
        .into();
    camera
}

#[test]
fn an_object_whose_class_flickers_keeps_one_track() {
    let mut camera = cars_and_vans();
    camera.update(&[found(&[]), found(&[])], [100; 2], Duration::ZERO);
    let step = |class: usize| {
        let mut both = [found(&[]), found(&[])];
        both[class] = found(&[(50.0, 0.9)]);
        let report = camera.update(&both, [100; 2], Duration::ZERO);
        assert_eq!((report.points[0].id, report.classes[class].count), (Some(1), Some(1)));
        [0, 1].map(|class| report.classes[class].steady.unwrap())
    };
    assert_eq!([0, 1, 0, 1, 1, 1].map(step), [[0, 0], [0, 0], [1, 0], [1, 0], [1, 0], [0, 1]]);
}

#[test]
fn an_object_has_one_class() {
    let mut camera = cars_and_vans();
    let found =
        [found(&[(20.0, 0.9), (50.0, 0.5)]), found(&[(21.0, 0.6), (52.0, 0.8), (80.0, 0.7)])];
    let report = camera.update(&found, [100; 2], Duration::ZERO);
    assert_eq!(
        report.classes.iter().map(|class| class.count).collect::<Vec<_>>(),
        [Some(1), Some(2)]
    );
}

#[test]
fn late_detections_give_the_same_reports_as_prompt_ones() {
    let script = [&[(20.0, 0.9)][..], &[(22.0, 0.9), (70.0, 0.8)], &[(70.0, 0.8)], &[(70.0, 0.8)]];
    let mut camera = Camera::new();
    let prompt = script.map(|objects| count(&mut camera, objects));
    assert_eq!((prompt[3].arrivals.len(), prompt[3].points[0].dwell), (1, Some(2_000_000_000)));

    // Ten frames a second pass, and all of them before the first detections arrive.
    let mut camera = Camera::new();
    let times: Vec<_> = (0..100).map(|_| camera.tracker.predict(SECOND / 10)).collect();
    for (index, objects) in script.into_iter().enumerate() {
        let detections = camera.detections(&[found(objects)], [100; 2]);
        assert_eq!(camera.tracker.correct(times[10 * index], &detections).unwrap(), prompt[index]);
    }
}

#[test]
fn a_frame_with_an_unknown_count_keeps_the_tracks() {
    let mut camera = Camera::new();
    count(&mut camera, &[(20.0, 0.9), (60.0, 0.8)]);
    let mut detections = camera.detections(&[found(&[])], [100; 2]);
    detections.objects = Err(Unknown::Stale);
    for _ in 0..5 {
        let time = camera.tracker.predict(SECOND);
        let report = camera.tracker.correct(time, &detections).unwrap();
        assert_eq!(report, camera.scene.unknown(Unknown::Stale, 100, 100));
    }
    let after = count(&mut camera, &[(20.0, 0.9)]);
    assert_eq!((after.points[0].id, after.points[0].dwell), (Some(1), Some(6_000_000_000)));
    assert_eq!((after.steady, after.departures[0].id), (Some(1), Some(2)));
}
