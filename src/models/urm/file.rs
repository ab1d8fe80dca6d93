//! A URM checkpoint as its authors' code saves it, or as one safetensors file.

use std::{io::Write, path::Path};

use candle_core::Device;
use serde::{Deserialize, Serialize};

use super::{EXEMPLARS, FORMAT, Urm, matcher::Matcher};
use crate::{
    Error, Result,
    files::{Archive, Header, Reading, TorchFile, write_safetensors},
    kernels::Backend,
    layers::Weights,
    models::{
        ExemplarUse, ModelInfo, ModelSpec, Part, Setting, network::NO_NEGATIVES, resnet::Resnet,
        signature::Signature,
    },
};

const VERSION: u32 = 1;
/// A checkpoint does not state its canvas.
const AUTHORS_SIDE: u32 = 512;
const SIDE_STEP: u32 = 32;
const MAX_SIDE: u32 = 1024;
/// No other model has this tensor.
const UNIQUE_TENSOR: &str = "tri_prompts_pos_emb";

#[derive(Deserialize, Serialize)]
struct Description {
    #[serde(flatten)]
    signature: Signature,
    image_size: u32,
}

pub(crate) struct File {
    archive: Archive,
    side: u32,
}

impl File {
    /// `None` if it is not one of URM.
    pub(in crate::models) fn of_checkpoint(path: &Path) -> Option<Self> {
        let file = TorchFile::open(path).ok()?;
        // Training on several GPUs adds the prefix.
        let bare =
            |(name, stored): (String, _)| (name.trim_start_matches("module.").into(), stored);
        let archive = file.archive.with(file.dictionary(&["model"]).ok()?.into_iter().map(bare));
        archive.tensors.contains_key(UNIQUE_TENSOR).then_some(Self { archive, side: AUTHORS_SIDE })
    }

    pub(in crate::models) fn of_converted(header: Header) -> Result<Self> {
        let description = Signature::read::<Description>(header.description(), FORMAT, VERSION);
        let archive = header.into_archive()?;
        let side = description.map_err(|cause| archive.refuse(cause))?.image_size;
        if !(SIDE_STEP..=MAX_SIDE).contains(&side) || !side.is_multiple_of(SIDE_STEP) {
            return Err(archive.refuse(format!(
                "its image_size must be a multiple of {SIDE_STEP} up to {MAX_SIDE}"
            )));
        }
        Ok(Self { archive, side })
    }

    fn spec(&self) -> ModelSpec {
        let is_zero_shot = self.archive.tensors.contains_key("ope.shape_or_objectness");
        ModelSpec {
            threshold: 0.0,
            steps: 1,
            exemplars: if is_zero_shot { ExemplarUse::Ignored } else { ExemplarUse::Needed },
            max_exemplars: EXEMPLARS,
            tolerates_i16: false,
            refuses: |setting| match setting {
                Setting::Steps(1) => None,
                Setting::Steps(_) | Setting::Threshold => {
                    Some("URM has no use for it: leave it out")
                }
                Setting::NegativeExemplars => Some(NO_NEGATIVES),
            },
        }
    }

    pub(in crate::models) fn load(&self, device: &Device, backend: Backend) -> Result<Urm> {
        self.build(Reading::Values(device), backend)
    }

    /// Checks the name and shape of every tensor.
    pub(in crate::models) fn check(&self) -> Result<()> {
        self.build(Reading::Shapes, Backend::Reference).map(drop)
    }

    fn build(&self, reading: Reading, backend: Backend) -> Result<Urm> {
        self.archive.build(reading, |tensors| {
            let weights = Weights { tensors, backend };
            let matcher = Matcher::new(&weights, self.side as usize)?;
            let backbone = Resnet::new(&weights.at("backbone.backbone"))?;
            Ok(Urm { side: self.side, backbone, matcher })
        })
    }

    pub(in crate::models) fn convert(&self, out: impl Write) -> Result<()> {
        self.check()?;
        let signature = Signature { format: FORMAT.into(), version: VERSION };
        let text = serde_json::to_string(&Description { signature, image_size: self.side });
        let text = text.map_err(|error| Error::Write { cause: error.to_string() })?;
        write_safetensors(&[("", &self.archive)], text, out)
    }

    pub(in crate::models) fn info(&self) -> ModelInfo {
        let part = |name| Part::local(name, &self.archive.path, "its publisher's");
        let parts = vec![part("Prototypes, matching and density head"), part("ResNet-50 backbone")];
        ModelInfo::new(format!("URM, on a canvas of {}", self.side), &self.spec(), parts)
    }
}
