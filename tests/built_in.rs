//! Built-in kinds, boxes, and objects of very different sizes, on the project's drawn lot.

#[path = "common/lot.rs"]
mod lot;

use std::time::Duration;

use codi::{CountOptions, Counter, Exemplars, ModelOptions, Picture, Point, Scene, SceneCounter};
use image::{RgbImage, imageops};
use lot::{LOT, MODEL, picture};

const CARS: usize = 14;
const CAR: [f32; 2] = [40.0, 84.0];

/// A part of the lot, at `zoom` times its size.
fn part([x, y, width, height]: [u32; 4], zoom: f32) -> RgbImage {
    let [across, down] = [width, height].map(|side| (side as f32 * zoom) as u32);
    let part = imageops::crop_imm(&*LOT, x, y, width, height);
    imageops::resize(&*part, across, down, imageops::Triangle)
}

/// Asphalt, with parts of the lot laid on it.
fn laid_out([width, height]: [u32; 2], parts: &[(RgbImage, [i64; 2])]) -> Picture {
    let mut image = RgbImage::new(width, height);
    imageops::tile(&mut image, &part([0, 140, 640, 90], 1.0));
    for (part, [x, y]) in parts {
        imageops::replace(&mut image, part, *x, *y);
    }
    picture(&image)
}

fn counter(exemplars: Exemplars) -> Counter {
    Counter::new(&MODEL, exemplars, &CountOptions::default()).unwrap()
}

#[track_caller]
fn assert_are_cars(points: &[Point], count: usize, zoom: f32) {
    assert_eq!(points.len(), count, "{points:?}");
    for point in points {
        let (width, height) = (point.width.unwrap(), point.height.unwrap());
        let side = (width * height / (CAR[0] * CAR[1])).sqrt() / zoom;
        assert!(height > width && (0.7..1.4).contains(&side), "{point:?}");
    }
}

#[test]
fn a_kind_needs_no_box_and_finds_only_itself() {
    let mut cars = counter(Exemplars::of_kind(" Car "));
    assert_are_cars(&cars.count(&picture(&LOT)).unwrap().points, CARS, 1.0);
    let empty_space = part([200, 10, 66, 130], 1.0);
    let spaces: Vec<_> = (0..9).map(|bay| (empty_space.clone(), [30 + 58 * bay, 20])).collect();
    assert_eq!(cars.count(&laid_out([640, 360], &spaces)).unwrap().count(), 0);
    assert_eq!(counter(Exemplars::of_kind("person")).count(&picture(&LOT)).unwrap().count(), 0);
}

#[test]
fn a_kind_is_counted_at_any_scale() {
    let mut cars = counter(Exemplars::of_kind("car"));
    let close = picture(&part([26, 14, 124, 124], 4.0));
    assert_are_cars(&cars.count(&close).unwrap().points, 2, 4.0);
    let far = laid_out([1280, 720], &[(part([0, 0, 640, 360], 0.45), [500, 300])]);
    assert_are_cars(&cars.count(&far).unwrap().points, CARS, 0.45);
}

#[test]
fn a_zone_does_not_cut_the_car_beside_it() {
    let text = "version = 1\n[[class]]\nname = 'car'\nkind = 'car'\n\
        [[zone]]\nname = 'left'\npoints = [[0, 0], [330, 0], [330, 496], [0, 496]]";
    let close = picture(&part([26, 14, 124, 124], 4.0));
    let scene = Scene::from_toml(text, "lot.toml", close.clone()).unwrap();
    let mut counter = SceneCounter::new(&MODEL, scene, &CountOptions::default()).unwrap();
    assert_are_cars(&counter.count(&close, Duration::ZERO).unwrap().points, 1, 4.0);
}

