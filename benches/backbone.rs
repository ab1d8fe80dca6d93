//! Times the backbone for `python -m codi_training benchmark`: reads a side in pixels from each line of standard
//! input, and prints the seconds that one pass took. Taking turns with PyTorch in this way gives
//! both the same machine at the same time.

use std::{error::Error, io, time::Instant};

use codi::{Device, Model, ModelOptions};

fn main() -> Result<(), Box<dyn Error>> {
    let mut options = ModelOptions::default();
    options.device = Device::Cpu;
    let model = Model::load(&options)?;
    for line in io::stdin().lines() {
        let (side, start) = (line?.trim().parse()?, Instant::now());
        model.run_backbone(side)?;
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
