//! The look at each single space, on the sample lot.

#[path = "common/lot.rs"]
mod lot;
#[path = "common/spoil.rs"]
mod spoil;

use codi::{Report, Unknown};
use image::{Rgb, RgbImage, imageops};
use lot::*;
use spoil::*;

const PARKED: &str = "###.##.#.##.###.#.##";
/// The model's own scores do not reach it.
const ONLY_LOOKS: &str = "threshold = 0.95";

/// The spaces, once it is checked that each has as many points as it says.
#[track_caller]
fn agreed_map(report: &Report) -> String {
    for zone in &report.zones {
        let points = report.points.iter().filter(|point| point.zone.as_ref() == Some(&zone.name));
        let points = points.count() as u32;
        assert_eq!(
            (zone.count.unwrap_or(0), zone.free.map_or(0, |free| 1 - free)),
            (points, points)
        );
    }
    map_of(report)
}

/// The inside of each of `spaces` through `colour`, which gets the position from its middle.
fn repainted(spaces: &[u32], colour: impl Fn(f32, f32, [f32; 3]) -> [f32; 3]) -> RgbImage {
    map(&LOT, |x, y, old| {
        let middles = spaces.iter().map(|space| (59 + 58 * (space % 10), 76 + 214 * (space / 10)));
        let mut offsets = middles.map(|at| (x as f32 - at.0 as f32, y as f32 - at.1 as f32));
        let inside = offsets.find(|(x, y)| x.abs() < 27.0 && y.abs() < 51.0);
        inside.map_or(old, |(x, y)| colour(x, y, old))
    })
}

#[test]
fn each_taken_space_has_one_point_by_day_and_by_night() {
    let mut counter = spaces();
    let small = imageops::thumbnail(&*LOT, 320, 240);
    for frame in [&*LOT, &infrared(&LOT), &relit(&LOT, 0.3, 0.0, 3.0), &small] {
        assert_eq!(agreed_map(&still(&mut counter, frame)), PARKED);
    }
}

#[test]
fn a_look_finds_the_cars_that_the_model_misses() {
    assert_eq!(agreed_map(&still(&mut spaces_on(&LOT, ONLY_LOOKS), &LOT)), PARKED);
}

#[test]
fn a_person_paint_and_a_shadow_take_no_space() {
    let person =
        repainted(&[3], |x, y, ground| match (x.hypot(y + 6.0), (x / 9.0).hypot(y / 6.0)) {
            (..4.0, _) => [60.0, 40.0, 30.0],
            (_, ..1.0) => [200.0, 40.0, 40.0],
            _ => ground,
        });
    let paint = repainted(&[6], |_, _, [red, green, blue]| [red - 50.0, green, blue + 60.0]);
    let shadow = repainted(&[8, 11], |x, y, ground| match x + y / 3.0 < 12.0 {
        true => ground.map(|level| level / 2.0),
        false => ground,
    });
    let mut counter = spaces();
    for frame in [person, paint, shadow] {
        assert_eq!(agreed_map(&still(&mut counter, &frame)), PARKED);
    }
}

/// Creased, so that it has the detail that the health checks look for.
fn under_a_sheet(spaces: &[u32]) -> RgbImage {
    repainted(spaces, |x, y, old| match (x / 26.0).powi(4) + (y / 50.0).powi(4) < 1.0 {
        true => [60.0, 110.0, 170.0]
            .map(|level| level * (0.7 + 0.5 * (x / 9.0 + (y / 14.0).sin()).sin().abs())),
        false => old,
    })
}

#[test]
fn a_space_under_a_sheet_is_not_free() {
    let counters = [spaces(), spaces_of("kind = 'car'", &LOT)];
    let zones = counters.map(|mut counter| {
        let report = still(&mut counter, &under_a_sheet(&[7]));
        // The model may take it for the car that it is.
        assert_eq!(agreed_map(&report).replace('?', "#"), PARKED);
        report.zones[7].unknown
    });
    assert!(zones.contains(&Some(Unknown::Blind)), "{zones:?}");
}

#[test]
fn what_the_scenes_picture_shows_in_a_space_is_its_ground() {
    let patched = under_a_sheet(&[3]);
    assert!(still(&mut spaces_on(&patched, ""), &patched).free.is_some());
}

#[test]
fn spaces_of_pills_are_not_judged_as_those_of_cars() {
    let mut pills = LOT.clone();
    for (left, top) in [(88, 24), (320, 24), (494, 238)] {
        let pill = RgbImage::from_fn(56, 104, |x, y| {
            match (x as f32 - 28.0).hypot((y as f32 - 52.0).abs().max(22.0) - 22.0) < 19.0 {
                true => Rgb(if y < 52 { [240, 200, 40] } else { [250, 250, 245] }),
                false => LOT[(206 + x % 54, 24 + y)],
            }
        });
        imageops::replace(&mut pills, &pill, left + 1, top);
    }
    let report = still(&mut spaces_on(&pills, ONLY_LOOKS), &pills);
    assert_eq!([0, 2, 4, 7, 10, 12].map(|car| report.zones[car].free), [Some(1); 6]);
}

#[test]
fn the_threshold_still_decides() {
    let report = still(&mut spaces_on(&LOT, "threshold = 1.0"), &LOT);
    assert_eq!((report.count, report.free), (Some(0), Some(20)));
}

#[test]
fn a_car_that_drives_past_counts_in_the_lot_and_takes_no_space() {
    let whole = "[[zone]]\nname = 'lot'\npoints = [[0, 0], [640, 0], [640, 360], [0, 360]]";
    let car = imageops::rotate90(&*imageops::crop_imm(&*LOT, 92, 28, 50, 98));
    let mut counter = spaces_on(&LOT, whole);
    counter.count(&picture(&LOT), SECOND).unwrap();
    for left in [185, 360] {
        let mut frame = LOT.clone();
        imageops::replace(&mut frame, &car, left, 132);
        let report = counter.count(&picture(&frame), 10 * SECOND).unwrap();
        assert_eq!((report.count, report.free), (Some(15), Some(6)));
    }
}
