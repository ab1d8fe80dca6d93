//! The space classifier against PyTorch, by the file that `CODI_STAGES` names.

use candle_core::{Device, Result, Tensor, safetensors};
use kurbo::{Affine, Point};

use super::{Contents, Look, Parallelogram, Tile};
use crate::{
    Picture,
    kernels::Backend,
    models::{ModelOptions, Network, small::HeadFile},
    testing::{assert_close, path_from, targets},
};

/// OpenCV places its samples more coarsely, and rounds each.
const MAX_LEVELS: u8 = 3;
const ROUNDING: f32 = 2e-3;
/// Of the logits, with 8-bit products.
const MEAN_BYTE_ROUNDING: f32 = 0.3;

#[test]
fn tiles_and_logits_on_every_device() -> Result<()> {
    let Some(path) = path_from("CODI_STAGES") else { return Ok(()) };
    let stages = safetensors::load(&path, &Device::Cpu)?;
    let (height, width, _) = stages["picture"].dims3()?;
    let bytes = stages["picture"].flatten_all()?.to_vec1()?;
    let picture = Picture::from_rgb(width as u32, height as u32, 3 * width, &bytes).unwrap();
    let outlines = stages["spaces.outlines"].to_vec3::<f64>()?;

    let looks = [(Look::Glance, "glance"), (Look::Close, "close")].map(|(look, name)| {
        let stage = |part: &str| &stages[&format!("spaces.{name}.{part}")];
        let tile = |(index, outline): (usize, &Vec<Vec<f64>>)| -> Result<_> {
            let corners: Vec<_> = outline.iter().map(|at| Point::new(at[0], at[1])).collect();
            let space = Parallelogram::like(&corners).unwrap();
            let tile = Tile::cut(&picture, &space, Affine::IDENTITY, look);
            let pixels = stage("tiles").get(index)?.flatten_all()?.to_vec1::<u8>()?;
            let levels = tile.pixels.iter().zip(&pixels).map(|(a, b)| a.abs_diff(*b)).max();
            assert!(levels <= Some(MAX_LEVELS), "{name} {index} is off by {levels:?}");
            Ok(Tile { pixels, ..tile })
        };
        let tiles = outlines.iter().enumerate().map(tile).collect::<Result<Vec<_>>>();
        (look, tiles.unwrap(), stage("logits"))
    });

    let file = HeadFile::read(&ModelOptions::default()).unwrap();
    for (device, backend) in targets().into_iter().chain([(Device::Cpu, Backend::bytes())]) {
        let model = file.load(&device, backend).unwrap();
        for (look, tiles, expected) in &looks {
            let found = model.space_classifier().unwrap().classify(*look, tiles, &device).unwrap();
            let logits =
                found.iter().flat_map(|&Contents { nothing, car, other }| [nothing, car, other]);
            let logits = Tensor::from_vec(logits.collect(), expected.shape(), &Device::Cpu)?;
            if backend.arithmetic() == "f32" {
                assert_close("logits", &logits, expected, ROUNDING)?;
            }
            let error = (logits - *expected)?.abs()?.mean_all()?.to_scalar::<f32>()?;
            assert!(error < MEAN_BYTE_ROUNDING, "{look:?} on {backend:?} is off by {error}");
        }
    }
    Ok(())
}
