//! `codioverlay` in a harness.

mod common;

use codi::{Point, Report};
use common::{
    FORMATS, Rig, frame, image_of, info, info_with, problems,
    scene::{HEIGHT, WIDTH},
};
use gst::prelude::*;
use gst_video::{VideoFormat, VideoInfo};
use gstcodi::meta::Count;
use image::{Rgb, RgbImage};

const GREY: [u8; 3] = [128; 3];
const GREEN: [u8; 3] = [51, 255, 64];

fn grey_frame(info: &VideoInfo, points: &[(f32, f32)]) -> gst::Buffer {
    let mut buffer = frame(&RgbImage::from_pixel(WIDTH, HEIGHT, Rgb(GREY)), info);
    let points: Vec<_> = points.iter().map(|&(x, y)| Point::new(x, y, 0.9)).collect();
    Count::new(Report::new("lot", WIDTH, HEIGHT, points), (1, 1).into())
        .attach(buffer.make_mut())
        .unwrap();
    buffer
}

fn drawn(info: &VideoInfo, points: &[(f32, f32)]) -> RgbImage {
    let mut rig = Rig::new("codioverlay", info);
    let image = image_of(&rig.pass(grey_frame(info, points)), info);
    assert_eq!(problems(&rig.bus), [""; 0]);
    image
}

/// With room for the colour that a small dot loses to subsampling.
fn is(pixel: &Rgb<u8>, colour: [u8; 3]) -> bool {
    pixel.0.iter().zip(colour).all(|(actual, expected)| actual.abs_diff(expected) <= 16)
}

fn corner(image: &RgbImage) -> RgbImage {
    image::imageops::crop_imm(image, 0, 0, 60, 30).to_image()
}

#[test]
fn a_dot_and_a_number_in_every_format() {
    for format in FORMATS {
        let image = drawn(&info(format), &[(200.5, 100.5), (WIDTH as f32, HEIGHT as f32)]);
        assert!(is(image.get_pixel(200, 100), GREEN), "{format}: {:?}", image.get_pixel(200, 100));
        assert!(
            is(image.get_pixel(200, 110), GREY) && is(image.get_pixel(100, 200), GREY),
            "{format}"
        );
        let digits =
            corner(&image).pixels().filter(|pixel| pixel.0.iter().all(|&part| part > 200)).count();
        assert!(digits > 10, "{format}: no number");
    }
}

#[test]
fn the_number_follows_the_count() {
    let info = info(VideoFormat::Rgb);
    let mut rig = Rig::new("codioverlay", &info);
    let [none, one, same, crowd] = [0, 1, 1, 5000].map(|count| {
        corner(&image_of(&rig.pass(grey_frame(&info, &vec![(200.0, 100.0); count])), &info))
    });
    assert!(none != one && one == same && one != crowd);
}

#[test]
fn colours_are_right_in_every_colorimetry() {
    for colorimetry in ["bt601", "bt709", "bt2020", "1:4:0:0"] {
        let image = drawn(
            &info_with(VideoFormat::I420, &format!(",colorimetry={colorimetry}")),
            &[(200.5, 100.5)],
        );
        assert!(
            is(image.get_pixel(200, 100), GREEN),
            "{colorimetry}: {:?}",
            image.get_pixel(200, 100)
        );
    }
}

#[test]
fn dots_stay_in_place_and_round_after_scaling() {
    let info = info_with(VideoFormat::Bgrx, ",width=642,height=972,pixel-aspect-ratio=2/1");
    let image = drawn(&info, &[(200.0, 100.0)]);
    let across = (380..420).filter(|&x| is(image.get_pixel(x, 400), GREEN)).count();
    let down = (380..420).filter(|&y| is(image.get_pixel(400, y), GREEN)).count();
    assert!(across > 4 && down.abs_diff(2 * across) <= 2, "{across}×{down}");
}

#[test]
fn another_shape_gets_one_warning() {
    let info = info_with(VideoFormat::Rgb, ",width=243,height=321");
    let mut rig = Rig::new("codioverlay", &info);
    rig.pass(grey_frame(&info, &[]));
    rig.pass(grey_frame(&info, &[]));
    assert!(matches!(&problems(&rig.bus)[..], [warning] if warning.contains("321×243")));
}

#[test]
fn frames_without_a_count_are_untouched_and_tiny_ones_survive() {
    let info = info(VideoFormat::Rgb);
    let image = RgbImage::from_pixel(WIDTH, HEIGHT, Rgb(GREY));
    assert!(image_of(&Rig::new("codioverlay", &info).pass(frame(&image, &info)), &info) == image);
    for format in FORMATS {
        let tiny = info_with(format, ",width=1,height=1,pixel-aspect-ratio=321/243");
        assert_eq!(drawn(&tiny, &[(1.0, 1.0)]).dimensions(), (1, 1));
    }
}

fn frame_with(report: Report, info: &VideoInfo) -> gst::Buffer {
    let mut buffer = grey_frame(info, &[]);
    Count::new(report, (1, 1).into()).attach(buffer.make_mut()).unwrap();
    buffer
}

fn lot(steady: Option<u32>) -> Report {
    let mut point = Point::new(200.5, 180.5, 0.9);
    point.class = Some("<b>van".into());
    let mut report = Report::new("lot", WIDTH, HEIGHT, vec![point]);
    let mut zone = codi::ZoneCount::new(
        "row".into(),
        Some(20),
        vec![[100., 120.], [300., 120.], [300., 220.], [100., 220.]],
    );
    zone.steady = steady;
    (report.zones, report.classes) =
        (vec![zone], vec![codi::ClassCount::new("<b>van".into(), 0x3050ff)]);
    report
}

