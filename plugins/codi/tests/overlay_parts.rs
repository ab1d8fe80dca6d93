//! The parts of `codioverlay`: their switches, and where labels go.

mod common;

use codi::{LineCount, Point, Report, ZoneCount};
use common::{
    Rig, frame, image_of, info, problems,
    scene::{HEIGHT, WIDTH},
};
use gst::prelude::*;
use gst_video::{VideoFormat, VideoFrameRef, VideoInfo, VideoOverlayCompositionMeta};
use gstcodi::{meta::Count, unstable::colours};
use image::{Rgb, RgbImage};
use kurbo::Rect;

const GREY: Rgb<u8> = Rgb([128; 3]);
const PARTS: [&str; 7] = ["points", "boxes", "trails", "ids", "zones", "lines", "totals"];

struct Screen {
    rig: Rig,
    info: VideoInfo,
    frames: u64,
}

impl Screen {
    fn showing(parts: &[&str]) -> Self {
        Self::in_format(VideoFormat::Rgb, parts)
    }

    fn in_format(format: VideoFormat, parts: &[&str]) -> Self {
        let info = info(format);
        let rig = Rig::new("codioverlay", &info);
        PARTS.iter().for_each(|part| {
            rig.element.set_property(&format!("show-{part}"), parts.contains(part))
        });
        Self { rig, info, frames: 0 }
    }

    /// The next frame, a tenth of a second after the last.
    fn pass(&mut self, report: Report) -> gst::Buffer {
        let mut buffer = frame(&RgbImage::from_pixel(WIDTH, HEIGHT, GREY), &self.info);
        buffer.make_mut().set_pts(gst::ClockTime::from_mseconds(100 * self.frames));
        Count::new(report, (1, 1).into()).attach(buffer.make_mut()).unwrap();
        self.frames += 1;
        let output = self.rig.pass(buffer);
        assert_eq!(problems(&self.rig.bus), [""; 0]);
        output
    }

    fn draw(&mut self, report: Report) -> RgbImage {
        image_of(&self.pass(report), &self.info)
    }
}

/// Of the pixels that are `wanted`.
fn bounds(image: &RgbImage, wanted: impl Fn(Rgb<u8>) -> bool) -> Option<Rect> {
    let pixels = image.enumerate_pixels().filter(|&(.., &pixel)| wanted(pixel));
    let pixels =
        pixels.map(|(x, y, _)| Rect::from_origin_size((f64::from(x), f64::from(y)), (1.0, 1.0)));
    pixels.reduce(|all, pixel| all.union(pixel))
}

fn painted(image: &RgbImage) -> Option<Rect> {
    bounds(image, |pixel| pixel != GREY)
}

/// Where the dark plates of labels are.
fn plates(image: &RgbImage) -> Rect {
    bounds(image, |pixel| matches!(pixel.0, [28..=35, 33..=38, 38..=41])).unwrap()
}

fn coloured(image: &RgbImage, colour: u32) -> Option<Rect> {
    bounds(image, |pixel| pixel.0 == colour.to_be_bytes()[1..])
}

/// By BT.601, as in grey frames.
fn luma(&Rgb([red, green, blue]): &Rgb<u8>) -> u32 {
    (77 * u32::from(red) + 150 * u32::from(green) + 29 * u32::from(blue)) / 256
}

/// Objects of 40×30 pixels.
fn objects(centres: &[(f32, f32)]) -> Report {
    let point = |(id, &(x, y)): (u64, &(f32, f32))| {
        let mut point = Point::new(x, y, 0.9);
        (point.width, point.height, point.id) = (Some(40.0), Some(30.0), Some(id));
        point
    };
    Report::new("lot", WIDTH, HEIGHT, (1..).zip(centres).map(point).collect::<Vec<_>>())
}

fn zone(name: &str, capacity: u32, count: u32, [left, top, right, bottom]: [f32; 4]) -> ZoneCount {
    let corners = vec![[left, top], [right, top], [right, bottom], [left, bottom]];
    let mut zone = ZoneCount::new(name.into(), Some(capacity), corners);
    (zone.count, zone.steady) = (Some(count), Some(count));
    zone
}

fn busy(x: f32) -> Report {
    let mut report = objects(&[(x, 80.0)]);
    report.zones.push(zone("row", 9, 4, [20.0, 190.0, 150.0, 240.0]));
    report.lines.push(LineCount::new("gate".into(), vec![[160.0, 150.0], [310.0, 150.0]]));
    report
}

