//! Helpers for the fuzz targets, which reach the parsers as users do, through files.

use std::{
    fs,
    io::{Cursor, Write},
    path::PathBuf,
    sync::LazyLock,
};

use codi::{Model, ModelOptions};
use tempfile::TempDir;
use zip::{ZipWriter, write::SimpleFileOptions};

pub const PICKLE: &[u8] = include_bytes!("../seeds/checkpoint/codi.pkl");
pub const CONFIG: &[u8] = include_bytes!("../seeds/config/config.yaml");

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

/// Every file is in one folder.
pub fn write(name: &str, bytes: &[u8]) -> PathBuf {
    let path = FOLDER.path().join(name);
    fs::write(&path, bytes).unwrap();
    path
}

pub fn options(model: PathBuf) -> ModelOptions {
    let mut options = ModelOptions::default();
    options.model = model.to_str().unwrap().into();
    options
}

/// Describing a checkpoint walks its pickle and checks its shapes, but downloads nothing.
pub fn describe_checkpoint(pickle: &[u8], config: &[u8]) {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in [("model/data.pkl", pickle), ("model/data/0", &[0; 4096])] {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    write("config.yaml", config);
    let mut options = options(write("model.pt", zip.finish().unwrap().get_ref()));
    for ema in [false, true] {
        options.ema = ema;
        let _ = Model::info(&options);
    }
}
