//! The models that the process has loaded. Each is loaded once, and freed with its last user.

use std::{
    fs,
    ops::Deref,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::SystemTime,
};

use once_cell::sync::OnceCell;

use super::{
    batch::Batcher,
    inference::Request,
    processor::{PoolTrim, Processor, Resident},
};
use crate::{
    Device, Result,
    kernels::Backend,
    models::{Maps, ModelInfo, ModelOptions, Network, Precision, Source},
};

pub(super) struct Loaded {
    pub network: Resident<Arc<dyn Network>>,
    _trim: Resident<PoolTrim>,
    pub info: ModelInfo,
    pub processor: Arc<Processor>,
    pub backend: Backend,
    pub batcher: Option<Batcher<Request, Vec<Maps>>>,
    pub uses_graphs: bool,
}

/// Those who want a model that is being loaded wait on its slot, and hold up no other model.
#[derive(Default)]
struct Slot {
    /// Set once the model has loaded.
    info: OnceCell<ModelInfo>,
    /// On the CPU, one for each arithmetic in use: several precisions may come to the same one.
    forms: Mutex<Vec<Weak<Loaded>>>,
}

impl Slot {
    fn load(&self, options: &ModelOptions, processor: Arc<Processor>) -> Result<Arc<Loaded>> {
        let mut forms = self.forms.lock().unwrap_or_else(PoisonError::into_inner);
        forms.retain(|form| form.strong_count() > 0);
        for loaded in forms.iter().filter_map(Weak::upgrade) {
            if !processor.handle.is_cpu()
                || processor.backend(options.precision, &loaded.info)?.arithmetic()
                    == loaded.backend.arithmetic()
            {
                return Ok(loaded);
            }
        }
        let loaded = Arc::new(Loaded::new(options, processor)?);
        self.info.get_or_init(|| loaded.info.clone());
        forms.push(Arc::downgrade(&loaded));
        Ok(loaded)
    }
}

#[derive(Clone)]
pub(super) struct Shared {
    loaded: Arc<Loaded>,
    /// Keeps the model in the cache.
    _slot: Arc<Slot>,
}

impl Deref for Shared {
    type Target = Loaded;

    fn deref(&self) -> &Loaded {
        &self.loaded
    }
}

/// What makes two models the same. A file that has been saved again is another model.
#[derive(PartialEq)]
struct Key {
    options: ModelOptions,
    stamps: [Option<(SystemTime, u64)>; 3],
}

impl Key {
    /// Without what makes no difference to the model on `device`, or what its slot tells apart.
    fn new(options: &ModelOptions, device: Device) -> Self {
        let stamp = |path: Option<&Path>| {
            let file = fs::metadata(path?).ok()?;
            Some((file.modified().ok()?, file.len()))
        };
        let paths =
            [Some(options.model.as_ref()), options.backbone.as_deref(), options.vae.as_deref()];
        let mut options = ModelOptions { device, threads: 0, ..options.clone() };
        if device == Device::Cpu {
            (options.batch_size, options.cuda_graphs) = (1, false);
            options.precision = Precision::Auto;
        }
        Self { options, stamps: paths.map(stamp) }
    }
}

fn slots() -> MutexGuard<'static, Vec<(Key, Weak<Slot>)>> {
    static SLOTS: Mutex<Vec<(Key, Weak<Slot>)>> = Mutex::new(Vec::new());
    let mut slots = SLOTS.lock().unwrap_or_else(PoisonError::into_inner);
    slots.retain(|(_, slot)| slot.strong_count() > 0);
    slots
}

pub(super) fn load(options: &ModelOptions, processor: Arc<Processor>) -> Result<Shared> {
    let key = Key::new(options, processor.device);
    let options = ModelOptions {
        threads: options.threads,
        precision: options.precision,
        ..key.options.clone()
    };
    let slot: Arc<Slot> = {
        let mut slots = slots();
        let existing =
            slots.iter().filter(|(other, _)| *other == key).find_map(|(_, slot)| slot.upgrade());
        existing.unwrap_or_else(|| {
            let slot = Arc::default();
            slots.push((key, Arc::downgrade(&slot)));
            slot
        })
    };
    Ok(Shared { loaded: slot.load(&options, processor)?, _slot: slot })
}

/// The description of the model, if it is loaded on any device.
pub(super) fn info(options: &ModelOptions) -> Option<ModelInfo> {
    let is_same = |key: &Key| *key == Key::new(options, key.options.device);
    let same: Vec<_> =
        slots().iter().filter(|(key, _)| is_same(key)).map(|(_, slot)| slot.clone()).collect();
    same.iter().find_map(|slot| slot.upgrade()?.info.get().cloned())
}

impl Loaded {
    fn new(options: &ModelOptions, processor: Arc<Processor>) -> Result<Self> {
        #[cfg(feature = "cuda")]
        if options.cuda_graphs && !super::gpu::supports_graphs(&processor.handle) {
            let cause = "it has no memory pools, which cuda-graphs needs".into();
            return Err(crate::Error::Device { device: processor.device, cause });
        }
        let mut source = Source::open(options)?;
        let info = source.info()?;
        if !processor.handle.is_cpu() && info.parts.iter().any(|part| part.needs_download()) {
            // Other models' counts must not wait for the download.
            source.check()?;
        }
        let (network, backend) = processor.run(options.threads, || {
            let backend = processor.backend(options.precision, &info)?;
            Ok((Resident::new(source.load(&processor.handle, backend)?, &processor), backend))
        })?;
        let batcher = (options.batch_size > 1).then(|| Batcher::new(options.batch_size));
        let _trim = Resident::new(PoolTrim(processor.handle.clone()), &processor);
        Ok(Self {
            network,
            _trim,
            info,
            processor,
            backend,
            batcher,
            uses_graphs: options.cuda_graphs,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::{Model, testing::fixtures::Variant};

    #[test]
    fn a_model_is_shared_without_reading_its_file_until_its_last_user_goes() -> Result<()> {
        let Some(checkpoint) = Variant::FewShot.options() else { return Ok(()) };
        let mut file = tempfile::NamedTempFile::new().unwrap();
        Model::convert(&checkpoint, &mut file)?;
        let model = file.path().to_str().unwrap().into();
        let options = ModelOptions { model, device: Device::Cpu, ..ModelOptions::default() };
        let first = Model::load(&options)?;
        let other = Model::load(&ModelOptions { align_corners: true, ..options.clone() })?;

        // Whoever read the file now would find only zeros.
        let (saved, mut spoiled) = (file.as_file().metadata().unwrap(), file.reopen().unwrap());
        spoiled.write_all(&vec![0; saved.len() as usize]).unwrap();
        spoiled.set_modified(saved.modified().unwrap()).unwrap();
        let second = Model::load(&ModelOptions { threads: 1, batch_size: 7, ..options.clone() })?;
        assert_eq!(Model::info(&options)?.steps, 25);
        let is_shared = |model: &Model| Arc::ptr_eq(&first.loaded.loaded, &model.loaded.loaded);
        assert!(is_shared(&second) && !is_shared(&other));
        // For this model, `auto` is full precision.
        let full = Model::load(&ModelOptions { precision: Precision::Full, ..options.clone() })?;
        assert!(is_shared(&full));

        drop((first, second, full));
        assert!(Model::load(&options).is_err() && Model::info(&options).is_err());
        Ok(())
    }
}