#[test]
fn each_switch_draws_its_own_part_and_no_other() {
    let drawn = |parts: &[&str]| {
        let mut screen = Screen::showing(parts);
        screen.pass(busy(140.0));
        painted(&screen.draw(busy(200.0)))
    };
    assert_eq!(drawn(&[]), None);
    assert_eq!(drawn(&["boxes"]), Some(Rect::new(180.0, 65.0, 220.0, 95.0)));
    for (part, inside, within) in [
        ("points", (200.0, 80.0), Rect::new(195.0, 75.0, 206.0, 86.0)),
        ("trails", (150.0, 80.0), Rect::new(137.0, 77.0, 203.0, 84.0)),
        ("ids", (200.0, 60.0), Rect::new(190.0, 50.0, 211.0, 66.0)),
        ("zones", (149.0, 239.0), Rect::new(19.0, 165.0, 170.0, 241.0)),
        ("lines", (309.0, 150.0), Rect::new(0.0, 120.0, 315.0, 180.0)),
        ("totals", (10.0, 10.0), Rect::new(0.0, 0.0, 140.0, 30.0)),
    ] {
        let found = drawn(&[part]).expect(part);
        assert!(found.contains(inside) && within.contains_rect(found), "{part}: {found:?}");
    }
}

#[test]
fn an_object_without_a_box_gets_a_dot_in_its_place() {
    let report = Report::new("lot", WIDTH, HEIGHT, vec![Point::new(200.0, 80.0, 0.9)]);
    let [boxes, points] =
        ["boxes", "points"].map(|part| Screen::showing(&[part]).draw(report.clone()));
    assert!(boxes == points && painted(&boxes).is_some());
}

#[test]
fn a_trail_fades_when_its_object_stops_and_trembling_leaves_none() {
    let mut screen = Screen::showing(&["trails"]);
    screen.pass(objects(&[(100.0, 80.0)]));
    let trails: Vec<_> = (0..24u8)
        .map(|frame| objects(&[(160.0 + f32::from(frame % 2), 80.0)]))
        .map(|report| painted(&screen.draw(report)).is_some())
        .collect();
    assert_eq!(trails.iter().position(|&has_trail| !has_trail), Some(21));
    assert!(!trails[23]);
}

#[test]
fn the_arrow_for_in_turns_with_the_line_and_with_a_mirror() {
    let side = |flip: &str, points: [[f32; 2]; 2]| {
        let mut screen = Screen::showing(&[]);
        let description =
            format!("videoflip video-direction={flip} ! codioverlay show-totals=false");
        screen.rig.harness = gst_check::Harness::new_parse(&description);
        screen.rig.set_caps(&screen.info);
        let mut report = objects(&[]);
        report.lines.push(LineCount::new("gate".into(), points.into()));
        // The middle of the line, without its label.
        let image = image::imageops::crop_imm(&screen.draw(report), 155, 108, 11, 27).to_image();
        let [inwards, outwards] = [colours::LINE, colours::OUT]
            .map(|colour| coloured(&image, colour).unwrap().center().y);
        (inwards - outwards).signum()
    };
    let (left, right) = ([0.0, 121.5], [321.0, 121.5]);
    assert_eq!([side("identity", [left, right]), side("identity", [right, left])], [1.0, -1.0]);
    assert_eq!([side("horiz", [left, right]), side("vert", [left, right])], [1.0, -1.0]);
}

#[test]
fn labels_move_off_objects_and_then_stay() {
    for part in ["totals", "zones", "lines"] {
        let with = |centres: &[(f32, f32)]| {
            let mut report = busy(0.0);
            report.points = objects(centres).points;
            report
        };
        let mut screen = Screen::showing(&[part]);
        let usual = plates(&screen.draw(with(&[])));
        let under = (usual.center().x as f32, usual.center().y as f32);
        let moved = plates(&screen.draw(with(&[under])));
        assert!(!moved.overlaps(Rect::from_center_size(usual.center(), (38.0, 28.0))), "{part}");
        (0..20).for_each(|_| drop(screen.pass(with(&[]))));
        assert_eq!(plates(&screen.draw(with(&[]))), moved, "{part}");
    }
}

#[test]
fn a_space_has_its_number_beside_its_car() {
    let drawn = |name, count| {
        let mut report = objects(&[(130.0, 75.0)]);
        report.zones.push(zone(name, 1, count, [100.0, 60.0, 160.0, 150.0]));
        Screen::showing(&["zones"]).draw(report)
    };
    let taken = drawn("space 17", 1);
    assert!(Rect::new(100.0, 90.0, 160.0, 150.0).contains_rect(plates(&taken)));
    assert!(taken == drawn("17", 1) && taken != drawn("space 18", 1));
}

