//! The checks alone, on the sample lot and on a bare tray, with the objects' boxes given.

#[path = "../../tests/common/spoil.rs"]
mod spoil;

use image::{Rgb, RgbImage, imageops};
use spoil::*;

use super::{Expectation::*, *};
use crate::Unknown::{self, *};

const ROWS: [f64; 2] = [76.0, 290.0];
const PARKED: [[u32; 7]; 2] = [[0, 1, 2, 4, 5, 7, 9], [0, 2, 3, 4, 6, 8, 9]];
const DISCS: [(f32, f32); 6] =
    [(60., 60.), (200., 50.), (310., 90.), (110., 170.), (230., 200.), (340., 230.)];

fn picture(image: &RgbImage) -> Picture {
    Picture::from_rgb(image.width(), image.height(), 3 * image.width() as usize, image).unwrap()
}

fn lot() -> RgbImage {
    image::open(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/lot.jpg")).unwrap().into_rgb8()
}

/// The lot with a copy of its second car in these spaces of both rows, and no other.
fn lot_with(taken: &[u32]) -> RgbImage {
    let lot = lot();
    RgbImage::from_fn(640, 360, |x, y| match x {
        30..610 => {
            let source = if taken.contains(&((x - 30) / 58)) { 1 } else { 3 };
            lot[(30 + 58 * source + (x - 30) % 58, if y < 214 { y } else { y - 214 })]
        }
        _ => lot[(x, y)],
    })
}

fn monitor(
    expectation: Expectation,
    image: &RgbImage,
    boxes: impl Iterator<Item = Rect>,
) -> Monitor {
    let [across, down] = [image.width(), image.height()].map(|side| f64::from(side).recip());
    let mut monitor = Monitor::new(expectation);
    monitor.set_reference(&picture(image), boxes.map(|rect| rect.scaled(across, down)).collect());
    monitor
}

fn cars() -> impl Iterator<Item = Rect> {
    let car = |y: f64, space: u32| Rect {
        x: 39.0 + 58.0 * f64::from(space),
        y: y - 42.0,
        width: 40.0,
        height: 84.0,
    };
    ROWS.into_iter().zip(PARKED).flat_map(move |(y, spaces)| spaces.map(|space| car(y, space)))
}

fn lot_monitor(expectation: Expectation) -> Monitor {
    monitor(expectation, &lot(), cars())
}

fn tray(level: u8, discs: &[(f32, f32)]) -> RgbImage {
    RgbImage::from_fn(400, 288, |x, y| {
        let is_on = |&(cx, cy): &(f32, f32)| (x as f32 - cx).hypot(y as f32 - cy) < 20.0;
        Rgb(if discs.iter().any(is_on) { [150, 30, 30] } else { [level; 3] })
    })
}

/// The model has missed the first disc.
fn tray_monitor(expectation: Expectation, level: u8) -> Monitor {
    let disc = |&(x, y): &(f32, f32)| Rect {
        x: f64::from(x) - 20.0,
        y: f64::from(y) - 20.0,
        width: 40.0,
        height: 40.0,
    };
    monitor(expectation, &tray(level, &DISCS), DISCS[1..].iter().map(disc))
}

fn check(monitor: &mut Monitor, image: &RgbImage) -> Verdict {
    monitor.forget();
    monitor.check(&picture(image)).unwrap()
}

/// For each row of the lot, the first fault in its spaces.
fn faults(monitor: &mut Monitor, image: &RgbImage) -> [Option<Unknown>; 2] {
    let verdict = check(monitor, image);
    ROWS.map(|y| match &verdict {
        Ok(view) => (0..10).find_map(|space| {
            view.fault_at(((59.0 + 58.0 * f64::from(space)) / 640.0, y / 360.0).into())
        }),
        &Err(fault) => Some(fault),
    })
}

fn blind_frames() -> Vec<(&'static str, RgbImage)> {
    let lot = lot();
    vec![
        ("black", relit(&lot, 0.0, 5.0, 4.0)),
        ("white", flat(&lot, [255; 3])),
        ("green", flat(&lot, [0, 135, 0])),
        ("the asphalt's grey", flat(&lot, [98, 99, 102])),
        ("blue card", card(&lot, [0, 20, 200])),
        ("black card", card(&lot, [0; 3])),
        ("bars", colour_bars(&lot)),
        ("noise", snow(&lot, 1)),
        ("coarse noise", snow(&lot, 2)),
        ("covered", relit(&blurred(&lot, 60.0), 0.4, 10.0, 4.0)),
    ]
}

#[test]
fn a_frame_that_shows_nothing_is_blind_with_any_evidence() {
    for mut monitor in [lot_monitor(SameView), lot_monitor(AnyView), Monitor::new(AnyView)] {
        for (name, frame) in blind_frames() {
            assert_eq!(check(&mut monitor, &frame).err(), Some(Blind), "{name}");
        }
    }
}

#[test]
fn fog_darkness_defocus_glare_and_webs_are_blind() {
    let lot = lot();
    let glare = |x: u32, y: u32| {
        500.0 * (-(x as f32 - 320.0).hypot(y as f32 - 180.0).powi(2) / 50_000.0).exp()
    };
    let frames = [
        ("fog", relit(&lot, 0.12, 170.0, 2.0)),
        ("dark", relit(&lot, 0.03, 2.0, 3.0)),
        ("defocus", blurred(&lot, 6.0)),
        ("glare", map(&lot, |x, y, colour| colour.map(|level| level + glare(x, y)))),
        ("web", webbed(&lot, &[(20.0, 340.0), (330.0, 50.0), (70.0, 90.0), (300.0, 270.0)])),
    ];
    for mut monitor in [SameView, AnyView].map(lot_monitor) {
        for (name, frame) in &frames {
            assert_eq!(faults(&mut monitor, frame), [Some(Blind); 2], "{name}");
        }
    }
}

#[test]
fn a_fault_in_the_lower_half_spoils_only_that() {
    let lot = lot();
    let lower = |image: RgbImage| joined(&lot, 184, &image);
    let frames = [
        ("smear of asphalt", smeared(&lot, 184), Damaged),
        ("grey", lower(flat(&lot, [128; 3])), Damaged),
        ("green", lower(flat(&lot, [0, 135, 0])), Damaged),
        ("garbled", garbled(&lot, 256..320), Damaged),
        ("black", lower(flat(&lot, [4; 3])), Blind),
        ("the asphalt's grey", lower(flat(&lot, [98, 99, 102])), Blind),
        ("noise", lower(snow(&lot, 1)), Blind),
        ("misted", lower(blurred(&lot, 12.0)), Blind),
    ];
    let [mut with_zones, mut without] = [SameView, AnyView].map(lot_monitor);
    for (name, frame, fault) in frames {
        assert_eq!(faults(&mut with_zones, &frame), [None, Some(fault)], "{name}");
        assert!(check(&mut without, &frame).is_err(), "{name}");
    }
    assert_eq!(faults(&mut with_zones, &smeared(&lot, 60)), [Some(Damaged); 2]);
}

#[test]
fn a_patterned_cover_is_blind_unless_it_turns_out_to_be_objects() {
    let lot = lot();
    let leaves = map(&lot, |x, y, _| [110.0 + 100.0 * noise((x + y) / 23, (x + 999 - y) / 23); 3]);
    let view = check(&mut lot_monitor(SameView), &joined(&lot, 187, &leaves)).unwrap();
    let object = |index: u8| Footprint {
        bounds: kurbo::Rect::from_center_size((0.05 * f64::from(index), 0.8), (0.1, 0.15)),
        usual_area: 0.015,
    };
    let crowd: Vec<_> = (0..20).map(object).collect();
    for (objects, fault) in [(&crowd[..2], Some(Blind)), (&crowd[..], None)] {
        let view = view.clone().given(objects, kurbo::Rect::new(0.0, 0.0, 1.0, 1.0));
        assert_eq!([0.2, 0.8].map(|y| view.fault_at((0.35, y).into())), [None, fault]);
    }
}

#[test]
fn a_shaken_camera_is_blind() {
    assert_eq!(faults(&mut lot_monitor(SameView), &shaken(&lot(), 25)), [Some(Blind); 2]);
}

#[test]
fn a_mosaic_is_damaged() {
    let grainy = relit(&lot(), 1.0, 0.0, 12.0);
    assert_eq!(check(&mut lot_monitor(SameView), &pixelated(&grainy, 10)).err(), Some(Damaged));
}

/// Gravel all over, so that the ground is all landmarks.
#[test]
fn a_small_cover_of_the_ground_s_own_brightness_is_blind() {
    let gravel =
        map(&lot(), |x, y, colour| colour.map(|level| level + 40.0 * noise(x / 12, y / 12)));
    let mut monitor = monitor(SameView, &gravel, cars());
    let is_covered = |x: u32, y: u32| (x as f32 - 320.0).hypot(y as f32 - 140.0) < 95.0;
    let view = check(
        &mut monitor,
        &map(&gravel, |x, y, colour| if is_covered(x, y) { [100.0; 3] } else { colour }),
    )
    .unwrap();
    assert_eq!([0.1, 0.5].map(|x| view.fault_at((x, 0.3).into())), [None, Some(Blind)]);
}

#[test]
fn a_cut_or_smeared_frame_is_damaged_with_nothing_to_compare_it_with() {
    let lot = lot();
    for frame in [smeared(&lot, 70), smeared(&lot, 184), joined(&lot, 184, &flat(&lot, [128; 3]))] {
        assert_eq!(check(&mut Monitor::new(AnyView), &frame).err(), Some(Damaged));
    }
}

#[test]
fn a_jpeg_whose_lower_part_has_slid_is_not_a_nudge() {
    let lot = lot();
    let slid = relit(&Nudge::new([-32.0, 0.0], 0.0, 1.0).of_image(&lot), 1.0, -25.0, 0.0);
    assert_eq!(faults(&mut lot_monitor(SameView), &joined(&lot, 176, &slid))[1], Some(Damaged));
}

#[test]
fn other_light_weather_and_cars_are_no_fault_and_no_movement() {
    let one_space_on = lot_with(&[1, 2, 3, 5, 6, 8]);
    let mut monitors = [lot_monitor(SameView), lot_monitor(AnyView), Monitor::new(AnyView)];
    for (index, lot) in
        [lot(), lot_with(&[]), lot_with(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]), one_space_on]
            .iter()
            .enumerate()
    {
        let frames = [
            ("grain", relit(lot, 1.0, 0.0, 25.0)),
            ("night", relit(lot, 0.3, 3.0, 5.0)),
            ("haze", relit(lot, 0.6, 70.0, 1.0)),
            ("infrared", infrared(lot)),
            ("rain", rain(lot)),
            ("squeezed", imageops::resize(lot, 400, 300, imageops::Triangle)),
        ];
        for (name, frame) in frames {
            for monitor in &mut monitors {
                let verdict = check(monitor, &frame);
                assert!(
                    verdict.as_ref().is_ok_and(View::is_undisturbed),
                    "lot {index}, {name}: {:?}",
                    verdict.map(|view| view.alignment)
                );
            }
        }
    }
}

