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
    batch::Batcher,
    cores::Cores,
    graph,
    small::{Small, Veto},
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
        Self { options: options.clone(), stamps: paths.map(stamp) }
    }
}

/// Without `auto`, and without what makes no difference to the model on `device`.
fn resolved(options: &ModelOptions, device: Device, source: &Source) -> ModelOptions {
    let on_cpu = device == Device::Cpu;
    let precision = match options.precision {
        Precision::Auto if on_cpu && matches!(source, Source::Small(_)) => Precision::Half,
        Precision::Auto => Precision::Full,
        chosen => chosen,
    };
    let batch_size = if on_cpu { 1 } else { options.batch_size };
    let cuda_graphs = options.cuda_graphs && !on_cpu;
    ModelOptions { device, precision, threads: 0, batch_size, cuda_graphs, ..options.clone() }
}

impl Loaded {
    pub(super) fn shared(options: &ModelOptions) -> Result<Arc<Self>> {
        static IN_USE: Mutex<Vec<Weak<Loaded>>> = Mutex::new(Vec::new());
        options.check()?;
        // Held throughout, so that streams that start together load once.
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|model| model.strong_count() > 0);
        let (device, handle) = options.device.open().map_err(|error| error.on(options.device))?;
        let source = Source::open(options)?;
        let origin = Origin::of(&resolved(options, device, &source));
        if let Some(same) = in_use.iter().filter_map(Weak::upgrade).find(|own| own.origin == origin)
        {
            return Ok(same);
        }
        let loaded = Arc::new(Self::new(source, handle, origin, options.threads)?);
        in_use.push(Arc::downgrade(&loaded));
        Ok(loaded)
    }

    fn new(
        source: Source,
        handle: candle_core::Device,
        origin: Origin,
        threads: usize,
    ) -> Result<Self> {
        let options @ &ModelOptions { device, cuda_graphs: records_graphs, .. } = &origin.options;
        let backend = Backend::new(&handle, options.precision == Precision::Half);
        if records_graphs {
            graph::prepare(&handle);
        }
        let cores = Cores::of_machine();
        let network = cores.run(threads, || -> Result<Box<dyn Network>> {
            Ok(match source {
                Source::Small(file) => Box::new(Small::load(&file, options, &handle, backend)?),
                Source::Paper(mut files) => Box::new(files.load(&handle, backend)?),
                Source::Urm(file) => Box::new(file.load(&handle, backend)?),
            })
        });
        Ok(Self {
            network: network.map_err(|error| error.on(device))?,
            cores: if handle.is_cpu() { cores } else { Cores::single_seats(options.batch_size) },
            batcher: (options.batch_size > 1).then(Batcher::default),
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

    /// See [`Network::learn`]. What looks more like one of `negatives` gets no score.
    pub(crate) fn learn(
        &self,
        features: &Features,
        [boxes, negatives]: [&[Rect]; 2],
        sampling: Sampling,
    ) -> Result<(Learnt, Tensor)> {
        let (mut prototypes, scores) = self.network.learn(features, boxes, sampling)?;
        prototypes.graph.is_wanted = self.records_graphs;
        let learnt = Learnt { prototypes, veto: Veto::new(features, boxes, negatives)? };
        let scores = learnt.vetoed(scores, features)?;
        Ok((learnt, scores))
    }

    /// See [`Network::scores`].
    pub(crate) fn scores(
        &self,
        features: &Features,
        learnt: &Learnt,
        sampling: Sampling,
    ) -> Result<Tensor> {
        learnt.vetoed(self.network.scores(features, &learnt.prototypes, sampling)?, features)
    }
}

/// What is kept of a kind's exemplars and of its negatives.
pub(crate) struct Learnt {
    prototypes: Prototypes,
    veto: Option<Veto>,
}

impl Learnt {
    fn vetoed(&self, scores: Tensor, features: &Features) -> Result<Tensor> {
        match &self.veto {
            Some(veto) => Ok(veto.apply(features, &scores)?),
            None => Ok(scores),
        }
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
        let options = ModelOptions {
            precision: Precision::Half,
            device: Device::Cpu,
            align_corners: true,
            ..options
        };
        let first = Loaded::shared(&options)?;
        let second =
            Loaded::shared(&ModelOptions { threads: 1, batch_size: 7, ..options.clone() })?;
        let other = Loaded::shared(&ModelOptions { ema: true, ..options })?;
        assert!(Arc::ptr_eq(&first, &second) && !Arc::ptr_eq(&first, &other));
        let left = Arc::downgrade(&first);
        drop((first, second));
        assert_eq!(left.strong_count(), 0);
        Ok(())
    }
}
