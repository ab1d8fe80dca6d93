//! The bundled model against PyTorch, stage by stage. `python -m codi_training stages` writes
//! the file that `CODI_STAGES` names.

use std::collections::HashMap;

use candle_core::{DType, Device, Result, Tensor, safetensors};
use image::RgbImage;

use super::{HeadFile, Neighbourhood, Small};
use crate::{
    Boxes, Picture, Rect,
    detect::{canvas::Scale, peaks::Peaks},
    kernels::Backend,
    layers::Prompt,
    models::{Canvas, DEFAULT_MODEL, ModelOptions, Network, PeakRule, Sampler, Sampling},
    testing::{assert_close, path_from, targets},
};

/// Rounding, gathered over nine blocks and the UNet.
const DEEP_ROUNDING: f32 = 1e-3;
/// The same, with the products' sides rounded to 16 bits. A few rows with outliers are far worse
/// than the rest, and which ones differs from one processor to the next.
const DEEP_INTEGER_ROUNDING: f32 = 2e-2;
/// The mean error of a stage, relative to its mean value or to 1 if that is more. It is under half
/// of that of the features that the head was trained on.
const MEAN_ROUNDING: f32 = 6e-3;
/// Pixels are rounded after each of the two passes of a resize.
const RESIZE_LEVELS: u8 = 1;

/// With the error that is allowed.
struct Stages(HashMap<String, Tensor>, f32);

impl Stages {
    fn image(&self, name: &str) -> Result<RgbImage> {
        let (height, width, _) = self.0[name].dims3()?;
        Ok(RgbImage::from_raw(width as u32, height as u32, self.0[name].flatten_all()?.to_vec1()?)
            .unwrap())
    }

    fn boxes(&self, name: &str) -> Result<Vec<Rect>> {
        let rows = self.0[name].to_dtype(DType::F64)?.to_vec2::<f64>()?;
        Ok(rows.iter().map(|r| Rect { x: r[0], y: r[1], width: r[2], height: r[3] }).collect())
    }

    fn check(&self, name: &str, actual: &Tensor) -> Result<()> {
        assert_close(name, actual, &self.0[name], self.1)?;
        let mean = (actual - &self.0[name])?.abs()?.mean_all()?.to_scalar::<f32>()?;
        let usual = self.0[name].abs()?.mean_all()?.to_scalar::<f32>()?;
        assert!(mean < MEAN_ROUNDING * usual.max(1.0), "{name} is off by {mean} on average");
        Ok(())
    }
}

#[test]
fn every_stage_on_every_device() -> Result<()> {
    let Some(path) = path_from("CODI_STAGES") else { return Ok(()) };
    for (device, backend) in
        targets().into_iter().chain([(Device::Cpu, Backend::new(&Device::Cpu, true))])
    {
        let allowed =
            if backend.arithmetic() == "f32" { DEEP_ROUNDING } else { DEEP_INTEGER_ROUNDING };
        let stages = Stages(safetensors::load(&path, &device)?, allowed);
        let mut model = Small::load(
            &HeadFile::read(DEFAULT_MODEL).unwrap(),
            &ModelOptions::default(),
            &device,
            backend,
        )
        .unwrap();
        check_canvas(&model, &stages)?;
        check_network(&model, &stages)?;

        model.backbone.neighbourhood = Neighbourhood { whole_up_to: 0, block: 5, window: 3 };
        let canvas = Canvas::whole(stages.0["other.canvas"].clone())?;
        stages.check("other.windowed", &Tensor::cat(&model.features(&[canvas])?[0].taps, 1)?)?;
    }
    Ok(())
}

fn check_canvas(model: &Small, stages: &Stages) -> Result<()> {
    let source = stages.image("picture")?;
    let (width, height) = source.dimensions();
    let picture = Picture::from_rgb(width, height, 3 * width as usize, &source).unwrap();
    let boxes =
        Boxes::new(stages.boxes("picture.boxes")?).unwrap().relative_to(width, height).unwrap();
    let scale = Scale::new(model.recipe.canvas, &boxes, (width * height).into());
    let actual = scale.view(&picture, Rect::WHOLE).draw(&picture, &Device::Cpu).unwrap().pixels;
    assert_eq!(actual.dims(), stages.0["pinned.canvas"].dims());
    let (actual, expected) =
        (actual.flatten_all()?.to_vec1::<u8>()?, stages.image("pinned.canvas")?);
    assert!(actual.iter().zip(expected.iter()).all(|(a, b)| a.abs_diff(*b) <= RESIZE_LEVELS));
    Ok(())
}

fn check_network(model: &Small, stages: &Stages) -> Result<()> {
    // As one batch.
    let names = ["pinned", "other"];
    let canvases =
        names.map(|name| Canvas::whole(stages.0[&format!("{name}.canvas")].clone()).unwrap());
    let (batch, boxes) = (model.features(&canvases)?, stages.boxes("canvas.boxes")?);

    let proposals = model.proposals(&batch[1])?;
    stages.check("other.proposals", &proposals.scores)?;
    assert_close("sizes", &proposals.sizes.log()?, &stages.0["other.sizes"].log()?, stages.1)?;
    for steps in [1, 4] {
        let (sampling, noise) =
            (Sampling { steps, sampler: Sampler::Ddpm, seed: 0 }, &stages.0["noise"]);
        let (prototypes, scores) = model.learn_with(&batch[0], &boxes, sampling, noise)?;
        stages.check(&format!("pinned.scores.{steps}"), &scores)?;
        for (picture, features) in names.into_iter().zip(&batch) {
            stages.check(&format!("{picture}.features"), &Tensor::cat(&features.taps, 1)?)?;
            let condition = model.condition(features, &prototypes.probes)?;
            stages.check(&format!("{picture}.condition"), &condition)?;
            let mut prompt = Prompt::Pinned(&prototypes.notes);
            let scores = model.sample(&condition, noise, &mut prompt, sampling)?;
            stages.check(&format!("{picture}.scores.{steps}"), &scores)?;
        }
    }

    // From PyTorch's own scores, so that rounding cannot reorder near ties.
    let (scores, canvas) = (&stages.0["other.scores.1"], stages.image("other.canvas")?);
    let peaks = Peaks::find(scores, PeakRule::Smooth, model.recipe.threshold)?;
    let points = peaks
        .points(&peaks.cells, Rect::WHOLE.scaled(canvas.width().into(), canvas.height().into()));
    assert!(points.len() > 5, "the picture must have objects for this to test anything");
    let values = points.iter().flat_map(|point| [point.x, point.y, point.score]).collect();
    let points = Tensor::from_vec(values, (points.len(), 3), &Device::Cpu)?;
    assert_close("points", &points, &stages.0["other.points"], 1e-5)
}
