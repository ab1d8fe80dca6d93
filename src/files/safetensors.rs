//! Reads and writes safetensors files one tensor at a time.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use safetensors::{
    View,
    tensor::{Metadata, TensorInfo},
};

use super::{Archive, Stored};
use crate::{Error, Result};

/// The key of the metadata that describes one of this project's files.
const DESCRIPTION_KEY: &str = "codi";
const MAX_HEADER_BYTES: u64 = 8 << 20;
const ALIGNMENT: usize = 8;

pub(crate) struct Header {
    path: PathBuf,
    file: File,
    metadata: Metadata,
    data_start: u64,
}

impl Header {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let mut file = File::open(path).map_err(|error| Error::weights(path, error))?;
        let mut read = || -> io::Result<_> {
            let mut length = [0; 8];
            file.read_exact(&mut length)?;
            let (length, mut text) = (u64::from_le_bytes(length).min(MAX_HEADER_BYTES), Vec::new());
            (&file).take(length).read_to_end(&mut text)?;
            Ok((serde_json::from_slice(&text)?, 8 + length))
        };
        let (metadata, data_start) = read().map_err(|error| {
            Error::weights(path, format!("it is cut short, or not a safetensors file ({error})"))
        })?;
        Ok(Self { path: path.into(), file, metadata, data_start })
    }

    /// From a file's first bytes: fails if it is safetensors with too large a header.
    pub(crate) fn check_length(start: &[u8]) -> Result<(), String> {
        match start.split_first_chunk() {
            Some((&length, [b'{', ..])) if u64::from_le_bytes(length) > MAX_HEADER_BYTES => {
                Err(format!("its header is larger than {} MiB", MAX_HEADER_BYTES >> 20))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn description(&self) -> Option<&str> {
        Self::description_in(&self.metadata)
    }

    pub(crate) fn description_in(metadata: &Metadata) -> Option<&str> {
        Some(metadata.metadata().as_ref()?.get(DESCRIPTION_KEY)?)
    }

    pub(crate) fn into_archive(self) -> Result<Archive> {
        let refuse = |cause: String| Error::weights(&self.path, cause);
        let length = self.file.metadata().map_err(|error| refuse(error.to_string()))?.len();
        let mut tensors: Vec<_> = self.metadata.tensors().into_iter().collect();
        tensors.sort_by_key(|(_, info)| info.data_offsets);
        let stored = |(name, info): (String, &TensorInfo)| {
            let [start, end] = <[usize; 2]>::from(info.data_offsets)
                .map(|at| self.data_start.saturating_add(at as u64));
            if end > length {
                return Err(refuse(format!("it is cut short, in the tensor {name}")));
            }
            let dtype = info
                .dtype
                .try_into()
                .map_err(|_| refuse(format!("the tensor {name} is {}", info.dtype)))?;
            Ok((name, Stored::contiguous(dtype, info.shape.clone(), start)))
        };
        let tensors = tensors.into_iter().map(stored).collect::<Result<_>>()?;
        Ok(Archive::new(&self.path, self.file, tensors))
    }
}

/// Copies the tensors that each archive has been asked for, one at a time, each under its prefix.
pub(crate) fn write_safetensors(
    parts: &[(&str, &Archive)],
    description: String,
    mut out: impl Write,
) -> Result<()> {
    let failed = |error: &dyn std::error::Error| Error::Write { cause: error.to_string() };
    let (mut infos, mut sources, mut end) = (Vec::new(), Vec::new(), 0);
    for &(prefix, archive) in parts {
        for name in archive.used() {
            let stored = archive.find(&name)?;
            let data_offsets = (end, end + stored.bytes());
            let info = TensorInfo {
                dtype: stored.dtype.into(),
                shape: stored.shape.clone(),
                data_offsets,
            };
            infos.push((format!("{prefix}{name}"), info));
            sources.push((archive, name));
            end = data_offsets.1;
        }
    }
    let metadata = HashMap::from([(DESCRIPTION_KEY.into(), description)]);
    let metadata = Metadata::new(Some(metadata), infos).map_err(|error| failed(&error))?;
    let mut header = serde_json::to_vec(&metadata).map_err(|error| failed(&error))?;
    header.resize(header.len().next_multiple_of(ALIGNMENT), b' ');

    let mut write = |bytes: &[u8]| out.write_all(bytes).map_err(|error| failed(&error));
    write(&(header.len() as u64).to_le_bytes())?;
    write(&header)?;
    for (archive, name) in sources {
        let tensor = archive.read(&name);
        write(
            &tensor.map_err(|error| archive.refuse(crate::error::without_backtrace(error)))?.data(),
        )?;
    }
    out.flush().map_err(|error| failed(&error))
}
