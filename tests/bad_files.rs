//! Damaged weights and pictures give errors that name the file and the cause.

mod common;

use std::{fs, io::Write, path::Path};

use codi::{Model, ModelOptions, Picture};

const WEIGHTS: &[u8] = include_bytes!("../weights/codi-small.safetensors");

#[track_caller]
fn assert_names(error: codi::Error, path: &Path, cause: &str) {
    let message = error.to_string();
    assert!(message.contains(path.to_str().unwrap()) && message.contains(cause), "{message}");
}

/// The weights with a piece of their header replaced by one of the same length.
fn edited(from: &str, to: &str) -> Vec<u8> {
    let start = WEIGHTS.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
    [&WEIGHTS[..start], to.as_bytes(), &WEIGHTS[start + to.len()..]].concat()
}

#[test]
fn weights() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my weights.safetensors");
    let mut options = ModelOptions::default();
    options.model = path.to_str().unwrap().into();
    assert_names(Model::load(&options).unwrap_err(), &path, "No such file");

    let mut flipped = WEIGHTS.to_vec();
    flipped[WEIGHTS.len() / 2] ^= 1;
    for (bytes, cause) in [
        (Vec::new(), "cut short"),
        (WEIGHTS[..WEIGHTS.len() - 1].to_vec(), "cut short"),
        (flipped, "checksum"),
        (edited(r#""codi":"#, r#""else":"#), "not a codi-small file"),
        (edited(r#"version\": 3"#, r#"version\": 7"#), "version 7"),
        (edited(r#"head_width\": 32"#, r#"head_width\":  0"#), "\"unet\" in its description"),
        (edited(r#"context_width\": 64"#, r#"context_width\": 32"#), "shape.0.weight"),
        (edited("facebook/dinov2", "../../../dinov2"), "its backbone is invalid"),
        (edited("model.safetensors", "../../safetensors"), "its backbone is invalid"),
        (edited(r#"heads\": 6"#, r#"heads\": 0"#), "\"backbone\" in its description"),
        (edited("unet.out.2.bias", "unet.out.9.bias"), "unet.out.2.bias"),
    ] {
        fs::write(&path, bytes).unwrap();
        assert_names(Model::load(&options).unwrap_err(), &path, cause);
    }
    fs::write(&path, WEIGHTS).unwrap();
    Model::load(&options).unwrap();
}

#[test]
fn backbone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.safetensors");
    let mut options = ModelOptions::default();
    options.backbone = Some(folder.path().into());
    assert_names(Model::load(&options).unwrap_err(), &path, "No such file");
    for (length, cause) in [(1000, "1000 bytes"), (88_249_960, "SHA-256")] {
        fs::File::create(&path).unwrap().set_len(length).unwrap();
        assert_names(Model::load(&options).unwrap_err(), &path, cause);
    }
}

#[test]
fn pictures() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lot.png");
    assert_names(Picture::open(&path).unwrap_err(), &path, "No such file");
    image::RgbImage::new(Picture::MAX_SIDE + 1, 1).save(&path).unwrap();
    assert_names(Picture::open(&path).unwrap_err(), &path, "8193×1");

    common::scene(&common::DISCS).save(&path).unwrap();
    let whole = fs::read(&path).unwrap();
    for (bytes, cause) in [(&whole[..whole.len() / 2], "end of file"), (b"text", "PNG")] {
        fs::write(&path, bytes).unwrap();
        assert_names(Picture::open(&path).unwrap_err(), &path, cause);
    }
    let jpeg = folder.path().join("half.jpg");
    common::scene(&common::DISCS).save(&jpeg).unwrap();
    let length = fs::metadata(&jpeg).unwrap().len();
    fs::File::options().write(true).open(&jpeg).unwrap().set_len(length / 2).unwrap();
    assert_names(Picture::open(&jpeg).unwrap_err(), &jpeg, "cut short");

    let misnamed = folder.path().join("lot.JPG");
    fs::write(&misnamed, whole).unwrap();
    assert_eq!(Picture::open(misnamed).unwrap().width(), common::WIDTH);
}

#[test]
fn pixels_in_memory() {
    assert_eq!(
        Picture::from_rgb(1, 2, 4, &[1, 2, 3, 0, 4, 5, 6]).unwrap().rgb(),
        [1, 2, 3, 4, 5, 6]
    );
    for (width, height, stride) in [(0, 1, 3), (1, 1, 0), (2, 2, 5), (2, 3, 6), (1, 2, usize::MAX)]
    {
        assert!(Picture::from_rgb(width, height, stride, &[0; 12]).is_err());
    }
}

#[test]
fn a_pickle_that_repeats_a_long_name() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut options) = (folder.path().join("model.pt"), ModelOptions::default());
    options.model = path.to_str().unwrap().into();
    for (length, repeats, cause) in
        [(200_000u32, 20_000, "512 bytes"), (1, 100_000, "100000 tensors")]
    {
        let name =
            [&b"X"[..], &length.to_le_bytes(), &vec![b'a'; length as usize], b"q\0N"].concat();
        let pickle =
            [&b"}X\x05\0\0\0model}("[..], &name, &b"h\0N".repeat(repeats), b"us."].concat();
        let mut zip = zip::ZipWriter::new(fs::File::create(&path).unwrap());
        zip.start_file("model/data.pkl", zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&pickle).unwrap();
        zip.finish().unwrap();
        assert_names(Model::info(&options).unwrap_err(), &path, cause);
    }
}
