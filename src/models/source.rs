//! Tells which model a file holds. This is the one place that lists them all.

use std::{io::Write, path::Path, sync::Arc};

use candle_core::Device;

use super::{ModelInfo, ModelOptions, Network, paper, signature::Signature, small, urm};
use crate::{
    Error, Result,
    files::{Header, HubFile, TorchFile},
    kernels::Backend,
};

/// A model's file, opened and checked.
pub(crate) enum Source {
    Small(Box<small::HeadFile>),
    Paper(Box<paper::Files>),
    Urm(Box<urm::File>),
}

impl Source {
    pub(crate) fn open(options: &ModelOptions) -> Result<Self> {
        if let Some(backbone) = &options.backbone {
            backbone.metadata().map_err(|error| Error::weights(backbone, error))?;
        }
        let source = Self::detect(options)?;
        let (is_paper, is_urm) = (matches!(source, Self::Paper(_)), matches!(source, Self::Urm(_)));
        let unused = [
            ("`vae` is for the paper's model only", options.vae.is_some() && !is_paper),
            ("`ema` is for the paper's model only", options.ema && !is_paper),
            ("`align-corners` is for the paper's model only", options.align_corners && !is_paper),
            (
                "URM has its backbone in it: leave `backbone` out",
                options.backbone.is_some() && is_urm,
            ),
        ];
        match unused.iter().find(|(_, is_set)| *is_set) {
            Some((cause, _)) => Err(Error::invalid("model", &options.model, cause)),
            None => Ok(source),
        }
    }

    fn detect(options: &ModelOptions) -> Result<Self> {
        let path = Path::new(&options.model);
        if !small::is_bundled(&options.model) {
            if TorchFile::is_at(path) {
                return Ok(match urm::File::of_checkpoint(path) {
                    Some(file) => Self::Urm(file.into()),
                    None => Self::Paper(paper::Files::of_checkpoint(options)?.into()),
                });
            }
            if let Ok(header) = Header::read(path) {
                let is = |format| Signature::names(header.description(), format);
                if is(paper::FORMAT) {
                    return Ok(Self::Paper(paper::Files::of_converted(header, options)?.into()));
                } else if is(urm::FORMAT) {
                    return Ok(Self::Urm(urm::File::of_converted(header)?.into()));
                }
            }
        }
        Ok(Self::Small(small::HeadFile::read(options)?.into()))
    }

    /// Downloads nothing.
    pub(crate) fn info(&self) -> Result<ModelInfo> {
        match self {
            Self::Small(file) => Ok(file.info()),
            Self::Paper(files) => Ok(files.info()),
            Self::Urm(file) => file.check().map(|()| file.info()),
        }
    }

    /// The parts that come from the hub, whether or not the cache has them.
    pub(crate) fn hub_files(&self) -> Vec<HubFile> {
        match self {
            Self::Small(file) => file.hub_files(),
            Self::Paper(files) => files.hub_files(),
            Self::Urm(_) => Vec::new(),
        }
    }

    /// Downloads what is missing, and checks all parts.
    pub(crate) fn check(&mut self) -> Result<()> {
        match self {
            Self::Small(file) => file.load(&Device::Cpu, Backend::Reference).map(drop),
            Self::Paper(files) => files.check(),
            Self::Urm(file) => file.check(),
        }
    }

    pub(crate) fn load(&mut self, device: &Device, backend: Backend) -> Result<Arc<dyn Network>> {
        Ok(match self {
            Self::Small(file) => Arc::new(file.load(device, backend)?),
            Self::Paper(files) => Arc::new(files.load(device, backend)?),
            Self::Urm(file) => Arc::new(file.load(device, backend)?),
        })
    }

    pub(crate) fn convert(self, options: &ModelOptions, out: impl Write) -> Result<()> {
        match self {
            Self::Paper(files) => files.convert(out),
            Self::Urm(file) => file.convert(out),
            Self::Small(_) => Err(Error::invalid(
                "model",
                &options.model,
                "only the paper's checkpoints and URM's need converting",
            )),
        }
    }
}