#[test]
fn a_tray_may_empty_and_its_objects_move_together() {
    let carried = DISCS.map(|(x, y)| (x + 25.0, y + 15.0));
    for (expectation, level) in [(SameView, 225), (AnyView, 225), (SameView, 128), (AnyView, 255)] {
        let mut monitor = tray_monitor(expectation, level);
        for frame in [
            tray(level, &[]),
            relit(&tray(level, &[]), 0.9, 0.0, 3.0),
            tray(level, &DISCS[..1]),
            tray(level, &carried),
        ] {
            assert!(check(&mut monitor, &frame).is_ok_and(|view| view.is_undisturbed()), "{level}");
        }
        for frame in
            [tray(0, &[]), flat(&tray(0, &[]), [0, 135, 0]), blurred(&tray(level, &DISCS), 9.0)]
        {
            assert_eq!(check(&mut monitor, &frame).err(), Some(Blind), "{level}");
        }
    }
}

#[test]
fn another_scene_counts_only_without_zones() {
    let other = relit(&tray(200, &DISCS), 1.0, 0.0, 4.0);
    assert!(check(&mut lot_monitor(AnyView), &other).is_ok_and(|view| view.is_undisturbed()));
    assert!(check(&mut lot_monitor(SameView), &other).is_err());
}

