//! The reduced checkpoints, stage by stage, against the outputs of the authors' code.

use std::collections::HashMap;

use candle_core::{DType, Device, Result, Tensor};

use super::{Files, Paper, map_of};
use crate::{
    ModelOptions, Picture, Rect, Sampler,
    detect::{
        canvas::Scale,
        peaks::{self, Peaks},
    },
    files::Header,
    kernels::Backend,
    layers::{Prompt, traced},
    models::{Canvas, CanvasRule, Features, Network, PeakRule, Sampling},
    testing::{
        assert_within,
        fixtures::{self, Variant, cells, corners, planes_last},
        targets,
    },
};

const TOLERANCE: f32 = 1e-4;
const SIDE: u32 = 128;

struct Case {
    model: Paper,
    device: Device,
    /// A reference-less file takes what it lacks from the few-shot one.
    stages: HashMap<String, Tensor>,
    own: Vec<String>,
}

impl Case {
    /// One for each device and backend; none if the fixtures are absent.
    fn all(variant: Variant, change: impl Fn(&mut ModelOptions)) -> Result<Vec<Self>> {
        Self::all_with(variant, change, |_| {})
    }

    fn all_with(
        variant: Variant,
        change: impl Fn(&mut ModelOptions),
        patch: impl Fn(&mut Files),
    ) -> Result<Vec<Self>> {
        let Some(mut options) = variant.options() else { return Ok(Vec::new()) };
        change(&mut options);
        let case = |(device, backend): (Device, Backend)| {
            let mut files = Files::of_checkpoint(&options).unwrap();
            patch(&mut files);
            let (mut stages, own) = (Variant::FewShot.stages(&device)?, variant.stages(&device)?);
            stages.extend(own.clone());
            Ok(Self {
                model: files.load(&device, backend).unwrap(),
                device,
                stages,
                own: own.into_keys().collect(),
            })
        };
        targets().into_iter().map(case).collect()
    }

    fn map(&self, key: &str) -> Result<Tensor> {
        planes_last(&self.stages[key])
    }

    fn check(&self, key: &str, actual: &Tensor) -> Result<()> {
        let expected = match actual.rank() {
            3 => self.map(key)?,
            _ => self.stages[key].reshape(actual.shape())?,
        };
        assert_within(key, actual, &expected, TOLERANCE)
    }

    fn features(&self, doubled: bool) -> Result<Features> {
        let picture = fixtures::picture(&self.stages["input.image_u8"])?;
        let canvas = draw(Scale::Square { side: SIDE, doubled }, &picture, &self.device);
        Ok(self.model.features(&[canvas])?.remove(0))
    }

    fn boxes(&self) -> Result<Vec<Rect>> {
        corners(&self.stages["boxes"])
    }

    fn denoise(&self, prefix: &str, timestep: usize, boxes: &[Rect]) -> Result<Tensor> {
        let input = Tensor::cat(
            &[self.map(&format!("{prefix}unet.z"))?, self.map(&format!("{prefix}cond.image"))?],
            2,
        )?;
        let boxed = self.model.boxed(&input, boxes)?;
        self.model.unet.forward(&input, timestep, &mut Prompt::Learning(boxed, &mut Vec::new()))
    }

    /// Five steps from the fixture's noise, each checked against `keys`.
    fn sample(&self, sampler: Sampler, keys: &[(&str, &str)]) -> Result<Tensor> {
        let (features, boxes) = (self.features(false)?, self.boxes()?);
        let noise =
            Tensor::cat(&[&self.stages["ddpm.init"].unsqueeze(0)?, &self.stages["ddpm.noise"]], 0)?;
        let noise = noise.chunk(6, 0)?.iter().map(planes_last).collect::<Result<Vec<_>>>()?;
        let (noise, boxed) = (Tensor::stack(&noise, 0)?, self.model.boxed(&features.map, &boxes)?);
        let (latent, mut traces) = traced(|| {
            self.model.sample(
                &features.map,
                &noise,
                &mut Prompt::Learning(boxed, &mut Vec::new()),
                Sampling { steps: 5, sampler, seed: 0 },
            )
        });
        let latent = latent?;
        traces.insert("latent.0".into(), latent.clone());
        for (index, timestep) in
            self.stages["ddpm.timesteps"].to_vec1::<i64>()?.into_iter().enumerate()
        {
            for (key, name) in keys {
                let (name, expected) =
                    (format!("{name}.{timestep}"), self.stages[*key].get(index)?);
                assert_within(&name, &traces[&name], &planes_last(&expected)?, TOLERANCE)?;
            }
        }
        Ok(latent)
    }
}

