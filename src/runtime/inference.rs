//! From a picture to maps of scores: directly, in a batch, or through a graph.

use std::sync::Arc;

use candle_core::Context;

use super::{Model, outputs::Outputs, processor::Resident};
use crate::{
    Picture, Result,
    frame::Frame,
    kernels::concat,
    models::{Canvas, Cue, Features, Maps, Network, Sampling, Scorer, Survey, View},
};

/// The scorers of the kinds that share a canvas.
#[derive(Clone)]
pub(crate) struct Scorers(Arc<Resident<ScorerSet>>);

struct ScorerSet {
    /// The last used first. They are dropped before the scorers, whose tensors they read.
    #[cfg(feature = "cuda")]
    graphs: std::sync::Mutex<Vec<super::graph::Graph>>,
    scorers: Vec<Box<dyn Scorer>>,
}

impl ScorerSet {
    fn forward(&self, features: &Features) -> Result<Outputs> {
        let outputs = self.scorers.iter().map(|scorer| scorer.forward(features));
        Ok(Outputs::pack(&outputs.collect::<candle_core::Result<Vec<_>>>()?)?)
    }
}

#[derive(Clone)]
pub(super) struct Request {
    scorers: Scorers,
    picture: Picture,
    view: View,
}

type Encoded = (Vec<Box<dyn Scorer>>, Vec<Maps>);

/// A scorer for each kind's cue, whose boxes are in canvas pixels, and its maps for `features`.
pub(crate) fn encode_exemplars(
    network: &Arc<dyn Network>,
    features: &Features,
    kinds: &[Cue],
    sampling: Sampling,
) -> Result<Encoded> {
    let encode = |cue: &Cue| match cue {
        Cue::Boxes([boxes, negatives]) => {
            network.clone().scorer(features, [boxes, negatives], sampling)
        }
        &Cue::BuiltIn(kind) => network.clone().kind_scorer(features, kind, sampling),
    };
    let (scorers, outputs): (Vec<_>, Vec<_>) =
        kinds.iter().map(encode).collect::<candle_core::Result<_>>()?;
    let maps = Outputs::pack(&outputs)?.score_maps(&scorers)?;
    Ok((scorers, maps))
}

impl Model {
    /// Waits for a turn, and lends `work` the features of a view. Its result holds no tensor.
    pub(crate) fn with_features<T: Send>(
        &self,
        picture: &Picture,
        view: &View,
        work: impl FnOnce(&Arc<dyn Network>, &Features) -> Result<T> + Send,
    ) -> Result<T> {
        let loaded = &self.loaded;
        loaded.processor.run(self.threads, || {
            let features = self.features(&Frame::new(picture, &loaded.processor.handle)?, view)?;
            work(&loaded.network, &features)
        })
    }

    /// For training: codi-small's standardised taps side by side, for each patch of `canvas`.
    #[doc(hidden)]
    pub fn backbone_features(&self, canvas: &Picture) -> Result<Vec<f32>> {
        let spans = [canvas.height(), canvas.width()].map(|side| (side as usize).into());
        self.with_features(canvas, &View { tile: 1, spans }, |_, features| {
            Ok(concat(&features.taps, 1)?.flatten_all()?.to_vec1()?)
        })
    }

    /// [`encode_exemplars`], for exemplars on `picture`, with a survey of the same features if asked.
    pub(crate) fn pin(
        &self,
        picture: &Picture,
        view: &View,
        kinds: &[Cue],
        sampling: Sampling,
        surveys: bool,
    ) -> Result<(Scorers, Vec<Maps>, Option<Survey>)> {
        self.with_features(picture, view, |network, features| {
            let survey = surveys.then(|| network.survey(features)).transpose()?;
            let (scorers, maps) = encode_exemplars(network, features, kinds, sampling)?;
            let set = ScorerSet {
                #[cfg(feature = "cuda")]
                graphs: Default::default(),
                scorers,
            };
            Ok((Scorers(Resident::new(set, &self.loaded.processor).into()), maps, survey))
        })
    }

    /// The maps of each scorer.
    pub(crate) fn score(
        &self,
        scorers: &Scorers,
        picture: &Picture,
        view: &View,
    ) -> Result<Vec<Maps>> {
        #[cfg(feature = "cuda")]
        if self.loaded.uses_graphs {
            return self.score_with_graph(&scorers.0, picture, view);
        }
        match &self.loaded.batcher {
            Some(batcher) => {
                let request = Request {
                    scorers: scorers.clone(),
                    picture: picture.clone(),
                    view: view.clone(),
                };
                batcher.run(request, |requests| self.score_batch(requests))
            }
            None => self.with_features(picture, view, |_, features| {
                scorers.0.forward(features)?.score_maps(&scorers.0.scorers)
            }),
        }
    }

    /// How many crops are worth scoring one by one, in place of their whole view. On a GPU a crop
    /// takes as many launches as the whole, and a graph is for the whole only.
    pub(crate) fn max_crops(&self) -> usize {
        match self.loaded.processor.handle.is_cpu() {
            true => usize::MAX,
            false => usize::from(!self.loaded.uses_graphs),
        }
    }

    fn features(&self, frame: &Frame, view: &View) -> Result<Features> {
        let canvas = self.network().preprocess(frame, view)?;
        Ok(self.network().features(&[canvas])?.pop().context("the backbone gave nothing")?)
    }

    /// The backbone takes all canvases at once. What fails after it fails one request only.
    fn score_batch(&self, requests: &[Request]) -> Result<Vec<Result<Vec<Maps>>>> {
        let processor = &self.loaded.processor;
        processor.run(self.threads, || {
            let canvas = |Request { picture, view, .. }: &Request| {
                self.network().preprocess(&Frame::new(picture, &processor.handle)?, view)
            };
            let canvases: Vec<Canvas> = requests.iter().map(canvas).collect::<Result<_>>()?;
            let features = self.network().features(&canvases)?;
            let sets = || requests.iter().map(|request| &request.scorers.0);
            // All work is queued before the first download waits for it.
            let outputs: Vec<_> =
                sets().zip(&features).map(|(set, features)| set.forward(features)).collect();
            let maps = outputs
                .into_iter()
                .zip(sets())
                .map(|(outputs, set)| outputs?.score_maps(&set.scorers));
            Ok(maps.map(|maps| maps.map_err(|error| error.on(processor.device))).collect())
        })
    }

    #[cfg(feature = "cuda")]
    fn score_with_graph(
        &self,
        set: &ScorerSet,
        picture: &Picture,
        view: &View,
    ) -> Result<Vec<Maps>> {
        /// For a fine canvas and a coarse one.
        const MAX_GRAPHS: usize = 2;
        let processor = &self.loaded.processor;
        processor.run(self.threads, || {
            let mut graphs = set.graphs.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            let recorded = graphs.iter().position(|graph| graph.view == *view);
            let recorded = recorded.map(|index| graphs.remove(index));
            graphs.truncate(MAX_GRAPHS - 1);
            let graph = match recorded {
                Some(graph) if graph.replay(picture)? => graph,
                outdated => {
                    drop(outdated);
                    let forward = |frame: &Frame| set.forward(&self.features(frame, view)?);
                    super::graph::Graph::record(processor, picture, view, forward)?
                }
            };
            let maps = graph.outputs.score_maps(&set.scorers);
            graphs.insert(0, graph);
            maps
        })
    }
}
