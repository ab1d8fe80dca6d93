//! Exemplar boxes that hold no object, or that were meant otherwise. The pictures are made from
//! `examples/lot.jpg`, which has 14 cars.

#[path = "common/lot.rs"]
mod lot;

use std::{io::Write, path::PathBuf, time::Duration};

use codi::{
    CountOptions, Counter, ExemplarMode, Exemplars, Interrupt, Model, ModelOptions, Scene,
    SceneCounter, Unknown,
};
use image::{Rgb, RgbImage, imageops};
use lot::{LOT, MODEL, picture};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// The cars in spaces 1 and 5 of the north row.
const FIRST: &str = "97,34,40,84";
const SECOND: &str = "329,34,40,84";
const BOTH: &str = "97,34,40,84;329,34,40,84";

/// The lot after the cars have left these spaces: 0 to 9 in the north row, and then the south.
fn lot_without(spaces: impl IntoIterator<Item = i64>) -> RgbImage {
    let (mut lot, empty) = (LOT.clone(), imageops::crop_imm(&*LOT, 204, 16, 58, 120).to_image());
    for space in spaces {
        imageops::replace(&mut lot, &empty, 30 + 58 * (space % 10), 16 + 214 * (space / 10));
    }
    lot
}

fn green() -> RgbImage {
    RgbImage::from_pixel(640, 360, Rgb([0, 135, 0]))
}

struct Camera(SceneCounter);

impl Camera {
    fn new(scene: impl Into<Scene>) -> Self {
        Self(SceneCounter::new(&MODEL, scene.into(), &CountOptions::default()).unwrap())
    }

    fn on_first_frame(boxes: &str) -> Self {
        Self::new(Exemplars::on_first_picture(boxes.parse().unwrap()))
    }

    fn on(boxes: &str, image: &RgbImage) -> Self {
        Self::new(Exemplars::on(boxes.parse().unwrap(), picture(image)).unwrap())
    }

    /// `None` while it is searching.
    #[track_caller]
    fn count(&mut self, frame: &RgbImage) -> Option<u32> {
        let report = self.0.count(&picture(frame), Duration::from_secs(1)).unwrap();
        assert_eq!(report.unknown, report.count.is_none().then_some(Unknown::Searching));
        report.count
    }

    /// Asserts one new warning, which has all of `parts`, or none if there are no parts.
    #[track_caller]
    fn assert_warns(&mut self, parts: &[&str]) {
        let warnings = self.0.take_warnings();
        assert_eq!(warnings.len(), parts.len().min(1), "{warnings:?}");
        assert!(parts.iter().all(|part| warnings[0].contains(part)), "{warnings:?}");
    }
}

/// A file of the labelled data. Without it the test is skipped, and says so.
fn shared(path: &str) -> Option<RgbImage> {
    let Some(root) = std::env::var_os("CODI_SHARED") else {
        // Not `eprintln!`, which the test runner would swallow.
        let _ = writeln!(std::io::stderr(), "SKIPPED a test on {path}: CODI_SHARED is not set");
        return None;
    };
    Some(image::open(PathBuf::from(root).join(path)).unwrap().into_rgb8())
}

#[test]
fn a_blank_first_frame_is_not_learnt() {
    let mut camera = Camera::on_first_frame(BOTH);
    let blank = camera.0.count(&picture(&green()), Duration::ZERO).unwrap();
    assert!(blank.count.is_none() && camera.0.scene().pins_first_picture());
    assert_eq!(camera.count(&LOT), Some(14));
    camera.assert_warns(&[]);
}

#[test]
fn boxes_whose_cars_have_left_wait_for_the_first_to_return() {
    let mut camera = Camera::on_first_frame(BOTH);
    assert_eq!(camera.count(&lot_without([1, 5])), None);
    camera.assert_warns(&[BOTH, "no object", "unknown until"]);
    // A raised interrupt fails any inference, and none is due until a box's content changes.
    let no_inference = Interrupt::default();
    no_inference.raise();
    assert_eq!(no_inference.watch(|| Ok(camera.count(&lot_without([0, 1, 5])))).unwrap(), None);
    assert!(camera.0.scene().pins_first_picture());
    assert_eq!(camera.count(&lot_without([1])), Some(13));
    assert_eq!(camera.count(&lot_without([1, 5])), Some(12));
    camera.assert_warns(&[]);
}

#[test]
fn painted_lines_are_no_object() {
    for boxes in ["70,20,44,84;302,20,44,84", "88,24,58,104;320,24,58,104"] {
        let mut camera = Camera::on_first_frame(boxes);
        assert_eq!(camera.count(&lot_without(0..20)), None, "{boxes}");
        camera.assert_warns(&[boxes, "only background"]);
    }
}

#[test]
fn the_good_boxes_are_used_and_the_others_named() {
    let gone = lot_without([1]);
    for mut camera in [Camera::on_first_frame(BOTH), Camera::on(BOTH, &gone)] {
        assert_eq!(camera.count(&gone), Some(13));
        camera.assert_warns(&[FIRST, "no object", "other boxes"]);
    }
    let mut camera = Camera::on_first_frame(&format!("{SECOND};115,74,4,4"));
    assert_eq!(camera.count(&LOT), Some(14));
    camera.assert_warns(&["115,74,4,4", "few pixels"]);
}

#[test]
fn no_frame_takes_the_place_of_an_exemplar_image() {
    let mut camera = Camera::on(BOTH, &lot_without([1, 5]));
    assert_eq!([camera.count(&LOT), camera.count(&LOT)], [None; 2]);
    camera.assert_warns(&[BOTH, "no object"]);
}

