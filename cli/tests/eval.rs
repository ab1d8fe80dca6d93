//! `codi eval`, on small sets in each published layout.

mod workdir;

use std::{fs, process::Command};

use image::{RgbImage, imageops};
use serde_json::{Value, json};
use workdir::{
    Workdir, fails,
    scene::{DISCS, scene},
    shared,
};

/// The lines without their IoU, which is the model's to improve.
fn without_iou(lines: impl AsRef<[u8]>) -> String {
    let cut = |line: &str| format!("{}\n", line.split(", median IoU").next().unwrap());
    str::from_utf8(lines.as_ref()).unwrap().lines().map(cut).collect()
}

const PERFECT: &str = "MAE 0.00, RMSE 0.00, bias 0.00, precision 1.000, recall 1.000, F1 1.000";

fn write(dir: &Workdir, name: &str, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(dir.path(name).parent().unwrap()).unwrap();
    fs::write(dir.path(name), bytes).unwrap();
}

fn nine(dir: &Workdir) -> Vec<u8> {
    fs::read(dir.path("nine.png")).unwrap()
}

fn coco(file_name: &str, discs: &[(f32, f32)]) -> String {
    let label = |&(x, y): &(f32, f32)| json!({"image_id": 4, "category_id": 2, "bbox": [x - 14.0, y - 14.0, 28, "28"]});
    json!({
        "images": [{"id": "4", "file_name": file_name}],
        "annotations": discs.iter().map(label).collect::<Value>(),
        "categories": [{"id": 2, "name": "<b>ball"}],
    })
    .to_string()
}

#[test]
fn fsc147_with_three_shots_and_one() {
    let dir = Workdir::new();
    let corners = DISCS.map(|(x, y)| {
        [[-14., -14.], [-14., 14.], [14., 14.], [14., -14.]].map(|[dx, dy]| [x + dx, y + dy])
    });
    let labels = json!({"1.png": {"points": DISCS, "box_examples_coordinates": corners[..4]}});
    write(&dir, "fsc/annotation_FSC147_384.json", format!("\u{feff}{labels}\r\n"));
    write(
        &dir,
        "fsc/Train_Test_Val_FSC_147.json",
        r#"{"train": ["2.png"], "val": [], "test": ["1.png"]}"#,
    );
    write(&dir, "fsc/images_384_VarV2/1.png", nine(&dir));
    assert_eq!(
        without_iou(dir.succeeds("eval fsc --shots 3,1")),
        format!("fsc/test, 3-shot: 1 images, {PERFECT}\nfsc/test, 1-shot: 1 images, {PERFECT}\n")
    );
    fails(&mut dir.command("eval fsc --split train"), "lacks \"2.png\"");
    fails(&mut dir.command("eval fsc --split dev"), "only test, train");
    assert!(dir.succeeds("eval fsc --shots 0").contains(PERFECT));
}

#[test]
fn fscd_lvis_is_read_from_its_counts_and_not_its_instances() {
    let dir = Workdir::new();
    let boxes = DISCS.map(|(x, y)| [x - 14.0, y - 14.0, 28.0, 28.0]);
    let (image, labels) = (json!({"file_name": "1.png"}), json!({"points": DISCS, "boxes": boxes}));
    let counts = |images: &[&Value]| json!({"images": images, "annotations": [labels]}).to_string();
    write(&dir, "lvis/annotations/count_test.json", counts(&[&image]));
    write(&dir, "lvis/annotations/count_train.json", counts(&[&image, &image]));
    write(&dir, "lvis/annotations/instances_test.json", coco("1.png", &DISCS[..4]));
    write(&dir, "lvis/images/1.png", nine(&dir));
    assert_eq!(
        without_iou(dir.succeeds("eval lvis")),
        format!("lvis/test, 3-shot: 1 images, {PERFECT}\n")
    );
    fails(&mut dir.command("eval lvis --split train"), "not one annotation for each image");
}

