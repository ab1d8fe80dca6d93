//! The bundled model against PyTorch, stage by stage. `python -m codi_training stages` writes
//! the file that `CODI_STAGES` names.

use std::{collections::HashMap, sync::Arc};

use candle_core::{DType, Device, Result, Tensor, safetensors};
use image::RgbImage;

use super::{HeadFile, Small, SmallScorer};
use crate::{
    Boxes, Picture, Point, Rect,
    frame::Frame,
    kernels::Backend,
    models::{
        Canvas, Maps, ModelInfo, ModelOptions, Network, Sampler, Sampling, Scorer, sampler::Noise,
        token_layout::Neighbourhood,
    },
    testing::{assert_close, path_from, reduced_targets, targets},
};

/// Rounding, gathered over nine blocks and the UNet.
const DEEP_ROUNDING: f32 = 1e-3;
/// The same, with the products' sides rounded to 16 bits. A few rows with outliers are far worse
/// than the rest, and which ones differs from one processor to the next.
const DEEP_INTEGER_ROUNDING: f32 = 2e-2;
/// The mean error of a stage, relative to its mean value or to 1 if that is more. It is under half
/// of that of the features that the head was trained on.
const MEAN_ROUNDING: f32 = 6e-3;
/// The mean error of the features, whose spread is 1, with 8-bit products.
const MEAN_BYTE_ROUNDING: f32 = 0.13;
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
    let file = HeadFile::read(&ModelOptions::default()).unwrap();
    for (device, backend) in targets().into_iter().chain(reduced_targets()) {
        let allowed =
            if backend.arithmetic() == "f32" { DEEP_ROUNDING } else { DEEP_INTEGER_ROUNDING };
        let stages = Stages(safetensors::load(&path, &device)?, allowed);
        let mut model = Arc::new(file.load(&device, backend).unwrap());
        check_canvas(&model, &stages, &device)?;
        check_network(&model, &stages, &file.info())?;

        let windows = Neighbourhood { whole_up_to: 0, block: 5, window: 3 };
        Arc::get_mut(&mut model).unwrap().backbone.neighbourhood = windows;
        let canvas = Canvas::whole(stages.0["other.canvas"].clone())?;
        stages.check("other.windowed", &Tensor::cat(&model.features(&[canvas])?[0].taps, 1)?)?;
    }
    Ok(())
}

/// As one batch, and in windows.
#[test]
fn features_with_8_bit_products() -> Result<()> {
    let Some(path) = path_from("CODI_STAGES") else { return Ok(()) };
    let stages = safetensors::load(&path, &Device::Cpu)?;
    let file = HeadFile::read(&ModelOptions::default()).unwrap();
    let load = || file.load(&Device::Cpu, Backend::bytes()).unwrap();
    let canvases =
        ["pinned.canvas", "other.canvas"].map(|name| Canvas::whole(stages[name].clone()).unwrap());
    let (mut all, mut model) = (load().features(&canvases)?, load());
    model.backbone.neighbourhood = Neighbourhood { whole_up_to: 0, block: 5, window: 3 };
    all.extend(model.features(&canvases[1..])?);
    for (features, name) in all.iter().zip(["pinned.features", "other.features", "other.windowed"])
    {
        let error = (Tensor::cat(&features.taps, 1)? - &stages[name])?.abs()?.mean_all()?;
        let error = error.to_scalar::<f32>()?;
        assert!(error < MEAN_BYTE_ROUNDING, "{name} is off by {error} on average");
    }
    Ok(())
}

fn check_canvas(model: &Small, stages: &Stages, device: &Device) -> Result<()> {
    let source = stages.image("picture")?;
    let (width, height) = source.dimensions();
    let picture = Picture::from_rgb(width, height, 3 * width as usize, &source).unwrap();
    let boxes =
        Boxes::new(stages.boxes("picture.boxes")?).unwrap().relative_to(width, height).unwrap();
    let view = model.scale(&boxes, (width * height).into()).view(&picture, Rect::WHOLE);
    let actual = model.preprocess(&Frame::new(&picture, device).unwrap(), &view).unwrap().pixels;
    assert_eq!(actual.dims(), stages.0["pinned.canvas"].dims());
    let (actual, expected) =
        (actual.flatten_all()?.to_vec1::<u8>()?, stages.image("pinned.canvas")?);
    assert!(actual.iter().zip(expected.iter()).all(|(a, b)| a.abs_diff(*b) <= RESIZE_LEVELS));
    Ok(())
}