#[test]
fn classes_have_their_colour_and_zones_show_free_full_and_unknown() {
    let info = info(VideoFormat::Rgb);
    let mut rig = Rig::new("codioverlay", &info);
    let [free, full, unknown] = [Some(12), Some(20), None]
        .map(|steady| image_of(&rig.pass(frame_with(lot(steady), &info)), &info));
    assert!(is(free.get_pixel(200, 180), [0x30, 0x50, 0xff]));
    let redness = |image: &RgbImage| {
        i32::from(image.get_pixel(130, 200)[0]) - i32::from(image.get_pixel(130, 200)[1])
    };
    assert!(redness(&free) < -9 && redness(&full) > 9 && redness(&unknown).abs() < 3);
}

#[test]
fn a_spoilt_zone_is_striped_around_its_good_space_and_outlines_may_move() {
    let info = info(VideoFormat::Rgb);
    let mut report = lot(None);
    let corners = vec![[250., 150.], [290., 150.], [290., 210.], [250., 210.]];
    report.zones.push(codi::ZoneCount::new("space".into(), Some(1), corners));
    (report.zones[1].count, report.zones[1].steady) = (Some(0), Some(0));
    (report.count, report.steady) = (None, None);
    [report.unknown, report.zones[0].unknown] = [Some(codi::Unknown::Blind); 2];
    let buffer = frame_with(report.clone(), &info);
    let count = Count::of_buffer(&buffer).unwrap();
    assert!(*count.report == report && count.age.is_some());

    let mut rig = Rig::new("codioverlay", &info);
    let is_striped =
        |image: &RgbImage, left| (left..left + 20).any(|x| image[(x, 200)] != image[(left, 200)]);
    let image = image_of(&rig.pass(buffer), &info);
    assert!(is_striped(&image, 110) && !is_striped(&image, 260) && !is_striped(&image, 10));
    assert!(image[(260, 200)][1] > image[(260, 200)][0] + 9, "the space is not green");
    report.zones[0].outline.iter_mut().for_each(|corner| corner[0] -= 200.0);
    let image = image_of(&rig.pass(frame_with(report, &info)), &info);
    assert!(!is_striped(&image, 110) && is_striped(&image, 10));
}

#[test]
fn an_unknown_count_does_not_look_like_zero_and_the_font_can_be_set() {
    let info = info(VideoFormat::Rgb);
    let unknown =
        codi::Scene::from(codi::Exemplars::none()).unknown(codi::Unknown::Silent, WIDTH, HEIGHT);
    let mut rig = Rig::new("codioverlay", &info);
    let zero = grey_frame(&info, &[]);
    let usual = image_of(&rig.pass(zero.copy()), &info);
    assert!(corner(&image_of(&rig.pass(frame_with(unknown, &info)), &info)) != corner(&usual));
    rig.element.set_property("font-desc", "Serif 160");
    assert!(
        is(usual.get_pixel(30, 60), GREY)
            && !is(image_of(&rig.pass(zero), &info).get_pixel(30, 60), GREY)
    );
}

#[test]
fn a_composition_is_attached_where_it_is_taken_and_rendered_only_when_it_changes() {
    let info = info(VideoFormat::I420);
    let mut rig = Rig::new("codioverlay", &info);
    rig.harness.set_sink_caps_str("video/x-raw(meta:GstVideoOverlayComposition); video/x-raw");
    let mut later = lot(Some(1));
    (later.frame, later.points[0].dwell) = (5, Some(5));
    let (first, later) = (frame_with(lot(Some(1)), &info), frame_with(later, &info));
    // The same result, with its serial, after something has moved its point.
    let (mut moved, mut count) = (later.copy(), Count::of_buffer(&later).unwrap());
    std::sync::Arc::make_mut(&mut count.report).points[0].x += 9.0;
    count.attach(moved.make_mut()).unwrap();
    let [one, same, later, moved] = [&first, &first, &later, &moved].map(|input| {
        let output = rig.pass(input.copy());
        assert!(
            output.map_readable().unwrap() == input.map_readable().unwrap(),
            "it was blended too"
        );
        output.meta::<gst_video::VideoOverlayCompositionMeta>().unwrap().overlay().seqnum()
    });
    assert!(one == same && one == later && one != moved);
}

#[test]
fn no_points_and_five_thousand_go_through_the_elements() {
    let (folder, info) = (tempfile::tempdir().unwrap(), info(VideoFormat::Rgb));
    let path = folder.path().join("counts.jsonl");
    let mut harness = gst_check::Harness::new_parse(&format!(
        "codipublish location={path:?} ! videoconvert ! videoscale ! video/x-raw,width=1284,height=972,format=BGRx ! codioverlay"
    ));
    harness.set_src_caps(info.to_caps().unwrap());
    let grid: Vec<_> = (0..5000u16)
        .map(|at| (f32::from(at % 100) * 3.0 + 9.0, f32::from(at / 100) * 4.0 + 40.0))
        .collect();
    for points in [&grid[..0], &grid] {
        let output = harness.push_and_pull(grey_frame(&info, points)).unwrap();
        assert_eq!(Count::of_buffer(&output).unwrap().report.points.len(), points.len());
        let image = image_of(&output, &info_with(VideoFormat::Bgrx, ",width=1284,height=972"));
        let dots =
            grid.iter().filter(|&&(x, y)| is(image.get_pixel(4 * x as u32, 4 * y as u32), GREEN));
        assert_eq!(dots.count(), points.len());
    }
    assert_eq!(std::fs::read_to_string(path).unwrap().matches("score").count(), 5000);
}
