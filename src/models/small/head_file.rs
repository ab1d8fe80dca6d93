//! Reads and checks a codi-small weights file. `docs/models.md` describes the format.

use std::{borrow::Cow, fs, io::Read, path::PathBuf};

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use safetensors::SafeTensors;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{BOX, CanvasLimits, Head, LATENT, Small, backbone_file::Backbone};
use crate::{
    Boxes, Error, Result,
    error::without_backtrace,
    files::{Header, HubFile, hex},
    kernels::Backend,
    layers::Weights,
    models::{
        DEFAULT_MODEL, ExemplarUse, MAX_STEPS, ModelInfo, ModelOptions, ModelSpec, Part,
        signature::{self, Signature},
        spaces::SpaceHeads,
        unet,
    },
    text,
};

const BUNDLED: &[u8] = include_bytes!("../../../weights/codi-small.safetensors");
const VERSION: u32 = 3;
const MAX_BYTES: u64 = 256 << 20;
const MAX_PATCHES: u32 = 16_384;
const MAX_KINDS: usize = 1000;
/// The first version whose head gives each cell a box.
const BOXES_SINCE: u32 = 3;

#[derive(Debug, Deserialize)]
pub(super) struct Description {
    pub backbone: Backbone,
    pub unet: unet::Config,
    /// Without one, the model needs exemplars.
    pub finder: Option<unet::Config>,
    pub canvas: CanvasLimits,
    pub threshold: f32,
    pub steps: u32,
    #[serde(default)]
    pub kinds: Vec<BuiltInKind>,
    sha256: String,
    version: u32,
}

#[derive(Debug, Deserialize)]
pub(super) struct BuiltInKind {
    name: String,
    threshold: f32,
}

pub(in crate::models) fn is_bundled(model: &str) -> bool {
    model.trim().eq_ignore_ascii_case(DEFAULT_MODEL)
}

pub(crate) struct HeadFile {
    description: Description,
    backbone: HubFile,
    local_backbone: Option<PathBuf>,
    /// `None` for the bundled one.
    path: Option<PathBuf>,
    bytes: Cow<'static, [u8]>,
}

impl HeadFile {
    pub(in crate::models) fn read(options: &ModelOptions) -> Result<Self> {
        let (model, path) = (&options.model, PathBuf::from(&options.model));
        let refuse = |cause| Error::Weights { path: path.clone(), cause };
        let bytes = if is_bundled(model) {
            Cow::Borrowed(BUNDLED)
        } else {
            let mut bytes = Vec::new();
            fs::File::open(&path)
                .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
                .map_err(|error| {
                    refuse(format!(
                        "{error}; give {DEFAULT_MODEL}, a weights file or a checkpoint's .pt file"
                    ))
                })?;
            Cow::Owned(bytes)
        };
        let description = describe(&bytes).map_err(refuse)?;
        let backbone = description
            .backbone
            .hub_file()
            .map_err(|cause| refuse(format!("its backbone is invalid: {cause}")))?;
        let (local_backbone, path) =
            (options.backbone.clone(), (!is_bundled(model)).then_some(path));
        Ok(Self { description, backbone, local_backbone, path, bytes })
    }

    pub(in crate::models) fn hub_files(&self) -> Vec<HubFile> {
        self.local_backbone.is_none().then(|| self.backbone.clone()).into_iter().collect()
    }

    pub(in crate::models) fn info(&self) -> ModelInfo {
        let Description { backbone, unet, finder, threshold, steps, kinds, .. } = &self.description;
        let name = format!("UNet of widths {:?}", unet.widths);
        let head = match &self.path {
            Some(path) => Part::local(name, path, "its publisher's"),
            None => Part::local(
                name,
                "built in".as_ref(),
                "MIT OR Apache-2.0. Some training photographs are non-commercial: see the model card",
            ),
        };
        let name = format!("DINOv2 backbone ({})", backbone.repository);
        let backbone = Part::shared(
            &name,
            self.local_backbone.as_deref(),
            self.backbone.clone(),
            &backbone.licence,
        );
        let spec = ModelSpec {
            threshold: *threshold,
            steps: *steps,
            exemplars: if finder.is_some() { ExemplarUse::Optional } else { ExemplarUse::Needed },
            max_exemplars: Boxes::MAX,
            tolerates_i16: true,
            refuses: |_| None,
        };
        let info = ModelInfo::new(DEFAULT_MODEL.into(), &spec, vec![head, backbone]);
        let (kinds, kind_thresholds) =
            kinds.iter().map(|kind| (kind.name.clone(), kind.threshold)).unzip();
        let tolerates_i8 = self.description.backbone.tolerates_i8();
        ModelInfo { kinds, kind_thresholds, tolerates_i8, ..info }
    }

