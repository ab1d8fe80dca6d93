//! `codioverlay` after elements that move the picture.

mod common;

use codi::{Point, Report, ZoneCount};
use common::{
    frame, image_of, info, problems,
    scene::{DISCS, EXEMPLARS, HEIGHT, WIDTH, scene},
};
use gst::prelude::*;
use gst_check::Harness;
use gst_video::{VideoFormat, VideoInfo};
use gstcodi::meta::Count;
use image::{Rgb, RgbImage};

const OBJECT: [u32; 2] = [230, 150];
const RED: [u8; 3] = [255, 0, 0];
const GREEN: [u8; 3] = [51, 255, 64];

struct Chain {
    harness: Harness,
    bin: gst::Bin,
    bus: gst::Bus,
}

impl Chain {
    fn new(elements: &str) -> Self {
        let input = info(VideoFormat::Rgb);
        let description = format!(
            "identity ! {elements} ! videoconvert ! capsfilter caps=video/x-raw,format=RGB"
        );
        let bin = gst::parse::bin_from_description(&description, true).unwrap();
        let bus = gst::Bus::new();
        bin.set_bus(Some(&bus));
        let mut harness = Harness::with_element(&bin, Some("sink"), Some("src"));
        harness.set_live(false);
        harness.set_src_caps(input.to_caps().unwrap());
        Self { harness, bin, bus }
    }

    fn pass(&mut self, buffer: gst::Buffer) -> RgbImage {
        self.harness.push(buffer).unwrap();
        self.pull()
    }

    fn pull(&mut self) -> RgbImage {
        let buffer = self.harness.pull().unwrap();
        let caps = self.harness.sinkpad().unwrap().current_caps().unwrap();
        image_of(&buffer, &VideoInfo::from_caps(&caps).unwrap())
    }
}

/// A red square on grey, with `report` if there is one.
fn marked(report: Option<Report>) -> gst::Buffer {
    let is_object = |x: u32, y: u32| x.abs_diff(OBJECT[0]).max(y.abs_diff(OBJECT[1])) <= 8;
    let image =
        RgbImage::from_fn(WIDTH, HEIGHT, |x, y| Rgb(if is_object(x, y) { RED } else { [128; 3] }));
    let mut buffer = frame(&image, &info(VideoFormat::Rgb));
    if let Some(report) = report {
        Count::new(report, (1, 1).into()).attach(buffer.make_mut()).unwrap();
    }
    buffer
}

/// A count of one, with or without its point.
fn one(has_point: bool) -> Option<Report> {
    let [x, y] = OBJECT.map(|at| at as f32 + 0.5);
    let mut report = Report::new("lot", WIDTH, HEIGHT, vec![Point::new(x, y, 0.9)]);
    report.points.truncate(has_point.into());
    Some(report)
}

fn is(pixel: &Rgb<u8>, colour: [u8; 3]) -> bool {
    pixel.0.iter().zip(colour).all(|(actual, expected)| actual.abs_diff(expected) <= 40)
}

/// Of the bounds of the pixels that are `wanted`.
fn centre(image: &RgbImage, wanted: impl Fn(u32, u32) -> bool) -> Option<kurbo::Vec2> {
    let pixels = image.enumerate_pixels().filter(|&(x, y, _)| wanted(x, y));
    let places =
        pixels.map(|(x, y, _)| kurbo::Rect::ZERO.with_origin((f64::from(x), f64::from(y))));
    places.reduce(|all, place| all.union(place)).map(|bounds| bounds.center().to_vec2())
}

#[test]
fn dots_and_zones_follow_flips_crops_and_borders() {
    let square = "video/x-raw,width=400,height=400,pixel-aspect-ratio=1/1";
    let flips = (1..8).map(|method| format!("videoflip video-direction={method}"));
    let tags = [
        "rotate-90",
        "rotate-180",
        "rotate-270",
        "flip-rotate-0",
        "flip-rotate-90",
        "flip-rotate-270",
    ];
    let tags = tags.map(|tag| {
        format!("taginject tags=image-orientation={tag} ! videoflip video-direction=auto")
    });
    let others = [
        "videocrop left=60 top=20 right=10 bottom=30".into(),
        "videocrop left=-1 right=-1 top=-1 bottom=10 ! video/x-raw,width=240,height=180".into(),
        "videoconvert ! aspectratiocrop aspect-ratio=1/1".into(),
        "videobox left=-50 top=30 right=20 bottom=-70".into(),
        "videobox autocrop=true ! video/x-raw,width=501,height=181".into(),
        format!("videoscale ! {square}"),
        format!("videoscale add-borders=false ! {square}"),
        "videoscale ! video/x-raw,width=400,height=400".into(),
        format!(
            "videocrop left=99 ! queue ! videoflip video-direction=90r ! tee ! videoscale ! {square} ! videobox left=-40"
        ),
    ];
    let mut with_zone = one(false).unwrap();
    let corners = [[-20., -20.], [20., -20.], [20., 20.], [-20., 20.]];
    let outline = corners.map(|[x, y]| [OBJECT[0] as f32 + 0.5 + x, OBJECT[1] as f32 + 0.5 + y]);
    with_zone.zones = vec![ZoneCount::new("1".into(), Some(1), outline.into())];
    with_zone.zones[0].steady = Some(0);
    for elements in flips.chain(tags).chain(others) {
        let mut chain = Chain::new(&format!("{elements} ! codioverlay show-totals=false"));
        let [plain, count, dot, zone] = [None, one(false), one(true), Some(with_zone.clone())]
            .map(|report| chain.pass(marked(report)));
        let object = centre(&plain, |x, y| is(&plain[(x, y)], RED)).unwrap();
        let unmoved = kurbo::Vec2::new(OBJECT[0].into(), OBJECT[1].into());
        assert!((object - unmoved).hypot() > 5.0, "{elements} has moved nothing");
        for drawn in [dot, zone] {
            let found = centre(&drawn, |x, y| drawn[(x, y)][1].abs_diff(count[(x, y)][1]) > 8)
                .expect(&elements);
            assert!((found - object).hypot() < 1.5, "{elements}: {found} for {object}");
        }
        assert_eq!(problems(&chain.bus), [""; 0], "{elements}");
    }
}

