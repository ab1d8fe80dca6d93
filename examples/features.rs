//! Serves the bundled model's backbone to `training/`, for which PyTorch takes four times as long.
//!
//! In: a width and a height as little-endian `u32`, then RGB bytes. Out: the standardised features
//! as `f32`, patch by patch. It repeats until its input ends.

use std::io::{ErrorKind, Read, Write, stdin, stdout};

use codi::{Model, ModelOptions, Picture};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::load(&ModelOptions::default())?;
    let (mut input, mut output) = (stdin().lock(), stdout().lock());
    loop {
        let mut size = [[0; 4]; 2];
        match input.read_exact(size.as_flattened_mut()) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            other => other?,
        }
        let ([width, height], mut pixels) = (size.map(u32::from_le_bytes), Vec::new());
        let length = (3 * u64::from(width)).saturating_mul(height.into());
        input.by_ref().take(length).read_to_end(&mut pixels)?;
        let canvas = Picture::from_rgb(width, height, 3 * width as usize, &pixels)?;
        output.write_all(bytemuck::cast_slice(&model.backbone_features(&canvas)?))?;
        output.flush()?;
    }
}
