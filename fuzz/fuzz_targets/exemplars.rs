//! Exemplar strings. What is accepted must print as text that gives the same boxes.

#![no_main]

use codi::{Boxes, Exemplars, Picture};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(boxes) = text.parse::<Boxes>() {
        assert_eq!(boxes.to_string().parse::<Boxes>().unwrap(), boxes);
        let _ = Exemplars::on(boxes, Picture::from_rgb(8, 8, 24, &[0; 192]).unwrap());
    }
});
