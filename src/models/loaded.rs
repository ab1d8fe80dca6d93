//! The one copy of a model that a process has.

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::SystemTime,
};

use candle_core::{Context, Tensor};

use super::{
    Canvas, Features, ModelOptions, Network, Precision, Prototypes, Sampling, Source,
    batch::Batcher, cores::Cores, graph, small::Small,
};
use crate::{Device, Rect, Result, kernels::Backend};

pub(crate) struct Loaded {
    pub network: Box<dyn Network>,
    pub handle: candle_core::Device,
    pub(super) device: Device,
    pub(super) backend: Backend,
    pub(super) cores: Cores,
    batcher: Option<Batcher<Canvas, Features>>,
    records_graphs: bool,
    origin: Origin,
}

/// What makes two models the same. A file that has been saved again is another model.
#[derive(PartialEq)]
struct Origin {
    options: ModelOptions,
    stamps: [Option<(SystemTime, u64)>; 3],
}

impl Origin {
    fn of(options: &ModelOptions) -> Self {
        let stamp = |path: Option<&Path>| {
            let file = fs::metadata(path?).ok()?;
            Some((file.modified().ok()?, file.len()))
        };
        let paths =
            [Some(options.model.as_ref()), options.backbone.as_deref(), options.vae.as_deref()];
        Self { options: ModelOptions { threads: 0, ..options.clone() }, stamps: paths.map(stamp) }
    }
}

impl Loaded {
    pub(super) fn shared(options: &ModelOptions) -> Result<Arc<Self>> {
        static IN_USE: Mutex<Vec<Weak<Loaded>>> = Mutex::new(Vec::new());
        options.check()?;
        // Held throughout, so that streams that start together load once.
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|model| model.strong_count() > 0);
        let origin = Origin::of(options);
        if let Some(same) = in_use.iter().filter_map(Weak::upgrade).find(|own| own.origin == origin)
        {
            return Ok(same);
        }
        let loaded = Arc::new(Self::new(options, origin)?);
        in_use.push(Arc::downgrade(&loaded));
        Ok(loaded)
    }

    fn new(options: &ModelOptions, origin: Origin) -> Result<Self> {
        let (device, handle) = options.device.open().map_err(|error| error.on(options.device))?;
        let (source, on_cpu) = (Source::open(options)?, handle.is_cpu());
        let half = match options.precision {
            Precision::Auto => on_cpu && matches!(source, Source::Small(_)),
            precision => precision == Precision::Half,
        };
        let (backend, records_graphs) =
            (Backend::new(&handle, half), options.cuda_graphs && !on_cpu);
        if records_graphs {
            graph::prepare(&handle);
        }
        let cores = Cores::of_machine();
        let network = cores.run(options.threads, || -> Result<Box<dyn Network>> {
            Ok(match source {
                Source::Small(file) => Box::new(Small::load(&file, options, &handle, backend)?),
                Source::Paper(mut files) => Box::new(files.load(&handle, backend)?),
            })
        });
        Ok(Self {
            network: network.map_err(|error| error.on(device))?,
            cores: if on_cpu { cores } else { Cores::single_seats(options.batch_size) },
            batcher: (!on_cpu && options.batch_size > 1).then(Batcher::default),
            handle,
            device,
            backend,
            records_graphs,
            origin,
        })
    }

    pub(crate) fn features(&self, canvas: Canvas) -> Result<Features> {
        let work = |canvases: &[Canvas]| Ok(self.network.features(canvases)?);
        match &self.batcher {
            Some(batcher) => batcher.run(canvas, work),
            None => Ok(work(&[canvas])?.pop().context("the backbone gave nothing")?),
        }
    }

    /// See [`Network::learn`].
    pub(crate) fn learn(
        &self,
        features: &Features,
        boxes: &[Rect],
        sampling: Sampling,
    ) -> Result<(Prototypes, Tensor)> {
        let (mut prototypes, scores) = self.network.learn(features, boxes, sampling)?;
        prototypes.graph.is_wanted = self.records_graphs;
        Ok((prototypes, scores))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::fixtures::Variant;

    #[test]
    fn the_same_options_share_one_copy_until_its_last_user_goes() -> Result<()> {
        let Some(options) = Variant::FewShot.options() else { return Ok(()) };
        // No other test loads these options, and so holds the copy.
        let options = ModelOptions { batch_size: 7, ..options };
        let first = Loaded::shared(&options)?;
        let second = Loaded::shared(&ModelOptions { threads: 1, ..options.clone() })?;
        let other = Loaded::shared(&ModelOptions { ema: true, ..options })?;
        assert!(Arc::ptr_eq(&first, &second) && !Arc::ptr_eq(&first, &other));
        let left = Arc::downgrade(&first);
        drop((first, second));
        assert_eq!(left.strong_count(), 0);
        Ok(())
    }
}