#[test]
fn what_was_cropped_away_gets_no_dot_on_the_border_that_replaces_it() {
    let mut chain = Chain::new("videocrop right=120 ! videobox right=-120 ! codioverlay");
    assert!(chain.pass(marked(one(true))) == chain.pass(marked(one(false))));
    assert_eq!(problems(&chain.bus), [""; 0]);
}

#[test]
fn after_a_warp_there_is_the_count_alone_and_one_warning() {
    let mut chain =
        Chain::new("videoconvert ! rotate name=tilt angle=0.2 ! videoconvert ! codioverlay");
    let [plain, count, dot] =
        [None, one(false), one(true)].map(|report| chain.pass(marked(report)));
    assert!(dot == count && count != plain);
    assert!(matches!(&problems(&chain.bus)[..], [warning] if warning.contains("tilt")));
}

fn counted(elements: &str) -> Chain {
    Chain::new(&format!("codicount exemplars=\"{EXEMPLARS}\" inference-interval=99 ! {elements}"))
}

fn discs() -> gst::Buffer {
    frame(&scene(&DISCS), &info(VideoFormat::Rgb))
}

/// How many discs have a dot, in a picture that `unturn` makes upright.
fn dotted(image: &RgbImage, unturn: fn(&RgbImage) -> RgbImage) -> usize {
    let image = unturn(image);
    let has_dot = |&&(x, y): &&(f32, f32)| {
        let near = |at: f32| at as u32 - 4..at as u32 + 4;
        near(x).any(|x| near(y).any(|y| is(&image[(x, y)], GREEN)))
    };
    DISCS.iter().filter(has_dot).count()
}

#[test]
fn frames_that_were_queued_when_a_flip_changed_keep_their_dots() {
    let mut chain = counted("videoflip name=flip ! queue name=queue ! codioverlay");
    assert_eq!(dotted(&chain.pass(discs()), Clone::clone), DISCS.len());
    let pad = chain.bin.by_name("queue").unwrap().static_pad("src").unwrap();
    let blocks = gst::PadProbeType::BLOCK | gst::PadProbeType::BUFFER;
    let block = pad.add_probe(blocks, |_, _| gst::PadProbeReturn::Ok).unwrap();
    chain.harness.push(discs()).unwrap();
    chain.bin.by_name("flip").unwrap().set_property_from_str("method", "rotate-180");
    pad.remove_probe(block);
    assert_eq!(dotted(&chain.pull(), Clone::clone), DISCS.len());
    assert_eq!(dotted(&chain.pass(discs()), image::imageops::rotate180), DISCS.len());
    assert_eq!(problems(&chain.bus), [""; 0]);
}

#[test]
fn a_flip_in_another_pipeline_is_noticed() {
    let (mut overlay, mut source) =
        (Chain::new("codioverlay"), counted("videoflip name=flip ! videobalance contrast=0.7"));
    let mut through = |method| {
        source.bin.by_name("flip").unwrap().set_property_from_str("method", method);
        let image = overlay.pass(source.harness.push_and_pull(discs()).unwrap());
        // Below the count and its legend.
        image.enumerate_pixels().filter(|&(_, y, pixel)| y > 30 && is(pixel, GREEN)).count()
    };
    let dots = ["none", "rotate-180", "horizontal-flip", "vertical-flip", "none"].map(&mut through);
    assert!(matches!(dots, [(50..), 0, 0, 0, (50..)]), "{dots:?}");
    assert!(matches!(&problems(&overlay.bus)[..], [warning] if warning.contains("videoflip")));
}