fn draw(scale: Scale, picture: &Picture, device: &Device) -> Canvas {
    scale.view(picture, Rect::WHOLE).draw(picture, device).unwrap()
}

fn both_variants() -> Result<Vec<Case>> {
    let mut cases = Case::all(Variant::FewShot, |_| {})?;
    cases.extend(Case::all(Variant::ReferenceLess, |_| {})?);
    Ok(cases)
}

#[test]
fn canvas_backbone_and_conditions() -> Result<()> {
    for case in Case::all(Variant::FewShot, |_| {})? {
        let picture = fixtures::picture(&case.stages["input.image_u8"])?;
        let boxes = fixtures::relative(&case.stages["input.boxes"], &picture)?;
        let canvas = draw(Scale::Square { side: SIDE, doubled: false }, &picture, &case.device);
        let image = canvas.pixels.affine(2.0, -1.0)?;
        assert_within("image", &image, &case.map("image")?, 1e-5)?;
        fixtures::assert_boxes(&boxes, SIDE, &case.stages["boxes"], TOLERANCE)?;
        fixtures::assert_boxes(&boxes, 2 * SIDE, &case.stages["x2.boxes"], TOLERANCE)?;

        let (features, traces) = traced(|| case.features(false));
        for name in ["tokens", "block0", "features"] {
            case.check(&format!("backbone.{name}"), &traces[name])?;
        }
        let map = features?.map;
        case.check("cond.image", &map)?;
        case.check("cond.shape", &case.model.boxed(&map, &case.boxes()?)?.unwrap().shapes)?;
    }
    Ok(())
}

#[test]
fn unet_inside_and_out() -> Result<()> {
    for case in both_variants()? {
        case.check("cond.image", &case.features(false)?.map)?;
        let boxes = case.boxes()?;
        let (output, mut traces) = traced(|| case.denoise("", 999, &boxes));
        traces.insert("out".into(), output?);
        let names: Vec<_> =
            case.own.iter().filter_map(|key| key.strip_prefix("unet.t999.")).collect();
        assert!(names.len() >= 4);
        for name in names {
            case.check(&format!("unet.t999.{name}"), &traces[name])?;
        }
        case.check("unet.t42.out", &case.denoise("", 42, &boxes)?)?;
    }
    Ok(())
}

#[test]
fn one_box_and_a_padding_box() -> Result<()> {
    for case in Case::all(Variant::FewShot, |_| {})? {
        let boxes = case.boxes()?;
        case.check("unet.t42.out_one_box", &case.denoise("", 42, &boxes[..1])?)?;
        case.check(
            "unet.t42.out_zero_box",
            &case.denoise("", 42, &[boxes[0], boxes[1], Rect::default()])?,
        )?;
    }
    Ok(())
}

#[test]
fn ema_weights() -> Result<()> {
    for case in Case::all(Variant::FewShot, |options| options.ema = true)? {
        case.check("unet.t42.out_ema", &case.denoise("", 42, &case.boxes()?)?)?;
    }
    Ok(())
}

#[test]
fn doubled_canvas() -> Result<()> {
    for case in Case::all(Variant::FewShot, |_| {})? {
        case.check("x2.cond.image", &case.features(true)?.map)?;
        case.check(
            "x2.unet.t500.out",
            &case.denoise("x2.", 500, &corners(&case.stages["x2.boxes"])?)?,
        )?;
    }
    Ok(())
}

#[test]
fn older_position_rule() -> Result<()> {
    for case in Case::all(Variant::FewShot, |options| options.align_corners = true)? {
        case.check("alt.cond.image_align_corners", &case.features(false)?.map)?;
    }
    Ok(())
}

#[test]
fn feature_normaliser() -> Result<()> {
    let Some(options) = Variant::FewShot.options() else { return Ok(()) };
    let backbone = Files::of_checkpoint(&options).unwrap().backbone.unwrap();
    let mut tensors = fixtures::tensors_of(&backbone)?;
    for (name, tensor) in Variant::FewShot.stages(&Device::Cpu)? {
        tensors.extend(
            name.strip_prefix("alt.normalizer.")
                .map(|name| (format!("inter_feature_normalizer.{name}"), tensor)),
        );
    }
    let file = tempfile::NamedTempFile::new()?;
    candle_core::safetensors::save(&tensors, file.path())?;
    let swap =
        |files: &mut Files| files.backbone = Header::read(file.path()).unwrap().into_archive().ok();
    for case in Case::all_with(Variant::FewShot, |_| {}, swap)? {
        case.check("alt.cond.image_normalizer", &case.features(false)?.map)?;
    }
    Ok(())
}

