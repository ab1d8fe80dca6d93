//! Scene files, read and counted.

mod common;
#[path = "common/lot.rs"]
mod lot;

use std::{fs, time::Duration};

use codi::{CountOptions, Error, Interrupt, Report, Scene, SceneCounter};
use common::{DISCS, HEIGHT, WIDTH, assert_finds, scene};
use image::{Rgb, RgbImage};
use lot::{MODEL, picture};

const BALLS: &str = r#"version = 1
exemplar-image = "pictures/first.png"

[[class]]
name = "ball"
exemplars = [[46, 76, 28, 28], [136, 46, 28, 28]]
"#;
const HALVES: &str = r#"
[[zone]]
name = "west"
capacity = 4
points = [[0, 0], [180, 0], [180, 243], [0, 243]]

[[zone]]
name = "east"
capacity = 9
points = [[180, 0], [321, 0], [321, 243], [180, 243]]
"#;

fn open_with(text: impl AsRef<[u8]>, first: &RgbImage, json: &str) -> codi::Result<Scene> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("pictures")).unwrap();
    first.save(folder.path().join("pictures/first.png")).unwrap();
    fs::write(folder.path().join("spaces.json"), json).unwrap();
    fs::write(folder.path().join("scene.toml"), text).unwrap();
    Scene::open(folder.path().join("scene.toml"))
}

fn open(text: impl AsRef<[u8]>) -> codi::Result<Scene> {
    open_with(text, &scene(&DISCS), "[]")
}

fn count(scene: Scene, image: &RgbImage) -> Report {
    SceneCounter::new(&MODEL, scene, &CountOptions::default())
        .unwrap()
        .count(&picture(image), Duration::ZERO)
        .unwrap()
}

#[test]
fn zones_give_counts_and_free_spaces_at_any_resolution() {
    let ignore = "[[ignore]]\npoints = [[230, 190], [260, 190], [260, 220], [230, 220]]";
    let frame =
        image::imageops::resize(&scene(&DISCS), 2 * WIDTH, 2 * HEIGHT, image::imageops::Triangle);
    let report = count(open([BALLS, HALVES, ignore].concat()).unwrap(), &frame);
    let zones: Vec<_> =
        report.zones.iter().map(|zone| (zone.name.as_str(), zone.count, zone.free)).collect();
    assert_eq!(zones, [("west", Some(5), Some(0)), ("east", Some(3), Some(6))]);
    assert_eq!((report.count, report.capacity, report.free), (Some(8), Some(13), Some(6)));
    assert_eq!(report.zones[0].outline[2], [360.0, 486.0]);
    assert_finds(&report.points, frame.dimensions(), &DISCS[..8]);
}

#[test]
fn a_lot_its_rows_and_their_spaces_all_read_right() {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");
    let zone = |name: &str, capacity: u32, [x0, y0, x1, y1]: [u32; 4]| {
        let points = format!("[[{x0}, {y0}], [{x1}, {y0}], [{x1}, {y1}], [{x0}, {y1}]]");
        format!("[[zone]]\nname = '{name}'\ncapacity = {capacity}\npoints = {points}\n")
    };
    let lot = zone("lot", 20, [0, 0, 640, 360]) + "[[zone]]";
    let mut text =
        fs::read_to_string(format!("{examples}/lot.toml")).unwrap().replacen("[[zone]]", &lot, 1);
    // Each overlaps its neighbours, and overhangs its row.
    for space in 0..20 {
        let (x, y) = (20 + 58 * (space % 10), 10 + 214 * (space / 10));
        text += &zone(&format!("space {space}"), 1, [x, y, x + 78, y + 132]);
    }
    let image = image::open(format!("{examples}/lot.jpg")).unwrap().into_rgb8();
    let report = count(Scene::from_toml(&text, "lot.toml", picture(&image)).unwrap(), &image);
    let zones: Vec<_> =
        report.zones.iter().map(|zone| (zone.count.unwrap(), zone.free.unwrap())).collect();
    assert_eq!(zones[..3], [(14, 6), (7, 3), (7, 3)]);
    assert_eq!(zones[3..].iter().filter(|&&space| space == (1, 0)).count(), 14);
    assert_eq!((report.count, report.capacity, report.free), (Some(14), Some(20), Some(6)));
}

#[test]
fn what_is_far_from_the_zones_is_not_analysed() {
    let text = [
        BALLS,
        "[[zone]]\nname = \"corner\"\npoints = [[20, 60], [130, 60], [130, 150], [20, 150]]",
    ]
    .concat();
    let [one, other] = [8, 5].map(|gone| {
        let discs: Vec<_> = DISCS.into_iter().filter(|&disc| disc != DISCS[gone]).collect();
        count(open(&text).unwrap(), &scene(&discs)).points
    });
    assert_finds(&one, (WIDTH, HEIGHT), &[DISCS[0], DISCS[3]]);
    assert_eq!(one, other, "the backbone saw the far side of the picture");
}

