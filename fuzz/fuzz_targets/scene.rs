//! A scene file and, after a NUL, the parking file `spaces.json` that it may name.

#![no_main]

use std::sync::LazyLock;

use codi::{Picture, Scene, Unknown};

static PICTURE: LazyLock<Picture> =
    LazyLock::new(|| Picture::from_rgb(640, 360, 1920, &vec![0; 1920 * 360]).unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (scene, spaces) = text.split_once('\0').unwrap_or((text, ""));
    let path = codi_fuzz::write("spaces.json", spaces.as_bytes()).with_file_name("scene.toml");
    if let Ok(scene) = Scene::from_toml(scene, path, PICTURE.clone()) {
        scene.unknown(Unknown::Starting, 1280, 720).write_json_line(std::io::sink()).unwrap();
    }
});
