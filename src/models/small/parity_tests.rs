//! The bundled model against PyTorch, stage by stage. `python -m codi_training stages` writes
//! the file that `CODI_STAGES` names.

use std::collections::HashMap;

use candle_core::{DType, Result, Tensor, safetensors};
use image::{DynamicImage, Rgb32FImage, RgbImage};

use super::{HeadFile, Small};
use crate::{
    Boxes, Picture, Rect,
    counter::{canvas::Scale, peaks::Peaks},
    layers::traced,
    models::{DEFAULT_MODEL, ModelOptions, Network, PeakRule, Sampler, Sampling},
    testing::{assert_close, path_from, targets},
};

/// Rounding, gathered over nine blocks and the UNet.
const DEEP_ROUNDING: f32 = 1e-3;
/// Pixels are rounded after each of the two passes of a resize.
const RESIZE_LEVELS: u8 = 1;

struct Stages(HashMap<String, Tensor>);

impl Stages {
    fn image(&self, name: &str) -> Result<RgbImage> {
        let (height, width, _) = self.0[name].dims3()?;
        Ok(RgbImage::from_raw(width as u32, height as u32, self.0[name].flatten_all()?.to_vec1()?)
            .unwrap())
    }

    fn canvas(&self, name: &str) -> Result<Rgb32FImage> {
        Ok(DynamicImage::from(self.image(name)?).into_rgb32f())
    }

    fn boxes(&self, name: &str) -> Result<Vec<Rect>> {
        let rows = self.0[name].to_dtype(DType::F64)?.to_vec2::<f64>()?;
        Ok(rows.iter().map(|r| Rect { x: r[0], y: r[1], width: r[2], height: r[3] }).collect())
    }

    fn check(&self, name: &str, actual: &Tensor) -> Result<()> {
        assert_close(name, actual, &self.0[name], DEEP_ROUNDING)
    }
}

#[test]
fn every_stage_on_every_device() -> Result<()> {
    let Some(path) = path_from("CODI_STAGES") else { return Ok(()) };
    for (device, backend) in targets() {
        let stages = Stages(safetensors::load(&path, &device)?);
        let model = Small::load(
            &HeadFile::read(DEFAULT_MODEL).unwrap(),
            &ModelOptions::default(),
            &device,
            backend,
        )
        .unwrap();
        check_canvas(&model, &stages)?;
        check_network(&model, &stages)?;
    }
    Ok(())
}

fn check_canvas(model: &Small, stages: &Stages) -> Result<()> {
    let source = stages.image("picture")?;
    let (width, height) = source.dimensions();
    let picture = Picture::from_rgb(width, height, 3 * width as usize, &source).unwrap();
    let boxes =
        Boxes::new(stages.boxes("picture.boxes")?).unwrap().relative_to(width, height).unwrap();
    let actual = Scale::new(model.recipe.canvas, &boxes).draw(&picture).unwrap();
    let (actual, expected) =
        (DynamicImage::from(actual).into_rgb8(), stages.image("pinned.canvas")?);
    assert_eq!(actual.dimensions(), expected.dimensions());
    assert!(actual.iter().zip(expected.iter()).all(|(a, b)| a.abs_diff(*b) <= RESIZE_LEVELS));
    Ok(())
}

fn check_network(model: &Small, stages: &Stages) -> Result<()> {
    let [pinned, other] = ["pinned", "other"].map(|picture| {
        let canvas = stages.canvas(&format!("{picture}.canvas"))?;
        let (features, inside) = traced(|| model.features(&canvas));
        stages.check(&format!("{picture}.features"), &inside["features"])?;
        features
    });
    let (pinned, other, boxes) = (pinned?, other?, stages.boxes("canvas.boxes")?);

    for steps in [1, 4] {
        let sampling = Sampling { steps, sampler: Sampler::Ddpm, seed: 0 };
        let noise = || {
            let mut draws = 0..;
            move |_| stages.0["noise"].get(draws.next().unwrap())
        };
        let (prototypes, scores) = model.learn_with(&pinned, &boxes, sampling, &mut noise())?;
        stages.check(&format!("pinned.scores.{steps}"), &scores)?;
        for (picture, features) in [("pinned", &pinned), ("other", &other)] {
            let (scores, inside) = traced(|| {
                model.sample(
                    features,
                    &prototypes,
                    &mut prototypes.replay(),
                    sampling,
                    &mut noise(),
                )
            });
            stages.check(&format!("{picture}.condition"), &inside["condition"])?;
            stages.check(&format!("{picture}.scores.{steps}"), &scores?)?;
        }
    }

    // From PyTorch's own scores, so that rounding cannot reorder near ties.
    let (scores, canvas) = (stages.0["other.scores.1"].to_vec2()?, stages.image("other.canvas")?);
    let peaks = Peaks::find(scores, PeakRule::Smooth, model.recipe.threshold);
    let points = peaks
        .points(&peaks.cells, Rect::WHOLE.scaled(canvas.width().into(), canvas.height().into()));
    assert!(points.len() > 5, "the picture must have objects for this to test anything");
    let values = points.iter().flat_map(|point| [point.x, point.y, point.score]).collect();
    let points = Tensor::from_vec(values, (points.len(), 3), &candle_core::Device::Cpu)?;
    assert_close("points", &points, &stages.0["other.points"], 1e-5)
}