#[test]
fn an_edited_scene_keeps_the_first_picture_and_the_tracks() {
    let text = [BALLS, HALVES].concat().replace("exemplar-image", "#");
    let (options, second) = (CountOptions::default(), Duration::from_secs(1));
    let mut counter = SceneCounter::new(&MODEL, open(&text).unwrap(), &options).unwrap();
    counter.count(&picture(&scene(&DISCS)), second).unwrap();
    let edited = open(text.replace("west", "left")).unwrap();
    let mut counter = counter.with_scene(edited, &options).unwrap();
    let report = counter.count(&picture(&scene(&DISCS[3..])), second).unwrap();
    assert_finds(&report.points, (WIDTH, HEIGHT), &DISCS[3..]);
    assert!(report.points.iter().all(|point| point.dwell == Some(1_000_000_000)));
    assert_eq!((report.steady, report.arrivals.len(), report.departures.len()), (Some(6), 0, 3));
}

#[test]
fn each_object_goes_to_one_class() {
    let mut image = scene(&DISCS[..6]);
    for (x, y) in DISCS[6..].iter().map(|&(x, y)| (x as u32, y as u32)) {
        for (across, down) in (0..26 * 26).map(|pixel| (pixel % 26, pixel / 26)) {
            let colour = if (across / 5 + down / 5) % 2 == 0 { [20, 40, 160] } else { [240; 3] };
            image.put_pixel(x - 13 + across, y - 13 + down, Rgb(colour));
        }
    }
    let more = "[[class]]\nname = \"tile\"\nexemplars = \"32,187,26,26;147,182,26,26\"\n\
                [[class]]\nname = \"ball again\"\nexemplars = \"236,36,28,28\"";
    let report = count(open_with([BALLS, more].concat(), &image, "").unwrap(), &image);
    assert_finds(&report.points, (WIDTH, HEIGHT), &DISCS);
    let tiles: Vec<_> =
        report.points.into_iter().filter(|point| point.class.as_deref() == Some("tile")).collect();
    assert_finds(&tiles, (WIDTH, HEIGHT), &DISCS[6..]);
    assert_eq!(report.classes[1].count, Some(3));
}

#[test]
fn a_class_without_exemplars_is_alone_and_keeps_its_kind_when_edited() {
    let (text, options) = ("version = 1\n[[class]]\nname = \"any\"\n", CountOptions::default());
    let mut counter = SceneCounter::new(&MODEL, open(text).unwrap(), &options).unwrap();
    counter.count(&picture(&scene(&DISCS)), Duration::ZERO).unwrap();
    let mut counter = counter.with_scene(open([text, HALVES].concat()).unwrap(), &options).unwrap();
    let tiled = picture(&common::with_tiles(scene(&DISCS[..2]), &common::TILES));
    let points = counter.count(&tiled, Duration::ZERO).unwrap().points;
    assert!(points.len() == 2 && points.iter().all(|point| point.id <= Some(9)), "{points:?}");

    let message = open([BALLS, "[[class]]\nname = \"any\""].concat()).unwrap_err().to_string();
    assert!(message.contains("line 8") && message.contains("the only class"), "{message}");
}