#[test]
fn one_exemplar_finds_each_near_and_far_car_once() {
    let row = |zoom| part([26, 14, 182, 124], zoom);
    let lot = laid_out(
        [900, 560],
        &[(row(1.0), [26, 14]), (row(0.4), [400, 40]), (row(3.5), [240, 120])],
    );
    let exemplars = Exemplars::on_first_picture("39,34,40,84".parse().unwrap());
    let points = counter(exemplars).count(&lot).unwrap().points;
    let (near, others): (Vec<_>, Vec<_>) = points.into_iter().partition(|point| point.y > 140.0);
    let (far, middle): (Vec<_>, Vec<_>) = others.into_iter().partition(|point| point.x > 300.0);
    assert_are_cars(&near, 3, 3.5);
    assert_are_cars(&middle, 3, 1.0);
    assert_are_cars(&far, 3, 0.4);
}

#[test]
fn a_car_is_counted_once_as_it_nears_and_is_gone_when_it_leaves() {
    let view = |zoom: Option<f32>| {
        let near = zoom.map(|zoom| (part([26, 14, 66, 124], zoom), [330, 10]));
        let parts: Vec<_> =
            [(part([26, 14, 182, 124], 1.0), [26, 14])].into_iter().chain(near).collect();
        laid_out([800, 760], &parts)
    };
    let exemplars = Exemplars::on("39,34,40,84".parse().unwrap(), view(None)).unwrap();
    let mut camera = lot::counter(exemplars.into());
    for zoom in [Some(1.0), Some(2.0), Some(3.0), Some(4.0), Some(5.0), Some(6.0), None] {
        let points = camera.count(&view(zoom), Duration::from_secs(60)).unwrap().points;
        let (near, parked): (Vec<_>, Vec<_>) =
            points.into_iter().partition(|point| point.x > 300.0);
        assert_are_cars(&near, zoom.iter().len(), zoom.unwrap_or(1.0));
        assert_are_cars(&parked, 3, 1.0);
    }
}

#[test]
fn exemplars_of_half_or_twice_the_size_are_snapped() {
    for (boxes, cause) in
        [("107,55,20,42;339,55,20,42", "too tight"), ("426,0,80,160;542,0,80,160", "too loose")]
    {
        let mut counter = counter(Exemplars::on_first_picture(boxes.parse().unwrap()));
        assert_are_cars(&counter.count(&picture(&LOT)).unwrap().points, CARS, 1.0);
        let warnings = counter.take_warnings();
        assert!(matches!(&warnings[..], [warning] if warning.contains(cause)), "{warnings:?}");
    }
}

#[test]
fn a_scene_mixes_kinds_and_exemplars_and_needs_no_picture() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lot.toml");
    let zone =
        "[[zone]]\nname = 'north'\ncapacity = 10\npoints = [[30,24],[610,24],[610,128],[30,128]]";
    for cars in ["kind = 'CAR'", "exemplars = [[97,34,40,84],[329,34,40,84]]"] {
        let classes = format!(
            "[[class]]\nname = 'people'\nkind = 'person'\n[[class]]\nname = 'cars'\n{cars}"
        );
        std::fs::write(&path, format!("version = 1\n{classes}\n{zone}")).unwrap();
        let scene = Scene::open(&path).unwrap();
        let mut counter = SceneCounter::new(&MODEL, scene, &CountOptions::default()).unwrap();
        let report = counter.count(&picture(&LOT), Duration::ZERO).unwrap();
        let counts: Vec<_> = report.classes.iter().map(|class| class.count).collect();
        assert_eq!((counts, report.free), (vec![Some(0), Some(7)], Some(3)), "{cars}");
    }
}

#[test]
fn a_wrong_name_gets_the_list_and_a_kind_takes_no_boxes() {
    let options = CountOptions::default();
    let error = Counter::new(&MODEL, Exemplars::of_kind("cars"), &options).err().unwrap();
    assert!(error.to_string().contains("the built-in kinds are car, person"), "{error}");
    let error = Scene::from_boxes("97,34,40,84", "", None).unwrap().with_kind("car").unwrap_err();
    assert!(error.to_string().contains("give only one"), "{error}");

    let mut released = ModelOptions::default();
    released.model = "tests/stored/codi-small-1.safetensors".into();
    let error = Scene::from(Exemplars::of_kind("car")).check(&released, &options).unwrap_err();
    assert!(error.to_string().contains("has no built-in kinds"), "{error}");
}