#[test]
fn mcac_is_cropped_and_its_hidden_objects_dropped() {
    let dir = Workdir::new();
    let mut render = RgbImage::from_pixel(872, 772, [110; 3].into());
    imageops::replace(
        &mut render,
        &imageops::resize(&scene(&DISCS), 642, 486, imageops::Triangle),
        100,
        50,
    );
    let mut boxes: Vec<_> =
        DISCS.iter().map(|&(x, y)| [y, x].map(|at| [2.0 * at - 28.0, 2.0 * at + 28.0])).collect();
    boxes.push([[600.0, 650.0]; 2]);
    let kind =
        json!({"occlusions_crop672": [0, 1, 2, 3, 4, 5, 6, 7, 69, 70], "bboxes_crop672": boxes});
    write(&dir, "MCAC/val/77/info_with_occ_bbox.json", json!({"countables": [kind]}).to_string());
    render.save(dir.path("MCAC/val/77/img.png")).unwrap();
    assert_eq!(
        without_iou(dir.succeeds("eval MCAC")),
        format!("MCAC/val, 3-shot: 1 images, {PERFECT}\n")
    );
}

#[test]
fn coco_as_its_authors_and_as_roboflow_lay_it_out() {
    let dir = Workdir::new();
    write(&dir, "a/annotations/instances_val2017.json", coco("1.png", &DISCS));
    write(&dir, "a/val2017/1.png", nine(&dir));
    write(&dir, "b/valid/_annotations.coco.json", coco("1.png", &DISCS));
    write(&dir, "b/valid/1.png", nine(&dir));
    assert_eq!(
        without_iou(dir.succeeds("eval a b --split VAL")),
        format!("a/val2017, 3-shot: 1 images, {PERFECT}\nb/valid, 3-shot: 1 images, {PERFECT}\n")
    );
}