#[test]
fn parking_json_gives_a_zone_for_each_space() {
    let text = format!("parking-json = \"spaces.json\"\n{BALLS}");
    let json = r#"[{"points": [[40, 70], [80, 70], [80, 110], [40, 110]]}, {"points": [[0, 0], [40, 0], [40, 40], [0, 40]]}]"#;
    let report = count(open_with(&text, &scene(&DISCS), json).unwrap(), &scene(&DISCS));
    let zones: Vec<_> = report.zones.iter().map(|zone| (zone.name.as_str(), zone.free)).collect();
    assert_eq!(zones, [("space 1", Some(0)), ("space 2", Some(1))]);
    for (json, named) in [
        ("[\n{\"spots\": 1}]", "line 2"),
        (r#"[{"points": [[1, 2]]}]"#, "space 1"),
        ("[]", "no spaces"),
    ] {
        let message = open_with(&text, &scene(&DISCS), json).unwrap_err().to_string();
        assert!(message.contains("spaces.json") && message.contains(named), "{message}");
    }
}

#[test]
fn a_file_from_a_windows_editor_is_the_same_scene() {
    let outline = |text: &[u8]| open(text).unwrap().unknown(codi::Unknown::Starting, WIDTH, HEIGHT);
    let clean = [BALLS, HALVES].concat();
    let untidy =
        format!("\u{feff}{clean}\n\n").replace("\"pictures/first.png\"", "'pictures\\first.png'");
    let untidy =
        untidy.replace('\n', " \r\n").replace("\"west\"", "\" west \"").replace("180,", "180.0 ,");
    let untidy = untidy.replace("[[zone]]", "[[Zone]]").replace("exemplar-image", "Exemplar_Image");
    assert_eq!(outline(untidy.as_bytes()), outline(clean.as_bytes()));
    assert_eq!(
        outline(&untidy.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
        outline(clean.as_bytes())
    );
    let windows_1252 = [clean.as_bytes(), b"# Stra\xdfe"].concat();
    assert!(open(windows_1252).unwrap_err().to_string().contains("save it as UTF-8"));
}

#[test]
fn errors_name_the_line() {
    for (from, to, line, named) in [
        ("version = 1", "", 1, "version = 1"),
        ("version = 1", "version = 2\nlater = true", 1, "only version = 1"),
        ("first.png", "absent.png", 2, "absent.png"),
        ("name = \"ball\"", "name = ball", 5, "quote"),
        ("name = \"ball\"", "name = \"\"", 5, "1 to 64"),
        ("name = \"ball\"", "colour = \"red\"\nname = \"ball\"", 5, "#ff8800"),
        ("name = \"ball\"", "threshold = 40\nname = \"ball\"", 5, "from 0 to 1"),
        ("[46, 76, 28, 28]", "[46, 76, 28]", 6, "[x, y, w, h]"),
        ("[46, 76, 28, 28]", "[946, 76, 28, 28]", 6, "outside the 321×243"),
        (
            "name = \"ball\"",
            "negative-exemplars = \"46,76,28,28\"\nname = \"ball\"",
            5,
            "an exemplar too",
        ),
        ("capacity = 4", "capacty = 4", 10, "capacty"),
        ("capacity = 4", "capacity = -4", 10, "whole number"),
        ("version = 1", "version = \"1\"", 1, "without quotes"),
        ("pictures/first", "C:\\Users\\first", 2, "single quotes"),
        ("pictures/first", "pictures\\first", 2, "single quotes"),
        ("version = 1", "```toml\nversion = 1", 1, "take away"),
        ("capacity = 4", "capacity = 4\nCapacity = 5", 11, "given twice"),
        ("[[class]]", "[class]", 4, "[[class]]"),
        ("\"ball\"", "“ball”", 5, "curly"),
        ("capacity = 4", "parking-json = \"spaces.json\"", 10, "above the first"),
        (", [180, 243], [0, 243]", "", 11, "has 2"),
        ("[180, 243], [0, 243]", "[0, 243], [180, 243]", 11, "in order"),
        ("[180, 243], [0, 243]", "[180, nan], [0, 243]", 11, "not a point"),
        ("\"east\"", "\"West\"", 14, "used twice"),
        (
            "[180, 0], [321, 0], [321, 243], [180, 243]",
            "[400, 0], [500, 0], [500, 99]",
            16,
            "outside the 321×243",
        ),
    ] {
        let message = open([BALLS, HALVES].concat().replacen(from, to, 1)).unwrap_err().to_string();
        assert!(
            message.contains(&format!("scene.toml\": line {line}: ")) && message.contains(named),
            "{message}"
        );
    }
}

#[test]
fn files_past_the_limits_are_refused() {
    let area = |corners: usize| {
        format!("[[ignore]]\npoints = [[0, 0], [9, 0]{}]\n", ", [9, 9]".repeat(corners - 2))
    };
    assert!(open([BALLS, &area(256), &area(3).repeat(1999)].concat()).is_ok());
    for (more, named) in [
        (area(3).repeat(2001), "more than 2000"),
        (area(257), "3 to 256"),
        ("[[class]]\nname = \"more\"\n".repeat(16), "more than 16"),
        (" ".repeat(1 << 20), "1 MiB"),
    ] {
        let message = open([BALLS, &more].concat()).unwrap_err().to_string();
        assert!(message.contains(named), "{message}");
    }
}

#[test]
fn an_interrupted_counter_can_continue() {
    let mut counter =
        SceneCounter::new(&MODEL, open(BALLS).unwrap(), &CountOptions::default()).unwrap();
    let (frame, interrupt) = (picture(&scene(&DISCS[1..])), Interrupt::default());
    interrupt.raise();
    assert!(matches!(
        interrupt.watch(|| counter.count(&frame, Duration::ZERO)),
        Err(Error::Interrupted)
    ));
    assert_eq!(counter.count(&frame, Duration::ZERO).unwrap().count, Some(8));
}
