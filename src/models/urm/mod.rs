//! URM: a frozen ResNet, prototypes of the exemplars and universal ones, and a density whose sum is
//! the count.

mod cross;
mod file;
mod matcher;
mod prototypes;
#[cfg(test)]
mod tests;

use candle_core::{Result, Tensor};

pub(super) use file::File;
use matcher::Matcher;

use super::{
    network::{Canvas, Features, Network, Prototypes, Recipe},
    resnet::Resnet,
    sampler::Sampling,
};
use crate::Rect;

pub(super) const FORMAT: &str = "urm";
const EXEMPLARS: usize = 3;
/// Canvas pixels to a side of a cell.
const CELL: usize = 8;

pub(super) struct Urm {
    recipe: Recipe,
    backbone: Resnet,
    matcher: Matcher,
}

impl Network for Urm {
    fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    fn features(&self, canvases: &[Canvas]) -> Result<Vec<Features>> {
        let features = |canvas: &Canvas| {
            let maps = self.backbone.forward(&Canvas::unit(&canvas.pixels)?)?;
            Ok(Features { map: self.matcher.project(&maps)?, taps: Vec::new() })
        };
        canvases.iter().map(features).collect()
    }

    fn learn(
        &self,
        features: &Features,
        boxes: &[Rect],
        sampling: Sampling,
    ) -> Result<(Prototypes, Tensor)> {
        let mut prototypes = Prototypes::default();
        if self.matcher.extractor.needs_boxes() {
            prototypes.notes.push(self.matcher.prototypes(&features.map, boxes)?);
        }
        self.scores(features, &prototypes, sampling).map(|density| (prototypes, density))
    }

    fn scores(&self, features: &Features, prototypes: &Prototypes, _: Sampling) -> Result<Tensor> {
        // A zero-shot model pins nothing: it adapts to each picture.
        let adapted = || self.matcher.prototypes(&features.map, &[]);
        let tokens = prototypes.notes.first().cloned().map_or_else(adapted, Ok)?;
        self.matcher.density(&features.map, &tokens)
    }
}
