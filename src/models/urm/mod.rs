//! URM: a frozen ResNet, prototypes of the exemplars and universal ones, and a density whose sum is
//! the count.

mod cross;
mod density;
mod file;
mod matcher;
mod prototypes;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use candle_core::{Result, Tensor};

pub(super) use file::File;
use matcher::Matcher;

use super::{
    Canvas, CanvasSize, Cropping, Features, Maps, Network, Peaks, Sampling, Scale, Scorer, View,
    resnet::Resnet,
};
use crate::{
    Rect,
    frame::{Frame, unit_floats},
    layers::Interpolation,
};

pub(super) const FORMAT: &str = "urm";
const EXEMPLARS: usize = 3;
/// Canvas pixels to a side of a cell.
const CELL: usize = 8;
/// URM is never cropped: this only sets how fine the change detector is.
const TILE: u32 = 64;

pub(super) struct Urm {
    /// The canvas's side.
    side: u32,
    backbone: Resnet,
    matcher: Matcher,
}

impl Network for Urm {
    fn scale(&self, _: &[Rect], _: f64) -> Scale {
        Scale { size: CanvasSize::Square(self.side), tile: TILE, cropping: Cropping::Never }
    }

    /// Without antialiasing, as it was trained.
    fn preprocess(&self, frame: &Frame, view: &View) -> crate::Result<Canvas> {
        Ok(Canvas::whole(
            Interpolation::Bilinear.resize(&unit_floats(&frame.rgb()?)?, &view.spans)?,
        )?)
    }

    fn features(&self, canvases: &[Canvas]) -> Result<Vec<Features>> {
        let features = |canvas: &Canvas| {
            let maps = self.backbone.forward(&canvas.pixels)?;
            Ok(Features { map: self.matcher.project(&maps)?, taps: Vec::new() })
        };
        canvases.iter().map(features).collect()
    }

    fn scorer(
        self: Arc<Self>,
        features: &Features,
        [boxes, _]: [&[Rect]; 2],
        _: Sampling,
    ) -> Result<(Box<dyn Scorer>, Vec<Tensor>)> {
        let prototypes = || self.matcher.prototypes(&features.map, boxes);
        let prototypes = self.matcher.extractor.needs_boxes().then(prototypes).transpose()?;
        let scorer = UrmScorer { model: self, prototypes };
        let outputs = scorer.forward(features)?;
        Ok((Box::new(scorer), outputs))
    }

    fn peaks(&self, density: &Maps, _: f32) -> Peaks {
        density::peaks(&density.scores)
    }
}

struct UrmScorer {
    model: Arc<Urm>,
    /// A zero-shot model has none: it adapts to each picture.
    prototypes: Option<Tensor>,
}

impl Scorer for UrmScorer {
    fn forward(&self, Features { map, .. }: &Features) -> Result<Vec<Tensor>> {
        let matcher = &self.model.matcher;
        let prototypes =
            self.prototypes.clone().map_or_else(|| matcher.prototypes(map, &[]), Ok)?;
        Ok(vec![matcher.density(map, &prototypes)?])
    }
}
