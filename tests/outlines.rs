//! Outlines that cannot mean what they say, on `examples/lot.jpg`: 14 cars, in 2 rows of 10 spaces.

use std::{fs, time::Duration};

use codi::{CountOptions, Model, ModelOptions, Picture, Scene, SceneCounter, Unknown};
use serde_json::{Value, json};

const LOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/lot.jpg");
const CARS: &str = "[[class]]\nname = 'car'\n\
                    exemplars = [[97, 34, 40, 84], [329, 34, 40, 84], [503, 248, 40, 84]]";
const NORTH: [[f64; 2]; 4] = [[30., 24.], [610., 24.], [610., 128.], [30., 128.]];
const SOUTH: [[f64; 2]; 4] = [[30., 238.], [610., 238.], [610., 342.], [30., 342.]];

fn open_with(head: &str, areas: &str, spaces: &[Value]) -> codi::Result<Scene> {
    let folder = tempfile::tempdir().unwrap();
    let parking = if spaces.is_empty() { "" } else { "parking-json = 'spaces.json'" };
    fs::write(folder.path().join("spaces.json"), json!(spaces).to_string()).unwrap();
    let path = folder.path().join("scene.toml");
    fs::write(&path, format!("version = 1\n{head}\n{parking}\n{CARS}\n{areas}")).unwrap();
    Scene::open(path)
}

fn open(areas: &str, spaces: &[Value]) -> codi::Result<Scene> {
    open_with(&format!("exemplar-image = {LOT:?}"), areas, spaces)
}

fn zone(name: &str, capacity: Option<u32>, points: &[[f64; 2]]) -> String {
    let capacity = capacity.map(|capacity| format!("capacity = {capacity}")).unwrap_or_default();
    format!("[[zone]]\nname = '{name}'\n{capacity}\npoints = {points:?}\n")
}

fn rectangle([left, top, right, bottom]: [f64; 4]) -> [[f64; 2]; 4] {
    [[left, top], [right, top], [right, bottom], [left, bottom]]
}

fn scaled(points: [[f64; 2]; 4], [across, down]: [f64; 2]) -> [[f64; 2]; 4] {
    points.map(|[x, y]| [x * across, y * down])
}

fn spaces(scale: [f64; 2]) -> Vec<Value> {
    let space = |index: u32| {
        let (x, y) = (f64::from(30 + index % 10 * 58), f64::from(24 + index / 10 * 214));
        json!({"points": scaled(rectangle([x, y, x + 58.0, y + 104.0]), scale)})
    };
    (0..20).map(space).collect()
}

fn zones_of(scene: &Scene) -> Vec<codi::ZoneCount> {
    scene.unknown(Unknown::Starting, 640, 360).zones
}

fn area(scene: &Scene) -> f32 {
    let corners = &zones_of(scene)[0].outline;
    let sides = corners.iter().zip(corners.iter().cycle().skip(1));
    sides.map(|(from, to)| from[0] * to[1] - from[1] * to[0]).sum::<f32>().abs() / 2.0
}

#[track_caller]
fn assert_warns(scene: &Scene, parts: &[&str]) {
    let has_all = |warning: &String| parts.iter().all(|part| warning.contains(part));
    assert!(matches!(scene.warnings(), [warning] if has_all(warning)), "{:?}", scene.warnings());
}

#[test]
fn a_polygon_that_crosses_itself_is_put_in_order() {
    let hexagon = [[30., 24.], [300., 10.], [610., 24.], [610., 128.], [300., 150.], [30., 128.]];
    let trapezium = [[30., 24.], [610., 24.], [400., 128.], [200., 128.]];
    for (corners, order) in [
        (&trapezium[..], &[0, 1, 3, 2][..]),
        (&trapezium, &[0, 1, 3, 2, 0]),
        (&hexagon, &[0, 1, 3, 2, 4, 5]),
        (&hexagon, &[0, 2, 4, 1, 3, 5]),
    ] {
        let tangled: Vec<_> = order.iter().map(|&index| corners[index]).collect();
        let [right, mended] =
            [corners, &tangled].map(|points| open(&zone("north", None, points), &[]).unwrap());
        assert!((area(&mended) - area(&right)).abs() < 1.0, "{order:?}");
        assert_warns(&mended, &["\"north\"", "crosses itself"]);
    }
}

#[test]
fn a_scribble_is_refused() {
    let corner = |index: u32| [index * index * 37 % 601, index * 101 % 353].map(f64::from);
    let scribble: Vec<_> = (0..200).map(corner).collect();
    let message = open(&zone("north", None, &scribble), &[]).unwrap_err().to_string();
    assert!(message.contains("\"north\": the polygon crosses itself"), "{message}");
}

#[test]
fn slips_of_the_hand_and_keyholes_pass_in_silence() {
    let hole = [[30., 24.], [200., 60.], [200., 90.], [240., 90.], [200., 60.]];
    for more in [&NORTH[3..], &NORTH[..1], &[[32., 21.]], &[[33., 22.], [35., 26.]], &hole] {
        let scene = open(&zone("north", Some(10), &[&NORTH, more].concat()), &[]).unwrap();
        assert_eq!(scene.warnings(), [""; 0], "{more:?}");
        assert!((area(&scene) / (580.0 * 104.0) - 1.0).abs() < 0.03, "{more:?}");
    }
}