#[test]
fn ddpm_to_the_count() -> Result<()> {
    for case in both_variants()? {
        let latent =
            case.sample(Sampler::Ddpm, &[("ddpm.x0", "clean"), ("ddpm.latents", "latent")])?;
        let decoded = case.model.vae.forward(&latent)?;
        if case.model.recipe.exemplars == crate::models::ExemplarUse::Needed {
            case.check("vae.decoded", &decoded)?;
        }
        let scores = map_of(&decoded)?;
        case.check("map", &scores.affine(2.0, -1.0)?)?;

        let mut found = Peaks::find(&scores, PeakRule::Paper, case.model.recipe.threshold)?.cells;
        let mut expected = cells(&case.stages["peaks"])?;
        found.sort_unstable();
        expected.sort_unstable();
        assert_eq!(found, expected);
        let each = peaks::in_each(&found, &case.boxes()?);
        assert_eq!(case.stages["ttn"].to_dtype(DType::U32)?.to_vec1::<u32>()?, [each as u32]);
        assert_eq!(case.stages["count"].to_vec1::<f32>()?, [found.len() as f32 / each as f32]);
    }
    Ok(())
}

#[test]
fn half_precision_stays_near_the_map() -> Result<()> {
    const HALF_ROUNDING: f32 = 2e-2;
    let Some(options) = Variant::FewShot.options() else { return Ok(()) };
    for backend in [Backend::new(&Device::Cpu, true), Backend::Plain(DType::F16)] {
        let model = Files::of_checkpoint(&options).unwrap().load(&Device::Cpu, backend).unwrap();
        let stages = Variant::FewShot.stages(&Device::Cpu)?;
        let case = Case { model, device: Device::Cpu, stages, own: Vec::new() };
        let features = case.features(false)?.map;
        assert_within("features", &features, &case.map("cond.image")?, HALF_ROUNDING)?;
        let output = case.denoise("", 42, &case.boxes()?)?;
        assert_within("UNet", &output, &case.map("unet.t42.out")?, HALF_ROUNDING)?;
    }
    Ok(())
}

#[test]
fn ddim() -> Result<()> {
    for case in Case::all(Variant::FewShot, |_| {})? {
        case.sample(Sampler::Ddim, &[("ddim.latents", "latent")])?;
    }
    Ok(())
}

#[test]
fn pinned_prototypes_give_the_every_frame_result_on_their_own_picture() -> Result<()> {
    for case in Case::all(Variant::FewShot, |_| {})? {
        let (features, sampling) =
            (case.features(false)?, Sampling { steps: 3, sampler: Sampler::Ddpm, seed: 7 });
        let (mut prototypes, pooled_here) =
            case.model.learn(&features, &case.boxes()?, sampling)?;
        for as_graph in [false, true] {
            prototypes.graph.is_wanted = as_graph;
            let scores = case.model.scores(&features, &prototypes, sampling)?;
            assert_within("pinned", &scores, &pooled_here, 0.0)?;
        }
    }
    Ok(())
}

#[test]
fn the_1024_rule_at_real_size() -> Result<()> {
    let Some(ops) = fixtures::load("ops.safetensors")? else { return Ok(()) };
    let picture = fixtures::picture(&ops["resize.image_u8"])?;
    let boxes = fixtures::relative(&ops["resize.boxes"], &picture)?;
    let doubled = Scale::new(CanvasRule::Square { side: 512 }, &boxes, 1.0);
    for (side, scale) in [(512, Scale::Square { side: 512, doubled: false }), (1024, doubled)] {
        let canvas = draw(scale, &picture, &Device::Cpu).pixels.affine(2.0, -1.0)?;
        let rows = canvas.index_select(&ops[&format!("resize.rows{side}")], 0)?;
        assert_within("canvas", &rows, &planes_last(&ops[&format!("resize.out{side}")])?, 1e-5)?;
        fixtures::assert_boxes(&boxes, side, &ops[&format!("resize.boxes{side}")], 1e-3)?;
    }
    Ok(())
}
