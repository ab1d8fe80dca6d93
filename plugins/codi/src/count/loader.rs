//! Loads models off the worker's thread.
//!
//! A worker that read weights or waited for a hub could not be joined quickly. A loading thread
//! holds nothing of any element. It finishes even if nobody waits, so a download is never wasted.
//!
//! A process must not exit while a thread is in the CUDA driver. So for a GPU this only downloads,
//! and the worker, which is joined, loads.

use std::{io, panic, sync::Mutex, thread};

use codi::{Device, Model, ModelOptions};

use crate::lock;

/// `None` if the model is left for the worker to load.
pub(super) type Outcome = Result<Option<Model>, String>;
type Callback = Box<dyn FnOnce(Outcome) + Send>;

/// The loads in progress, and who waits for each. Quick restarts share one thread.
static LOADS: Mutex<Vec<(ModelOptions, Vec<Callback>)>> = Mutex::new(Vec::new());

/// Returns at once. `on_loaded` is called on another thread.
pub(super) fn load(options: ModelOptions, on_loaded: Callback) -> io::Result<()> {
    let mut loads = lock(&LOADS);
    if let Some((_, callbacks)) = loads.iter_mut().find(|load| load.0 == options) {
        callbacks.push(on_loaded);
        return Ok(());
    }
    let key = options.clone();
    thread::Builder::new().name("codi-load".into()).spawn(move || {
        let model = panic::catch_unwind(|| prepare(&options).map_err(|error| error.to_string()))
            .unwrap_or_else(|_| Err("loading the model has crashed".into()));
        let finished: Vec<_> = lock(&LOADS).extract_if(.., |load| load.0 == options).collect();
        for callback in finished.into_iter().flat_map(|load| load.1) {
            callback(model.clone());
        }
    })?;
    loads.push((key, vec![on_loaded]));
    Ok(())
}

fn prepare(options: &ModelOptions) -> codi::Result<Option<Model>> {
    if !cfg!(feature = "cuda") || options.device == Device::Cpu {
        return Model::load(options).map(Some);
    }
    if Model::info(options)?.parts.iter().any(|part| part.needs_download()) {
        Model::fetch(options)?;
    }
    Ok(None)
}
