//! One pass of the backbone, for kinds that share a canvas, and the scores that it can reuse.

use std::{sync::Arc, time::Duration};

use super::{
    changes::{ChangeDetector, ChangedRegion, thumbnail},
    evidence::Evidence,
};
use crate::{
    Model, Picture, Point, Rect, Result,
    models::{Cropping, Peaks, Sampling, Scale, ScoreMap, Survey, View},
    runtime::Scorers,
};

/// The objects' size, as a share of the picture, for a model that was given no boxes.
const UNKNOWN_SIZE: f64 = 0.05;

/// A kind to pin.
pub(super) struct Target {
    pub kind: usize,
    pub picture: Picture,
    /// Its exemplars and its negatives, in fractions of the picture's sides.
    pub boxes: [Vec<Rect>; 2],
    pub threshold: Option<f32>,
}

#[derive(Clone, Copy)]
pub(super) struct Reuse {
    /// Since the last picture.
    pub elapsed: Duration,
    /// How old a score may get.
    pub max_age: Duration,
}

/// What a picture holds of one kind, in fractions of its sides.
#[derive(Clone, Debug)]
pub(crate) struct Detections {
    /// The most confident first.
    pub points: Vec<Point>,
    /// Those that fall a little short of the threshold.
    pub low_confidence: Vec<Point>,
    /// How many points make one object, if the count is not the number of points.
    pub points_per_object: Option<f64>,
    /// The exemplars' mean width and height.
    pub size: [f64; 2],
}

pub(super) struct Pass {
    /// Dropped before the model, which then returns all GPU memory.
    scorers: Scorers,
    model: Model,
    scale: Scale,
    members: Vec<Member>,
    /// Pinning scores the exemplars' picture on the way, and that is often the first to be counted.
    pinned: Option<(Picture, Vec<ScoreMap>)>,
    /// Of the exemplars' picture, until the first count.
    survey: Option<Arc<Survey>>,
    cache: Option<ScoreCache>,
    /// The exemplars' picture, and a box of their size round each detection in it.
    pub objects: (Picture, Vec<Rect>),
}

struct Member {
    kind: usize,
    threshold: f32,
    points_per_object: Option<f64>,
    size: [f64; 2],
}

struct ScoreCache {
    view: View,
    changes: ChangeDetector,
    /// The age of its oldest scores.
    age: Duration,
    /// One for each member, as are the peaks.
    scores: Vec<ScoreMap>,
    peaks: Vec<Peaks>,
}

impl Pass {
    pub(super) fn pin(
        model: &Model,
        sampling: Sampling,
        threshold: f32,
        scale: Scale,
        picture: &Picture,
        targets: &[&Target],
        surveys: bool,
    ) -> Result<Self> {
        let view = scale.view(picture, Rect::WHOLE);
        let [height, width] = view.spans.each_ref().map(|span| span.whole as f64);
        let on_canvas =
            |boxes: &Vec<Rect>| boxes.iter().map(|rect| rect.scaled(width, height)).collect();
        let boxes: Vec<[Vec<Rect>; 2]> =
            targets.iter().map(|target| target.boxes.each_ref().map(on_canvas)).collect();
        let (scorers, scores, survey) = model.pin(picture, &view, &boxes, sampling, surveys)?;
        let members =
            targets.iter().zip(&scores).zip(&boxes).map(|((target, scores), [boxes, _])| Member {
                kind: target.kind,
                threshold: target.threshold.unwrap_or(threshold),
                points_per_object: model.network().points_per_object(
                    scores,
                    target.threshold.unwrap_or(threshold),
                    boxes,
                ),
                size: mean_size(&target.boxes[0]),
            });
        let members: Vec<_> = members.collect();
        let objects = (picture.clone(), object_boxes(model, &members, &scores));
        let pinned = Some((picture.clone(), scores));
        let survey = survey.map(Arc::new);
        Ok(Self {
            model: model.clone(),
            scale,
            scorers,
            members,
            pinned,
            survey,
            cache: None,
            objects,
        })
    }

    /// What a pinning with a survey has shown, if `kind` is a member and nothing has been counted.
    pub(super) fn evidence(&self, kind: usize) -> Option<Evidence> {
        let member = self.members.iter().position(|member| member.kind == kind)?;
        let scores = self.pinned.as_ref()?.1.get(member)?.clone();
        Some(Evidence { survey: self.survey.clone()?, scores, scale: self.scale })
    }

    /// The next picture is counted whole.
    pub(super) fn clear_cache(&mut self) {
        self.cache = None;
    }