    pub(in crate::models) fn load(&self, device: &Device, backend: Backend) -> Result<Small> {
        // The head comes first: its errors need not wait for a download.
        let path = self.path.as_deref().unwrap_or(DEFAULT_MODEL.as_ref());
        let head = self
            .tensors(device)
            .and_then(|tensors| Head::new(&Weights { tensors, backend }, &self.description))
            .map_err(|error| Error::weights(path, without_backtrace(error)))?;
        let local = self.local_backbone.as_deref();
        Ok(Small {
            backbone: self.description.backbone.load(&self.backbone, local, device, backend)?,
            head,
            spaces: self.description.backbone.is_default().then(SpaceHeads::bundled).transpose()?,
        })
    }

    fn tensors(&self, device: &Device) -> candle_core::Result<VarBuilder<'static>> {
        let mut tensors = candle_core::safetensors::load_buffer(&self.bytes, &Device::Cpu)?;
        if self.description.version < BOXES_SINCE {
            let outputs = tensors.iter_mut().filter(|(name, _)| name.starts_with("unet.out.2."));
            for (_, tensor) in outputs {
                *tensor = with_boxes(tensor)?;
            }
        }
        Ok(VarBuilder::from_tensors(tensors, DType::F32, device))
    }
}

/// In earlier versions the cells of a patch share one size, and each is its object's centre.
fn with_boxes(outputs: &Tensor) -> candle_core::Result<Tensor> {
    let [height, width] = [0, 1].map(|side| outputs.narrow(0, 2 * LATENT + side, 1));
    let sizes = Tensor::cat(&[vec![height?; LATENT], vec![width?; LATENT]].concat(), 0)?;
    Tensor::cat(&[&outputs.narrow(0, 0, 2 * LATENT)?, &sizes, &sizes.zeros_like()?], 0)
}

/// Brings the description of an earlier version up to date.
fn migrate(description: &mut Value, version: u32) {
    if let Some(outputs) = description.pointer_mut("/unet/out_channels")
        && version < BOXES_SINCE
        && *outputs == 2 * LATENT + 2
    {
        *outputs = ((2 + BOX) * LATENT).into();
    }
    if let (1, Some(keys)) = (version, description.as_object_mut()) {
        // Version 1 names no backbone: all its files are for this one.
        let backbone = json!({
            "repository": "facebook/dinov2-small",
            "revision": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            "file": "model.safetensors",
            "bytes": 88_249_960,
            "sha256": "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
            "licence": "Apache-2.0",
            "heads": 6,
            "taps": [2, 5, 8],
            "patch": 14,
            "width": 384,
        });
        keys.insert("backbone".into(), backbone);
    }
}

fn describe(bytes: &[u8]) -> Result<Description, String> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_BYTES >> 20));
    }
    Header::check_length(bytes)?;
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(|error| {
        format!("it is cut short, or not a safetensors file or a PyTorch checkpoint ({error})")
    })?;
    let (mut json, version) =
        Signature::parse(Header::description_in(&header), DEFAULT_MODEL, VERSION)?;
    migrate(&mut json, version);
    let description: Description = signature::deserialize(&json)?;
    if let Some(key) = description.key_out_of_range() {
        return Err(format!("\"{key}\" in its description is out of range"));
    }
    let tensors = &bytes[bytes.len() - header.data_len()..];
    if hex(&Sha256::digest(tensors)) != description.sha256 {
        return Err("it is damaged: its tensors do not match their checksum".into());
    }
    Ok(description)
}

impl Description {
    fn key_out_of_range(&self) -> Option<&'static str> {
        let Self { unet, canvas, .. } = self;
        let patches_fit = (1..=canvas.max_patches).contains(&canvas.min_patches)
            && canvas.max_patches <= MAX_PATCHES;
        // It takes the canvases that are made for the UNet.
        let is_finder = |finder: &unet::Config| {
            finder.is_in_range()
                && finder.exemplars.queries > 0
                && finder.widths.len() <= unet.widths.len()
        };
        let is_kind = |BuiltInKind { name, threshold }: &BuiltInKind| {
            !name.is_empty() && *name == text::normalised(name) && (0.0..=1.0).contains(threshold)
        };
        let checks = [
            ("kinds", self.kinds.len() <= MAX_KINDS && self.kinds.iter().all(is_kind)),
            ("backbone", self.backbone.is_in_range()),
            ("unet", unet.is_in_range()),
            ("finder", self.finder.as_ref().is_none_or(is_finder)),
            ("canvas", patches_fit && canvas.exemplar_side >= 1.0),
            ("threshold", (0.0..=1.0).contains(&self.threshold)),
            ("steps", (1..=MAX_STEPS).contains(&self.steps)),
        ];
        checks.into_iter().find_map(|(key, fits)| (!fits).then_some(key))
    }
}
