//! What decides the kind that is counted: exemplars, negative exemplars, or the model alone.

mod common;
#[path = "common/lot.rs"]
mod lot;

use std::time::Duration;

use codi::{CountOptions, Counter, ExemplarMode, Exemplars, Picture, Point, SceneCounter};
use common::{DISCS, EXEMPLARS, HEIGHT, TILES, WIDTH, assert_finds, scene, with_tiles};
use image::{Rgb, RgbImage};
use lot::{MODEL, picture};

const SIZE: (u32, u32) = (WIDTH, HEIGHT);

fn both(discs: &[(f32, f32)], tiles: &[(f32, f32)]) -> Picture {
    picture(&with_tiles(scene(discs), tiles))
}

fn boxes(centres: &[(f32, f32)]) -> codi::Boxes {
    let text = centres.iter().map(|(x, y)| format!("{},{},28,28;", x - 14.0, y - 14.0));
    text.collect::<String>().parse().unwrap()
}

fn count(exemplars: Exemplars, picture: &Picture) -> Vec<Point> {
    let mut counter = Counter::new(&MODEL, exemplars, &CountOptions::default()).unwrap();
    counter.count(picture).unwrap().points
}

fn camera(exemplars: Exemplars, options: &CountOptions) -> SceneCounter {
    SceneCounter::new(&MODEL, exemplars.into(), options).unwrap()
}

#[track_caller]
fn assert_counts(camera: &mut SceneCounter, picture: &Picture, centres: &[(f32, f32)]) {
    assert_finds(&camera.count(picture, Duration::from_secs(1)).unwrap().points, SIZE, centres);
}

#[test]
fn swapping_the_exemplars_swaps_the_kind() {
    for kind in [&DISCS[..], &TILES] {
        let exemplars = Exemplars::on_first_picture(boxes(&kind[..2]));
        assert_finds(&count(exemplars, &both(&DISCS, &TILES)), SIZE, kind);
    }
}

#[test]
fn a_negative_removes_similar_objects_everywhere() {
    // The balls of the bottom row are green.
    let mixed = |discs: &[(f32, f32)]| {
        let mut image = scene(discs);
        for (_, _, pixel) in image.enumerate_pixels_mut().filter(|&(_, y, _)| y > 170) {
            *pixel = Rgb([pixel[2], pixel[0], pixel[2]]);
        }
        picture(&image)
    };
    let exemplars = Exemplars::on(EXEMPLARS.parse().unwrap(), mixed(&DISCS)).unwrap();
    let options = CountOptions::default();
    assert_counts(&mut camera(exemplars.clone(), &options), &mixed(&DISCS), &DISCS);

    let mut camera = camera(exemplars.but_not(boxes(&DISCS[6..7])).unwrap(), &options);
    assert_counts(&mut camera, &mixed(&DISCS), &DISCS[..6]);
    let moved = DISCS.map(|(x, y)| (x + 17.0, y));
    assert_counts(&mut camera, &mixed(&moved), &moved[..6]);
}

#[test]
fn negatives_that_make_no_sense_are_named() {
    for (exemplars, negatives, named) in [
        ("", "1,1,9,9", "need exemplars"),
        ("1,1,9,9", "1,1,9,9", "an exemplar too"),
        ("1,1,9,9", "400,1,9,9", "outside the 321×243"),
    ] {
        let exemplars = Exemplars::on(exemplars.parse().unwrap(), both(&[], &[])).unwrap();
        let message = exemplars.but_not(negatives.parse().unwrap()).unwrap_err().to_string();
        assert!(message.contains(named), "{message}");
    }
}

#[test]
fn without_exemplars_the_most_numerous_kind_is_counted() {
    assert_finds(&count(Exemplars::none(), &both(&DISCS, &TILES[..3])), SIZE, &DISCS);
    assert_finds(&count(Exemplars::none(), &both(&DISCS[..3], &TILES)), SIZE, &TILES);
}

#[test]
fn a_kind_is_chosen_once_there_is_one_and_kept_until_it_is_dropped() {
    let (mut options, tiled) = (CountOptions::default(), both(&DISCS[..2], &TILES));
    let mut camera = camera(Exemplars::none(), &options);
    assert_counts(&mut camera, &both(&[], &[]), &[]);
    assert_counts(&mut camera, &both(&DISCS, &[]), &DISCS);
    assert_counts(&mut camera, &tiled, &DISCS[..2]);

    options.seed = 1;
    let mut camera = camera.with_options(&options).unwrap();
    camera.forget();
    assert_counts(&mut camera, &tiled, &DISCS[..2]);
    camera.choose_again();
    assert_counts(&mut camera, &tiled, &TILES);
}

#[test]
fn a_few_objects_do_not_settle_the_kind() {
    let mut camera = camera(Exemplars::none(), &CountOptions::default());
    assert_counts(&mut camera, &both(&DISCS[..3], &[]), &DISCS[..3]);
    assert_counts(&mut camera, &both(&DISCS[..3], &TILES), &TILES);
}

#[test]
fn the_kind_may_come_from_another_picture_or_from_every_frame() {
    let (balls, tiled) = (both(&DISCS, &[]), both(&DISCS[..2], &TILES));
    let exemplars = Exemplars::on(codi::Boxes::default(), balls.clone()).unwrap();
    assert_finds(&count(exemplars, &tiled), SIZE, &DISCS[..2]);
    let blank = Exemplars::on(codi::Boxes::default(), both(&[], &[])).unwrap();
    let refusal = camera(blank, &CountOptions::default()).count(&tiled, Duration::ZERO);
    assert!(refusal.unwrap_err().to_string().contains("nothing to count"));

    let mut options = CountOptions::default();
    options.exemplar_mode = ExemplarMode::EveryFrame;
    let mut camera = camera(Exemplars::none(), &options);
    assert_counts(&mut camera, &balls, &DISCS);
    assert_counts(&mut camera, &tiled, &TILES);
}

#[test]
fn slivers_of_pictures_have_no_kind() {
    for (width, height) in [(1, 1), (Picture::MAX_SIDE, 1)] {
        assert_eq!(count(Exemplars::none(), &picture(&RgbImage::new(width, height))), []);
    }
}
