//! Finds the tensors in a file that `torch.save` wrote: a zip of one pickle and raw storages.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::{BufReader, Read},
    path::Path,
};

use candle_core::DType;
use zip::{
    CompressionMethod, ZipArchive,
    read::{ArchiveOffset, Config},
    result::ZipResult,
};

use super::{
    Archive, Stored,
    pickle::{Id, Object, Pickle},
};
use crate::{Error, Result};

/// The paper's checkpoints need a quarter of a MiB.
const MAX_PICKLE_BYTES: u64 = 8 << 20;
const MAX_RANK: usize = 8;
/// A pickle can repeat one long name at a cost of a few bytes each time.
const MAX_NAME_BYTES: usize = 512;
const MAX_TENSORS: usize = 100_000;

struct Storage {
    start: u64,
    bytes: u64,
    crc32: u32,
}

type Storages = HashMap<String, Storage>;

pub(crate) struct TorchFile {
    /// With no tensors: [`Archive::with`] gives it some.
    pub archive: Archive,
    pickle: Vec<u8>,
    storages: Storages,
}

impl TorchFile {
    pub(crate) fn is_at(path: &Path) -> bool {
        let mut magic = [0; 4];
        File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && &magic == b"PK\x03\x04"
    }

    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| Error::weights(path, error))?;
        let (pickle, storages) = contents(&file).map_err(|error| {
            Error::weights(path, format!("it is cut short, or not a PyTorch file ({error})"))
        })?;
        let archive = Archive::new(path, file, BTreeMap::new());
        match pickle {
            None => {
                Err(archive
                    .refuse("it is a zip file with no data.pkl, so not PyTorch's; unpack it"))
            }
            Some(pickle) if pickle.len() as u64 > MAX_PICKLE_BYTES => {
                Err(archive
                    .refuse(format!("its pickle is larger than {} MiB", MAX_PICKLE_BYTES >> 20)))
            }
            Some(pickle) => Ok(Self { archive, pickle, storages }),
        }
    }

    /// The tensors of the dictionary at `keys`, in file order.
    pub(crate) fn dictionary(&self, keys: &[&str]) -> Result<Vec<(String, Stored)>> {
        self.at(keys, "a dictionary", |pickle, id| {
            let entry = |(name, id): (&str, Id)| Ok((name.into(), self.tensor(pickle, id, name)?));
            if pickle.entries(id)?.nth(MAX_TENSORS).is_some() {
                return Some(Err(self.too_many()));
            }
            Some(pickle.entries(id)?.map(entry).collect())
        })?
    }

    /// The tensors of the list at `keys`.
    pub(crate) fn list(&self, keys: &[&str]) -> Result<Vec<Stored>> {
        self.at(keys, "a list", |pickle, id| {
            let item =
                |(index, &id)| self.tensor(pickle, id, &format!("{}[{index}]", keys.join(".")));
            Some(match pickle.sequence(id)? {
                items if items.len() > MAX_TENSORS => Err(self.too_many()),
                items => items.iter().enumerate().map(item).collect(),
            })
        })?
    }

    pub(crate) fn int(&self, keys: &[&str]) -> Result<i64> {
        self.at(keys, "a whole number", |pickle, id| pickle.int(id))
    }

    fn too_many(&self) -> Error {
        self.archive.refuse(format!("it has more than {MAX_TENSORS} tensors"))
    }

    fn at<T>(
        &self,
        keys: &[&str],
        kind: &str,
        read: impl FnOnce(&Pickle, Id) -> Option<T>,
    ) -> Result<T> {
        let pickle = Pickle::read(&self.pickle).map_err(|cause| self.archive.refuse(cause))?;
        let child = |id, key: &&str| Some(pickle.entries(id)?.find(|(name, _)| name == key)?.1);
        let (id, name) = (keys.iter().try_fold(pickle.root, child), keys.join("."));
        let id = id.ok_or_else(|| {
            self.archive.refuse(format!(
                "it lacks the key \"{name}\"; if it is a training run's, export that"
            ))
        })?;
        read(&pickle, id)
            .ok_or_else(|| self.archive.refuse(format!("its \"{name}\" is not {kind}")))
    }

    fn tensor(&self, pickle: &Pickle, id: Id, name: &str) -> Result<Stored> {
        if name.len() > MAX_NAME_BYTES {
            return Err(self
                .archive
                .refuse(format!("a tensor's name has more than {MAX_NAME_BYTES} bytes")));
        }
        let refuse = |cause| self.archive.refuse(format!("the tensor {name} {cause}"));
        let (mut stored, key) =
            describe(pickle, id).ok_or_else(|| refuse("is not a plain, dense tensor"))?;
        let storage =
            self.storages.get(key).ok_or_else(|| refuse("has no uncompressed data in the file"))?;
        if stored.start.saturating_add(stored.bytes() as u64) > storage.bytes {
            return Err(refuse("is cut short"));
        }
        // PyTorch can be told to write zeros for checksums.
        stored.crc32 =
            Some(storage.crc32).filter(|&sum| sum != 0 && stored.bytes() as u64 == storage.bytes);
        stored.start += storage.start;
        Ok(stored)
    }
}

