//! A weights file. JSON is taken as the description of a tiny stored model, and anything else as
//! the whole file.

#![no_main]

use codi::{CountOptions, Counter, Exemplars, Model, Picture};
use serde_json::Value;

const STORED: &[u8] = include_bytes!("../../tests/stored/codi-paper-1.safetensors");
/// Larger canvases are valid, and too slow.
const QUICK: &str = "\"image_size\": 16,";

fn described_as(description: &str) -> Vec<u8> {
    let (length, rest) = STORED.split_first_chunk().unwrap();
    let (header, tensors) = rest.split_at(usize::from_le_bytes(*length));
    let mut header: Value = serde_json::from_slice(header).unwrap();
    header["__metadata__"]["codi"] = description.into();
    let header = header.to_string();
    [&header.len().to_le_bytes(), header.as_bytes(), tensors].concat()
}

fn count(model: &Model) -> codi::Result<codi::Tally> {
    let mut options = CountOptions::default();
    options.steps = Some(2);
    let mut counter =
        Counter::new(model, Exemplars::on_first_picture("1,1,4,4".parse()?), &options)?;
    counter.count(&Picture::from_rgb(8, 8, 24, &Vec::from_iter(0..192))?)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let description = str::from_utf8(bytes).ok().filter(|text| text.starts_with('{'));
    let file = description.map_or_else(|| bytes.into(), described_as);
    let options = codi_fuzz::options(codi_fuzz::write("model.safetensors", &file));
    let is_quick_and_local = |info: codi::ModelInfo| {
        info.parts.iter().all(|part| part.source == options.model)
            && description.is_some_and(|text| text.contains(QUICK))
    };
    if Model::info(&options).is_ok_and(is_quick_and_local) {
        let _ = Model::load(&options).and_then(|model| count(&model));
    }
});
