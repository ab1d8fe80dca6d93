//! The shared parts, configured as in the paper, against the outputs of the authors' code.

use std::collections::HashMap;

use candle_core::{DType, Device, Result, Tensor, pickle, safetensors};
use candle_nn::VarBuilder;

use super::{
    sampler::{Posterior, schedule},
    unet::{Config, Unet},
};
use crate::{
    Rect,
    kernels::Over,
    layers::{ExemplarConfig, Prompt, Weights, box_weights},
    testing::{assert_close, path_from, targets},
};

const LATENT_SCALE: f64 = 1.0 / 8.0;

fn fixture(name: &str) -> Option<std::path::PathBuf> {
    Some(path_from("CODI_SHARED")?.join("reference/fixtures").join(name))
}

fn planes_last(planes: &Tensor) -> Result<Tensor> {
    let sides = &planes.dims()[planes.rank() - 3..];
    planes.reshape(sides)?.permute((1, 2, 0))?.contiguous()
}

/// Pools a map at `corners`, which are (x1, y1, x2, y2) in canvas pixels.
fn pooling(corners: &Tensor, map: &Tensor) -> Result<Tensor> {
    let corners = corners.reshape(((), 4))?.to_dtype(DType::F64)?.to_vec2::<f64>()?;
    let rect = |c: &Vec<f64>| Rect { x: c[0], y: c[1], width: c[2] - c[0], height: c[3] - c[1] };
    let boxes: Vec<_> =
        corners.iter().map(|c| rect(c).scaled(LATENT_SCALE, LATENT_SCALE)).collect();
    box_weights(&boxes, map.dim(0)?, map.dim(1)?, map.device())
}

#[test]
fn unet() -> Result<()> {
    let Some(folder) = fixture("fewshot") else { return Ok(()) };
    let config = Config {
        in_channels: 16,
        out_channels: 8,
        widths: vec![32, 32, 64],
        res_blocks: 2,
        norm: Over::Groups(32),
        exemplars: ExemplarConfig {
            head_width: 8,
            context_width: 24,
            feed_forward_ratio: 4,
            self_attention: true,
        },
    };
    let tensors = pickle::read_all_with_key(folder.join("model000150.pt"), Some("model"))?;
    for (device, backend) in targets() {
        let tensors =
            VarBuilder::from_tensors(HashMap::from_iter(tensors.clone()), DType::F32, &device);
        let unet = Unet::new(&Weights { tensors, backend }, &config)?;
        let stages = safetensors::load(folder.join("stages.safetensors"), &device)?;
        let input = [planes_last(&stages["unet.z"])?, planes_last(&stages["cond.image"])?];
        let input = Tensor::cat(&input, 2)?;
        let weights = pooling(&stages["boxes"], &input)?;
        let shapes = stages["cond.shape"].reshape(((), 24))?;
        let mut prompt = Prompt { shapes: &shapes, pool: &mut |cells| weights.matmul(cells) };
        for timestep in [999, 42] {
            let name = format!("unet.t{timestep}.out");
            let output = unet.forward(&input, timestep, &mut prompt)?;
            assert_close(&name, &output, &planes_last(&stages[&name])?, 5e-5)?;
        }
    }
    Ok(())
}

#[test]
fn roi_align() -> Result<()> {
    let Some(path) = fixture("ops.safetensors") else { return Ok(()) };
    let ops = safetensors::load(path, &Device::Cpu)?;
    let map = planes_last(&ops["roi.features"])?;
    let pooled = pooling(&ops["roi.boxes"], &map)?.matmul(&map.flatten_to(1)?)?;
    assert_close("roi.out1", &pooled, &ops["roi.out1"].reshape(pooled.shape())?, 1e-5)
}

#[test]
fn noise_schedule() -> Result<()> {
    let Some(path) = fixture("schedule.safetensors") else { return Ok(()) };
    let tables = safetensors::load(path, &Device::Cpu)?;
    for count in [1000, 25, 10, 5] {
        let steps = schedule(count);
        let check = |name: &str, actual: Vec<f64>| -> Result<()> {
            let expected =
                tables[&format!("{count}.{name}")].to_dtype(DType::F64)?.to_vec1::<f64>()?;
            for (actual, expected) in actual.iter().zip(expected.iter().rev()) {
                assert!(
                    (actual - expected).abs() < 1e-9,
                    "{count}.{name}: {actual}, not {expected}"
                );
            }
            Ok(())
        };
        assert_eq!(steps.len(), count as usize);
        check("timesteps", steps.iter().map(|step| step.timestep as f64).collect())?;
        check("alpha_bar", steps.iter().map(|step| step.signal_share).collect())?;
        let posteriors = || steps.windows(2).map(|pair| Posterior::between(pair[0], pair[1]));
        check("coef_x0", posteriors().map(|p| p.clean_factor).collect())?;
        check("coef_zt", posteriors().map(|p| p.latent_factor).collect())?;
        check("log_var_min", posteriors().map(|p| p.variance.ln()).collect())?;
    }
    Ok(())
}
