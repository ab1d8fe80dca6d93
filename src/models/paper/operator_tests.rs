//! The schedule and the operators on their own, against the outputs of the authors' code.

use std::collections::HashMap;

use candle_core::{DType, Result, Tensor};

use super::{map_of, peaks, pooling};
use crate::{
    Rect,
    models::sampler::{Posterior, schedule},
    testing::{
        assert_within,
        fixtures::{cells, corners, load, planes_last},
    },
};

/// The names between `prefix` and `suffix`, of which there must be `count`.
fn cases<'a>(
    tensors: &'a HashMap<String, Tensor>,
    prefix: &str,
    suffix: &str,
    count: usize,
) -> Vec<&'a str> {
    let names: Vec<_> =
        tensors.keys().filter_map(|key| key.strip_prefix(prefix)?.strip_suffix(suffix)).collect();
    assert_eq!(names.len(), count);
    names
}

#[test]
fn peak_finding() -> Result<()> {
    let Some(ops) = load("ops.safetensors")? else { return Ok(()) };
    for case in cases(&ops, "peaks.", ".xy", 9) {
        let scores = map_of(&planes_last(&ops[&format!("peaks.{case}.decoded")])?)?;
        let found = peaks::cells(&scores.to_vec2()?, 0.1);
        assert_eq!(found, cells(&ops[&format!("peaks.{case}.xy")])?, "{case}");
    }
    Ok(())
}

#[test]
fn test_time_normalisation() -> Result<()> {
    let Some(ops) = load("ops.safetensors")? else { return Ok(()) };
    for case in cases(&ops, "ttn.", ".xy", 6) {
        let [xy, boxes, factor] =
            ["xy", "boxes", "factor"].map(|key| &ops[&format!("ttn.{case}.{key}")]);
        assert_eq!(
            factor.to_vec1::<i64>()?,
            [peaks::per_box(&cells(xy)?, &corners(boxes)?) as i64],
            "{case}"
        );
    }
    Ok(())
}

#[test]
fn roi_align() -> Result<()> {
    let Some(ops) = load("ops.safetensors")? else { return Ok(()) };
    let map = planes_last(&ops["roi.features"])?;
    for side in [1u8, 3] {
        // A bin is pooled as a box of its own.
        let bins = |rect: Rect| {
            let (width, height) = (rect.width / f64::from(side), rect.height / f64::from(side));
            let at = move |bin: u8| [f64::from(bin % side) * width, f64::from(bin / side) * height];
            (0..side * side).map(at).map(move |[x, y]| Rect {
                x: rect.x + x,
                y: rect.y + y,
                width,
                height,
            })
        };
        let bins: Vec<_> = corners(&ops["roi.boxes"])?.into_iter().flat_map(bins).collect();
        let expected = ops[&format!("roi.out{side}")].permute((0, 2, 3, 1))?.flatten_to(2)?;
        assert_within(
            "pooled",
            &pooling(&map, &bins)?.matmul(&map.flatten_to(1)?)?,
            &expected,
            1e-5,
        )?;
    }
    Ok(())
}

#[test]
fn noise_schedule_and_respacing() -> Result<()> {
    let Some(tables) = load("schedule.safetensors")? else { return Ok(()) };
    // The tables run the other way, and end on a step that leads nowhere.
    let check = |name: String, actual: Vec<f64>| -> Result<()> {
        let expected = tables[&name].to_dtype(DType::F64)?.to_vec1::<f64>()?;
        assert!(actual.len() + 1 >= expected.len());
        for (actual, expected) in actual.iter().zip(expected.iter().rev()) {
            assert!((actual - expected).abs() < 1e-9, "{name}: {actual}, not {expected}");
        }
        Ok(())
    };
    let timesteps = |count| schedule(count).iter().map(|step| step.timestep as f64).collect();
    for count in [1000, 25, 10, 5] {
        let steps = schedule(count);
        let posteriors = || steps.windows(2).map(|pair| Posterior::between(pair[0], pair[1]));
        check(format!("{count}.timesteps"), timesteps(count))?;
        check(format!("{count}.alpha_bar"), steps.iter().map(|step| step.signal_share).collect())?;
        check(format!("{count}.beta"), posteriors().map(|p| p.beta).collect())?;
        check(format!("{count}.coef_x0"), posteriors().map(|p| p.clean_factor).collect())?;
        check(format!("{count}.coef_zt"), posteriors().map(|p| p.latent_factor).collect())?;
        check(format!("{count}.log_var_min"), posteriors().map(|p| p.variance.ln()).collect())?;
    }
    // The authors' single step is timestep 0, which is why it is refused.
    for count in [2, 3, 7, 13, 19, 50] {
        check(format!("timesteps.{count}"), timesteps(count))?;
    }
    Ok(())
}
