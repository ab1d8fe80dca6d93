//! The library as a program uses it.

mod common;
#[path = "common/lot.rs"]
mod lot;

use codi::{CountOptions, Counter, Device, ExemplarMode, Exemplars, Picture};
use common::{DISCS, EXEMPLARS, HEIGHT, RADIUS, WIDTH, assert_finds, scene};
use image::{RgbImage, imageops};
use lot::{MODEL, picture};

const SIZE: (u32, u32) = (WIDTH, HEIGHT);

fn counter(boxes: &str, configure: impl FnOnce(&mut CountOptions)) -> Counter {
    let mut options = CountOptions::default();
    configure(&mut options);
    let exemplars = Exemplars::on(boxes.parse().unwrap(), picture(&scene(&DISCS))).unwrap();
    Counter::new(&MODEL, exemplars, &options).unwrap()
}

#[test]
fn one_to_sixteen_exemplars() {
    assert_ne!(MODEL.device(), Device::Auto);
    let boxes = DISCS.map(|(x, y)| format!("{},{},28,28;", x - RADIUS, y - RADIUS));
    for count in [1, 2, 16] {
        let text: String = boxes.iter().cycle().take(count).cloned().collect();
        assert_finds(
            &counter(&text, |_| {}).count(&picture(&scene(&DISCS))).unwrap().points,
            SIZE,
            &DISCS,
        );
    }
}

#[test]
fn pinned_exemplars_outlast_their_objects() {
    let mut counter = counter(EXEMPLARS, |_| {});
    for discs in [&DISCS[3..], &[]] {
        assert_finds(&counter.count(&picture(&scene(discs))).unwrap().points, SIZE, discs);
    }
}

#[test]
fn every_frame_mode_takes_what_the_boxes_hold_now() {
    let mut blue = scene(&DISCS[..7]);
    blue.pixels_mut().for_each(|pixel| pixel.0.reverse());
    let blue = picture(&blue);
    let every_frame =
        counter(EXEMPLARS, |options| options.exemplar_mode = ExemplarMode::EveryFrame)
            .count(&blue)
            .unwrap()
            .points;
    assert_finds(&every_frame, SIZE, &DISCS[..7]);
    let on_frame = Exemplars::on_first_picture(EXEMPLARS.parse().unwrap());
    assert_eq!(
        Counter::new(&MODEL, on_frame, &CountOptions::default())
            .unwrap()
            .count(&blue)
            .unwrap()
            .points,
        every_frame
    );
    assert_ne!(counter(EXEMPLARS, |_| {}).count(&blue).unwrap().points, every_frame);
}

#[test]
fn boxes_follow_another_size_and_pixel_shape() {
    let mut counter = counter(EXEMPLARS, |_| {});
    for (width, height, pixel_aspect) in [(2 * WIDTH, 2 * HEIGHT, 1.0), (WIDTH, 3 * HEIGHT, 3.0)] {
        let frame = imageops::resize(&scene(&DISCS[2..]), width, height, imageops::Triangle);
        let points = counter
            .count(&picture(&frame).with_pixel_aspect(pixel_aspect).unwrap())
            .unwrap()
            .points;
        assert_finds(&points, (width, height), &DISCS[2..]);
    }
}

#[test]
fn sampling_depends_on_the_seed_alone() {
    let frame = picture(&scene(&DISCS));
    let count = |steps, seed| {
        counter(EXEMPLARS, |options| (options.steps, options.seed) = (Some(steps), seed))
            .count(&frame)
            .unwrap()
            .points
    };
    let sampled = count(5, 1);
    assert_finds(&sampled, SIZE, &DISCS);
    assert_eq!(count(5, 1), sampled);
    assert_ne!(count(5, 2), sampled);
    assert_eq!(count(1, 1), count(1, 2));
}

#[test]
fn the_threshold_keeps_the_highest_scores() {
    let frame = picture(&scene(&DISCS));
    let all = counter(EXEMPLARS, |_| {}).count(&frame).unwrap().points;
    let highest = counter(EXEMPLARS, |options| options.threshold = Some(all[3].score))
        .count(&frame)
        .unwrap()
        .points;
    assert_eq!(highest, all[..4]);
}

#[test]
fn slivers_of_pictures_are_counted() {
    let mut counter = counter(EXEMPLARS, |_| {});
    for (width, height) in [(1, 1), (Picture::MAX_SIDE, 1), (2, 5000)] {
        assert_eq!(counter.count(&picture(&RgbImage::new(width, height))).unwrap().points, []);
    }
}

#[test]
fn options_out_of_range_are_named() {
    for (steps, threshold, named) in
        [(0, 0.5, "steps \"0\""), (1001, 0.5, "1001"), (1, 1.5, "1.5"), (1, f32::NAN, "NaN")]
    {
        let mut options = CountOptions::default();
        (options.steps, options.threshold) = (Some(steps), Some(threshold));
        let exemplars = Exemplars::on_first_picture(EXEMPLARS.parse().unwrap());
        let message = Counter::new(&MODEL, exemplars, &options).err().unwrap().to_string();
        assert!(message.contains(named), "{message}");
    }
}
