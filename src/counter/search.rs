//! Finds several kinds of object in one picture, with as few passes of the backbone as can be.

use image::Rgb32FImage;

use super::{
    CountOptions, ExemplarMode, Exemplars,
    canvas::Scale,
    peaks::{self, Peaks},
};
use crate::{
    Model, Picture, Point, Rect, Result,
    models::{PeakRule, Prototypes, Sampling},
};

/// The objects' size, as a share of the picture, for a model that was given no boxes.
const UNKNOWN_SIZE: f64 = 0.05;

#[derive(Clone, Debug)]
pub(crate) struct Kind {
    pub exemplars: Exemplars,
    /// In place of the options' threshold.
    pub threshold: Option<f32>,
}

/// What a picture holds of one kind, in fractions of its sides.
pub(crate) struct Found {
    /// The surest first.
    pub points: Vec<Point>,
    /// Those that fall a little short of the threshold.
    pub faint: Vec<Point>,
    /// How many points make one object, if the model normalises its count.
    pub points_each: Option<usize>,
    /// The exemplars' mean width and height.
    pub size: [f64; 2],
}

pub(crate) struct Search {
    model: Model,
    pub kinds: Vec<Kind>,
    mode: ExemplarMode,
    sampling: Sampling,
    threshold: f32,
    pinned: Option<Vec<Pass>>,
}

/// Kinds of about one size, which share a canvas and its features.
struct Pass {
    scale: Scale,
    /// Pinning counts the exemplars' own canvas on the way, and that is often asked for next.
    canvas: Rgb32FImage,
    members: Vec<Pinned>,
}

struct Pinned {
    kind: usize,
    prototypes: Prototypes,
    threshold: f32,
    points_each: Option<usize>,
    size: [f64; 2],
    peaks: Peaks,
}

impl Search {
    pub(crate) fn new(model: &Model, kinds: Vec<Kind>, options: &CountOptions) -> Result<Self> {
        let recipe = model.network.recipe();
        options.check_for(recipe, kinds.iter().any(|kind| kind.exemplars.is_empty()))?;
        let steps = options.steps.unwrap_or(recipe.steps);
        Ok(Self {
            model: model.clone(),
            kinds,
            mode: options.exemplar_mode,
            sampling: Sampling { steps, sampler: options.sampler, seed: options.seed },
            threshold: options.threshold.unwrap_or(recipe.threshold),
            pinned: None,
        })
    }

    /// One for each kind. Outside `window`, in fractions of the sides, objects may be passed over.
    pub(crate) fn find(&mut self, picture: &Picture, window: Rect) -> Result<Vec<Found>> {
        let (mut reference, mut boxes) = (picture.clone(), Vec::new());
        for kind in &mut self.kinds {
            let own;
            (reference, own) = kind.exemplars.settle_on(picture)?;
            boxes.push(own);
        }
        let passes = match (self.mode, self.pinned.take()) {
            (ExemplarMode::EveryFrame, _) => self.pin(picture, &boxes)?,
            (ExemplarMode::Pinned, None) => self.pin(&reference, &boxes)?,
            (ExemplarMode::Pinned, Some(passes)) => passes,
        };

        let (network, mut found) = (&self.model.network, Vec::new());
        for pass in self.pinned.insert(passes) {
            let canvas = pass.scale.draw(picture)?;
            if canvas == pass.canvas {
                found.extend(
                    pass.members.iter().map(|member| member.found(&member.peaks, Rect::WHOLE)),
                );
                continue;
            }
            let (canvas, area) = pass.scale.crop(canvas, window);
            let features = network.features(&canvas)?;
            for member in &pass.members {
                let scores = network.scores(&features, &member.prototypes, self.sampling)?;
                let peaks =
                    Peaks::find(scores.to_vec2()?, network.recipe().peaks, member.threshold);
                found.push(member.found(&peaks, area));
            }
        }
        found.sort_by_key(|&(kind, _)| kind);
        Ok(found.into_iter().map(|(_, found)| found).collect())
    }

    /// `boxes` are each kind's, in fractions of the picture's sides.
    fn pin(&self, picture: &Picture, boxes: &[Vec<Rect>]) -> Result<Vec<Pass>> {
        let (network, recipe) = (&self.model.network, self.model.network.recipe());
        let pass = |(scale, kinds): (Scale, Vec<usize>)| {
            let canvas = scale.draw(picture)?;
            let features = network.features(&canvas)?;
            let member = |kind: usize| {
                let (width, height) = (canvas.width().into(), canvas.height().into());
                let on_canvas: Vec<_> =
                    boxes[kind].iter().map(|rect| rect.scaled(width, height)).collect();
                let (prototypes, scores) = network.learn(&features, &on_canvas, self.sampling)?;
                let threshold = self.kinds[kind].threshold.unwrap_or(self.threshold);
                let peaks = Peaks::find(scores.to_vec2()?, recipe.peaks, threshold);
                let points_each = (recipe.peaks == PeakRule::Paper)
                    .then(|| peaks::in_each(&peaks.cells, &on_canvas));
                Ok(Pinned {
                    kind,
                    prototypes,
                    threshold,
                    points_each,
                    size: mean_size(&boxes[kind]),
                    peaks,
                })
            };
            let members = kinds.into_iter().map(member).collect::<Result<_>>()?;
            Ok(Pass { scale, canvas, members })
        };
        Scale::shared(recipe.canvas, boxes).into_iter().map(pass).collect()
    }
}

impl Pinned {
    fn found(&self, peaks: &Peaks, area: Rect) -> (usize, Found) {
        let [points, faint] = [&peaks.cells, &peaks.faint].map(|cells| peaks.points(cells, area));
        (self.kind, Found { points, faint, points_each: self.points_each, size: self.size })
    }
}

fn mean_size(boxes: &[Rect]) -> [f64; 2] {
    let real = || boxes.iter().filter(|rect| rect.width > 0.0);
    match real().count() as f64 {
        0.0 => [UNKNOWN_SIZE; 2],
        count => [
            real().map(|rect| rect.width).sum::<f64>() / count,
            real().map(|rect| rect.height).sum::<f64>() / count,
        ],
    }
}
