use std::collections::HashMap;

use candle_core::{DType, Device, Result, Tensor, safetensors};
use candle_nn::VarBuilder;

use super::Matcher;
use crate::{
    kernels::Backend,
    layers::{Weights, traced},
    models::resnet::Resnet,
    testing::{
        assert_close, assert_within,
        fixtures::{self, corners, planes_last},
        path_from, targets,
    },
};

const CANVAS: usize = 64;
const TOLERANCE: f32 = 1e-4;

type Tensors = HashMap<String, Tensor>;

fn weights(tensors: &Tensors, device: &Device, backend: Backend) -> Weights<'static> {
    Weights { tensors: VarBuilder::from_tensors(tensors.clone(), DType::F32, device), backend }
}

/// Calls `check` with the model, a picture's cells, and that picture's stages.
fn for_each_picture(
    zero_shot: bool,
    check: impl Fn(&Matcher, &Tensor, &dyn Fn(&str) -> Result<Tensor>) -> Result<()>,
) -> Result<()> {
    let files =
        (fixtures::load("urm/weights.safetensors")?, fixtures::load("urm/stages.safetensors")?);
    let (Some(mut tensors), Some(stages)) = files else { return Ok(()) };
    if zero_shot {
        let name = "ope.shape_or_objectness";
        tensors.insert(name.into(), stages[&format!("zeroshot.{name}")].clone());
    }
    for (device, backend) in targets() {
        let model = Matcher::new(&weights(&tensors, &device, backend), CANVAS)?;
        for picture in 0..2 {
            let stage =
                |name: &str| stages[name].get(picture)?.to_dtype(DType::F32)?.to_device(&device);
            let maps = ["layer2", "layer3", "layer4"].map(|name| planes_last(&stage(name)?));
            check(&model, &model.project(&maps.into_iter().collect::<Result<Vec<_>>>()?)?, &stage)?;
        }
    }
    Ok(())
}

#[test]
fn few_shot_urm_matches_the_reference_at_every_stage() -> Result<()> {
    for_each_picture(false, |model, cells, stage| {
        assert_within(
            "projected",
            cells,
            &planes_last(&stage("projected")?)?.flatten_to(1)?,
            TOLERANCE,
        )?;
        let prototypes = model.prototypes(cells, &corners(&stage("boxes")?)?)?;
        assert_within("prototypes", &prototypes, &stage("prototypes")?, TOLERANCE)?;
        let (density, traces) = traced(|| model.density(cells, &prototypes));
        for name in ["encoded", "universal", "matched"] {
            assert_within(name, &traces[name], &stage(name)?, TOLERANCE)?;
        }
        let density = density?;
        assert_within("density", &density, &stage("density")?.squeeze(0)?, TOLERANCE)?;
        assert_within("count", &density.sum_all()?, &stage("count")?, 1e-2)
    })
}

#[test]
fn zero_shot_urm_matches_the_reference() -> Result<()> {
    for_each_picture(true, |model, cells, stage| {
        let prototypes = model.prototypes(cells, &[])?;
        assert_within("prototypes", &prototypes, &stage("zeroshot.prototypes")?, TOLERANCE)?;
        let density = model.density(cells, &prototypes)?;
        assert_within("density", &density, &stage("zeroshot.density")?.squeeze(0)?, TOLERANCE)
    })
}

#[test]
fn urm_repeats_fewer_than_three_exemplars() -> Result<()> {
    for_each_picture(false, |model, cells, stage| {
        let [a, b, _] = corners(&stage("boxes")?)?[..] else { unreachable!() };
        assert_within(
            "one",
            &model.prototypes(cells, &[a])?,
            &model.prototypes(cells, &[a; 3])?,
            0.0,
        )?;
        assert_within(
            "two",
            &model.prototypes(cells, &[a, b])?,
            &model.prototypes(cells, &[a, b, a])?,
            0.0,
        )
    })
}

#[test]
fn urms_resnet_matches_pytorch_on_real_weights() -> Result<()> {
    let Some(path) = path_from("CODI_RESNET_STAGES") else { return Ok(()) };
    for (device, backend) in targets() {
        let stages = safetensors::load(&path, &device)?;
        let maps = Resnet::new(&weights(&stages, &device, backend))?.forward(&stages["pixels"])?;
        assert_eq!(maps.len(), 3);
        for (index, map) in maps.iter().enumerate() {
            assert_close("map", map, &stages[&format!("map.{index}")], TOLERANCE)?;
        }
    }
    Ok(())
}