fn contents(file: &File) -> ZipResult<(Option<Vec<u8>>, Storages)> {
    let file_bytes = file.metadata()?.len();
    // Left to guess, the reader is misled by the ZIP64 trailer that PyTorch always writes.
    let config = Config { archive_offset: ArchiveOffset::Known(0) };
    let mut zip = ZipArchive::with_config(config, BufReader::new(file))?;
    let (mut pickle, mut storages) = (None, HashMap::new());
    for index in 0..zip.len() {
        let entry = zip.by_index_raw(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let (start, bytes) = (entry.data_start().unwrap_or(u64::MAX), entry.compressed_size());
        if entry.compression() != CompressionMethod::Stored
            || start.saturating_add(bytes) > file_bytes
        {
            continue;
        }
        match name.split('/').collect::<Vec<_>>()[..] {
            [_, "data.pkl"] => {
                entry.take(MAX_PICKLE_BYTES + 1).read_to_end(pickle.insert(Vec::new()))?;
            }
            [_, "data", key] => {
                storages.insert(key.into(), Storage { start, bytes, crc32: entry.crc32() });
            }
            _ => {}
        }
    }
    Ok((pickle, storages))
}

/// A tensor, placed within its storage, and that storage's key.
fn describe<'a>(pickle: &Pickle<'a>, id: Id) -> Option<(Stored, &'a str)> {
    let id =
        pickle.call_of("_rebuild_parameter", id).and_then(<[Id]>::first).map_or(id, |&inner| inner);
    let &[storage, offset, shape, strides, ..] = pickle.call_of("_rebuild_tensor_v2", id)? else {
        return None;
    };
    let &Object::Persistent(storage) = pickle.object(storage) else { return None };
    let &[_, class, key, ..] = pickle.sequence(storage)? else { return None };
    let dtype = match pickle.object(class) {
        Object::Global("FloatStorage") => DType::F32,
        Object::Global("HalfStorage") => DType::F16,
        Object::Global("BFloat16Storage") => DType::BF16,
        Object::Global("DoubleStorage") => DType::F64,
        Object::Global("LongStorage") => DType::I64,
        Object::Global("IntStorage") => DType::I32,
        Object::Global("ByteStorage" | "BoolStorage") => DType::U8,
        _ => return None,
    };
    let size = |&id: &Id| usize::try_from(pickle.int(id)?).ok();
    let sizes =
        |id| pickle.sequence(id).filter(|ids| ids.len() <= MAX_RANK)?.iter().map(size).collect();
    let (shape, strides): (Option<Vec<_>>, Option<Vec<_>>) = (sizes(shape), sizes(strides));
    let start = size(&offset)?.checked_mul(dtype.size_in_bytes())?;
    let stored = Stored::contiguous(dtype, shape?, start as u64).with_strides(&strides?)?;
    Some((stored, pickle.text(key).filter(|key| key.len() <= MAX_NAME_BYTES)?))
}