/// The largest error in pixels, at the ends of the rows.
fn error(view: &View, frame: &RgbImage, truth: impl Fn([f32; 2]) -> [f32; 2]) -> f32 {
    let at = |point @ [x, y]: [f32; 2]| {
        let (found, [x, y]) = (
            view.alignment.apply((f64::from(x) / 640.0, f64::from(y) / 360.0).into()),
            truth(point),
        );
        (found.x as f32 * frame.width() as f32 - x)
            .hypot(found.y as f32 * frame.height() as f32 - y)
    };
    [[117.0, 76.0], [523.0, 76.0], [117.0, 290.0], [523.0, 290.0]]
        .map(at)
        .into_iter()
        .fold(0.0, f32::max)
}

#[test]
fn a_nudge_is_measured_although_the_spaces_repeat() {
    let nudges = [
        Nudge::new([8.0, 4.0], 0.0, 1.0),
        Nudge::new([29.0, 0.0], 0.0, 1.0),
        Nudge::new([-58.0, 0.0], 0.0, 1.0),
        Nudge::new([64.0, -36.0], 0.0, 1.0),
        Nudge::new([0.0, 0.0], 5.0, 1.0),
        Nudge::new([0.0, 0.0], 0.0, 1.1),
        Nudge::new([-40.0, 20.0], -4.0, 0.9),
    ];
    let mut monitor = lot_monitor(SameView);
    for lot in [lot(), infrared(&lot_with(&[0, 3, 4, 7]))] {
        for nudge in nudges {
            let frame = nudge.of_image(&lot);
            let view =
                check(&mut monitor, &frame).unwrap_or_else(|fault| panic!("{nudge:?}: {fault:?}"));
            let error = error(&view, &frame, |point| nudge.of_point(&lot, point));
            assert!(error < 6.0, "{nudge:?} is off by {error}");
        }
    }
}

