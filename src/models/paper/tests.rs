//! The reduced checkpoints, stage by stage, against the outputs of the authors' code.

use std::{collections::HashMap, sync::Arc};

use candle_core::{DType, Device, Result, Tensor};

use super::{Files, Paper, canvas, map_of, peaks};
use crate::{
    ModelOptions, Picture, Rect, Sampler,
    files::Header,
    frame::Frame,
    kernels::Backend,
    layers::{Prompt, traced},
    models::{Canvas, Features, Network, Sampling, Scale, sampler::Noise},
    testing::{
        assert_within,
        fixtures::{self, Variant, cells, corners, planes_last},
        reduced_targets, targets,
    },
};

const TOLERANCE: f32 = 1e-4;
const SIDE: u32 = 128;

struct Case {
    model: Arc<Paper>,
    device: Device,
    /// A reference-less file takes what it lacks from the few-shot one.
    stages: HashMap<String, Tensor>,
    /// The keys of the variant's file.
    keys: Vec<String>,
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
            let (mut stages, of_variant) =
                (Variant::FewShot.stages(&device)?, variant.stages(&device)?);
            stages.extend(of_variant.clone());
            Ok(Self {
                model: files.load(&device, backend).unwrap().into(),
                device,
                stages,
                keys: of_variant.into_keys().collect(),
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
        let canvas = draw(SIDE, canvas::square(SIDE << u32::from(doubled)), &picture, &self.device);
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
        let tokens = self.model.tokens(&input, boxes)?;
        self.model.unet.forward(&input, timestep, &mut Prompt::Record(tokens, &mut Vec::new()))
    }

    /// Five steps from the fixture's noise, each checked against `keys`.
    fn sample(&self, sampler: Sampler, keys: &[(&str, &str)]) -> Result<Tensor> {
        let (features, boxes) = (self.features(false)?, self.boxes()?);
        let noise =
            Tensor::cat(&[&self.stages["ddpm.init"].unsqueeze(0)?, &self.stages["ddpm.noise"]], 0)?;
        let noise = noise.chunk(6, 0)?.iter().map(planes_last).collect::<Result<Vec<_>>>()?;
        let (noise, tokens) =
            (Tensor::stack(&noise, 0)?, self.model.tokens(&features.map, &boxes)?);
        let noise = Noise::given(Sampling { steps: 5, sampler, seed: 0 }, &noise)?;
        let (latent, mut traces) = traced(|| {
            self.model.sample(&features.map, &noise, &mut Prompt::Record(tokens, &mut Vec::new()))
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

fn draw(side: u32, scale: Scale, picture: &Picture, device: &Device) -> Canvas {
    let frame = Frame::new(picture, device).unwrap();
    canvas::draw(side, &frame, &scale.view(picture, Rect::WHOLE)).unwrap()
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
        let canvas = draw(SIDE, canvas::square(SIDE), &picture, &case.device);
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
        case.check("cond.shape", &case.model.tokens(&map, &case.boxes()?)?.unwrap().shapes)?;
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
            case.keys.iter().filter_map(|key| key.strip_prefix("unet.t999.")).collect();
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
        if case.model.shape.is_some() {
            case.check("vae.decoded", &decoded)?;
        }
        let scores = map_of(&decoded)?;
        case.check("map", &scores.affine(2.0, -1.0)?)?;

        let mut found = peaks::cells(&scores.to_vec2()?, 0.1);
        let mut expected = cells(&case.stages["peaks"])?;
        found.sort_unstable();
        expected.sort_unstable();
        assert_eq!(found, expected);
        let each = peaks::per_box(&found, &case.boxes()?);
        assert_eq!(case.stages["ttn"].to_dtype(DType::U32)?.to_vec1::<u32>()?, [each as u32]);
        assert_eq!(case.stages["count"].to_vec1::<f32>()?, [found.len() as f32 / each as f32]);
    }
    Ok(())
}

#[test]
fn half_precision_stays_near_the_map() -> Result<()> {
    const HALF_ROUNDING: f32 = 2e-2;
    let Some(options) = Variant::FewShot.options() else { return Ok(()) };
    for (device, backend) in reduced_targets() {
        let model = Files::of_checkpoint(&options).unwrap().load(&device, backend).unwrap().into();
        let stages = Variant::FewShot.stages(&device)?;
        let case = Case { model, device, stages, keys: Vec::new() };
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
fn pinned_prototypes_give_the_every_frame_result_on_their_picture() -> Result<()> {
    for case in Case::all(Variant::FewShot, |_| {})? {
        let (features, sampling) =
            (case.features(false)?, Sampling { steps: 3, sampler: Sampler::Ddpm, seed: 7 });
        let (scorer, pooled_here) =
            case.model.clone().scorer(&features, [&case.boxes()?, &[]], sampling)?;
        assert_within("pinned", &scorer.forward(&features)?[0], &pooled_here[0], 0.0)?;
    }
    Ok(())
}

#[test]
fn the_1024_rule_at_real_size() -> Result<()> {
    let Some(ops) = fixtures::load("ops.safetensors")? else { return Ok(()) };
    let picture = fixtures::picture(&ops["resize.image_u8"])?;
    let boxes = fixtures::relative(&ops["resize.boxes"], &picture)?;
    for (side, scale) in [(512, canvas::square(512)), (1024, canvas::scale(512, &boxes))] {
        let canvas = draw(512, scale, &picture, &Device::Cpu).pixels.affine(2.0, -1.0)?;
        let rows = canvas.index_select(&ops[&format!("resize.rows{side}")], 0)?;
        assert_within("canvas", &rows, &planes_last(&ops[&format!("resize.out{side}")])?, 1e-5)?;
        fixtures::assert_boxes(&boxes, side, &ops[&format!("resize.boxes{side}")], 1e-3)?;
    }
    Ok(())
}

#[test]
fn an_overflow_in_the_decoder_is_not_clamped_to_a_score() -> Result<()> {
    for (device, _) in targets() {
        let decoded =
            Tensor::new(&[[[0.0, f32::NAN, 0.0], [0.0, 0.0, f32::INFINITY], [9.0; 3]]], &device)?;
        let scores = map_of(&decoded)?.flatten_all()?.to_vec1::<f32>()?;
        assert!(scores[0].is_nan() && scores[1].is_nan() && scores[2] == 1.0, "{scores:?}");
    }
    Ok(())
}