#[test]
fn a_number_leaves_a_space_that_its_car_fills_but_never_for_another_space() {
    let mut report = objects(&[(130.0, 75.0)]);
    report.zones.push(zone("1", 1, 1, [110.0, 60.0, 150.0, 90.0]));
    report.zones.push(zone("2", 1, 0, [40.0, 60.0, 110.0, 90.0]));
    let number = plates(&Screen::showing(&["zones"]).draw(report));
    assert!(Rect::new(150.0, 60.0, 170.0, 90.0).contains_rect(number), "{number:?}");
}

#[test]
fn tiles_that_are_kept_look_as_if_drawn_anew() {
    let mut screen = Screen::showing(&["zones"]);
    for (count, shift) in [(0, 0.0), (1, 0.0), (1, 100.0), (0, -150.0)] {
        let mut report = objects(&[]);
        report.zones.push(zone("1", 1, 0, [10.0, 10.0, 300.0, 230.0]));
        report.zones.push(zone("2", 1, count, [180.0 + shift, 100.0, 270.0 + shift, 160.0]));
        assert!(screen.draw(report.clone()) == Screen::showing(&["zones"]).draw(report));
    }
}

#[test]
fn every_format_looks_like_rgb() {
    let mut report = busy(201.0);
    report.points.extend(objects(&[(1.0, 1.0), (WIDTH as f32, HEIGHT as f32)]).points);
    let mut screen = Screen::showing(&PARTS);
    let expected = screen.draw(report.clone());
    let caps = screen.rig.element.static_pad("sink").unwrap().pad_template_caps();
    for name in caps.structure(0).unwrap().get::<gst::List>("format").unwrap().iter() {
        let mut screen = Screen::in_format(name.get::<&str>().unwrap().parse().unwrap(), &PARTS);
        let image = screen.draw(report.clone());
        // Subsampled chroma changes the edges of marks, but hardly their brightness.
        let errors = image
            .pixels()
            .zip(expected.pixels())
            .map(|(one, other)| luma(one).abs_diff(luma(other)));
        assert!(errors.filter(|&error| error > 24).count() < 50, "{name:?}");
        let is_alike = |at| {
            image[at].0.iter().zip(expected[at].0).all(|(one, other)| one.abs_diff(other) <= 6)
        };
        assert!(is_alike((250, 30)), "{name:?} is spoilt");
        assert!(screen.info.is_gray() || is_alike((60, 220)), "{name:?} has the wrong tint");
    }
}

#[test]
fn a_composition_looks_like_the_blended_frame() {
    for crowd in [0, 600u16] {
        let mut report = busy(2.0);
        report.points.extend(
            (0..crowd)
                .map(|at| Point::new(f32::from(at % 30) * 11.0, f32::from(at / 30) * 12.0, 0.9)),
        );
        let mut screen = Screen::showing(&PARTS);
        screen.rig.harness.set_sink_caps_str("video/x-raw(meta:GstVideoOverlayComposition)");
        let mut buffer = screen.pass(report.clone());
        let composition = buffer.meta::<VideoOverlayCompositionMeta>().unwrap().overlay_owned();
        assert_eq!(composition.n_rectangles() == 1, crowd > 0);
        composition
            .blend(
                &mut VideoFrameRef::from_buffer_ref_writable(buffer.make_mut(), &screen.info)
                    .unwrap(),
            )
            .unwrap();
        let (composed, blended) =
            (image_of(&buffer, &screen.info), Screen::showing(&PARTS).draw(report));
        assert!(composed.iter().zip(blended.iter()).all(|(one, other)| one.abs_diff(*other) <= 4));
    }
}

#[test]
fn absurd_results_are_drawn_without_harm() {
    let mut screen = Screen::showing(&PARTS);
    for value in [f32::NAN, f32::INFINITY, f32::MAX, -1e5, 1e5, 0.0, 50.0] {
        let mut report = objects(&[(value, 5.0), (9.0, 9.0)]);
        report.points[1].width = Some(value);
        report.zones.push(zone(
            &"<b>\n\u{202e}".repeat(99),
            2,
            u32::MAX,
            [value, 9.0, 50.0, value],
        ));
        report.zones.push(zone("", 1, 0, [value; 4]));
        report
            .lines
            .push(LineCount::new(String::new(), vec![[value, 50.0], [50.0, 50.0], [50.0, value]]));
        report.lines.push(LineCount::new("none".into(), Vec::new()));
        report.lines[1].out = u64::MAX;
        assert!(painted(&screen.draw(report)).is_some());
    }
}