#[test]
fn cvat_subsets_are_scored_or_said_not_to_be() {
    let dir = Workdir::new();
    for (subset, picture, discs) in [
        ("Train", "nine.png", &DISCS[..]),
        ("Validation", "six.png", &DISCS[3..]),
        ("Test", "nine.png", &DISCS[..]),
    ] {
        write(&dir, &format!("cvat/annotations/instances_{subset}.json"), coco("1.png", discs));
        let bytes = fs::read(dir.path(picture)).unwrap();
        write(&dir, &format!("cvat/images/{subset}/1.png"), bytes);
    }
    let output = dir.command("eval cvat").output().unwrap();
    let line = |subset| format!("cvat/{subset}, 3-shot: 1 images, {PERFECT}\n");
    assert_eq!(without_iou(&output.stdout), line("Validation") + &line("Test"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("unless --split asks: Train\n"));
}

#[test]
fn label_studio_names_pictures_by_its_own_paths() {
    let dir = Workdir::new();
    write(&dir, "export/result.json", coco(r"..\..\studio\media\upload\1\1a2b-a.png", &DISCS));
    write(&dir, "export/images/1a2b-a.png", nine(&dir));
    assert_eq!(
        without_iou(dir.succeeds("eval export")),
        format!("export, 3-shot: 1 images, {PERFECT}\n")
    );
}

#[test]
fn seeds_noise_rows_and_the_page() {
    let dir = Workdir::new();
    write(&dir, "set/annotations.json", coco("=1.png", &DISCS[..7]));
    write(&dir, "set/images/=1.png", nine(&dir));
    let line =
        dir.succeeds("eval set --seeds 2 --seed 5 --noise 0.05 --csv rows.csv --html page.html");
    assert!(line.contains("MAE 2.00 ± 0.00") && line.contains("precision 0.778"), "{line}");
    let rows = fs::read_to_string(dir.path("rows.csv")).unwrap();
    let row = |seed| format!("set,'=1.png (<b>ball),3,{seed},7,9.0,2.0,9,7\n");
    assert_eq!(
        rows,
        format!(
            "set,image,shots,seed,labelled,predicted,error,points,matched\n{}{}",
            row(5),
            row(6)
        )
    );
    let page = fs::read_to_string(dir.path("page.html")).unwrap();
    assert!(
        page.contains("(&lt;b&gt;ball): counted 9, true 7") && page.contains("data:image/jpeg")
    );
}

#[test]
fn the_page_lists_every_picture_and_ranks_errors_that_cancel() {
    let dir = Workdir::new();
    let label = |image: usize, (x, y): (f32, f32)| json!({"image_id": image, "bbox": [x - 14.0, y - 14.0, 28, 28]});
    let exemplars: Vec<_> = DISCS[3..6].iter().map(|&at| label(0, at)["bbox"].clone()).collect();
    let mut images: Vec<_> = (0..14).map(|id| json!({"id": id, "file_name": format!("{id}.png"), "exemplars": exemplars, "exemplar_image": "nine.png"})).collect();
    images[0]["region"] = json!([[[0, 0], [321, 0], [321, 243], [0, 243]]]);
    // Each has one false point, but for the last: it has the right count, with two labels astray.
    let mut labels: Vec<_> =
        (0..13).flat_map(|id| DISCS[1..].iter().map(move |&at| label(id, at))).collect();
    labels.extend([(2.0, 2.0), (319.0, 2.0)].iter().chain(&DISCS[2..]).map(|&at| label(13, at)));
    (0..14).for_each(|id| write(&dir, &format!("{id}.png"), nine(&dir)));
    write(&dir, "set.json", json!({"images": images, "annotations": labels}).to_string());
    dir.succeeds("eval set.json --html page.html");
    let page = fs::read_to_string(dir.path("page.html")).unwrap();
    let captions: Vec<_> = page.split("<figcaption>").skip(1).collect();
    assert!(captions[0].starts_with("13.png: counted 9, true 9; 2 missed, 2 false"));
    assert_eq!([captions.len(), page.matches("data:image/jpeg").count()], [14; 2]);
    assert_eq!(page.matches("<mask").count(), 1);
}

#[test]
fn mistakes_are_named_before_any_work() {
    let dir = Workdir::new();
    write(&dir, "set/annotations.json", coco("absent.png", &DISCS));
    write(&dir, "cut/annotations.json", &coco("1.png", &DISCS)[..90]);
    write(
        &dir,
        "small.json",
        coco("nine.png", &DISCS).replace("\"file_name", "\"width\":64,\"height\":48,\"file_name"),
    );
    write(&dir, "one.json", coco("nine.png", &DISCS));
    for (file, id, name) in [("ids.json", 4, "six.png"), ("names.json", 5, "night/nine.png")] {
        let mut labels: Value = serde_json::from_str(&coco("nine.png", &DISCS)).unwrap();
        labels["images"].as_array_mut().unwrap().push(json!({"id": id, "file_name": name}));
        write(&dir, file, labels.to_string());
    }
    write(&dir, "export.zip", "PK");
    for (line, named) in [
        ("eval ids.json", "the same id"),
        ("eval names.json", "the same file"),
        ("eval export.zip", "unpack it"),
        ("eval nowhere", "nowhere"),
        ("eval set/images", "cannot open"),
        ("eval .", "choose with --split"),
        ("eval set", "absent.png"),
        ("eval one.json --split test", "has no splits"),
        ("eval small.json", "labels are for 64×48"),
        ("eval cut", "line 1 column 90"),
        ("eval one.json --csv one.json", "is kept"),
        ("eval one.json --html no/page.html", "no/page.html"),
        ("eval one.json --noise 5", "from 0 to 0.4"),
    ] {
        assert_eq!(fails(&mut dir.command(line), named), "");
    }
}

#[test]
fn it_agrees_with_the_independent_scorer() {
    let Some(shared) = shared() else { return };
    for (set, every) in [("ufpr05", "14"), ("unseen", "40"), ("fsc147-lowres", "200")] {
        let run = |command: &mut Command| {
            let output =
                command.arg(shared.join("data/eval").join(set)).args(["--every", every]).output();
            String::from_utf8(output.unwrap().stdout).unwrap()
        };
        let codi = env!("CARGO_BIN_EXE_codi");
        let ours = run(Command::new(codi).arg("eval"));
        let theirs =
            run(Command::new("python3").arg(shared.join("bin/score")).args(["--codi", codi]));
        for name in ["MAE ", "RMSE ", "bias ", "F1 "] {
            let figure = |line: &str| {
                line.split(", ")
                    .find_map(|part| part.strip_prefix(name))
                    .unwrap()
                    .trim()
                    .parse::<f64>()
            };
            // It has no F1 where the labels are points.
            if let Ok(expected) = figure(&theirs) {
                assert_eq!(figure(&ours), Ok(expected), "{ours}{theirs}");
            }
        }
    }
}
