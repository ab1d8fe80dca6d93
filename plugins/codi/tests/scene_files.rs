//! A running `codicount` follows every file that its scene is read from.

mod common;

use std::fs;

use common::{
    Rig, frame, info, problems,
    scene::{DISCS, EXEMPLARS, TILES, scene, with_tiles},
};
use gst::prelude::*;
use gst_video::VideoFormat;
use gstcodi::meta::Count;
use image::RgbImage;

fn count(rig: &mut Rig, image: &RgbImage) -> Count {
    Count::of_buffer(&rig.pass(frame(image, &info(VideoFormat::Rgb)))).unwrap()
}

#[test]
fn a_parking_file_is_read_again_and_a_refused_scene_is_tried_when_its_picture_is_whole() {
    let (folder, image) = (tempfile::tempdir().unwrap(), scene(&DISCS));
    let file = |name| folder.path().join(name);
    let save_scene = |picture: &str, class: &str| {
        let files = format!("exemplar-image = '{picture}'\nparking-json = 'spaces.json'");
        let text =
            format!("version = 1\n{files}\n[[class]]\nname = '{class}'\nexemplars = '{EXEMPLARS}'");
        fs::write(file("scene.toml"), text).unwrap();
    };
    let space = r#"{"points": [[40, 70], [80, 70], [80, 110], [40, 110]]}"#;
    let off = r#"{"points": [[40, 300], [80, 300], [80, 340], [40, 340]]}"#;
    image.save(file("first.png")).unwrap();
    fs::write(file("spaces.json"), format!("[{space}]")).unwrap();
    save_scene("first.png", "ball");
    let description = format!("codicount scene-file={:?}", file("scene.toml"));
    let mut rig = Rig::new(&description, &info(VideoFormat::Rgb));
    let mut next = || {
        let report = count(&mut rig, &image).report;
        let zone = report.zones[0].name.clone();
        (format!("{} in {zone}", report.classes[0].name), problems(&rig.bus))
    };
    assert_eq!(next(), ("ball in space 1".into(), vec![]));

    fs::write(file("spaces.json"), format!("[{off}, {space}]")).unwrap();
    let (state, warnings) = next();
    assert_eq!(state, "ball in space 2");
    assert!(matches!(&warnings[..], [warning] if warning.contains("\"space 1\" lies outside")));

    save_scene("later.png", "disc");
    assert!(next().1.concat().contains("later.png"));
    assert_eq!(next(), ("ball in space 2".into(), vec![]));
    let whole = fs::read(file("first.png")).unwrap();
    fs::write(file("later.png"), &whole[..whole.len() / 2]).unwrap();
    assert_eq!(next().0, "ball in space 2");
    fs::write(file("later.png"), whole).unwrap();
    assert_eq!(next().0, "disc in space 2");

    for (picture, is_refused) in [("absent.png", true), ("first.png", false)] {
        save_scene(picture, "disc");
        for _ in 0..2 {
            count(&mut rig, &image);
            let refused = rig.element.property::<gst::Structure>("stats").get::<String>("refused");
            assert_eq!(
                refused.ok().map(|cause| cause.contains(picture)),
                is_refused.then_some(true)
            );
        }
    }
}

#[test]
fn an_exemplar_image_is_read_again_without_a_scene_file() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mixed) = (folder.path().join("first.png"), with_tiles(scene(&DISCS[..2]), &TILES));
    scene(&DISCS).save(&path).unwrap();
    let mut rig = Rig::new(
        &format!("codicount exemplar-image={path:?} exemplars={EXEMPLARS:?}"),
        &info(VideoFormat::Rgb),
    );
    assert_eq!(count(&mut rig, &mixed).report.count, Some(2));
    with_tiles(scene(&[]), &DISCS[..3]).save(&path).unwrap();
    assert_eq!(count(&mut rig, &mixed).report.count, Some(TILES.len() as u32));

    // One that is named before it exists is taken when it does.
    let later = folder.path().join("later.png");
    rig.element.set_property("exemplar-image", later.to_str());
    assert_eq!(count(&mut rig, &mixed).report.count, Some(TILES.len() as u32));
    scene(&DISCS).save(&later).unwrap();
    assert_eq!([0, 1].map(|_| count(&mut rig, &mixed).report.count), [Some(2); 2]);
    assert_eq!(rig.element.property::<String>("exemplar-image"), later.to_str().unwrap());
    assert!(matches!(&problems(&rig.bus)[..], [warning] if warning.contains("later.png")));
}