#[test]
fn a_crop_is_placed_and_what_it_leaves_out_has_moved() {
    let mut monitor = lot_monitor(SameView);
    for [left, top, width, height] in [[80, 0, 480, 360], [0, 0, 480, 360], [64, 18, 512, 288]] {
        let frame = imageops::crop_imm(&lot(), left, top, width, height).to_image();
        let view = check(&mut monitor, &frame).unwrap();
        assert!(error(&view, &frame, |[x, y]| [x - left as f32, y - top as f32]) < 6.0, "{left}");
        assert_eq!([0.5, 0.95].map(|x| view.fault_at((x, 0.2).into())), [None, Some(Moved)]);
    }
}

#[test]
fn a_camera_that_has_turned_far_has_moved() {
    let mut monitor = lot_monitor(SameView);
    for nudge in [
        Nudge::new([0.0, 90.0], 0.0, 1.0),
        Nudge::new([174.0, 0.0], 0.0, 1.0),
        Nudge::new([0.0; 2], 30.0, 1.0),
    ] {
        assert_eq!(check(&mut monitor, &nudge.of_image(&lot())).err(), Some(Moved), "{nudge:?}");
    }
}

#[test]
fn a_view_at_rest_keeps_its_alignment_to_the_last_bit() {
    let (mut monitor, frame) =
        (lot_monitor(SameView), Nudge::new([20.0, 10.0], 2.0, 1.0).of_image(&lot()));
    let alignments = [1.0, 0.8, 0.6].map(|gain| {
        monitor.check(&picture(&relit(&frame, gain, 0.0, 6.0))).unwrap().unwrap().alignment
    });
    assert_eq!(alignments, [alignments[0]; 3]);
}

#[test]
fn noise_does_not_call_for_a_new_check_but_blur_and_a_smear_do() {
    let [lot, again] = [0, 1000].map(|seed| {
        map(&lot(), |x, y, colour| colour.map(|level| level + 3.0 * noise(x, y + seed)))
    });
    let is_like =
        |other: &RgbImage| Signature::new(&picture(&lot)).is_like(&Signature::new(&picture(other)));
    assert_eq!(
        [again, blurred(&lot, 3.0), smeared(&lot, 280)].each_ref().map(is_like),
        [true, false, false]
    );
}

#[test]
fn pictures_of_any_shape_are_judged_without_a_panic() {
    let sizes = [(1, 1), (2, 700), (700, 3), (15, 15), (17, 33), (90, 64)];
    let images = sizes.map(|(width, height)| snow(&RgbImage::new(width, height), 5));
    for reference in &images {
        let boxes = [Rect { x: -5.0, y: -5.0, width: 9.0, height: 9.0 }, Rect::default()];
        for count in [0, 2] {
            let mut monitor = monitor(SameView, reference, boxes.into_iter().take(count));
            assert!(check(&mut monitor, reference).is_ok());
            images.iter().for_each(|image| drop(check(&mut monitor, &relit(image, 0.9, 0.0, 2.0))));
        }
    }
}
