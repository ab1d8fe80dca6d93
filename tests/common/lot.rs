//! The sample lot, and counters for it.

#![allow(dead_code, reason = "each test file uses a part")]

use std::{sync::LazyLock, time::Duration};

use codi::{CountOptions, Model, ModelOptions, Picture, Report, Scene, SceneCounter};
use image::RgbImage;

pub const EXEMPLARS: &str = "97,34,40,84;329,34,40,84;503,248,40,84";
pub const SECOND: Duration = Duration::from_secs(1);

/// On the GPU if this build and this machine have one.
pub static MODEL: LazyLock<Model> =
    LazyLock::new(|| Model::load(&ModelOptions::default()).unwrap());
pub static LOT: LazyLock<RgbImage> =
    LazyLock::new(|| image::open("examples/lot.jpg").unwrap().into_rgb8());

pub fn picture(image: &RgbImage) -> Picture {
    Picture::from_rgb(image.width(), image.height(), 3 * image.width() as usize, image).unwrap()
}

pub fn counter(scene: Scene) -> SceneCounter {
    SceneCounter::new(&MODEL, scene, &CountOptions::default()).unwrap()
}

/// Twenty single spaces, the north row first.
pub fn spaces() -> SceneCounter {
    spaces_on(&LOT, "")
}

/// The same on another picture, after more lines of the scene file.
pub fn spaces_on(reference: &RgbImage, more: &str) -> SceneCounter {
    spaces_of(&format!("exemplars = '{EXEMPLARS}'\n{more}"), reference)
}

/// `class` is what follows the class's name.
pub fn spaces_of(class: &str, reference: &RgbImage) -> SceneCounter {
    let space = |number: u32| {
        let (left, top) = (30 + 58 * (number % 10), 24 + 214 * (number / 10));
        let (right, bottom) = (left + 58, top + 104);
        let points = [[left, top], [right, top], [right, bottom], [left, bottom]];
        format!("[[zone]]\nname = '{number}'\ncapacity = 1\npoints = {points:?}\n")
    };
    let text = format!(
        "version = 1\n[[class]]\nname = 'car'\n{class}\n{}",
        (0..20).map(space).collect::<String>()
    );
    counter(Scene::from_toml(&text, "lot.toml", picture(reference)).unwrap())
}

pub fn still(counter: &mut SceneCounter, image: &RgbImage) -> Report {
    counter.restart();
    counter.count(&picture(image), Duration::ZERO).unwrap()
}

/// A character for each space: taken, free or unknown.
pub fn map_of(report: &Report) -> String {
    report
        .zones
        .iter()
        .map(|zone| zone.free.map_or('?', |free| ['#', '.'][free as usize]))
        .collect()
}
