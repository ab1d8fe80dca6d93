//! The flags for the parts of an annotated copy.

mod workdir;

use workdir::{Workdir, fails, scene::EXEMPLARS};

#[test]
fn show_and_hide_switch_the_parts_of_a_copy() {
    let dir = Workdir::new();
    let copy = |flags: &[&str]| {
        let line = format!("count nine.png --exemplars {EXEMPLARS} --output copy.png");
        assert!(dir.command(&line).args(flags).output().unwrap().status.success());
        image::open(dir.path("copy.png")).unwrap().into_rgb8()
    };
    let plain = image::open(dir.path("nine.png")).unwrap().into_rgb8();
    assert!(copy(&["--hide", "Points, totals"]) == plain);
    assert!(copy(&["--hide", "points,totals", "--show", "boxes"]) != plain);
    fails(
        &mut dir.command("count nine.png -o copy.png --show dots"),
        "the parts are points, boxes",
    );
    fails(&mut dir.command("count nine.png --show boxes"), "--output");
}
