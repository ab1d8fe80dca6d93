//! SDXL's real VAE, on the file that `python -m codi_training.paper.vae_stages` writes: a
//! photograph's labelled points, the latent of their target, and diffusers' decoding of it.

use candle_core::{Device, Result, safetensors};

use super::{frozen::open_vae, map_of, peaks};
use crate::{
    files::Reading,
    layers::Weights,
    models::vae::Decoder,
    testing::{assert_within, path_from, reduced_targets, targets},
};

/// Of decoded values, which span -1 to 1.
const F32_TOLERANCE: f32 = 1e-4;
/// TF32 has 11 bits, where the CPU's integers have 15.
const REDUCED_TOLERANCE: f32 = if cfg!(feature = "cuda") { 2e-2 } else { 5e-3 };
/// The paper's.
const THRESHOLD: f32 = 0.1;
const MIN_POINTS: usize = 20;

#[test]
fn the_decoder_matches_diffusers_and_gives_back_the_labelled_points() -> Result<()> {
    let Some(path) = path_from("CODI_VAE_STAGES") else { return Ok(()) };
    let stages = safetensors::load(path, &Device::Cpu)?;
    let side = stages["decoded"].dim(0)? as f32;
    let labelled = pixels(stages["points"].to_vec2::<f32>()?.iter().map(|row| [row[0], row[1]]));
    assert!(labelled.len() >= MIN_POINTS);

    let (config, archive) = open_vae(None).unwrap();
    let ways =
        [(targets().remove(0), F32_TOLERANCE), (reduced_targets().remove(0), REDUCED_TOLERANCE)];
    for ((device, backend), tolerance) in ways {
        let decoder = archive.build(Reading::Values(&device), |tensors| {
            Decoder::new(&Weights { tensors, backend }, &config)
        });
        let decoded = decoder.unwrap().forward(&stages["latent"].to_device(&device)?)?;
        assert_within("decoded", &decoded, &stages["decoded"], tolerance)?;

        let found = peaks::find(&map_of(&decoded)?.to_vec2()?, THRESHOLD).points;
        assert_eq!(pixels(found.iter().map(|point| [point.x * side, point.y * side])), labelled);
    }
    Ok(())
}

/// The pixels that the points lie in, sorted.
fn pixels(points: impl Iterator<Item = [f32; 2]>) -> Vec<[u32; 2]> {
    let mut pixels: Vec<_> = points.map(|point| point.map(|value| value as u32)).collect();
    pixels.sort_unstable();
    pixels
}