#[test]
fn each_class_settles_on_a_frame_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scene.toml");
    let class = |name, boxes| format!("[[class]]\nname = '{name}'\nexemplars = '{boxes}'\n");
    let text = format!("version = 1\n{}{}", class("one", FIRST), class("other", SECOND));
    std::fs::write(&path, text).unwrap();
    let mut camera = Camera::new(Scene::open(path).unwrap());
    assert_eq!(camera.count(&lot_without([1])), None);
    camera.assert_warns(&[FIRST, "unknown until"]);
    let larger = imageops::resize(&lot_without([5]), 960, 540, imageops::Triangle);
    assert_eq!(camera.count(&larger), Some(13));
    assert_eq!(camera.0.scene().size(), Some([640, 360]));
}

#[test]
fn every_frame_mode_judges_every_frame_and_warns_once() {
    let mut options = CountOptions::default();
    options.exemplar_mode = ExemplarMode::EveryFrame;
    let mut camera = Camera(Camera::on_first_frame(BOTH).0.with_options(&options).unwrap());
    let frames = [lot_without([1, 5]), lot_without([5]), LOT.clone(), lot_without([1, 5])];
    assert_eq!(frames.map(|frame| camera.count(&frame)), [None, Some(13), Some(14), None]);
    camera.assert_warns(&[BOTH, "no object"]);
}

#[test]
fn boxes_that_were_meant_otherwise_are_corrected() {
    for (boxes, cause) in [
        ("97,34,137,118", "corners, x1,y1,x2,y2, and not x,y,w,h. Using 97,34,40,84"),
        ("117,76,40,84;349,76,40,84", "YOLO, and not the top left corner. Using 97,34,40,84;329,"),
        ("115,74,4,4;347,74,4,4", "too tiny"),
        ("111,70,12,12;343,70,12,12", "too tiny"),
        ("77,0,80,160;309,0,80,160", "too loose"),
    ] {
        let mut camera = Camera::on_first_frame(boxes);
        assert_eq!(camera.count(&LOT), Some(14), "{boxes}");
        camera.assert_warns(&[boxes, cause]);
    }
}

#[test]
fn boxes_of_another_resolution_are_not_learnt() {
    let doubled = "194,68,80,168;78,68,80,168";
    let mut camera = Camera::on_first_frame(doubled);
    assert_eq!(camera.count(&LOT), None);
    camera.assert_warns(&[doubled, "1280×720", "97,34,40,84;39,34,40,84"]);

    let mut outside = Camera::on_first_frame("658,68,80,168").0;
    let message = outside.count(&picture(&LOT), Duration::ZERO).unwrap_err().to_string();
    assert!(message.contains("658,68,80,168") && message.contains("larger"), "{message}");
}

#[test]
fn a_plain_counter_refuses_flat_boxes_whatever_its_model() {
    let mut options = ModelOptions::default();
    options.model = format!("{ROOT}/tests/stored/codi-paper-1.safetensors");
    for model in [&MODEL, &Model::load(&options).unwrap()] {
        let mut options = CountOptions::default();
        options.steps = Some(2);
        let exemplars = Exemplars::on_first_picture(BOTH.parse().unwrap());
        let mut counter = Counter::new(model, exemplars, &options).unwrap();
        for frame in [green(), green(), lot_without([1, 5])] {
            let message = counter.count(&picture(&frame)).unwrap_err().to_string();
            assert!(message.contains(BOTH) && message.contains("flat colour"), "{message}");
        }
        counter.count(&picture(&LOT)).unwrap();
        assert_eq!(counter.take_warnings().len(), 1);
    }
}

#[test]
fn without_exemplars_an_empty_lot_is_searched_until_cars_come() {
    let mut camera = Camera::new(Exemplars::none());
    let frames = [lot_without(0..20), LOT.clone(), lot_without(0..20)];
    assert_eq!(frames.map(|frame| camera.count(&frame)), [None, Some(14), Some(0)]);
}

#[test]
fn a_real_empty_lot_teaches_neither_its_asphalt_nor_its_shrubs() {
    let Some(full) = shared("data/eval/ufpr05/reference.jpg") else { return };
    let empty = shared("data/eval/ufpr05/images/UFPR05_2013-04-14_07_00_01.jpg").unwrap();
    for boxes in ["315,114,88,46;402,251,103,57;726,53,53,57", ""] {
        let mut camera = Camera::on_first_frame(boxes);
        assert_eq!(camera.count(&empty), None, "{boxes}");
        assert!(camera.count(&full).is_some_and(|cars| cars >= 20), "{boxes}");
        assert_eq!(camera.count(&empty), Some(0), "{boxes}");
    }
}

#[test]
fn corners_centres_and_another_resolution_are_told_apart_on_a_real_lot() {
    let Some(full) = shared("data/eval/ufpr05/reference.jpg") else { return };
    let mut corners = Camera::on("402,251,505,308", &full);
    assert_eq!(corners.count(&full), Camera::on("402,251,103,57", &full).count(&full));
    corners.assert_warns(&["402,251,505,308", "corners", "402,251,103,57"]);

    let mut centres = Camera::on("359,137,88,46;453.5,279.5,103,57", &full);
    assert!(centres.count(&full).is_some());
    centres.assert_warns(&["YOLO", "Using 315,114,88,46;402,251,103,57"]);

    let mut substream = Camera::on_first_frame("315,114,88,46;402,251,103,57");
    assert_eq!(substream.count(&imageops::resize(&full, 640, 360, imageops::Triangle)), None);
    substream.assert_warns(&["315,114,88,46", "1280×720"]);
}