    /// Each member's kind, and what `picture` holds of it.
    pub(super) fn detect(
        &mut self,
        picture: &Picture,
        window: Rect,
        reuse: Option<Reuse>,
    ) -> Result<Vec<(usize, Detections)>> {
        self.survey = None;
        let view = self.scale.view(picture, window);
        let pinned = self
            .pinned
            .take()
            .filter(|(pinned, _)| view.area() == Rect::WHOLE && pinned.is_same_as(picture));
        let score_whole = || match pinned {
            Some((_, scores)) => Ok(scores),
            None => self.model.score(&self.scorers, picture, &view),
        };
        let Some(Reuse { elapsed, max_age }) = reuse else {
            return Ok(self.detections(&self.peaks(&score_whole()?), &view));
        };
        // Taken, so that a count that fails leaves nothing half updated.
        let (now, cache) = (thumbnail(picture, &view)?, self.cache.take());
        let cache =
            cache.map(|cache| ScoreCache { age: cache.age.saturating_add(elapsed), ..cache });
        let plan =
            cache.filter(|cache| cache.view == view && cache.age < max_age).and_then(|cache| {
                let regions = cache.changes.regions(&now, self.reach(&view))?;
                (regions.is_empty() || self.scale.cropping == Cropping::Local)
                    .then_some((cache, regions))
            });
        let cache = match plan {
            Some((cache, regions)) if regions.is_empty() => cache,
            Some((mut cache, regions)) => {
                self.rescore(picture, &mut cache, &regions)?;
                regions.iter().for_each(|region| cache.changes.update(&now, &region.core));
                ScoreCache { peaks: self.peaks(&cache.scores), ..cache }
            }
            None => {
                let (scores, changes) = (score_whole()?, ChangeDetector(now));
                ScoreCache {
                    view,
                    changes,
                    age: Duration::ZERO,
                    peaks: self.peaks(&scores),
                    scores,
                }
            }
        };
        let detections = self.detections(&cache.peaks, &cache.view);
        self.cache = Some(cache);
        Ok(detections)
    }

    /// Only the regions' scores change, however they are computed: the rest must not flicker.
    fn rescore(
        &self,
        picture: &Picture,
        cache: &mut ScoreCache,
        regions: &[ChangedRegion],
    ) -> Result<()> {
        let score = |view: &View| self.model.score(&self.scorers, picture, view);
        let whole =
            (regions.len() > self.model.max_crops()).then(|| score(&cache.view)).transpose()?;
        let tile_rows = cache.view.spans[0].part.len() / cache.view.tile;
        for region in regions {
            let fresh = match &whole {
                Some(maps) => maps.iter().map(|map| region.cut_from(map, tile_rows)).collect(),
                None => score(&cache.view.crop(&region.crop))?,
            };
            cache
                .scores
                .iter_mut()
                .zip(&fresh)
                .for_each(|(scores, fresh)| region.blend(fresh, scores));
        }
        Ok(())
    }

    /// How many tiles away a change can move an object's centre.
    fn reach(&self, view: &View) -> usize {
        let sides = self.members.iter().map(|member| view.tiles_across(member.size));
        sides.fold(2, usize::max)
    }

    fn peaks(&self, scores: &[ScoreMap]) -> Vec<Peaks> {
        let members = self.members.iter().zip(scores);
        members
            .map(|(member, scores)| self.model.network().peaks(scores, member.threshold))
            .collect()
    }

    fn detections(&self, peaks: &[Peaks], view: &View) -> Vec<(usize, Detections)> {
        let area = view.area();
        let on_picture = |at: &Point| {
            let [x, y] =
                [area.x + f64::from(at.x) * area.width, area.y + f64::from(at.y) * area.height];
            Point::new(x as f32, y as f32, at.score)
        };
        let detections = |(member, peaks): (&Member, &Peaks)| {
            let [points, low_confidence] = [&peaks.points, &peaks.low_confidence]
                .map(|points| points.iter().map(on_picture).collect());
            let points_per_object = member.points_per_object.or(peaks.points_per_object);
            (
                member.kind,
                Detections { points, low_confidence, points_per_object, size: member.size },
            )
        };
        self.members.iter().zip(peaks).map(detections).collect()
    }
}

/// Low-confidence detections included, in fractions of the sides.
fn object_boxes(model: &Model, members: &[Member], scores: &[ScoreMap]) -> Vec<Rect> {
    let boxes = |(member, scores): (&Member, &ScoreMap)| {
        let (peaks, [width, height]) =
            (model.network().peaks(scores, member.threshold), member.size);
        peaks.points.into_iter().chain(peaks.low_confidence).map(move |at| Rect {
            x: f64::from(at.x) - width / 2.0,
            y: f64::from(at.y) - height / 2.0,
            width,
            height,
        })
    };
    members.iter().zip(scores).flat_map(boxes).collect()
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