#[test]
fn fractions_are_refused_and_percentages_are_converted_or_named() {
    let (fractions, percent) = ([1.0 / 640.0, 1.0 / 360.0], [100.0 / 640.0, 100.0 / 360.0]);
    let ignore = |points: [[f64; 2]; 4]| format!("[[ignore]]\npoints = {points:?}\n");
    for (areas, spaces, named) in [
        (zone("north", None, &scaled(NORTH, fractions)), vec![], "\"north\""),
        (ignore(scaled(NORTH, fractions)), vec![], "ignored area 1"),
        (String::new(), spaces(fractions), "space 1"),
    ] {
        let message = open(&areas, &spaces).unwrap_err().to_string();
        assert!(message.contains(named) && message.contains("fractions"), "{message}");
    }
    let row = open(&zone("north", Some(10), &scaled(NORTH, percent)), &[]).unwrap();
    let lot = open("", &spaces(percent)).unwrap();
    for (scene, name, right) in [(row, "north", 580.0 * 104.0), (lot, "space 1", 58.0 * 104.0)] {
        assert_warns(&scene, &[name, "read as percentages"]);
        assert!((area(&scene) - right).abs() < 1.0);
    }
    for (areas, name) in [
        (zone("north", None, &scaled(NORTH, percent)), "north"),
        (zone("north", None, &rectangle([5., 7., 95., 36.])), "north"),
        (zone("north", Some(10), &NORTH) + &ignore(scaled(SOUTH, percent)), "ignored area 1"),
        (
            zone("north", Some(10), &NORTH) + &ignore(rectangle([86., 7., 95., 36.])),
            "ignored area 1",
        ),
    ] {
        assert_warns(&open(&areas, &[]).unwrap(), &[name, "If the points are percentages"]);
    }
}

#[test]
fn outlines_from_a_copy_of_another_size_are_named() {
    for scale in [[0.25; 2], [0.5; 2], [0.5625, 0.5], [2.0 / 3.0; 2], [0.75; 2], [0.5, 2.0 / 3.0]] {
        assert_warns(&open("", &spaces(scale)).unwrap(), &["space 1", "14 more", "smaller copy"]);
    }
    for scale in [[0.3; 2], [0.5; 2], [2.0 / 3.0; 2]] {
        let rows = zone("north", Some(10), &scaled(NORTH, scale))
            + &zone("south", Some(10), &scaled(SOUTH, scale));
        assert_warns(&open(&rows, &[]).unwrap(), &["north", "smaller copy"]);
    }
    assert_warns(
        &open(&zone("north", Some(10), &scaled(NORTH, [2.0; 2])), &[]).unwrap(),
        &["larger copy"],
    );
    for scale in [1.5, 2.0, 3.0] {
        assert!(
            open("", &spaces([scale; 2])).unwrap_err().to_string().contains("drawn on a larger")
        );
    }
}

#[test]
fn small_zones_and_lots_in_a_corner_get_no_warning() {
    let clock = "[[ignore]]\npoints = [[0, 0], [100, 0], [100, 20], [0, 20]]\n";
    for areas in [
        zone("first", Some(1), &rectangle([30., 24., 88., 100.])),
        zone("first", None, &rectangle([30., 24., 88., 100.])),
        zone("corner", Some(2), &rectangle([0., 0., 100., 100.])),
        zone("corner", None, &rectangle([0., 0., 100., 100.])),
        zone("west", Some(4), &rectangle([30., 24., 262., 128.])),
        zone("all", Some(20), &rectangle([-200., -100., 900., 500.])),
        zone("north", Some(10), &NORTH) + clock,
        clock.into(),
    ] {
        assert_eq!(open(&areas, &[]).unwrap().warnings(), [""; 0], "{areas}");
    }
    for number in 1..=20 {
        assert_eq!(open("", &spaces([1.0; 2])[..number]).unwrap().warnings(), [""; 0], "{number}");
    }
}

#[test]
fn a_bad_entry_costs_only_itself_and_warnings_are_few() {
    let right = zones_of(&open("", &spaces([1.0; 2])).unwrap());
    for entry in [json!({"lane": NORTH}), json!(null), json!("a note")] {
        let scene = open("", &[vec![entry], spaces([1.0; 2])].concat()).unwrap();
        assert_eq!(zones_of(&scene), right);
        assert_warns(&scene, &["entry 1 of \"spaces.json\""]);
    }
    for points in
        [json!([[1, 2], [30, 40]]), json!("none"), json!(rectangle([100., 355., 160., 440.]))]
    {
        let mut spaces = spaces([1.0; 2]);
        spaces[4]["points"] = points;
        let scene = open("", &spaces).unwrap();
        assert_eq!(zones_of(&scene), [&right[..4], &right[5..]].concat());
        assert_warns(&scene, &["\"space 5\"", "left out"]);
    }
    let scene = open("", &[spaces([1.0; 2]), vec![json!({}); 500]].concat()).unwrap();
    assert!(matches!(scene.warnings(), [_, _, _, _, _, _, last] if last.contains("494 more")));
}

#[test]
fn without_an_exemplar_image_the_first_frame_is_the_picture() {
    let off = json!({"points": rectangle([100., 380., 160., 440.])});
    let scene = open_with("", "", &[spaces([1.0; 2]), vec![off]].concat()).unwrap();
    let model = Model::load(&ModelOptions::default()).unwrap();
    let mut counter = SceneCounter::new(&model, scene, &CountOptions::default()).unwrap();
    for _ in 0..2 {
        let report = counter.count(&Picture::open(LOT).unwrap(), Duration::ZERO).unwrap();
        assert_eq!([report.count, report.free, report.capacity], [14, 6, 20].map(Some));
    }
    assert!(matches!(&counter.take_warnings()[..], [warning] if warning.contains("\"space 21\"")));
}
