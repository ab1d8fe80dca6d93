//! Named tensors that stay in their file until a layer asks for them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use candle_core::{DType, Device, Shape, Tensor, bail};
use candle_nn::{Init, VarBuilder, var_builder::SimpleBackend};

use crate::{Error, Result};

/// Where a tensor is. Its extent has been checked against the file's.
#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub(super) start: u64,
    /// The axes as they lie in the file, the outermost first.
    pub(super) order: Vec<usize>,
    pub(super) crc32: Option<u32>,
}

impl Stored {
    pub(crate) fn contiguous(dtype: DType, shape: Vec<usize>, start: u64) -> Self {
        Self { dtype, order: (0..shape.len()).collect(), shape, start, crc32: None }
    }

    /// `None` if the strides leave gaps or overlap, or the size overflows.
    pub(super) fn with_strides(mut self, strides: &[usize]) -> Option<Self> {
        (strides.len() == self.shape.len()).then_some(())?;
        self.order.sort_by_key(|&axis| Reverse(strides[axis]));
        let mut axes = self.order.iter().rev().filter(|&&axis| self.shape[axis] != 1);
        axes.try_fold(1, |run: usize, &axis| {
            run.checked_mul(self.shape[axis]).filter(|_| strides[axis] == run)
        })?
        .checked_mul(self.dtype.size_in_bytes())?;
        Some(self)
    }

    pub(crate) fn values(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn bytes(&self) -> usize {
        self.values() * self.dtype.size_in_bytes()
    }
}

/// Whether layers get real values or placeholders.
#[derive(Clone, Copy)]
pub(crate) enum Reading<'a> {
    /// Zeros that take no memory, to check names and shapes at no cost.
    Shapes,
    Values(&'a Device),
}

pub(crate) struct Archive {
    pub path: PathBuf,
    pub tensors: BTreeMap<String, Stored>,
    /// The prefix that these names have in the file.
    prefix: String,
    file: Arc<Mutex<File>>,
    used: Mutex<BTreeSet<String>>,
}

impl Archive {
    pub(crate) fn new(path: &Path, file: File, tensors: BTreeMap<String, Stored>) -> Self {
        let file = Arc::new(Mutex::new(file));
        Self { path: path.into(), tensors, prefix: String::new(), file, used: Mutex::default() }
    }

    /// Other tensors of the same file.
    pub(crate) fn with(&self, tensors: impl IntoIterator<Item = (String, Stored)>) -> Self {
        Self {
            path: self.path.clone(),
            tensors: tensors.into_iter().collect(),
            prefix: self.prefix.clone(),
            file: self.file.clone(),
            used: Mutex::default(),
        }
    }

    /// The tensors whose names begin with `prefix`, without it.
    pub(crate) fn under(&self, prefix: &str) -> Self {
        let stripped = |(name, stored): (&String, &Stored)| {
            Some((name.strip_prefix(prefix)?.to_owned(), stored.clone()))
        };
        let part = self.with(self.tensors.iter().filter_map(stripped));
        Self { prefix: format!("{}{prefix}", self.prefix), ..part }
    }

    pub(crate) fn refuse(&self, cause: impl ToString) -> Error {
        Error::weights(&self.path, cause)
    }

    pub(crate) fn build<T>(
        &self,
        reading: Reading,
        build: impl FnOnce(VarBuilder) -> candle_core::Result<T>,
    ) -> Result<T> {
        let device = if let Reading::Values(device) = reading { device } else { &Device::Cpu };
        let source = Box::new(Source { archive: self, reading });
        build(VarBuilder::from_backend(source, DType::F32, device.clone()))
            .map_err(|error| self.refuse(crate::error::without_backtrace(error)))
    }

    /// The names that [`Self::build`] has been asked for.
    pub(crate) fn used(&self) -> BTreeSet<String> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// In the type that it is stored in.
    pub(super) fn read(&self, name: &str) -> candle_core::Result<Tensor> {
        let stored = self.find(name)?;
        let mut bytes = vec![0; stored.bytes()];
        {
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(stored.start))?;
            file.read_exact(&mut bytes)?;
        }
        if stored.crc32.is_some_and(|crc32| crc32 != crc32fast::hash(&bytes)) {
            bail!("the tensor {}{name} is damaged: it does not match its checksum", self.prefix);
        }
        let sides: Vec<_> = stored.order.iter().map(|&axis| stored.shape[axis]).collect();
        let mut back: Vec<_> = (0..sides.len()).collect();
        back.sort_by_key(|&place| stored.order[place]);
        Tensor::from_raw_buffer(&bytes, stored.dtype, &sides, &Device::Cpu)?
            .permute(back)?
            .contiguous()
    }

    pub(crate) fn find(&self, name: &str) -> candle_core::Result<&Stored> {
        match self.tensors.get(name) {
            Some(stored) => Ok(stored),
            None => bail!("it lacks the tensor {}{name}", self.prefix),
        }
    }
}

struct Source<'a> {
    archive: &'a Archive,
    reading: Reading<'a>,
}

impl SimpleBackend for Source<'_> {
    fn get(
        &self,
        shape: Shape,
        name: &str,
        _: Init,
        dtype: DType,
        device: &Device,
    ) -> candle_core::Result<Tensor> {
        let (found, prefix) = (&self.archive.find(name)?.shape, &self.archive.prefix);
        if found != shape.dims() {
            bail!("the tensor {prefix}{name} is {found:?}, and the model needs {:?}", shape.dims());
        }
        self.get_unchecked(name, dtype, device)
    }

    fn get_unchecked(
        &self,
        name: &str,
        dtype: DType,
        device: &Device,
    ) -> candle_core::Result<Tensor> {
        let stored = self.archive.find(name)?;
        if !stored.dtype.is_float() || stored.values() == 0 {
            bail!("the tensor {}{name} holds no floating-point numbers", self.archive.prefix);
        }
        self.archive.used.lock().unwrap_or_else(PoisonError::into_inner).insert(name.into());
        match self.reading {
            Reading::Shapes => Tensor::zeros((), dtype, device)?.broadcast_as(&stored.shape[..]),
            Reading::Values(_) => self.archive.read(name)?.to_dtype(dtype)?.to_device(device),
        }
    }

    fn contains_tensor(&self, name: &str) -> bool {
        self.archive.tensors.contains_key(name)
    }
}