fn check_network(model: &Arc<Small>, stages: &Stages, info: &ModelInfo) -> Result<()> {
    // As one batch.
    let names = ["pinned", "other"];
    let canvases =
        names.map(|name| Canvas::whole(stages.0[&format!("{name}.canvas")].clone()).unwrap());
    let (batch, boxes) = (model.features(&canvases)?, stages.boxes("canvas.boxes")?);

    let [proposals, sizes] = model.head.finder.as_ref().unwrap().forward(&batch[1])?;
    stages.check("other.proposals", &proposals)?;
    assert_close("sizes", &sizes.log()?, &stages.0["other.sizes"].log()?, stages.1)?;
    for steps in [1, 4] {
        let noise =
            Noise::given(Sampling { steps, sampler: Sampler::Ddpm, seed: 0 }, &stages.0["noise"])?;
        let (scorer, outputs) = SmallScorer::new(model.clone(), &batch[0], [&boxes, &[]], noise)?;
        stages.check(&format!("pinned.scores.{steps}"), &outputs[0])?;
        let [scores, boxes] = [0, 1].map(|output| outputs[output].to_vec2());
        let boxes = scorer.postprocess(scores?, &[boxes?]).boxes;
        stages
            .check(&format!("pinned.boxes.{steps}"), &Tensor::new(boxes, outputs[0].device())?)?;
        for (picture, features) in names.into_iter().zip(&batch) {
            stages.check(&format!("{picture}.features"), &Tensor::cat(&features.taps, 1)?)?;
            stages.check(&format!("{picture}.condition"), &scorer.condition(features)?)?;
            stages.check(&format!("{picture}.scores.{steps}"), &scorer.forward(features)?[0])?;
        }
    }

    for (index, kind) in info.kinds.iter().enumerate() {
        let sampling = Sampling { steps: 1, sampler: Sampler::Ddpm, seed: 0 };
        let (scorer, _) = model.clone().kind_scorer(&batch[0], index, sampling)?;
        stages.check(&format!("other.scores.{kind}"), &scorer.forward(&batch[1])?[0])?;
    }

    // From PyTorch's scores, so that rounding cannot reorder near ties.
    let (scores, canvas) = (&stages.0["other.scores.1"], stages.image("other.canvas")?);
    let maps = Maps { scores: scores.to_vec2()?, boxes: stages.0["other.boxes.1"].to_vec3()? };
    let (points, (width, height)) =
        (model.peaks(&maps, info.threshold).points, canvas.dimensions());
    assert!(points.len() > 5, "the picture must have objects for this to test anything");
    let in_pixels = |at: &Point| {
        let [across, down] = [width, height].map(|side| side as f32);
        [
            at.x * across,
            at.y * down,
            at.score,
            at.width.unwrap() * across,
            at.height.unwrap() * down,
        ]
    };
    let values = points.iter().flat_map(in_pixels).collect();
    let points = Tensor::from_vec(values, (points.len(), 5), &Device::Cpu)?;
    assert_close("points", &points, &stages.0["other.points"], 1e-5)
}

#[test]
fn an_overflow_in_the_backbone_reaches_the_features() -> Result<()> {
    let file = HeadFile::read(&ModelOptions::default()).unwrap();
    let bytes = (Device::Cpu, Backend::bytes());
    for (device, backend) in targets().into_iter().chain(reduced_targets()).chain([bytes]) {
        let canvas = Canvas::whole(Tensor::full(f32::MAX, (28, 28, 3), &device)?)?;
        let features = file.load(&device, backend).unwrap().features(&[canvas])?;
        let values = features[0].map.flatten_all()?.to_vec1::<f32>()?;
        assert!(values.iter().all(|value| value.is_nan()), "{backend:?}");
    }
    Ok(())
}
